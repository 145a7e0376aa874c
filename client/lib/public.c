/* The installed interface: plain structures in place of protobuf messages. */
#include <stdlib.h>

#include "client/lib/jobs.h"
#include "proto/job_state.h"

struct receiver {
    slurmstatus_job_f job;
    slurmstatus_event_f event;
    void *arg;
};

static struct slurmstatus_job plain_job(const PB(JobResult) *result, const PB(Freshness) *freshness)
{
    static const PB(Job) unknown = PB_INIT(JOB);
    const PB(Job) *job = result->job ? result->job : &unknown;
    struct ss_tasks tasks = result->job ? ss_count_tasks(job) : (struct ss_tasks){0};
    return (struct slurmstatus_job){
        .key = result->key,
        .outcome = (enum slurmstatus_outcome)result->outcome,
        .message = result->message,
        .final = job->final,
        .succeeded = job->final && job->state == PB_ENUM(JOB_STATE, COMPLETED),
        .id = result->job ? job->id : result->key,
        .state = job_state_name(job->state),
        .reason = job->reason,
        .name = job->name,
        .user = job->user,
        .account = job->account,
        .partition = job->partition,
        .nodes = job->nodes,
        .exit_code = job->exit_code,
        .signal = job->signal,
        .restarts = job->restarts,
        .time_limit_minutes = job->time_limit_minutes,
        .submit_time = job->submit_time,
        .start_time = job->start_time,
        .end_time = job->end_time,
        .tasks = tasks.all,
        .tasks_running = tasks.running,
        .tasks_final = tasks.final,
        .tasks_succeeded = tasks.succeeded,
        .age_ms = freshness->age_ms,
        .stale = freshness->stale,
    };
}

static bool pass_result(const PB(JobResult) *result, const PB(Freshness) *freshness, void *arg)
{
    const struct receiver *receiver = arg;
    struct slurmstatus_job job = plain_job(result, freshness);
    return receiver->job(&job, receiver->arg);
}

static bool pass_event(const struct ss_event *event, void *arg)
{
    const struct receiver *receiver = arg;
    if (!event->result)
        return receiver->event(event->type, NULL, event->message, receiver->arg);
    struct slurmstatus_job job = plain_job(event->result, event->freshness);
    return receiver->event(event->type, &job, event->message, receiver->arg);
}

static bool pass_ending(const struct ss_event *event, void *arg)
{
    if (!event->result || !ss_is_settled(event->result) || (*event->mark)++)
        return true;
    return pass_result(event->result, event->freshness, arg);
}

static int64_t deadline_after(int64_t timeout_ms, int64_t default_ms)
{
    int64_t ms = timeout_ms ? timeout_ms : default_ms;
    return ms ? ss_soon(ms, SS_NEVER) : SS_NEVER;
}

static size_t length_of(const char *const *list)
{
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

/* The caller frees `to->states`. */
static int convert_filter(const struct slurmstatus_filter *from, PB(JobFilter) *to,
                          struct slurmstatus_error *error)
{
    PB_FN(job_filter__init)(to);
    if (!from)
        return 0;
    to->mine = from->mine;
    to->all_partitions = from->all_partitions;
    to->users = (char **)from->users;
    to->n_users = length_of(from->users);
    to->accounts = (char **)from->accounts;
    to->n_accounts = length_of(from->accounts);
    to->partitions = (char **)from->partitions;
    to->n_partitions = length_of(from->partitions);
    to->names = (char **)from->names;
    to->n_names = length_of(from->names);
    return ss_filter_states(to, from->states, length_of(from->states), error);
}

int slurmstatus_get(struct slurmstatus *client, const char *const *ids, size_t count,
                    int64_t timeout_ms, slurmstatus_job_f each, void *arg,
                    struct slurmstatus_error *error)
{
    struct receiver receiver = {.job = each, .arg = arg};
    PB(GetJobsRequest) request = PB_INIT(GET_JOBS_REQUEST);
    request.ids = (char **)ids;
    request.n_ids = count;
    return ss_get(client, &request, deadline_after(timeout_ms, SS_DEFAULT_TIMEOUT_MS), pass_result,
                  &receiver, error);
}

int slurmstatus_list(struct slurmstatus *client, const struct slurmstatus_filter *filter,
                     int64_t timeout_ms, slurmstatus_job_f each, void *arg,
                     struct slurmstatus_error *error)
{
    struct receiver receiver = {.job = each, .arg = arg};
    PB(JobFilter) chosen;
    PB(ListJobsRequest) request = PB_INIT(LIST_JOBS_REQUEST);
    request.filter = &chosen;
    int result = convert_filter(filter, &chosen, error);
    if (result == 0)
        result = ss_list(client, &request, deadline_after(timeout_ms, SS_DEFAULT_TIMEOUT_MS),
                         pass_result, &receiver, error);
    free(chosen.states);
    return result;
}

static int follow(struct slurmstatus *client, const char *const *ids, size_t count,
                  const struct slurmstatus_filter *filter, int64_t timeout_ms,
                  const struct ss_watcher *watcher, struct slurmstatus_error *error)
{
    PB(JobFilter) chosen;
    PB(WatchJobsRequest) request = PB_INIT(WATCH_JOBS_REQUEST);
    request.ids = (char **)ids;
    request.n_ids = count;
    request.filter = filter ? &chosen : NULL;
    int result = convert_filter(filter, &chosen, error);
    if (result == 0)
        result = ss_watch(client, &request, deadline_after(timeout_ms, 0), watcher, error);
    free(chosen.states);
    return result;
}

int slurmstatus_watch(struct slurmstatus *client, const char *const *ids, size_t count,
                      const struct slurmstatus_filter *filter, int64_t timeout_ms,
                      slurmstatus_event_f each, void *arg, struct slurmstatus_error *error)
{
    struct receiver receiver = {.event = each, .arg = arg};
    const struct ss_watcher watcher = {.event = pass_event, .arg = &receiver};
    return follow(client, ids, count, filter, timeout_ms, &watcher, error);
}

int slurmstatus_wait(struct slurmstatus *client, const char *const *ids, size_t count,
                     int64_t timeout_ms, slurmstatus_job_f each, void *arg,
                     struct slurmstatus_error *error)
{
    struct receiver receiver = {.job = each, .arg = arg};
    const struct ss_watcher watcher = {.event = pass_ending, .arg = &receiver};
    return follow(client, ids, count, NULL, timeout_ms, &watcher, error);
}
