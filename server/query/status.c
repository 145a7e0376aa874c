/* GetStatus. */
#include "cache/store_state.h"
#include "server/access/access.h"
#include "server/module.h"
#include "slurmstatus/v1/status.pb-c.h"

#define TOP_CALLERS 10

struct census {
    const struct view *view;
    uint64_t jobs;
};

static bool count_job(const struct job *job, void *context)
{
    struct census *census = context;
    census->jobs += view_sees(census->view, job);
    return true;
}

static uint64_t visible_jobs(const struct call *call)
{
    const struct store *store = call->service->store;
    const struct owner *own = store_owner(store, call->view->uid);
    struct census census = {call->view};
    if (call->view->sees_all_jobs)
        return store->held_records;
    if (call->view->sees_own_only)
        return own ? own->held_records : 0;
    store_each_held(store, count_job, &census);
    return census.jobs;
}

static void describe_sources(struct call *call, PB(GetStatusResponse) *status)
{
    struct cluster *cluster = &call->service->cluster;
    status->n_sources = SLURM_DAEMONS;
    status->sources = (PB(SourceStatus) **)call_alloc(call, SLURM_DAEMONS * sizeof(void *));
    for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++) {
        struct daemon_health *health = &cluster->health[daemon];
        PB(SourceStatus) *source = status->sources[daemon] = call_alloc(call, sizeof *source);
        PB_FN(source_status__init)(source);
        source->name = (char *)slurm_daemon_name(daemon);
        source->configured = daemon == SLURMCTLD || cluster->has_accounting;
        source->healthy = !*health->error;
        source->error = health->error;
        source->calls = health->calls;
        source->failures = health->failures;
    }
}

static void describe_callers(struct call *call, PB(GetStatusResponse) *status)
{
    struct caller_tally *tallies = call_alloc(call, TOP_CALLERS * sizeof *tallies);
    status->n_top_callers = access_top_callers(call->service->access, tallies, TOP_CALLERS);
    status->top_callers = (PB(CallerStatus) **)call_alloc(call, TOP_CALLERS * sizeof(void *));
    for (size_t i = 0; i < status->n_top_callers; i++) {
        PB(CallerStatus) *caller = status->top_callers[i] = call_alloc(call, sizeof *caller);
        PB_FN(caller_status__init)(caller);
        caller->user = tallies[i].user;
        caller->requests = tallies[i].requests;
        caller->streams = tallies[i].streams;
    }
}

static void get_status(struct call *call)
{
    static char *const modes[] = {
        [MODE_SITE] = "site", [MODE_PERSONAL] = "personal", [MODE_RELAY] = "relay"};
    struct service *service = call->service;
    PB(GetStatusResponse) status = PB_INIT(GET_STATUS_RESPONSE);
    status.version = SLURM_STATUS_VERSION;
    status.mode = modes[service->mode];
    status.cluster = service->cluster.name;
    status.slurm_version = service->cluster.slurm_version;
    status.uptime_seconds = (uint64_t)((call->arrived - service->started) / SECOND);
    status.ttl_ms = (uint32_t)(service->ttl / MSEC);
    for (struct method *const *method = methods(); *method; method++)
        status.requests += (*method)->anonymous ? 0 : (*method)->stats.started;
    status.streams = calls_open_streams();
    status.jobs = visible_jobs(call);
    status.budget_percent = service->budget * 100;
    status.controller_cpu_seconds = (double)service->cluster.controller_cpu / SECOND;
    status.caller = (char *)call->view->user;
    status.upstream = (char *)(service->upstream ? service->upstream : "");
    status.page_url = (char *)(service->page_url ? service->page_url : "");
    status.federated = service->cluster.federated;
    describe_sources(call, &status);
    if (call->view->is_operator)
        describe_callers(call, &status);
    call_reply(call, &status.base);
}

static struct method status_methods[] = {
    {.path = "/slurmstatus.v1.StatusService/GetStatus",
     .request = &PB_FN(get_status_request__descriptor),
     .response = &PB_FN(get_status_response__descriptor),
     .run = get_status},
    {0},
};

static const struct module status_module = {
    .name = "status", .rank = RANK_QUERY, .methods = status_methods};
REGISTER_MODULE(status_module)
