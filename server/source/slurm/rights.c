/* Reads the rules by which slurmctld and slurmdbd decide who sees what. */
#include "server/access/rights.pb-c.h"
#include "server/source/slurm/compat.h"
#include "server/source/slurm/operation.h"

#include <errno.h>
#include <slurm/slurm.h>
#include <slurm/slurmdb.h>
#include <string.h>

/* AccountingStorageEnforce=associations, which the public headers do not name. */
#define ENFORCE_ASSOCIATIONS 0x1

static int last_error(void)
{
    return errno ? errno : EIO;
}

static bool mentions(const char *text, const char *word)
{
    return text && strcasestr(text, word);
}

/* `list` is one of Slurm's, whose type has changed its name; or NULL. */
static void visit_list(void *list, void (*visit)(const void *item, void *context), void *context)
{
    if (!list)
        return;
    void *at = slurm_list_iterator_create(list);
    for (const void *item; (item = slurm_list_next(at));)
        visit(item, context);
    slurm_list_iterator_destroy(at);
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
        return conf->accounting_storage_enforce & ENFORCE_ASSOCIATIONS ? RIGHTS__LABELS__BY_ACCOUNT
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
        return last_error();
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

static void append_text(struct work *work, char ***texts, size_t *count, const char *text)
{
    *texts = g_renew(char *, *texts, *count + 1);
    (*texts)[(*count)++] = g_string_chunk_insert_const(work->strings, text ? text : "");
}

static int read_partitions(struct work *work, Rights__Controller *rules)
{
    partition_info_msg_t *table = NULL;
    work->calls++;
    if (slurm_load_partitions(0, &table, SHOW_ALL) != SLURM_SUCCESS)
        return last_error();
    work->records += table->record_count;
    rules->partitions = g_new(Rights__Partition *, table->record_count);
    for (uint32_t i = 0; i < table->record_count; i++) {
        const partition_info_t *info = &table->partition_array[i];
        bool hidden = info->flags & PART_FLAG_HIDDEN;
        bool open = !info->allow_groups || g_ascii_strcasecmp(info->allow_groups, "ALL") == 0;
        if (open && !hidden)
            continue;
        Rights__Partition *partition = g_new(Rights__Partition, 1);
        rights__partition__init(partition);
        partition->name = g_string_chunk_insert(work->strings, info->name);
        partition->hidden = hidden;
        g_auto(GStrv) groups = g_strsplit(open ? "" : info->allow_groups, ",", -1);
        for (char **group = groups; *group; group++)
            append_text(work, &partition->allowed_groups, &partition->n_allowed_groups, *group);
        rules->partitions[rules->n_partitions++] = partition;
    }
    slurm_free_partition_info_msg(table);
    return 0;
}

struct gathering {
    struct work *work;
    GHashTable *by_uid;
    GPtrArray *users;
    Rights__User *current;
};

static Rights__User *user_entry(struct gathering *gathering, uint32_t uid)
{
    Rights__User *user = g_hash_table_lookup(gathering->by_uid, GUINT_TO_POINTER(uid));
    if (!user) {
        user = g_new(Rights__User, 1);
        rights__user__init(user);
        user->uid = uid;
        g_hash_table_insert(gathering->by_uid, GUINT_TO_POINTER(uid), user);
        g_ptr_array_add(gathering->users, user);
    }
    return user;
}

static void add_coordinated(const void *item, void *context)
{
    const slurmdb_coord_rec_t *account = item;
    struct gathering *gathering = context;
    Rights__User *user = gathering->current;
    append_text(gathering->work, &user->coordinates, &user->n_coordinates, account->name);
}

static void add_user(const void *item, void *context)
{
    const slurmdb_user_rec_t *record = item;
    struct gathering *gathering = context;
    gathering->work->records++;
    bool is_operator = record->admin_level >= SLURMDB_ADMIN_OPERATOR;
    bool coordinates = record->coord_accts && slurm_list_count(record->coord_accts) > 0;
    if (record->uid == NO_VAL || !(is_operator || coordinates))
        return;
    gathering->current = user_entry(gathering, record->uid);
    gathering->current->is_operator = is_operator;
    visit_list(record->coord_accts, add_coordinated, gathering);
}

static void add_association(const void *item, void *context)
{
    const slurmdb_assoc_rec_t *record = item;
    struct gathering *gathering = context;
    gathering->work->records++;
    if (record->user && record->uid != NO_VAL) {
        Rights__User *user = user_entry(gathering, record->uid);
        append_text(gathering->work, &user->member_of, &user->n_member_of, record->acct);
    }
}

/* The controller mirrors slurmdbd's users, and still has them while slurmdbd is down. */
static int read_users(struct work *work, Rights__Controller *rules)
{
    assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_USERS};
    if (rules->private_jobs && rules->labels == RIGHTS__LABELS__BY_ACCOUNT)
        request.flags |= ASSOC_MGR_INFO_FLAG_ASSOC;
    assoc_mgr_info_msg_t *info = NULL;
    work->calls++;
    if (slurm_load_assoc_mgr_info(&request, &info) != SLURM_SUCCESS || !info)
        return last_error();
    g_autoptr(GHashTable) by_uid = g_hash_table_new(NULL, NULL);
    struct gathering gathering = {work, by_uid, g_ptr_array_new()};
    visit_list(info->user_list, add_user, &gathering);
    visit_list(info->assoc_list, add_association, &gathering);
    slurm_free_assoc_mgr_info_msg(info);
    rules->n_users = gathering.users->len;
    rules->users = (Rights__User **)g_ptr_array_free(gathering.users, FALSE);
    return 0;
}

static void clear_rules(Rights__Controller *rules)
{
    for (size_t i = 0; i < rules->n_users; i++) {
        g_free(rules->users[i]->coordinates);
        g_free(rules->users[i]->member_of);
        g_free(rules->users[i]);
    }
    for (size_t i = 0; i < rules->n_partitions; i++) {
        g_free(rules->partitions[i]->allowed_groups);
        g_free(rules->partitions[i]);
    }
    g_free(rules->users);
    g_free(rules->partitions);
}

static int load_controller_rules(struct work *work)
{
    Rights__Controller rules = RIGHTS__CONTROLLER__INIT;
    int error = read_config(work, &rules);
    if (!error)
        error = read_partitions(work, &rules);
    if (!error && rules.has_accounting)
        error = read_users(work, &rules);
    if (!error)
        work_reply(work, &rules.base);
    clear_rules(&rules);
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

static void read_accounting_setting(const void *item, void *context)
{
    const struct key_pair *setting = item;
    Rights__Accounting *rules = context;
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
        return last_error();
    rules->privacy_unreported = true;
    visit_list(settings, read_accounting_setting, rules);
    slurm_list_destroy(settings);
    return 0;
}

#endif

static int load_accounting_rules(struct work *work)
{
    void *connection = accounting_connection();
    if (!connection)
        return last_error();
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
