/* Get, list and watch across clusters, on protobuf messages. Not installed. */
#ifndef SLURM_STATUS_CLIENT_JOBS_H
#define SLURM_STATUS_CLIENT_JOBS_H

#include "client/lib/rpc.h"
#include "slurmstatus/v1/jobs.pb-c.h"

/* Stands in where no proxy gave one. */
extern const PB(Freshness) ss_no_freshness;

/* Returns false to stop. `freshness` is never NULL. */
typedef bool (*ss_result_f)(const PB(JobResult) *result, const PB(Freshness) *freshness, void *arg);

/* Sends each id to its cluster's proxy and reports all in order. Where one proxy of several
 * fails, its ids are UNAVAILABLE and the call succeeds. */
int ss_get(struct slurmstatus *client, const PB(GetJobsRequest) *request, int64_t deadline,
           ss_result_f each, void *arg, struct slurmstatus_error *error);

/* Reports every page's jobs as FOUND. Returns 1 if the proxy said that jobs may be missing. */
int ss_list(struct slurmstatus *client, const PB(ListJobsRequest) *request, int64_t deadline,
            ss_result_f each, void *arg, struct slurmstatus_error *error);

struct ss_event {
    enum slurmstatus_event type;
    const char *message;
    const PB(Freshness) *freshness;
    /* For CHANGED only: */
    const PB(JobResult) *result;
    size_t *mark; /* the caller's own, one for each key; 0 at first */
};

/* Both return false to stop. `idle` may be NULL; it is called whenever the watch is about to
 * wait, and at least twice a second. */
struct ss_watcher {
    bool (*event)(const struct ss_event *event, void *arg);
    bool (*idle)(void *arg);
    void *arg;
};

/* As slurmstatus_watch(), for the request's ids, filter and fields. A result that a reconnection
 * repeats is not reported again, and an ending or an absence only once it is proven. */
int ss_watch(struct slurmstatus *client, const PB(WatchJobsRequest) *request, int64_t deadline,
             const struct ss_watcher *watcher, struct slurmstatus_error *error);

/* True when waiting longer would tell no more. */
bool ss_is_settled(const PB(JobResult) *result);

struct ss_tasks {
    uint32_t all, running, final, succeeded;
};
struct ss_tasks ss_count_tasks(const PB(Job) *job);

/* Sets the states of `filter` from their names or squeue's codes. The caller frees `states`. */
int ss_filter_states(PB(JobFilter) *filter, const char *const *names, size_t count,
                     struct slurmstatus_error *error);

#endif
