/* Sorts the pending jobs into those that more nodes would start and those that they would not. */
#include "server/query/demand/demand.h"

#include "server/pool.h"
#include "server/query/capacity/limits.h"
#include "server/query/capacity/queue.h"
#include "server/query/demand/packing.h"

#include <time.h>

#define MAX_SHAPES 200 /* listed for one partition */

/* How much of a throttle, limit or licence the jobs counted so far would use. */
struct promise {
    const void *of;
    const void *to; /* the user or account, where it is counted for each */
    uint64_t amount;
};

struct tally {
    const struct view *view;
    const struct demand_options *options;
    GPtrArray *pool;
    int64_t now;
    struct packing *packing; /* NULL when going by the jobs alone */
    GTree *partitions;       /* of PB(PartitionDemand), by name */
    GHashTable *chosen;      /* the names in the options */
    GHashTable *promises;
    GHashTable *shapes; /* the loads, by a text that describes them */
    GPtrArray *loads;
    PB(Demand) *demand;
};

/* The jobs of one cohort on their way through the checks. */
struct batch {
    const struct cohort *cohort;
    PB(Job) *job;
    PB(PartitionDemand) *counted_in;
    uint64_t jobs; /* not yet found blocked */
};

static guint hash_promise(const void *key)
{
    const struct promise *promise = key;
    return g_direct_hash(promise->of) * 31 + g_direct_hash(promise->to);
}

static gboolean same_promise(const void *a, const void *b)
{
    const struct promise *one = a, *other = b;
    return one->of == other->of && one->to == other->to;
}

static uint64_t *promised(struct tally *tally, const void *of, const void *to)
{
    struct promise key = {of, to, 0};
    struct promise *promise = g_hash_table_lookup(tally->promises, &key);
    if (!promise)
        g_hash_table_add(tally->promises, promise = g_memdup2(&key, sizeof key));
    return &promise->amount;
}

static PB(PartitionDemand) *partition_demand(struct tally *tally, const char *name)
{
    PB(PartitionDemand) *partition = g_tree_lookup(tally->partitions, name);
    if (partition)
        return partition;
    partition = pool_message(tally->pool, &PB_FN(partition_demand__descriptor));
    partition->partition = pool_keep(tally->pool, g_strdup(name));
    g_tree_insert(tally->partitions, partition->partition, partition);
    return partition;
}

static PB(PartitionDemand) *first_partition_demand(struct tally *tally, const char *names)
{
    g_autofree char *first = g_strndup(names, strcspn(names, ","));
    return partition_demand(tally, first);
}

/* Counts all but `room` of the batch's jobs as blocked. */
static void block_beyond(struct tally *tally, struct batch *batch, uint64_t room, char *why)
{
    uint64_t jobs = less_or_zero(batch->jobs, room);
    if (!jobs)
        return;
    PB(PartitionDemand) *partition = batch->counted_in;
    batch->jobs -= jobs;
    partition->jobs_blocked += jobs;
    size_t at = 0;
    while (at < partition->n_blocked && strcmp(partition->blocked[at]->why, why) < 0)
        at++;
    if (at == partition->n_blocked || strcmp(partition->blocked[at]->why, why) != 0) {
        PB(BlockedJobs) *blocked = pool_message(tally->pool, &PB_FN(blocked_jobs__descriptor));
        POOL_APPEND(tally->pool, partition, blocked, blocked)->why = why;
        memmove(&partition->blocked[at + 1], &partition->blocked[at],
                (partition->n_blocked - 1 - at) * sizeof *partition->blocked);
        partition->blocked[at] = blocked;
    }
    partition->blocked[at]->jobs += jobs;
}

/* NULL if Slurm's reason leaves open that more nodes would help. */
static char *blocked_by(PB(Cause) cause)
{
    switch (cause) {
    case CAUSE(HELD):
        return "held";
    case CAUSE(DEPENDENCY):
        return "dependency";
    case CAUSE(BEGIN_TIME):
        return "begin_time";
    case CAUSE(QOS_LIMIT):
    case CAUSE(ASSOCIATION_LIMIT):
        return "limit";
    case CAUSE(LICENSES):
        return "licenses";
    case CAUSE(PARTITION):
        return "partition";
    case CAUSE(RESERVATION):
        return "reservation";
    default:
        return cause_is_capacity(cause) || cause == CAUSE(ARRAY_THROTTLE) ? NULL : "other";
    }
}

