/* WhyService.ExplainJob. */
#include "server/module.h"
#include "server/query/capacity/queue.h"
#include "server/query/refresh.h"
#include "server/query/why/inquiry.h"

#include <time.h>

#define DEFAULT_NODES 20
#define MAX_NODES 1000

struct asking {
    struct job_ref ref;
    bool proven, queue_proven;
    PB(MaxAge) queue_age;
    enum facts_age facts_age;
};

struct choice {
    const struct job_ref *ref;
    const struct job *chosen;
};

static bool names_task(const struct job_ref *ref, uint32_t task)
{
    struct task_run run;
    for (const char *at = ref->tasks; task_run_next(&at, ref->tasks + ref->tasks_length, &run);)
        if (task >= run.first && task <= run.last && (task - run.first) % run.step == 0)
            return true;
    return false;
}

/* A part with a cause of its own says more than one that is in line. */
static bool choose_waiting(const struct job *job, void *context)
{
    struct choice *choice = context;
    if (job->state != PB_ENUM(JOB_STATE, PENDING) || job->standing != JOB_HELD)
        return true;
    if (choice->ref->form == JOB_REF_TASKS && job->part != PART_RANGE &&
        !names_task(choice->ref, job->part))
        return true;
    bool own_cause = reason_cause(job->reason) != CAUSE(SCHEDULER);
    if (!choice->chosen || own_cause)
        choice->chosen = job;
    return !own_cause;
}

static const struct job *find_record(const struct store *store, const struct job_ref *ref)
{
    if (ref->form == JOB_REF_TASK || ref->form == JOB_REF_COMPONENT)
        return store_find(store, ref);
    const struct job *any = store_find(store, &(struct job_ref){.id = ref->id});
    if (!any || any->kind == PB_ENUM(JOB_KIND, SINGLE))
        return ref->form == JOB_REF_WHOLE ? any : NULL;
    struct choice choice = {.ref = ref};
    /* A task's or component's own number names it alone. */
    PB(Job) *message = job_unpack(any);
    if (message->parent_id == ref->id)
        store_each_sibling(any, choose_waiting, &choice);
    job_message_free(message);
    return choice.chosen ? choice.chosen : any;
}

static const struct job *find_or_fail(struct call *call)
{
    const struct asking *asking = call->state;
    const PB(ExplainJobRequest) *request = (const void *)call->request;
    const struct job *record = find_record(call->service->store, &asking->ref);
    if (record && record->standing != JOB_EMPTY && view_sees(call->view, record))
        return record;
    const char *error = call->service->cluster.health[SLURMCTLD].error;
    if (asking->proven)
        call_fail(call, CALL_NOT_FOUND, "job %s: no such job", request->id);
    else
        call_fail(call, CALL_UNAVAILABLE, "job %s: cannot tell now%s%s", request->id,
                  *error ? ": " : "", error);
    return NULL;
}

/* Fills in `inquiry`, whose job is then to be freed. */
static void inquire(struct call *call, const struct job *record, GPtrArray *pool,
                    struct inquiry *inquiry)
{
    const PB(ExplainJobRequest) *request = (const void *)call->request;
    g_autoptr(GPtrArray) partitions = g_ptr_array_new();
    *inquiry = (struct inquiry){
        .store = call->service->store,
        .view = call->view,
        .record = record,
        .job = job_unpack(record),
        .now = time(NULL),
        .max_nodes = request->max_nodes ? request->max_nodes : DEFAULT_NODES,
        .partitions = partitions,
        .pool = pool,
        .answer = PB_INIT(EXPLAIN_JOB_RESPONSE),
    };
    explain(inquiry);
    inquiry->partitions = NULL;
}

struct components {
    struct call *call;
    struct inquiry *best;
};

/* The components of a heterogeneous job start together, so one with no obstacle of its own gives
 * way to one that has. */
static bool try_component(const struct job *job, void *context)
{
    const struct components *components = context;
    struct inquiry *best = components->best;
    if (best->answer.cause != CAUSE(SCHEDULER) && best->answer.cause != CAUSE(UNKNOWN))
        return false;
    if (job == best->record || job->state != PB_ENUM(JOB_STATE, PENDING))
        return true;
    job_message_free(best->job);
    inquire(components->call, job, best->pool, best);
    return true;
}

