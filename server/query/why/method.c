/* WhyService.ExplainJob. */
#include "server/module.h"
#include "server/query/capacity/queue.h"
#include "server/query/ids.h"
#include "server/query/refresh.h"
#include "server/query/why/inquiry.h"

#include <time.h>

#define DEFAULT_NODES 20
#define MAX_NODES 1000

struct asking {
    struct ids ids; /* of one */
    bool queue_proven;
    PB(MaxAge) queue_age;
    enum facts_age facts_age;
};

static const PB(ExplainJobRequest) *request_of_call(const struct call *call)
{
    return (const PB(ExplainJobRequest) *)call->request;
}

/* Of the parts that the finding sums up, one that waits, if any does. A part with a cause of its
 * own says more than one that is in line. */
static const struct job *choose_part(const struct finding *finding, const struct view *view)
{
    const struct job *in_line = NULL;
    for (uint32_t i = 0; finding->summary && i < finding->family->count; i++) {
        const struct job *part = finding->family->jobs[i];
        if (part->state != PB_ENUM(JOB_STATE, PENDING) || part->standing != JOB_HELD ||
            !summary_share(part, finding->chosen) || !view_sees(view, part))
            continue;
        if (reason_cause(part->reason) != CAUSE(SCHEDULER))
            return part;
        in_line = in_line ? in_line : part;
    }
    return in_line ? in_line : finding->job;
}

static bool check_id_or_fail(struct call *call)
{
    struct asking *asking = call->state;
    const struct cluster *cluster = &call->service->cluster;
    if (asking->ids.refs->id && !ids_check_cluster(&asking->ids, cluster)) {
        refresh_fail(call);
        return false;
    }
    if (asking->ids.refs->id)
        return true;
    g_autofree char *problem = ids_problem(&asking->ids, 0, cluster);
    call_fail(call, CALL_INVALID_ARGUMENT, "invalid job id: %s", problem);
    return false;
}

/* Tells "no such job" from "cannot tell now" exactly as GetJobs does. */
static const struct job *find_or_fail(struct call *call)
{
    const struct asking *asking = call->state;
    const PB(ExplainJobRequest) *request = request_of_call(call);
    struct viewpoint viewpoint = refresh_viewpoint(call, request->max_age);
    struct finding finding;
    look_up(call->service->store, asking->ids.refs, &viewpoint, &finding);
    const struct job *record = choose_part(&finding, call->view);
    finding_clear(&finding);
    if (record && record->standing != JOB_EMPTY)
        return record;
    const char *error = call->service->cluster.health[SLURMCTLD].error;
    if (finding.outcome == PB_ENUM(OUTCOME, UNAVAILABLE))
        call_fail(call, CALL_UNAVAILABLE, "job %s: %s%s%s", request->id, finding.message,
                  *error ? ": " : "", error);
    else
        call_fail(call, CALL_NOT_FOUND, "job %s: %s", request->id,
                  finding.message ? finding.message : "no such job");
    return NULL;
}

/* Fills in `inquiry`, whose job is then to be freed. */
static void inquire(struct call *call, const struct job *record, GPtrArray *pool,
                    struct inquiry *inquiry)
{
    const PB(ExplainJobRequest) *request = request_of_call(call);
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
    if (job == best->record || job->state != PB_ENUM(JOB_STATE, PENDING) ||
        !view_sees(best->view, job))
        return true;
    job_message_free(best->job);
    inquire(components->call, job, best->pool, best);
    return true;
}

static void note_age_of_queue(const struct call *call, struct inquiry *inquiry)
{
    const struct asking *asking = call->state;
    if (!asking->queue_proven) {
        add_caveat(inquiry, "Other jobs could not be read just now, so some may be left out.");
        return;
    }
    PB(Freshness) queue =
        refresh_freshness(call, store_verified(inquiry->store), &asking->queue_age);
    if (queue.stale)
        add_caveat(inquiry, SAY(inquiry, "Other jobs were last read %.1f seconds ago.",
                                queue.age_ms / 1000.0));
}

static void answer(void *context)
{
    struct call *call = context;
    const PB(ExplainJobRequest) *request = request_of_call(call);
    const struct job *record = find_or_fail(call);
    if (!record)
        return;
    g_autoptr(GPtrArray) pool = pool_new();
    const struct asking *asking = call->state;
    struct inquiry inquiry;
    inquire(call, record, pool, &inquiry);
    const struct job_ref *ref = asking->ids.refs;
    if (record->kind == PB_ENUM(JOB_KIND, HET_COMPONENT) && ref->form == JOB_REF_WHOLE &&
        ref->id == record->family->id)
        store_each_sibling(record, try_component, &(struct components){call, &inquiry});
    if (inquiry.answer.cause != CAUSE(NOT_WAITING))
        note_age_of_queue(call, &inquiry);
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

/* A time by which the job had been submitted: Slurm gives only the second. */
static usec_t submitted_by(const struct job *record)
{
    usec_t second = (usec_t)job_peek(job_bytes(record), JOB_FIELD_SUBMIT_TIME) * SECOND;
    return clock_now() - (g_get_real_time() - second) + SECOND;
}

static void job_refreshed(struct call *call, bool proven G_GNUC_UNUSED)
{
    const PB(ExplainJobRequest) *request = request_of_call(call);
    struct asking *asking = call->state;
    const struct job *record = check_id_or_fail(call) ? find_or_fail(call) : NULL;
    if (!record)
        return;
    bool reachable = !*call->service->cluster.health[SLURMCTLD].error;
    if (record->state != PB_ENUM(JOB_STATE, PENDING) || !reachable) {
        answer(call);
        return;
    }
    usec_t wanted = request->max_age ? request->max_age->ms * MSEC : call->service->ttl;
    usec_t submitted = submitted_by(record);
    asking->facts_age = !wanted || submitted > facts_now()->asked ? FACTS_RECENT : FACTS_USUAL;
    asking->queue_age = queue_max_age(wanted);

    /* The queue must have every job that was submitted before this one. Later ones may be missing
     * for as long as a state may be old, which spares a repeated question the wait for a proof. */
    usec_t since = MIN(MAX(submitted, call->arrived - wanted), call->arrived);
    PB(MaxAge) age_at_since = asking->queue_age;
    age_at_since.ms -= (uint32_t)((call->arrived - since) / MSEC);
    refresh(call, &(struct reading){.all_jobs = true, .max_age = &age_at_since, .since = since},
            queue_refreshed);
}

static void explain_job(struct call *call)
{
    const PB(ExplainJobRequest) *request = request_of_call(call);
    struct asking *asking = call->state = call_alloc(call, sizeof *asking);
    if (request->max_nodes > MAX_NODES) {
        call_fail(call, CALL_INVALID_ARGUMENT, "max_nodes is above %d", MAX_NODES);
        return;
    }
    if (!ids_parse(call, &request->id, 1, &asking->ids))
        return;
    const struct reading reading = {
        .refs = asking->ids.refs,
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
