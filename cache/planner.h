/* Decides which call to make to the controller next, within the budget, and takes in its reply.
 *
 * Calls are made one at a time: planner_next(), then for that load any planner_take_ functions,
 * then planner_done(). */
#ifndef SLURM_STATUS_PLANNER_H
#define SLURM_STATUS_PLANNER_H

#include "cache/merge.h"
#include "cache/need.h"
#include "cache/wants.h"

struct planner_settings {
    usec_t ttl;
    double budget;
    bool personal; /* load only the jobs of `uid`, once a second at most, and only on demand */
    uint32_t uid;
};

/* What a call turned out to involve. */
struct call_report {
    bool failed;
    uint32_t calls, records;
    usec_t waited; /* time spent waiting for the controller */
};

struct planner;

struct planner *planner_new(struct store *store, struct waiting *waiting,
                            const struct planner_settings *settings, usec_t now);
void planner_free(struct planner *planner);

/* The call to make now, which the planner keeps; or NULL, with `*wake` lowered to when to ask
 * again. Ask sooner whenever demand changes. It may mark needs as outbid. */
const struct load *planner_next(struct planner *planner, usec_t now, usec_t *wake);

void planner_take_families(struct planner *planner, struct span batch, struct reply_time time);
void planner_take_counter(struct planner *planner, uint32_t next_id, int64_t boot_time,
                          bool has_states);
void planner_take_backlog(struct planner *planner, uint32_t backlog, usec_t now);
/* Returns the estimated cost. */
usec_t planner_done(struct planner *planner, const struct call_report *report,
                    struct reply_time time);

/* A reader used a state that will soon be too old. */
void planner_want(struct planner *planner, uint32_t id);

/* This job is said to have just ended: look now, and again while it is settling. `array` is its
 * array, or 0. */
void planner_hint(struct planner *planner, uint32_t job, uint32_t array, usec_t now);

/* If the budget has left a watched state older than the TTL: when the oldest was confirmed. Else
 * FOREVER. */
usec_t planner_watches_starved(const struct planner *planner, usec_t now);

/* When the controller last had nothing queued for accounting. If it has not been asked since
 * `wanted`, it soon will be, and the result is -1. */
usec_t planner_caught_up(struct planner *planner, usec_t wanted);

/* For calls that are not about jobs: how long until one may be made; and that one was, which
 * returns its estimated cost. */
usec_t planner_other_wait(struct planner *planner, usec_t now);
usec_t planner_other_done(struct planner *planner, const struct call_report *report, bool outage,
                          usec_t now);

#endif
