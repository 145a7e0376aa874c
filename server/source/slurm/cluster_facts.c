/* The `cluster_facts` operation: nodes, partitions, reservations, licences and settings. They are
 * read together because partitions and reservations name nodes by their place in the table. */
#include "server/pool.h"
#include "server/source/facts.pb-c.h"
#include "server/source/slurm/operation.h"
#include "server/source/slurm/values.h"

#include <stdlib.h>

#define UNLISTED_LOADS 16 /* in one run, beyond one for each partition */
#define UNLISTED_LIFETIME (600 * (gint64)G_USEC_PER_SEC)

struct reader {
    struct work *work;
    GPtrArray *pool;
    Facts__Cluster cluster;
    bool allocates_cores, allocates_sockets;
    GHashTable *places; /* of the nodes, by name; filled only if some are unlisted */
    unsigned unlisted_seen, unlisted_loads;
};

/* Slurm's messages are freed before the reply is packed. */
static char *keep_text(struct reader *reader, const char *text)
{
    return g_string_chunk_insert_const(reader->work->strings, work_text(reader->work, text));
}

static int outcome(struct reader *reader, int result)
{
    reader->work->calls++;
    return slurm_failure(result);
}

static int read_settings(struct reader *reader)
{
    slurm_conf_t *settings;
    int error = outcome(reader, slurm_load_ctl_conf(0, &settings));
    if (error)
        return error;
    Facts__Cluster *cluster = &reader->cluster;
    cluster->backfills = g_strcmp0(settings->schedtype, "sched/backfill") == 0;
    cluster->scheduler_parameters = keep_text(reader, settings->sched_params);
    cluster->allocates_memory = (settings->select_type_param & ALLOCATES_MEMORY) != 0;
    cluster->whole_nodes = g_strcmp0(settings->select_type, "select/linear") == 0;
    cluster->enforces_limits = (settings->accounting_storage_enforce & ENFORCES_LIMITS) != 0;
    reader->allocates_cores = settings->select_type_param & ALLOCATES_CORES;
    reader->allocates_sockets = settings->select_type_param & ALLOCATES_SOCKETS;
    compat_free_conf(settings);
    return 0;
}

static Facts__Availability availability(uint32_t state)
{
    uint32_t base = state & NODE_STATE_BASE;
    if (base == NODE_STATE_FUTURE)
        return FACTS__AVAILABILITY__FUTURE;
    if (state & NODE_STATE_REBOOT_ISSUED)
        return FACTS__AVAILABILITY__BOOTING;
    if (base == NODE_STATE_DOWN ||
        state & (NODE_STATE_DRAIN | NODE_STATE_FAIL | NODE_STATE_INVALID_REG))
        return FACTS__AVAILABILITY__OUT_OF_SERVICE;
    if (state & (NODE_STATE_POWERING_UP | NODE_STATE_POWER_UP))
        return FACTS__AVAILABILITY__BOOTING;
    if (state & NODE_STATE_POWERING_DOWN)
        return FACTS__AVAILABILITY__OUT_OF_SERVICE;
    if (state & NODE_STATE_POWERED_DOWN)
        return FACTS__AVAILABILITY__POWERED_DOWN;
    if (base == NODE_STATE_UNKNOWN || state & (NODE_STATE_NO_RESPOND | NODE_STATE_REBOOT_REQUESTED))
        return FACTS__AVAILABILITY__OUT_OF_SERVICE;
    return FACTS__AVAILABILITY__UP;
}

static char *node_state_text(struct reader *reader, uint32_t state, const Facts__Node *node)
{
    static const struct {
        uint32_t bit;
        const char *name;
    } flags[] = {
        {NODE_STATE_DRAIN, "DRAIN"},
        {NODE_STATE_FAIL, "FAIL"},
        {NODE_STATE_COMPLETING, "COMPLETING"},
        {NODE_STATE_RES, "RESERVED"},
        {NODE_STATE_MAINT, "MAINTENANCE"},
        {NODE_STATE_NO_RESPOND, "NOT_RESPONDING"},
        {NODE_STATE_POWERED_DOWN, "POWERED_DOWN"},
        {NODE_STATE_POWERING_UP, "POWERING_UP"},
        {NODE_STATE_POWERING_DOWN, "POWERING_DOWN"},
        {NODE_STATE_REBOOT_REQUESTED, "REBOOT_REQUESTED"},
        {NODE_STATE_REBOOT_ISSUED, "REBOOT_ISSUED"},
        {NODE_STATE_INVALID_REG, "INVALID_REG"},
        {NODE_STATE_PLANNED, "PLANNED"},
    };
    const char *base = "UNKNOWN";
    switch (state & NODE_STATE_BASE) {
    case NODE_STATE_DOWN:
        base = "DOWN";
        break;
    case NODE_STATE_FUTURE:
        base = "FUTURE";
        break;
    case NODE_STATE_IDLE:
        base = "IDLE";
        break;
    case NODE_STATE_ALLOCATED:
    case NODE_STATE_MIXED:
        base = node->allocated_cpus < node->cpus ? "MIXED" : "ALLOCATED";
        break;
    }
    g_autoptr(GString) text = g_string_new(base);
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (state & flags[i].bit)
            g_string_append_printf(text, "+%s", flags[i].name);
    return keep_text(reader, text->str);
}

