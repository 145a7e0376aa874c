#include "server/query/why/survey.h"

#include "cache/order.h"
#include "server/query/capacity/limits.h"
#include "server/query/capacity/queue.h"

/* What the job and reservations say about each node of the cluster. */
struct mark {
    const Facts__Reservation *reserved_for_others;
    bool required, excluded, reserved_for_job;
};

struct marking {
    struct mark *marks;
    uint32_t required;
    bool confined; /* to its reservation */
};

static void mark_required(const char *name, void *context)
{
    struct marking *marking = context;
    const struct node *node = facts_node(name);
    if (node)
        marking->marks[node - facts_now()->nodes].required = true;
    marking->required += node != NULL;
}

static void mark_excluded(const char *name, void *context)
{
    const struct node *node = facts_node(name);
    if (node)
        ((struct marking *)context)->marks[node - facts_now()->nodes].excluded = true;
}

static void mark_reserved(struct inquiry *inquiry, struct marking *marking)
{
    const Facts__Cluster *cluster = facts_now()->cluster;
    const Facts__Reservation *own = own_reservation(inquiry);
    marking->confined = own && own->n_nodes && !own->flexible;
    for (size_t n = 0; own && n < own->n_nodes; n++)
        marking->marks[own->nodes[n]].reserved_for_job = true;
    if (inquiry->view->reservations_hidden)
        return;
    /* Slurm plans for a job without a time limit as if it ran for a year. */
    uint32_t minutes = least_minutes(inquiry->job);
    int64_t start = MAX(inquiry->now, inquiry->job->eligible_time);
    int64_t end = start + 60 * (int64_t)(minutes ? minutes : 365 * 24 * 60);
    for (size_t i = 0; i < cluster->n_reservations; i++) {
        const Facts__Reservation *other = cluster->reservations[i];
        if (other == own || !other->whole_nodes || other->start_time >= end ||
            other->end_time <= start)
            continue;
        for (size_t n = 0; n < other->n_nodes; n++) {
            struct mark *mark = &marking->marks[other->nodes[n]];
            if (!mark->reserved_for_others ||
                other->start_time < mark->reserved_for_others->start_time)
                mark->reserved_for_others = other;
        }
    }
}

static unsigned shortages(const struct fit *fit, const struct share *allocated)
{
    unsigned bits = 0;
    for (size_t i = 0; i < SHARE_SIZE; i++)
        if (fit->need.of[i] > less_or_zero(fit->capacity.of[i], allocated->of[i]))
            bits |= 1U << i;
    return bits;
}

static void measure(const struct inquiry *inquiry, const struct survey *survey,
                    const struct mark *mark, struct fit *fit)
{
    const struct request *request = &survey->request;
    const Facts__Node *node = fit->node->is;
    uint32_t cpus = request->max_nodes == 1 ? request->cpus : request->min_node_cpus;
    fit->required = mark->required;
    fit->need = request_share(request, survey->partition, fit->node, cpus);
    fit->capacity = node_capacity(request, survey->partition, fit->node);
    fit->allocated = node_allocated(request, fit->node);
    /* CPUs beyond a partition's share of the node may be what other partitions' jobs hold. */
    fit->allocated.of[SHARE_CPUS] =
        less_or_zero(fit->allocated.of[SHARE_CPUS], node->cpus - fit->capacity.of[SHARE_CPUS]);
    fit->lasting = shortages(fit, &(struct share){0});
    if (!features_match(request->features, node->features))
        fit->lasting |= OBSTACLE_FEATURES;
    fit->obstacles = fit->lasting | shortages(fit, &fit->allocated);
    if (node->availability == FACTS__AVAILABILITY__OUT_OF_SERVICE ||
        node->availability == FACTS__AVAILABILITY__FUTURE)
        fit->obstacles |= OBSTACLE_UNAVAILABLE;
    if (mark->reserved_for_job)
        return;
    fit->reservation = mark->reserved_for_others;
    if (fit->reservation ||
        (node->reserved && inquiry->view->reservations_hidden && !*inquiry->job->reservation))
        fit->obstacles |= OBSTACLE_RESERVED;
}

