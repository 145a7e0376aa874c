/* The unfinished jobs in cohorts, kept in step with the store, so that a question about the whole
 * queue looks at each kind of job once. Main thread; valid until a return to the event loop. */
#ifndef SLURM_STATUS_QUEUE_H
#define SLURM_STATUS_QUEUE_H

#include "cache/clock.h"
#include "cache/job.h"
#include "server/query/capacity/reason.h"

/* The little that a scan needs, side by side in memory. */
struct member {
    const struct job *job;
    uint32_t priority, job_id;
    uint32_t tasks;
    union {
        uint32_t eligible_time;      /* of a pending job */
        uint32_t time_limit_minutes; /* of a running one */
    };
};

/* Pending jobs alike in owner, account, label, reason and all that they ask for; or jobs that
 * hold the same nodes. */
struct cohort {
    GArray *members; /* of struct member, never empty */
    uint64_t tasks;
    struct span fields; /* what they have in common, as a packed Job */
    /* Of pending jobs: */
    const char *partition;
    PB(Cause) cause; /* of their wait, by Slurm's reason and their holds and dependencies */
    const struct family *throttled; /* their array, if it has a throttle */
    uint32_t throttle;
};

/* Of struct cohort, in no order. */
const GPtrArray *queue_pending(void);
const GPtrArray *queue_running(void);

static inline const struct member *cohort_member(const struct cohort *cohort, size_t index)
{
    return &g_array_index(cohort->members, struct member, index);
}

/* `fields`, unpacked. Release with job_message_free(). */
PB(Job) *cohort_unpack(const struct cohort *cohort);

/* The host list of a running cohort. */
const char *cohort_nodes(const struct cohort *cohort);

/* How old the queue as a whole may be: `least`, or more for one that is costly to reload. */
PB(MaxAge) queue_max_age(usec_t least);

/* How many tasks of an array hold nodes. */
uint32_t queue_running_tasks(const struct family *family);

#endif
