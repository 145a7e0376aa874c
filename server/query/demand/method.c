/* DemandService.GetDemand and WatchDemand. */
#include "cache/pack.h"
#include "cache/store.h"
#include "server/module.h"
#include "server/pool.h"
#include "server/query/capacity/facts.h"
#include "server/query/capacity/queue.h"
#include "server/query/demand/demand.h"
#include "server/query/refresh.h"

#include <event2/event.h>

#define DEFAULT_INTERVAL_MS 5000
#define MIN_INTERVAL_MS 1000
#define MAX_INTERVAL_MS 3600000
#define HEARTBEAT (15 * SECOND)
#define MAX_PARTITIONS 1000

/* The last answer, for callers who ask the same of the same data. */
static struct {
    GPtrArray *pool;
    const PB(Demand) *demand;
    char *question;
} last;

/* One call of either method. A stream's outlives its call while facts are being read. */
struct asking {
    struct call *call; /* NULL once the stream has closed */
    struct demand_options options;
    PB(MaxAge) max_age;
    bool proven;
    /* Of a stream: */
    struct event *timer;
    uint32_t interval_ms;
    bool reading_facts;
    GBytes *sent;
    usec_t sent_at;
};

static void forget_last(struct service *service)
{
    (void)service;
    g_clear_pointer(&last.pool, g_ptr_array_unref);
    g_clear_pointer(&last.question, g_free);
}

static const PB(Demand) *demand_now(struct service *service, const struct view *view,
                                    const struct demand_options *options)
{
    GString *question = g_string_new(NULL);
    /* Begin times pass with the clock alone, hence the second. */
    g_string_printf(question,
                    "%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT
                    " %" G_GUINT64_FORMAT " %u %d %u %u %d",
                    store_version(service->store), facts_now()->version, clock_now() / SECOND,
                    view->fingerprint, view->uid, view->usage_hidden, options->damping_percent,
                    options->max_nodes_per_type, options->jobs_only);
    for (size_t i = 0; i < options->partition_count; i++)
        g_string_append_printf(question, "\n%s", options->partitions[i]);
    if (g_strcmp0(last.question, question->str) != 0) {
        forget_last(service);
        last.pool = pool_new();
        last.demand = demand_compute(view, options, last.pool);
        last.question = g_strdup(question->str);
    }
    g_string_free(question, true);
    return last.demand;
}

static bool nodes_are_private(const struct view *view)
{
    const Facts__Cluster *cluster = facts_now()->cluster;
    return view->nodes_hidden || view->partitions_hidden ||
           (cluster && (cluster->nodes_denied || cluster->partitions_denied));
}

const PB(Demand) *demand_cached(struct service *service, const struct view *view)
{
    const struct demand_options options = {
        .damping_percent = DEMAND_DAMPING_PERCENT,
        .max_nodes_per_type = DEMAND_MAX_NODES_PER_TYPE,
        .jobs_only = !facts_complete() || facts_stale(),
    };
    return nodes_are_private(view) ? NULL : demand_now(service, view, &options);
}

static bool refuse_private(struct call *call)
{
    if (!nodes_are_private(call->view))
        return false;
    call_fail(call, CALL_PERMISSION_DENIED,
              "PrivateData keeps nodes or partitions from you, and demand is counted in them");
    return true;
}

/* Ends the call unless there is what it takes to answer. */
static bool can_answer(const struct asking *asking)
{
    struct call *call = asking->call;
    if (refuse_private(call))
        return false;
    /* An open stream goes on through an outage, with figures that are marked stale. */
    if (!facts_complete() || (!asking->proven && !asking->sent)) {
        const char *error = call->service->cluster.health[SLURMCTLD].error;
        error = *error ? error : facts_now()->error;
        call_fail(call, CALL_UNAVAILABLE, "cannot tell now%s%s", *error ? ": " : "", error);
        return false;
    }
    for (size_t i = 0; i < asking->options.partition_count; i++) {
        if (facts_partition(asking->options.partitions[i]))
            continue;
        call_fail(call, CALL_INVALID_ARGUMENT, "no partition is named '%.100s'",
                  asking->options.partitions[i]);
        return false;
    }
    return true;
}

/* What both methods send. It points into `last`. */
struct figures {
    PB(Demand) demand;
    PB(Freshness) freshness;
};

static struct figures figures_now(const struct asking *asking)
{
    struct call *call = asking->call;
    struct figures figures = {
        *demand_now(call->service, call->view, &asking->options),
        refresh_freshness(call, store_verified(call->service->store), &asking->max_age),
    };
    figures.freshness.stale |= !asking->proven || facts_stale();
    figures.demand.stale = figures.freshness.stale;
    return figures;
}

static bool read_options(struct call *call, struct demand_options *options)
{
    if (options->damping_percent > 100)
        call_fail(call, CALL_INVALID_ARGUMENT, "damping_percent is above 100");
    else if (options->partition_count > MAX_PARTITIONS)
        call_fail(call, CALL_INVALID_ARGUMENT, "more than %d partitions", MAX_PARTITIONS);
    else if (!refuse_private(call)) {
        if (!options->damping_percent)
            options->damping_percent = DEMAND_DAMPING_PERCENT;
        if (!options->max_nodes_per_type)
            options->max_nodes_per_type = DEMAND_MAX_NODES_PER_TYPE;
        return true;
    }
    return false;
}