struct share fit_room(const struct fit *fit, bool idle)
{
    struct share room = fit->capacity;
    for (size_t i = 0; !idle && i < SHARE_SIZE; i++)
        room.of[i] = less_or_zero(room.of[i], fit->allocated.of[i]);
    return room;
}

static gint largest_first(gconstpointer a, gconstpointer b)
{
    return compare_u64(b, a);
}

/* Whether the job fits now, or would on idle nodes. */
static bool add_up(const struct survey *survey, bool idle, uint32_t *nodes, uint64_t *cpus)
{
    const struct request *request = &survey->request;
    g_autoptr(GArray) offers = g_array_new(false, false, sizeof(uint64_t));
    bool required_fit = true;
    for (guint i = 0; i < survey->fits->len; i++) {
        const struct fit *fit = survey->fits->pdata[i];
        if (idle ? fit->lasting : fit->obstacles) {
            required_fit &= !fit->required;
            continue;
        }
        struct share room = fit_room(fit, idle);
        uint64_t offer = request_cpus_in(request, &room);
        g_array_append_val(offers, offer);
    }
    *nodes = offers->len;
    if (request->max_nodes && request->max_nodes < offers->len) {
        g_array_sort(offers, largest_first);
        g_array_set_size(offers, request->max_nodes);
    }
    for (guint i = 0; i < offers->len; i++)
        *cpus += g_array_index(offers, uint64_t, i);
    return required_fit && *nodes >= request->nodes && *cpus >= request->cpus;
}

static unsigned distance(const struct fit *fit)
{
    if (!fit->obstacles)
        return 0;
    if (fit->required)
        return fit->lasting ? 1 : 2;
    return 3 + __builtin_popcount(fit->obstacles & OBSTACLE_RESOURCES) +
           (fit->obstacles & ~OBSTACLE_RESOURCES) + (fit->lasting ? 2 * OBSTACLE_FEATURES : 0);
}

/* The least share of its need that the node has room for, in any resource. */
static double coverage(const struct fit *fit)
{
    double least = 1;
    for (size_t i = 0; i < SHARE_SIZE; i++) {
        uint64_t room = less_or_zero(fit->capacity.of[i], fit->lasting ? 0 : fit->allocated.of[i]);
        if (room < fit->need.of[i])
            least = MIN(least, (double)room / (double)fit->need.of[i]);
    }
    return least;
}

static gint nearest_first(gconstpointer a, gconstpointer b)
{
    const struct fit *one = *(struct fit *const *)a, *other = *(struct fit *const *)b;
    return ORDER(one->remoteness, other->remoteness);
}

/* A job that asks for more GPUs in all than any node has is spread over several. */
static struct request spread_gres(const struct request *request, const Facts__Partition *partition)
{
    bool divisible = false;
    for (uint32_t i = 0; i < request->gres_count; i++)
        divisible |= request->gres_in_all[i] != 0;
    uint32_t fewest = UINT32_MAX;
    for (size_t n = 0; divisible && n < partition->n_nodes; n++) {
        const struct node *node = &facts_now()->nodes[partition->nodes[n]];
        if (node_capacity(request, partition, node).of[SHARE_GRES + request->gres_count - 1])
            fewest = MIN(fewest, request_nodes_like(request, partition, node));
    }
    return fewest == UINT32_MAX ? *request : request_spread(request, fewest);
}

struct survey survey_partition(struct inquiry *inquiry, const Facts__Partition *partition)
{
    const struct facts *facts = facts_now();
    g_autofree struct mark *marks = g_new0(struct mark, facts->cluster->n_nodes + 1);
    struct marking marking = {.marks = marks};
    hostlist_each(inquiry->job->required_nodes, mark_required, &marking);
    hostlist_each(inquiry->job->excluded_nodes, mark_excluded, &marking);
    mark_reserved(inquiry, &marking);

