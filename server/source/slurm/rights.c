/* Reads the rules by which slurmctld and slurmdbd decide who sees what. */
#include "server/access/rights.pb-c.h"
#include "server/pool.h"
#include "server/source/slurm/operation.h"
#include "server/source/slurm/values.h"

#include <string.h>

static bool mentions(const char *text, const char *word)
{
    return text && strcasestr(text, word);
}

static Rights__Labels label_rule(const slurm_conf_t *conf)
{
    const char *parameters = conf->mcs_plugin_params ? conf->mcs_plugin_params : "";
    g_autofree char *common = g_strndup(parameters, strcspn(parameters, ":"));
    const char *plugin = conf->mcs_plugin;
    if (!plugin || !mentions(common, "privatedata"))
        return RIGHTS__LABELS__UNUSED;
    if (g_str_has_suffix(plugin, "user"))
        return RIGHTS__LABELS__BY_USER;
    if (g_str_has_suffix(plugin, "group"))
        return RIGHTS__LABELS__BY_GROUP;
    /* Slurm's search for the association succeeds for anyone unless associations are enforced. */
    if (g_str_has_suffix(plugin, "account"))
        return conf->accounting_storage_enforce & ENFORCES_ASSOCIATIONS ? RIGHTS__LABELS__BY_ACCOUNT
                                                                        : RIGHTS__LABELS__ALL_PASS;
    if (g_str_has_suffix(plugin, "label"))
        return RIGHTS__LABELS__ALL_PASS;
    return RIGHTS__LABELS__NONE_PASS;
}

static int read_config(struct work *work, Rights__Controller *rules)
{
    slurm_conf_t *conf = NULL;
    work->calls++;
    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS)
        return slurm_failure(SLURM_ERROR);
    rules->slurm_uid = conf->slurm_user_id;
    rules->has_accounting = mentions(conf->accounting_storage_type, "slurmdbd");
    rules->private_jobs = !!(conf->private_data & PRIVATE_DATA_JOBS);
    rules->private_nodes = !!(conf->private_data & PRIVATE_DATA_NODES);
    rules->private_partitions = !!(conf->private_data & PRIVATE_DATA_PARTITIONS);
    rules->private_reservations = !!(conf->private_data & PRIVATE_DATA_RESERVATIONS);
    rules->private_usage = !!(conf->private_data & PRIVATE_DATA_USAGE);
    rules->labels = label_rule(conf);
    compat_free_conf(conf);
    return 0;
}

static char *keep_text(struct work *work, const char *text)
{
    return g_string_chunk_insert_const(work->strings, text ? text : "");
}

static int read_partitions(struct work *work, GPtrArray *pool, Rights__Controller *rules)
{
    partition_info_msg_t *table = NULL;
    work->calls++;
    if (slurm_load_partitions(0, &table, SHOW_ALL) != SLURM_SUCCESS)
        return slurm_failure(SLURM_ERROR);
    work->records += table->record_count;
    for (uint32_t i = 0; i < table->record_count; i++) {
        const partition_info_t *info = &table->partition_array[i];
        bool hidden = info->flags & PART_FLAG_HIDDEN;
        bool open = !info->allow_groups || g_ascii_strcasecmp(info->allow_groups, "ALL") == 0;
        if (open && !hidden)
            continue;
        Rights__Partition *partition = pool_message(pool, &rights__partition__descriptor);
        partition->name = keep_text(work, info->name);
        partition->hidden = hidden;
        g_auto(GStrv) groups = g_strsplit(open ? "" : info->allow_groups, ",", -1);
        for (char **group = groups; *group; group++)
            POOL_APPEND(pool, partition, allowed_groups, keep_text(work, *group));
        POOL_APPEND(pool, rules, partitions, partition);
    }
    slurm_free_partition_info_msg(table);
    return 0;
}

struct gathering {
    struct work *work;
    GPtrArray *pool;
    GHashTable *by_uid;
    Rights__Controller *rules;
};

static Rights__User *user_entry(struct gathering *gathering, uint32_t uid)
{
    Rights__User *user = g_hash_table_lookup(gathering->by_uid, GUINT_TO_POINTER(uid));
    if (!user) {
        user = pool_message(gathering->pool, &rights__user__descriptor);
        user->uid = uid;
        g_hash_table_insert(gathering->by_uid, GUINT_TO_POINTER(uid), user);
        POOL_APPEND(gathering->pool, gathering->rules, users, user);
    }
    return user;
}

