/* The cache between a model of a controller and a clock that the test moves. */
#ifndef SLURM_STATUS_WORLD_H
#define SLURM_STATUS_WORLD_H

#include "cache/feed.h"
#include "cache/inquiry.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define STATE(name) PB_ENUM(JOB_STATE, name)
#define OUTCOME(name) PB_ENUM(OUTCOME, name)

/* An ordinary job, or an array. */
struct model_job {
    uint32_t id, uid;
    int64_t submitted;
    uint32_t restarts;
    PB(JobState) state;
    bool purged, completing;
    TaskSet *pending; /* of an array, else NULL */
    TaskSet *done;    /* tasks that completed and are still held */
};

struct world {
    struct cluster cluster;
    struct store *store;
    struct waiting waiting;
    struct planner *planner;
    struct inquiry inquiry;
    usec_t now;

    GPtrArray *jobs; /* struct model_job; id 1 comes first */
    bool controller_down, has_states;
    usec_t latency;   /* of each call, beyond a millisecond */
    usec_t scan_time; /* how long a call that passes over the whole table says it took */
    uint32_t backlog;
    unsigned calls[LOAD_BACKLOG + 1], accounting_calls;
    usec_t spent;
};

struct world *world_new(usec_t min_job_age, bool has_accounting, size_t remembered);
void world_free(struct world *world);
/* Of the planner; a second to begin with. */
void world_set_ttl(struct world *world, usec_t ttl);

struct model_job *world_submit(struct world *world, uint32_t uid);
struct model_job *world_submit_array(struct world *world, const char *tasks);

/* Lets the planner and the inquiry work for this long. */
void world_run(struct world *world, usec_t span);

/* Adds a need for `ref`, or for all jobs if NULL, made now. It is met once `link.data` is NULL. */
void world_ask(struct world *world, struct need *need, const struct job_ref *ref);

/* Waits for an id as a request would. Valid until the next call. */
struct finding world_get(struct world *world, const char *id);

PB(JobState) state_of(const struct finding *finding);

#endif