    struct request request = request_of(inquiry->job);
    struct survey survey = {
        .partition = partition,
        .request = spread_gres(&request, partition),
        .fits = g_ptr_array_new(),
    };
    bool named_suffice =
        marking.required >= survey.request.nodes &&
        (!request.scatters || request.cpus <= request.min_node_cpus * request.nodes);
    struct fit *fit = POOL_ARRAY(inquiry->pool, struct fit, partition->n_nodes);
    for (size_t n = 0; n < partition->n_nodes; n++) {
        const struct mark *mark = &marks[partition->nodes[n]];
        if (mark->excluded || (named_suffice && !mark->required) ||
            (marking.confined && !mark->reserved_for_job))
            continue;
        fit->node = &facts->nodes[partition->nodes[n]];
        measure(inquiry, &survey, mark, fit);
        fit->remoteness = distance(fit) - coverage(fit) / 2;
        g_ptr_array_add(survey.fits, fit++);
    }
    g_ptr_array_sort(survey.fits, nearest_first);
    survey.fits_now = add_up(&survey, false, &survey.with_room, &survey.cpus_now);
    survey.fits_ever = add_up(&survey, true, &survey.capable, &survey.cpus_ever);
    return survey;
}

/* What a running job gives back of one node, and when. */
struct release {
    struct fit *fit;
    int64_t time;
    struct share share;
};

struct forecast {
    struct inquiry *inquiry;
    const struct request *request;
    GHashTable *fits; /* by node name */
    const struct cohort *cohort;
    GArray *releases;
};

/* Slurm reports only a job's totals cheaply, so one on several nodes is taken to be spread evenly.
 */
static struct share share_held(struct forecast *forecast, const PB(Job) *job)
{
    const char *held = job->tres_allocated;
    uint32_t nodes = MAX(job->node_count, 1);
    struct share share = {{tres_count(held, "cpu") / nodes, tres_count(held, "mem") / nodes}};
    struct request asked = request_of(job);
    for (uint32_t i = 0; i < forecast->request->gres_count; i++) {
        const struct counted *wanted = &forecast->request->gres[i];
        uint64_t *count = &share.of[SHARE_GRES + i];
        for (uint32_t g = 0; g < asked.gres_count; g++)
            if (asked.gres[g].name == wanted->name &&
                (!wanted->type || !asked.gres[g].type || asked.gres[g].type == wanted->type))
                *count += asked.gres[g].count;
        if (asked.exclusive)
            *count = UINT64_MAX;
    }
    return share;
}

static void add_releases(const char *name, void *context)
{
    struct forecast *forecast = context;
    struct fit *fit = g_hash_table_lookup(forecast->fits, name);
    for (guint i = 0; fit && i < forecast->cohort->members->len; i++) {
        const struct member *member = cohort_member(forecast->cohort, i);
        if (!member->time_limit_minutes || !view_sees(forecast->inquiry->view, member->job))
            continue;
        PB(Job) *job = job_unpack(member->job);
        struct release release = {fit, job->expected_end_time, share_held(forecast, job)};
        if (job->state == PB_ENUM(JOB_STATE, RUNNING) && release.time)
            g_array_append_val(forecast->releases, release);
        job_message_free(job);
    }
}

static gint earliest_first(gconstpointer a, gconstpointer b)
{
    const struct release *one = a, *other = b;
    return ORDER(one->time, other->time);
}

void survey_forecast(struct inquiry *inquiry, struct survey *survey, size_t count)
{
    g_autoptr(GHashTable) fits = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        struct fit *fit = survey->fits->pdata[i];
        fit->still_allocated = fit->allocated;
        if (fit->obstacles && !fit->lasting && !(fit->obstacles & ~OBSTACLE_RESOURCES))
            g_hash_table_insert(fits, fit->node->is->name, fit);
    }
    g_autoptr(GArray) releases = g_array_new(false, false, sizeof(struct release));
    struct forecast forecast = {inquiry, &survey->request, fits, NULL, releases};
    const GPtrArray *running = queue_running();
    for (guint i = 0; i < running->len && g_hash_table_size(fits); i++) {
        forecast.cohort = running->pdata[i];
        hostlist_each(cohort_nodes(forecast.cohort), add_releases, &forecast);
    }
    g_array_sort(releases, earliest_first);
    for (guint i = 0; i < releases->len; i++) {
        const struct release *release = &g_array_index(releases, struct release, i);
        struct fit *fit = release->fit;
        for (size_t r = 0; r < SHARE_SIZE; r++)
            fit->still_allocated.of[r] =
                less_or_zero(fit->still_allocated.of[r], release->share.of[r]);
        if (!fit->frees_time && !shortages(fit, &fit->still_allocated))
            fit->frees_time = release->time;
    }
}
