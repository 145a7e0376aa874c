#include "server/http/queue_metrics.h"

#include "cache/store.h"
#include "proto/json.h"
#include "server/query/demand/demand.h"

#define MAX_SERIES 2000
#define MAX_REASON_LENGTH 48

/* Jobs that are alike. Both strings are interned. */
struct group {
    char *partition, *reason;
    int state;
    uint64_t jobs;
};

/* The queue by group, for every view. It is counted again only after the store has changed. */
static GHashTable *groups;
static uint64_t groups_version;

static guint group_hash(const void *key)
{
    const struct group *group = key;
    return (g_direct_hash(group->partition) * 31 + g_direct_hash(group->reason)) * 31 +
           group->state;
}

static gboolean group_equal(const void *first, const void *second)
{
    const struct group *a = first;
    const struct group *b = second;
    return a->partition == b->partition && a->reason == b->reason && a->state == b->state;
}

static void group_free(void *key)
{
    struct group *group = key;
    g_ref_string_release(group->partition);
    g_ref_string_release(group->reason);
    g_free(group);
}

static GHashTable *groups_new(void)
{
    return g_hash_table_new_full(group_hash, group_equal, group_free, NULL);
}

static void groups_add(GHashTable *table, struct group more)
{
    struct group *group = g_hash_table_lookup(table, &more);
    if (group) {
        group->jobs += more.jobs;
        return;
    }
    g_ref_string_acquire(more.partition);
    g_ref_string_acquire(more.reason);
    g_hash_table_add(table, g_memdup2(&more, sizeof more));
}

static bool count_job(const struct job *job, void *table)
{
    groups_add(table, (struct group){job->partition, job->reason, job->state, job_task_count(job)});
    return true;
}

static void count_queue(const struct store *store)
{
    if (groups && groups_version == store_version(store))
        return;
    queue_metrics_clear();
    groups = groups_new();
    groups_version = store_version(store);
    store_each_held(store, count_job, groups);
}

/* Users choose lists of partitions, and a reason can go on in free text that names nodes. Neither
 * may become a label. */
static void add_series(GHashTable *series, const struct group *group, const struct view *view)
{
    size_t length = strspn(group->reason, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS);
    bool is_name = length <= MAX_REASON_LENGTH && strchr(",", group->reason[length]);
    g_autofree char *name = is_name ? g_strndup(group->reason, length) : g_strdup("Other");
    const char *label = view->partitions_hidden         ? ""
                        : strchr(group->partition, ',') ? "(several)"
                                                        : group->partition;
    g_autoptr(GRefString) partition = g_ref_string_new_intern(label);
    g_autoptr(GRefString) reason = g_ref_string_new_intern(name);
    g_autoptr(GRefString) other = g_ref_string_new_intern("(other)");
    struct group key = {partition, reason, group->state, group->jobs};
    if (g_hash_table_size(series) >= MAX_SERIES && !g_hash_table_contains(series, &key))
        key.partition = key.reason = other;
    groups_add(series, key);
}

static void expose_jobs(struct exposition *out, const struct view *view)
{
    g_autoptr(GHashTable) series = groups_new();
    GHashTableIter each;
    void *key;
    for (g_hash_table_iter_init(&each, groups); g_hash_table_iter_next(&each, &key, NULL);) {
        const struct group *group = key;
        if (view->is_operator || view_lists_partition(view, group->partition))
            add_series(series, group, view);
    }
    expose_family(out, "jobs", "gauge", "Jobs and array tasks that the controller holds.");
    for (g_hash_table_iter_init(&each, series); g_hash_table_iter_next(&each, &key, NULL);) {
        const struct group *group = key;
        expose(out, group->jobs, "partition", group->partition, "state",
               pb_enum_name(&PB_FN(job_state__descriptor), group->state), "reason", group->reason,
               NULL);
    }
}

static void expose_demand(struct exposition *out, const PB(Demand) *demand)
{
    PB(PartitionDemand) **partitions = demand->partitions;
    size_t count = MIN(demand->n_partitions, MAX_SERIES);
    expose_family(out, "demand_jobs", "gauge", "Pending jobs that wait only for capacity.");
    for (size_t i = 0; i < count; i++)
        expose(out, partitions[i]->jobs_wanting_capacity, "partition", partitions[i]->partition,
               NULL);
    expose_family(out, "demand_blocked_jobs", "gauge", "Jobs that more nodes would not start.");
    for (size_t i = 0; i < count; i++)
        expose(out, partitions[i]->jobs_blocked, "partition", partitions[i]->partition, NULL);
    /* Nodes are read only while clients ask for the demand. Unknown is not zero. */
    if (!demand->n_node_types)
        return;
    expose_family(out, "demand_nodes", "gauge", "Nodes to add to start the jobs that want them.");
    for (size_t i = 0; i < count; i++)
        expose(out, partitions[i]->nodes_needed, "partition", partitions[i]->partition, NULL);
    expose_single(out, "demand_suggested_nodes", demand->suggested_nodes,
                  "Nodes to add in this round: the need, damped and capped.");
}

void expose_queue(struct exposition *out, struct service *service, const struct view *view)
{
    bool shown = view && view->sees_all_held && store_verified(service->store);
    expose_single(out, "queue_visible", shown,
                  "Whether this scrape has the queue's metrics, which PrivateData can withhold.");
    if (!shown)
        return;
    count_queue(service->store);
    expose_jobs(out, view);
    const PB(Demand) *demand = demand_cached(service, view);
    if (demand)
        expose_demand(out, demand);
}

void queue_metrics_clear(void)
{
    g_clear_pointer(&groups, g_hash_table_unref);
}
