/* What the planner's parts share: planner.c runs the calls that rounds.c and hinted.c choose. */
#ifndef SLURM_STATUS_PLANNER_STATE_H
#define SLURM_STATUS_PLANNER_STATE_H

#include "cache/planner.h"
#include "cache/survey.h"

/* Requests that arrive within this of a round share the next one. */
#define ROUND_GAP (20 * MSEC)

struct lane_state {
    GQueue loads;    /* the rest of its round */
    usec_t earliest; /* for its next round */
    usec_t offered;  /* when it last had the chance to call */
    usec_t detailed; /* when a round last read more than states */
};

struct planner {
    struct store *store;
    struct waiting *waiting;
    struct planner_settings settings;
    struct budget budget;
    struct prices prices;
    struct survey survey;
    enum lane surveyor; /* the lane that has just made a survey, else LANES */
    struct lane_state lanes[LANES];
    struct load *current;
    usec_t now, wake;
    usec_t crowd_earliest; /* for the next round of proofs that only one busy user waits for */

    GHashTable *wanted; /* ids that readers will soon need again */
    GHashTable *hints;  /* struct hinted, by the id of its family where that is known */
    bool busy;          /* the last turn made a call */
    bool table_wanted;
    bool has_states;       /* the state-only call exists */
    uint64_t watches_seen; /* subscriptions.added when the watch lane was last planned */
    usec_t watches_due;
    /* What piecemeal calls have cost lately, and in avoiding the survey's debt. Once that matches
     * the cost of the larger call, the larger call is made. */
    double piecemeal;
    usec_t avoided;
    usec_t table_read; /* when readers last caused a full load */

    usec_t not_before; /* after a failure, or between a personal proxy's calls */
    usec_t back_off;
    double slowness; /* how much longer than usual the controller takes, at least 1 */
    bool backlog_wanted;
    usec_t backlog_read;  /* when the last such call ended */
    usec_t backlog_began; /* since when it has been seen not empty, else 0 */
    usec_t caught_up;
};

/* Fills the queue of `lane` if it has demand and may call, else notes when to try again. */
void plan_round(struct planner *planner, enum lane lane);

/* Adds the hinted jobs that are due a look. */
void add_hinted(struct planner *planner, struct wants *wants);
job_observer_f hint_on_change;

/* Whether any client waits for or watches anything. */
bool planner_has_demand(const struct planner *planner);

static inline void planner_wake_at(struct planner *planner, usec_t when)
{
    planner->wake = MIN(planner->wake, when);
}

#endif
