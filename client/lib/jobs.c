#include "client/lib/jobs.h"

#include <stdlib.h>

#include "client/lib/batch.h"
#include "client/lib/client.h"
#include "proto/job_state.h"

#define IDS_PER_CALL 20000

const PB(Freshness) ss_no_freshness = PB_INIT(FRESHNESS);

/* How far the results of one batch have been reported. */
struct progress {
    PB(GetJobsResponse) *reply;
    size_t asked, reported;
};

/* On failure the batch loses its route, so that its remaining ids share the error. */
static void ask_more(struct ss_batch *batch, struct progress *progress, PB(GetJobsRequest) request,
                     int64_t deadline)
{
    size_t left = batch->count - progress->asked;
    request.ids = batch->ids + progress->asked;
    request.n_ids = left < IDS_PER_CALL ? left : IDS_PER_CALL;
    ss_free(progress->reply);
    progress->asked += request.n_ids;
    progress->reported = 0;
    progress->reply = ss_call(batch->route, SS_METHOD("JobService", "GetJobs"), &request,
                              &PB_FN(get_jobs_response__descriptor), deadline, &batch->error);
    if (progress->reply && progress->reply->n_results == request.n_ids)
        return;
    if (progress->reply)
        ss_fail(&batch->error, SLURMSTATUS_INTERNAL, "the proxy did not answer for every id");
    batch->route = NULL;
}

/* Fails if no proxy answers, unless that is the fault of the ids. */
static int ask_first(struct ss_batches *batches, struct progress *progress,
                     const PB(GetJobsRequest) *request, int64_t deadline,
                     struct slurmstatus_error *error)
{
    const struct slurmstatus_error *failure = NULL;
    bool answered = false;
    for (size_t i = 0; i < batches->count; i++) {
        struct ss_batch *batch = &batches->items[i];
        if (batch->route)
            ask_more(batch, &progress[i], *request, deadline);
        if (batch->route)
            answered = true;
        else if (!failure && (batch->error.code != SLURMSTATUS_NOT_SERVED || !batch->cluster))
            failure = &batch->error;
    }
    if (answered || !failure)
        return 0;
    *error = *failure;
    return -1;
}

static void report_all(struct ss_batches *batches, struct progress *all_progress,
                       const PB(GetJobsRequest) *request, int64_t deadline, ss_result_f each,
                       void *arg)
{
    bool more = true;
    for (size_t i = 0; more && i < request->n_ids; i++) {
        struct slurmstatus_error problem;
        if (batches->of_id[i] == SS_MALFORMED) {
            ss_explain_id(request->ids[i], &problem);
        } else {
            struct ss_batch *batch = &batches->items[batches->of_id[i]];
            struct progress *progress = &all_progress[batches->of_id[i]];
            if (batch->route &&
                (!progress->reply || progress->reported == progress->reply->n_results))
                ask_more(batch, progress, *request, deadline);
            if (batch->route && progress->reply) {
                const PB(GetJobsResponse) *reply = progress->reply;
                more = each(reply->results[progress->reported++],
                            reply->freshness ? reply->freshness : &ss_no_freshness, arg);
                continue;
            }
            problem = batch->error;
        }
        PB(JobResult) failed = ss_failed_result(request->ids[i], &problem);
        more = each(&failed, &ss_no_freshness, arg);
    }
}

int ss_get(struct slurmstatus *client, const PB(GetJobsRequest) *request, int64_t deadline,
           ss_result_f each, void *arg, struct slurmstatus_error *error)
{
    struct ss_batches batches;
    int result = ss_batches_make(&batches, client, request->ids, request->n_ids, deadline, error);
    struct progress *progress = calloc(batches.count + 1, sizeof *progress);
    if (!progress) {
        ss_batches_free(&batches);
        return ss_out_of_memory(error);
    }
    if (result == 0)
        result = ask_first(&batches, progress, request, deadline, error);
    if (result == 0)
        report_all(&batches, progress, request, deadline, each, arg);
    for (size_t i = 0; i < batches.count; i++)
        ss_free(progress[i].reply);
    free(progress);
    ss_batches_free(&batches);
    return result;
}

int ss_list(struct slurmstatus *client, const PB(ListJobsRequest) *request, int64_t deadline,
            ss_result_f each, void *arg, struct slurmstatus_error *error)
{
    struct ss_route *route = ss_route(client, NULL, deadline, error);
    if (!route)
        return -1;
    PB(ListJobsRequest) next = *request;
    PB(ListJobsResponse) *page = NULL;
    bool incomplete = false;
    for (bool more = true; more;) {
        void *previous = page;
        page = ss_call(route, SS_METHOD("JobService", "ListJobs"), &next,
                       &PB_FN(list_jobs_response__descriptor), deadline, error);
        ss_free(previous);
        if (!page)
            return -1;
        PB(JobResult) found = PB_INIT(JOB_RESULT);
        found.outcome = PB_ENUM(OUTCOME, FOUND);
        for (size_t i = 0; more && i < page->n_jobs; i++) {
            found.job = page->jobs[i];
            found.key = found.job->id;
            more = each(&found, page->freshness ? page->freshness : &ss_no_freshness, arg);
        }
        incomplete |= page->incomplete;
        next.page_token = page->next_page_token;
        more &= *next.page_token != '\0';
    }
    ss_free(page);
    return incomplete;
}

bool ss_is_settled(const PB(JobResult) *result)
{
    if (result->outcome == PB_ENUM(OUTCOME, FOUND))
        return result->job && result->job->final;
    return result->outcome == PB_ENUM(OUTCOME, NOT_FOUND) ||
           result->outcome == PB_ENUM(OUTCOME, LOST) ||
           result->outcome == PB_ENUM(OUTCOME, INVALID);
}

static void add_tasks(struct ss_tasks *tasks, PB(JobState) state, uint32_t count, uint32_t final)
{
    tasks->all += count;
    tasks->final += final;
    tasks->running += state == PB_ENUM(JOB_STATE, RUNNING) ? count : 0;
    tasks->succeeded += state == PB_ENUM(JOB_STATE, COMPLETED) ? final : 0;
}

struct ss_tasks ss_count_tasks(const PB(Job) *job)
{
    struct ss_tasks tasks = {0};
    if (!job->n_counts)
        add_tasks(&tasks, job->state, 1, job->final);
    for (size_t i = 0; i < job->n_counts; i++)
        add_tasks(&tasks, job->counts[i]->state, job->counts[i]->count, job->counts[i]->final);
    return tasks;
}

int ss_filter_states(PB(JobFilter) *filter, const char *const *names, size_t count,
                     struct slurmstatus_error *error)
{
    filter->states = calloc(count + 1, sizeof *filter->states);
    if (!filter->states)
        return ss_out_of_memory(error);
    for (filter->n_states = 0; filter->n_states < count; filter->n_states++) {
        PB(JobState) state = job_state_parse(names[filter->n_states]);
        if (!state)
            return ss_fail(error, SLURMSTATUS_INVALID,
                           "'%s' is not a base state: use pending, running, suspended, completed, "
                           "cancelled, failed, timeout, node_fail, preempted, boot_fail, deadline "
                           "or out_of_memory",
                           names[filter->n_states]);
        filter->states[filter->n_states] = state;
    }
    return 0;
}