static bool partition_admits(const Facts__Partition *partition, const struct batch *batch)
{
    /* Any other reason shows that Slurm has checked the limits, and knows of exemptions. */
    bool unchecked =
        batch->cohort->cause == CAUSE(SCHEDULER) || strchr(batch->job->partition, ',') != NULL;
    bool too_long = partition->max_minutes && least_minutes(batch->job) > partition->max_minutes;
    bool too_wide = partition->max_nodes && least_nodes(batch->job) > partition->max_nodes;
    return partition->schedules && !(unchecked && (too_long || too_wide));
}

/* Finds the first of the job's partitions that could run it, or blocks the batch. */
static bool choose_partition(struct tally *tally, struct batch *batch, struct load *load)
{
    struct request request = request_of(batch->job);
    char *why = "partition";
    g_auto(GStrv) names = g_strsplit(batch->job->partition, ",", 0);
    for (char **name = names; *name; name++) {
        const Facts__Partition *partition = facts_partition(*name);
        if (!partition || !partition_admits(partition, batch))
            continue;
        if (packing_shape(tally->packing, partition, &request, load)) {
            batch->counted_in = partition_demand(tally, *name);
            return true;
        }
        why = "no_node_type";
    }
    block_beyond(tally, batch, 0, why);
    return false;
}

static uint64_t *promised_of_bound(struct tally *tally, const struct batch *batch,
                                   const struct bound *bound)
{
    const struct job *sample = cohort_member(batch->cohort, 0)->job;
    const void *to = NULL;
    if (bound->limit->per == FACTS__PER__USER)
        to = GUINT_TO_POINTER(sample->uid);
    else if (bound->limit->per == FACTS__PER__ACCOUNT)
        to = sample->account;
    return promised(tally, bound->limit, to);
}

/* Slurm says `Priority` of jobs that it has not looked at, so many that are in line would meet a
 * limit, or run out of licences, as soon as they had nodes. */
static void apply_limits(struct tally *tally, struct batch *batch,
                         const Facts__Partition *partition)
{
    g_autoptr(GArray) bounds = limits_on(batch->job, partition, tally->view);
    for (guint i = 0; i < bounds->len; i++) {
        const struct bound *bound = &g_array_index(bounds, struct bound, i);
        block_beyond(tally, batch, bound_room(bound, *promised_of_bound(tally, batch, bound)),
                     "limit");
    }
    const char *licenses = strchr(batch->job->licenses, '|') ? "" : batch->job->licenses;
    struct counted wanted;
    for (const char *at = licenses; counted_next(&at, &wanted);) {
        const Facts__License *license = facts_license(wanted.name);
        if (!license || !wanted.count)
            continue;
        uint64_t taken = license->used + *promised(tally, license, NULL);
        block_beyond(tally, batch, less_or_zero(license->total, taken) / wanted.count, "licenses");
    }
    for (guint i = 0; i < bounds->len; i++) {
        const struct bound *bound = &g_array_index(bounds, struct bound, i);
        *promised_of_bound(tally, batch, bound) += batch->jobs * bound->needed;
    }
    for (const char *at = licenses; counted_next(&at, &wanted);)
        *promised(tally, facts_license(wanted.name), NULL) += batch->jobs * wanted.count;
}

static char *gres_text(const struct request *request)
{
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < request->gres_count; i++) {
        const struct counted *gres = &request->gres[i];
        g_string_append_printf(text, "%s%s%s%s:%" G_GUINT64_FORMAT, i ? "," : "", gres->name,
                               gres->type ? ":" : "", gres->type ? gres->type : "", gres->count);
    }
    return g_string_free(text, false);
}

