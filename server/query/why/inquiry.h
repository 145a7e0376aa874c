/* One explanation in the making. Each check looks at one kind of cause and adds what it finds. */
#ifndef SLURM_STATUS_INQUIRY_H
#define SLURM_STATUS_INQUIRY_H

#include "cache/store.h"
#include "server/access/access.h"
#include "server/pool.h"
#include "server/query/capacity/facts.h"
#include "server/query/capacity/reason.h"

struct inquiry {
    const struct store *store;
    const struct view *view;
    const struct job *record;
    PB(Job) *job;
    PB(Cause) slurm_cause; /* what Slurm's own reason means */
    int64_t now;           /* Unix time */
    uint32_t max_nodes;
    GPtrArray *partitions; /* the Facts__Partition that the job could run in, as far as known */
    bool has_room;         /* nodes appear to have room for it now */
    GPtrArray *pool;       /* holds all that `answer` points to, besides `job` and the facts */
    PB(ExplainJobResponse) answer;
};

/* Runs every check and fills in the answer. */
void explain(struct inquiry *inquiry);

void check_dependencies(struct inquiry *inquiry);
void check_partitions(struct inquiry *inquiry); /* fills in `partitions`, for those below */
void check_limits(struct inquiry *inquiry);
void check_licenses(struct inquiry *inquiry);
void check_reservation(struct inquiry *inquiry);
void check_nodes(struct inquiry *inquiry);
void check_scheduler(struct inquiry *inquiry);

/* The reservation that the job asks for, if the caller may see it. */
const Facts__Reservation *own_reservation(const struct inquiry *inquiry);

PB(Finding) *add_finding(struct inquiry *inquiry, PB(Cause) cause, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void add_caveat(struct inquiry *inquiry, const char *text);

/* `values` has the name, scope, unit, need, use and limit. */
PB(Evidence) *new_evidence(struct inquiry *inquiry, const PB(Evidence) *values);
#define EVIDENCE(inquiry, ...) new_evidence(inquiry, &(PB(Evidence)){__VA_ARGS__})
#define ADD_EVIDENCE(inquiry, finding, ...)                                                        \
    do {                                                                                           \
        PB(Evidence) *added = EVIDENCE(inquiry, __VA_ARGS__);                                      \
        POOL_APPEND((inquiry)->pool, finding, evidence, added);                                    \
    } while (0)

#define SAY(inquiry, ...) POOL_PRINTF((inquiry)->pool, __VA_ARGS__)
char *say_number(struct inquiry *inquiry, uint64_t number); /* 1,028,096 */
char *say_time(struct inquiry *inquiry, int64_t time);      /* ISO 8601, with the zone */
const char *say_state(PB(JobState) state);                  /* RUNNING */

#endif