static void reply(void *context)
{
    struct asking *asking = context;
    struct call *call = asking->call;
    if (!can_answer(asking))
        return;
    struct figures figures = figures_now(asking);
    PB(GetDemandResponse) response = PB_INIT(GET_DEMAND_RESPONSE);
    response.demand = &figures.demand;
    response.freshness = &figures.freshness;
    call_reply(call, &response.base);
}

static void refreshed_once(struct call *call, bool proven)
{
    struct asking *asking = call->state;
    asking->proven = proven;
    if (proven)
        facts_refresh(call->service, call->view->uid, FACTS_USUAL, reply, asking);
    else
        reply(asking);
}

static void get_demand(struct call *call)
{
    const PB(GetDemandRequest) *request = (const void *)call->request;
    struct asking *asking = call->state = call_alloc(call, sizeof *asking);
    asking->call = call;
    asking->max_age = request->max_age ? *request->max_age : queue_max_age(call->service->ttl);
    asking->options =
        (struct demand_options){request->partitions, request->n_partitions,
                                request->damping_percent, request->max_nodes_per_type, false};
    if (read_options(call, &asking->options))
        refresh(call, &(struct reading){.all_jobs = true, .max_age = &asking->max_age},
                refreshed_once);
}

static void free_watch(struct asking *asking)
{
    g_clear_pointer(&asking->sent, g_bytes_unref);
    g_free(asking);
}

static void send_if_news(struct asking *asking)
{
    struct figures figures = figures_now(asking);
    GByteArray *packing = g_byte_array_new();
    pack_fields(packing, &figures.demand.base);
    g_autoptr(GBytes) packed = g_byte_array_free_to_bytes(packing);
    if (asking->sent && g_bytes_equal(asking->sent, packed) &&
        clock_now() - asking->sent_at < HEARTBEAT)
        return;
    g_clear_pointer(&asking->sent, g_bytes_unref);
    asking->sent = g_steal_pointer(&packed);
    asking->sent_at = clock_now();
    PB(WatchDemandResponse) response = PB_INIT(WATCH_DEMAND_RESPONSE);
    response.demand = &figures.demand;
    response.freshness = &figures.freshness;
    call_send(asking->call, &response.base);
}

static void finish_round(void *context)
{
    struct asking *asking = context;
    asking->reading_facts = false;
    if (!asking->call) {
        free_watch(asking);
        return;
    }
    if (asking->call->ended || !can_answer(asking))
        return;
    timer_set(asking->timer, asking->interval_ms * MSEC);
    /* A slow reader misses rounds, and then gets the latest figures. */
    if (call_writable(asking->call))
        send_if_news(asking);
}

static void refreshed_for_round(struct call *call, bool proven)
{
    struct asking *asking = call->state;
    asking->proven = proven;
    asking->reading_facts = true;
    facts_refresh(call->service, call->view->uid, FACTS_ROUTINE, finish_round, asking);
}

static void begin_round(evutil_socket_t unused, short events, void *context)
{
    (void)unused, (void)events;
    struct asking *asking = context;
    struct call *call = asking->call;
    asking->max_age = queue_max_age(call->service->ttl);
    if (!call->ended)
        refresh(call, &(struct reading){.all_jobs = true, .max_age = &asking->max_age},
                refreshed_for_round);
}

static void watch_demand(struct call *call)
{
    const PB(WatchDemandRequest) *request = (const void *)call->request;
    struct asking *asking = call->state = g_new0(struct asking, 1);
    asking->call = call;
    asking->timer = evtimer_new(call->service->loop, begin_round, asking);
    asking->interval_ms = request->interval_ms ? request->interval_ms : DEFAULT_INTERVAL_MS;
    asking->options =
        (struct demand_options){request->partitions, request->n_partitions,
                                request->damping_percent, request->max_nodes_per_type, false};
    if (asking->interval_ms < MIN_INTERVAL_MS || asking->interval_ms > MAX_INTERVAL_MS)
        call_fail(call, CALL_INVALID_ARGUMENT, "the interval must be from 1 second to 1 hour");
    else if (read_options(call, &asking->options))
        begin_round(-1, 0, asking);
}

static void watch_closed(struct call *call)
{
    struct asking *asking = call->state;
    event_free(asking->timer);
    asking->call = NULL;
    if (!asking->reading_facts)
        free_watch(asking);
}

/* The next round sends whatever is new. */
static void watch_writable(struct call *call)
{
    (void)call;
}

static struct method demand_methods[] = {
    {
        .path = "/slurmstatus.v1.DemandService/GetDemand",
        .request = &PB_FN(get_demand_request__descriptor),
        .response = &PB_FN(get_demand_response__descriptor),
        .run = get_demand,
    },
    {
        .path = "/slurmstatus.v1.DemandService/WatchDemand",
        .request = &PB_FN(watch_demand_request__descriptor),
        .response = &PB_FN(watch_demand_response__descriptor),
        .run = watch_demand,
        .closed = watch_closed,
        .writable = watch_writable,
    },
    {0},
};

static const struct module demand_module = {
    .name = "demand",
    .rank = RANK_QUERY,
    .methods = demand_methods,
    .stop = forget_last,
};
REGISTER_MODULE(demand_module)