static void answer(void *context)
{
    struct call *call = context;
    const PB(ExplainJobRequest) *request = (const void *)call->request;
    const struct job *record = find_or_fail(call);
    if (!record)
        return;
    g_autoptr(GPtrArray) pool = pool_new();
    const struct asking *asking = call->state;
    struct inquiry inquiry;
    inquire(call, record, pool, &inquiry);
    if (record->kind == PB_ENUM(JOB_KIND, HET_COMPONENT) && asking->ref.form == JOB_REF_WHOLE)
        store_each_sibling(record, try_component, &(struct components){call, &inquiry});
    if (!asking->queue_proven && inquiry.answer.cause != CAUSE(NOT_WAITING))
        add_caveat(&inquiry, "Other jobs could not be read just now, so some may be left out.");
    PB(Freshness) freshness =
        refresh_freshness(call, store_job_verified(inquiry.store, record), request->max_age);
    inquiry.answer.freshness = &freshness;
    if (facts_now()->cluster && inquiry.answer.cause != CAUSE(NOT_WAITING))
        inquiry.answer.facts_age_ms = MIN((clock_now() - facts_now()->asked) / MSEC, UINT32_MAX);
    call_reply(call, &inquiry.answer.base);
    job_message_free(inquiry.job);
}

static void queue_refreshed(struct call *call, bool proven)
{
    struct asking *asking = call->state;
    asking->queue_proven = proven;
    facts_refresh(call->service, call->view->uid, asking->facts_age, answer, call);
}

static bool is_newer_than_facts(const struct job *record)
{
    PB(Job) *job = job_unpack(record);
    int64_t read_at = (g_get_real_time() - (clock_now() - facts_now()->asked)) / SECOND;
    bool newer = job->submit_time >= read_at;
    job_message_free(job);
    return newer;
}

static void job_refreshed(struct call *call, bool proven)
{
    const PB(ExplainJobRequest) *request = (const void *)call->request;
    struct asking *asking = call->state;
    asking->proven = proven;
    const struct job *record = find_or_fail(call);
    if (!record)
        return;
    bool reachable = !*call->service->cluster.health[SLURMCTLD].error;
    if (record->state != PB_ENUM(JOB_STATE, PENDING) || !reachable) {
        answer(call);
        return;
    }
    usec_t wanted = request->max_age ? request->max_age->ms * MSEC : call->service->ttl;
    asking->facts_age = !wanted || is_newer_than_facts(record) ? FACTS_RECENT : FACTS_USUAL;
    asking->queue_age = queue_max_age(wanted);
    refresh(call, &(struct reading){.all_jobs = true, .max_age = &asking->queue_age},
            queue_refreshed);
}

static void explain_job(struct call *call)
{
    const PB(ExplainJobRequest) *request = (const void *)call->request;
    struct asking *asking = call->state = call_alloc(call, sizeof *asking);
    const char *fault = job_ref_parse(request->id, &asking->ref);
    const char *cluster = call->service->cluster.name;
    if (!fault && asking->ref.cluster && *cluster && strcmp(asking->ref.cluster, cluster) != 0)
        fault = "it names a cluster that this proxy does not serve";
    if (fault) {
        call_fail(call, CALL_INVALID_ARGUMENT, "invalid job id: %s", fault);
        return;
    }
    if (request->max_nodes > MAX_NODES) {
        call_fail(call, CALL_INVALID_ARGUMENT, "max_nodes is above %d", MAX_NODES);
        return;
    }
    const struct reading reading = {
        .refs = &asking->ref,
        .ref_count = 1,
        .max_age = request->max_age,
    };
    refresh(call, &reading, job_refreshed);
}

static struct method why_methods[] = {
    {
        .path = "/slurmstatus.v1.WhyService/ExplainJob",
        .request = &PB_FN(explain_job_request__descriptor),
        .response = &PB_FN(explain_job_response__descriptor),
        .run = explain_job,
    },
    {0},
};

static const struct module why_module = {.name = "why", .rank = RANK_QUERY, .methods = why_methods};
REGISTER_MODULE(why_module)