static void add_user(struct gathering *gathering, const slurmdb_user_rec_t *record)
{
    gathering->work->records++;
    bool is_operator = record->admin_level >= SLURMDB_ADMIN_OPERATOR;
    bool coordinates = record->coord_accts && slurm_list_count(record->coord_accts) > 0;
    if (record->uid == NO_VAL || !(is_operator || coordinates))
        return;
    Rights__User *user = user_entry(gathering, record->uid);
    user->is_operator = is_operator;
    FOR_EACH_IN_LIST (slurmdb_coord_rec_t, account, record->coord_accts)
        POOL_APPEND(gathering->pool, user, coordinates, keep_text(gathering->work, account->name));
}

static void add_association(struct gathering *gathering, const slurmdb_assoc_rec_t *record)
{
    gathering->work->records++;
    if (record->user && record->uid != NO_VAL) {
        Rights__User *user = user_entry(gathering, record->uid);
        POOL_APPEND(gathering->pool, user, member_of, keep_text(gathering->work, record->acct));
    }
}

/* The controller mirrors slurmdbd's users, and still has them while slurmdbd is down. */
static int read_users(struct work *work, GPtrArray *pool, Rights__Controller *rules)
{
    assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_USERS};
    if (rules->private_jobs && rules->labels == RIGHTS__LABELS__BY_ACCOUNT)
        request.flags |= ASSOC_MGR_INFO_FLAG_ASSOC;
    assoc_mgr_info_msg_t *info = NULL;
    work->calls++;
    if (slurm_load_assoc_mgr_info(&request, &info) != SLURM_SUCCESS || !info)
        return slurm_failure(SLURM_ERROR);
    g_autoptr(GHashTable) by_uid = g_hash_table_new(NULL, NULL);
    struct gathering gathering = {work, pool, by_uid, rules};
    FOR_EACH_IN_LIST (slurmdb_user_rec_t, user, info->user_list)
        add_user(&gathering, user);
    FOR_EACH_IN_LIST (slurmdb_assoc_rec_t, association, info->assoc_list)
        add_association(&gathering, association);
    slurm_free_assoc_mgr_info_msg(info);
    return 0;
}

static int load_controller_rules(struct work *work)
{
    g_autoptr(GPtrArray) pool = pool_new();
    Rights__Controller rules = RIGHTS__CONTROLLER__INIT;
    int error = read_config(work, &rules);
    if (!error)
        error = read_partitions(work, pool, &rules);
    if (!error && rules.has_accounting)
        error = read_users(work, pool, &rules);
    if (!error)
        work_reply(work, &rules.base);
    return error;
}

#if !HAS_ACCOUNTING_CONFIG_CALL

/* This slurmdbd does not send its PrivateData: slurmdb_config_get_keypairs() prints the value from
 * the local slurm.conf. And slurmdb_config_get() ends the process, because it needs a symbol that
 * libslurm does not export. */
static int read_accounting_config(G_GNUC_UNUSED void *connection, Rights__Accounting *rules)
{
    rules->privacy_unreported = true;
    return 0;
}

#else

/* Slurm's config_key_pair_t, which the public headers name but do not define. */
struct key_pair {
    char *name, *value;
};

static void read_accounting_setting(const struct key_pair *setting, Rights__Accounting *rules)
{
    if (g_strcmp0(setting->name, "PrivateData") == 0) {
        rules->privacy_unreported = false;
        rules->private_jobs = mentions(setting->value, "jobs");
    } else if (g_strcmp0(setting->name, "DisableCoordDBD") == 0) {
        rules->coordinators_disabled = mentions(setting->value, "yes");
    }
}

static int read_accounting_config(void *connection, Rights__Accounting *rules)
{
    void *settings = slurmdb_config_get(connection);
    if (!settings)
        return slurm_failure(SLURM_ERROR);
    rules->privacy_unreported = true;
    FOR_EACH_IN_LIST (struct key_pair, setting, settings)
        read_accounting_setting(setting, rules);
    slurm_list_destroy(settings);
    return 0;
}

#endif

static int load_accounting_rules(struct work *work)
{
    void *connection = accounting_connection();
    if (!connection)
        return slurm_failure(SLURM_ERROR);
    work->calls++;
    Rights__Accounting rules = RIGHTS__ACCOUNTING__INIT;
    int error = read_accounting_config(connection, &rules);
    if (!error)
        work_reply(work, &rules.base);
    return error;
}

static const struct operation controller_rules = {"rights", load_controller_rules};
REGISTER_OPERATION(controller_rules)

static const struct operation accounting_rules = {"accounting_rights", load_accounting_rules};
REGISTER_OPERATION(accounting_rules)