static void add_load(struct tally *tally, const struct load *shape, uint64_t jobs)
{
    const struct request *request = &shape->request;
    g_autofree char *gres = gres_text(request);
    g_autofree char *key =
        g_strdup_printf("%s %u %d %u %u %" G_GUINT64_FORMAT " %d %" G_GUINT64_FORMAT " %d %s %s",
                        shape->partition->name, request->nodes, request->scatters, request->cpus,
                        request->min_node_cpus, request->memory_mb, request->memory_per_cpu,
                        request->memory_per_gpu_mb, request->exclusive, gres, request->features);
    struct load *load = g_hash_table_lookup(tally->shapes, key);
    if (!load) {
        load = pool_keep(tally->pool, g_memdup2(shape, sizeof *shape));
        load->request.features = pool_keep(tally->pool, g_strdup(request->features));
        g_hash_table_insert(tally->shapes, g_steal_pointer(&key), load);
        g_ptr_array_add(tally->loads, load);
    }
    load->jobs += jobs;
}

static void count_in_line(struct tally *tally, struct batch *batch)
{
    const struct cohort *cohort = batch->cohort;
    struct load load = {0};
    if (*batch->job->reservation)
        block_beyond(tally, batch, 0, "reservation");
    if (*batch->job->required_nodes)
        block_beyond(tally, batch, 0, "named_nodes");
    if (!batch->jobs || (tally->packing && !choose_partition(tally, batch, &load)))
        return;
    uint64_t *started = cohort->throttled ? promised(tally, cohort->throttled, NULL) : NULL;
    if (started) {
        uint64_t taken = queue_running_tasks(cohort->throttled) + *started;
        block_beyond(tally, batch, less_or_zero(cohort->throttle, taken), "throttled");
    }
    if (tally->packing)
        apply_limits(tally, batch, load.partition);
    if (started)
        *started += batch->jobs;
    batch->counted_in->jobs_wanting_capacity += batch->jobs;
    if (tally->packing && batch->jobs)
        add_load(tally, &load, batch->jobs);
}

static void count_cohort(struct tally *tally, const struct cohort *cohort)
{
    if (!view_sees(tally->view, cohort_member(cohort, 0)->job))
        return;
    struct batch batch = {
        .cohort = cohort,
        .counted_in = first_partition_demand(tally, cohort->partition),
        .jobs = cohort->tasks,
    };
    if (blocked_by(cohort->cause)) {
        block_beyond(tally, &batch, 0, blocked_by(cohort->cause));
        return;
    }
    uint64_t begun = 0;
    for (guint i = 0; i < cohort->members->len; i++)
        if (cohort_member(cohort, i)->eligible_time <= tally->now)
            begun += cohort_member(cohort, i)->tasks;
    block_beyond(tally, &batch, begun, "begin_time");
    batch.job = cohort_unpack(cohort);
    count_in_line(tally, &batch);
    job_message_free(batch.job);
}

static bool is_reported(const struct tally *tally, const char *partition)
{
    return tally->options->partition_count ? g_hash_table_contains(tally->chosen, partition)
                                           : view_lists_partition(tally->view, partition);
}

static void report_shape(struct tally *tally, const struct load *load)
{
    PB(PartitionDemand) *partition = partition_demand(tally, load->partition->name);
    partition->nodes_needed += load->added_nodes;
    if (partition->n_shapes == MAX_SHAPES)
        return;
    const struct request *request = &load->request;
    PB(ShapeDemand) *shape = pool_message(tally->pool, &PB_FN(shape_demand__descriptor));
    POOL_APPEND(tally->pool, partition, shapes, shape);
    shape->jobs = load->jobs;
    shape->nodes = request->nodes;
    shape->cpus = load->node_cpus;
    if (request->memory_mb || request->memory_per_gpu_mb)
        shape->memory_mb =
            request_share(request, load->partition, load->type->first, load->node_cpus)
                .of[SHARE_MEMORY];
    shape->gpus = request_gpus(request);
    shape->gres = pool_keep(tally->pool, gres_text(request));
    shape->features = (char *)request->features;
    shape->exclusive = request_is_exclusive(request, load->partition);
    shape->node_type = load->type->first->is->name;
}