static uint32_t cpu_unit(const struct reader *reader, const node_info_t *info)
{
    uint32_t sockets = MAX(info->sockets, 1);
    if (reader->allocates_sockets)
        return MAX(info->cpus / sockets, 1);
    return reader->allocates_cores ? MAX(info->cpus / (sockets * MAX(info->cores, 1)), 1) : 1;
}

static void describe_node(struct reader *reader, const node_info_t *info, Facts__Node *node)
{
    uint16_t allocated_cpus;
    node_allocation(info, &allocated_cpus, &node->allocated_memory_mb);
    node->name = keep_text(reader, info->name);
    node->cpus = info->cpus_efctv ? info->cpus_efctv : info->cpus;
    node->allocated_cpus = allocated_cpus;
    node->cpu_unit = cpu_unit(reader, info);
    node->memory_mb = info->real_memory - MIN(info->mem_spec_limit, info->real_memory);
    node->os_free_memory_mb = info->free_mem >= NO_VAL64 ? 0 : info->free_mem;
    node->availability = availability(info->node_state);
    node->state = node_state_text(reader, info->node_state, node);
    node->reason = keep_text(reader, info->reason);
    node->reserved = (info->node_state & (NODE_STATE_RES | NODE_STATE_MAINT)) != 0;
    node->gres = keep_text(reader, info->gres);
    node->gres_used = keep_text(reader, info->gres_used);
    node->features = keep_text(reader, info->features);
}

static int read_nodes(struct reader *reader)
{
    node_info_msg_t *nodes;
    int error = outcome(
        reader, slurm_load_node(0, &nodes, SHOW_ALL | SHOW_DETAIL | SHOW_FUTURE | SHOW_LOCAL));
    reader->cluster.nodes_denied = error == ESLURM_ACCESS_DENIED;
    if (error)
        return reader->cluster.nodes_denied ? 0 : error;
    for (uint32_t i = 0; i < nodes->record_count; i++) {
        Facts__Node *node = pool_message(reader->pool, &facts__node__descriptor);
        POOL_APPEND(reader->pool, &reader->cluster, nodes, node);
        if (nodes->node_array[i].name)
            describe_node(reader, &nodes->node_array[i], node);
    }
    reader->work->records += nodes->record_count;
    slurm_free_node_info_msg(nodes);
    return 0;
}

/* Expands Slurm's pairs of first and last index, which end with -1. */
static uint32_t *node_indexes(struct reader *reader, const int32_t *pairs, size_t *count)
{
    const Facts__Cluster *cluster = &reader->cluster;
    GArray *indexes = g_array_new(false, false, sizeof(uint32_t));
    for (; pairs && pairs[0] >= 0; pairs += 2)
        for (uint32_t i = pairs[0]; i <= (uint32_t)pairs[1] && i < cluster->n_nodes; i++)
            if (*cluster->nodes[i]->name)
                g_array_append_val(indexes, i);
    *count = indexes->len;
    return pool_keep(reader->pool, g_array_free(indexes, false));
}

/* 22.05 leaves powered-down cloud nodes out of its table unless PrivateData has `cloud`, yet they
 * are what an autoscaler asks about. It does give them one at a time, so they are remembered. */
static const node_info_t *unlisted_node(struct reader *reader, char *name, bool insist)
{
    static GHashTable *known;
    static gint64 expires;
    if (!known)
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                      (GDestroyNotify)slurm_free_node_info_msg);
    if (!reader->unlisted_seen++ && g_get_monotonic_time() > expires) {
        g_hash_table_remove_all(known);
        expires = g_get_monotonic_time() + UNLISTED_LIFETIME;
    }
    node_info_msg_t *one = g_hash_table_lookup(known, name);
    if (!one && (insist || reader->unlisted_loads++ < UNLISTED_LOADS)) {
        if (outcome(reader, slurm_load_node_single(&one, name, SHOW_ALL | SHOW_DETAIL)))
            return NULL;
        g_hash_table_insert(known, g_strdup(name), one);
    }
    return one && one->record_count && one->node_array->name ? one->node_array : NULL;
}

static void note_place(struct reader *reader, uint32_t place)
{
    g_hash_table_insert(reader->places, reader->cluster.nodes[place]->name,
                        pool_keep(reader->pool, g_memdup2(&place, sizeof place)));
}

