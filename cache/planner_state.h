/* What the planner's two halves share: planner.c runs the calls that rounds.c chooses. */
#ifndef SLURM_STATUS_PLANNER_STATE_H
#define SLURM_STATUS_PLANNER_STATE_H

#include "cache/planner.h"
#include "cache/survey.h"

struct hint {
    usec_t since; /* a look counts only if it began at or after this */
    usec_t due;
    unsigned looks;
};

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
    struct survey survey;
    enum lane surveyor; /* the lane that has just made a survey, else LANES */
    struct lane_state lanes[LANES];
    struct load *current;
    usec_t now, wake;

    GHashTable *wanted; /* ids that readers will soon need again */
    GHashTable *hints;  /* struct hint, by the id of its family where that is known */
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

/* Whether any client waits for or watches anything. */
bool planner_has_demand(const struct planner *planner);

static inline void planner_wake_at(struct planner *planner, usec_t when)
{
    planner->wake = MIN(planner->wake, when);
}

#endif