static PB(NodeTypeDemand) *describe_type(struct tally *tally, const struct node_type *type)
{
    PB(NodeTypeDemand) *report = pool_message(tally->pool, &PB_FN(node_type_demand__descriptor));
    const struct node *node = type->first;
    report->name = node->is->name;
    report->cpus = node->is->cpus;
    report->memory_mb = node->is->memory_mb;
    report->features = node->is->features;
    for (uint32_t g = 0; g < node->gres_count; g++)
        report->gpus += strcmp(node->gres[g].name, "gpu") == 0 ? node->gres[g].total : 0;
    report->nodes = type->nodes;
    report->idle = type->idle;
    report->booting = type->booting;
    report->powered_down = type->powered_down;
    return POOL_APPEND(tally->pool, tally->demand, node_types, report);
}

static void report_nodes(struct tally *tally)
{
    const struct facts *facts = facts_now();
    PB(NodeTypeDemand) **reports = POOL_ARRAY(tally->pool, PB(NodeTypeDemand) *, facts->type_count);
    for (size_t i = 0; i < facts->cluster->n_partitions; i++) {
        const Facts__Partition *partition = facts->cluster->partitions[i];
        if (!is_reported(tally, partition->name))
            continue;
        partition_demand(tally, partition->name);
        const GPtrArray *types = packing_types(tally->packing, partition);
        for (guint t = 0; t < types->len; t++) {
            const struct node_type *type = types->pdata[t];
            PB(NodeTypeDemand) **report = &reports[type->first->type];
            if (!*report)
                *report = describe_type(tally, type);
            POOL_APPEND(tally->pool, *report, partitions, partition->name);
        }
    }
    for (guint i = 0; i < tally->loads->len; i++) {
        const struct load *load = tally->loads->pdata[i];
        if (!is_reported(tally, load->partition->name))
            continue;
        report_shape(tally, load);
        reports[load->type->first->type]->nodes_needed += load->added_nodes;
    }
    for (size_t i = 0; i < tally->demand->n_node_types; i++) {
        PB(NodeTypeDemand) *report = tally->demand->node_types[i];
        uint64_t damped = divide_up(report->nodes_needed * tally->options->damping_percent, 100);
        report->suggested_nodes = MIN(damped, tally->options->max_nodes_per_type);
        tally->demand->nodes_needed += report->nodes_needed;
        tally->demand->suggested_nodes += report->suggested_nodes;
    }
}

static gboolean report_partition(void *name, void *value, void *context)
{
    struct tally *tally = context;
    PB(PartitionDemand) *partition = value;
    if (is_reported(tally, name)) {
        POOL_APPEND(tally->pool, tally->demand, partitions, partition);
        tally->demand->jobs_wanting_capacity += partition->jobs_wanting_capacity;
        tally->demand->jobs_blocked += partition->jobs_blocked;
    }
    return false;
}

static gint by_name(gconstpointer a, gconstpointer b)
{
    return strcmp(a, b);
}

PB(Demand) *demand_compute(const struct view *view, const struct demand_options *options,
                           GPtrArray *pool)
{
    g_autoptr(GTree) partitions = g_tree_new(by_name);
    g_autoptr(GHashTable) promises =
        g_hash_table_new_full(hash_promise, same_promise, g_free, NULL);
    g_autoptr(GHashTable) shapes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) loads = g_ptr_array_new();
    g_autoptr(GHashTable) chosen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < options->partition_count; i++)
        g_hash_table_add(chosen, options->partitions[i]);
    struct tally tally = {
        .view = view,
        .options = options,
        .pool = pool,
        .now = time(NULL),
        .packing = options->jobs_only ? NULL : packing_new(),
        .partitions = partitions,
        .chosen = chosen,
        .promises = promises,
        .shapes = shapes,
        .loads = loads,
        .demand = pool_message(pool, &PB_FN(demand__descriptor)),
    };
    const GPtrArray *pending = queue_pending();
    for (guint i = 0; i < pending->len; i++)
        count_cohort(&tally, pending->pdata[i]);
    if (tally.packing) {
        packing_place(tally.packing, loads);
        report_nodes(&tally);
        packing_free(tally.packing);
    }
    g_tree_foreach(partitions, report_partition, &tally);
    tally.demand->partial = !view->sees_all_jobs;
    return tally.demand;
}