/* A node that there was no time to load is taken to be like the one before it. */
static void add_unlisted_nodes(struct reader *reader, Facts__Partition *partition,
                               const char *host_list)
{
    Facts__Cluster *cluster = &reader->cluster;
    if (!g_hash_table_size(reader->places))
        for (uint32_t i = 0; i < cluster->n_nodes; i++)
            note_place(reader, i);
    partition->n_nodes = 0;
    const node_info_t *model = NULL;
    void *names = slurm_hostlist_create(host_list);
    for (char *name; names && (name = slurm_hostlist_shift(names)); free(name)) {
        if (!g_hash_table_contains(reader->places, name)) {
            const node_info_t *info = unlisted_node(reader, name, !model && !partition->guessed);
            partition->guessed |= !info;
            model = info ? info : model;
            if (!model)
                continue;
            Facts__Node *node = pool_message(reader->pool, &facts__node__descriptor);
            describe_node(reader, model, POOL_APPEND(reader->pool, cluster, nodes, node));
            node->name = keep_text(reader, name);
            note_place(reader, cluster->n_nodes - 1);
        }
        const uint32_t *place = g_hash_table_lookup(reader->places, name);
        if (place)
            POOL_APPEND(reader->pool, partition, nodes, *place);
    }
    slurm_hostlist_destroy(names);
}

static char *partition_state(uint16_t state)
{
    switch (state) {
    case PARTITION_UP:
        return "UP";
    case PARTITION_DOWN:
        return "DOWN";
    case PARTITION_DRAIN:
        return "DRAIN";
    default:
        return "INACTIVE";
    }
}

static int read_partitions(struct reader *reader)
{
    partition_info_msg_t *partitions;
    int error = outcome(reader, slurm_load_partitions(0, &partitions, SHOW_ALL | SHOW_LOCAL));
    reader->cluster.partitions_denied = error == ESLURM_ACCESS_DENIED;
    if (error)
        return reader->cluster.partitions_denied ? 0 : error;
    for (uint32_t i = 0; i < partitions->record_count; i++) {
        const partition_info_t *info = &partitions->partition_array[i];
        Facts__Partition *partition = pool_message(reader->pool, &facts__partition__descriptor);
        POOL_APPEND(reader->pool, &reader->cluster, partitions, partition);
        partition->name = keep_text(reader, info->name);
        partition->state = partition_state(info->state_up);
        partition->schedules = (info->state_up & PARTITION_SCHED) != 0;
        partition->nodes = node_indexes(reader, info->node_inx, &partition->n_nodes);
        if (partition->n_nodes < info->total_nodes && !reader->cluster.nodes_denied)
            add_unlisted_nodes(reader, partition, info->nodes);
        partition->min_nodes = count32(info->min_nodes);
        partition->max_nodes = count32(info->max_nodes);
        partition->max_minutes = count32(info->max_time);
        partition->max_cpus_per_node = count32(info->max_cpus_per_node);
        partition->tier = info->priority_tier;
        partition->qos = keep_text(reader, info->qos_char);
        partition->exclusive = info->max_share == 0;
        partition->oversubscribes = info->max_share > (SHARED_FORCE | 1);
    }
    reader->work->records += partitions->record_count;
    slurm_free_partition_info_msg(partitions);
    return 0;
}

static int read_reservations(struct reader *reader)
{
    reserve_info_msg_t *reservations;
    int error = outcome(reader, slurm_load_reservations(0, &reservations));
    if (error)
        return error;
    for (uint32_t i = 0; i < reservations->record_count; i++) {
        const reserve_info_t *info = &reservations->reservation_array[i];
        Facts__Reservation *reservation =
            pool_message(reader->pool, &facts__reservation__descriptor);
        POOL_APPEND(reader->pool, &reader->cluster, reservations, reservation);
        reservation->name = keep_text(reader, info->name);
        reservation->start_time = info->start_time;
        reservation->end_time = info->end_time;
        reservation->nodes = node_indexes(reader, info->node_inx, &reservation->n_nodes);
        reservation->whole_nodes = info->core_spec_cnt == 0;
        reservation->flexible = (info->flags & RESERVE_FLAG_FLEX) != 0;
        reservation->maintenance = (info->flags & RESERVE_FLAG_MAINT) != 0;
    }
    reader->work->records += reservations->record_count;
    slurm_free_reservation_info_msg(reservations);
    return 0;
}

static int read_licenses(struct reader *reader)
{
    license_info_msg_t *licenses;
    int error = outcome(reader, slurm_load_licenses(0, &licenses, SHOW_ALL));
    if (error)
        return error;
    for (uint32_t i = 0; i < licenses->num_lic; i++) {
        const slurm_license_info_t *info = &licenses->lic_array[i];
        Facts__License *license = pool_message(reader->pool, &facts__license__descriptor);
        POOL_APPEND(reader->pool, &reader->cluster, licenses, license);
        license->name = keep_text(reader, info->name);
        license->total = info->total;
        license->used = info->in_use;
        license->reserved = info->reserved;
    }
    slurm_free_license_info_msg(licenses);
    return 0;
}

static int read_cluster(struct work *work)
{
    static int (*const steps[])(struct reader *) = {
        read_settings, read_nodes, read_partitions, read_reservations, read_licenses,
    };
    g_autoptr(GPtrArray) pool = pool_new();
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    struct reader reader = {
        .work = work, .pool = pool, .cluster = FACTS__CLUSTER__INIT, .places = places};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        int error = steps[i](&reader);
        if (error)
            return error;
    }
    work_reply(work, &reader.cluster.base);
    return 0;
}

static const struct operation cluster_facts = {"cluster_facts", read_cluster};
REGISTER_OPERATION(cluster_facts)
