/* The controller CPU that the proxy may use, shared between lanes so that no kind of demand can
 * starve another. A lane that has all it can hold passes its income on to the others. */
#ifndef SLURM_STATUS_BUDGET_H
#define SLURM_STATUS_BUDGET_H

#include "cache/clock.h"

/* In order of urgency. */
enum lane {
    LANE_PROOF, /* whether a job exists, or has just ended */
    LANE_WATCH,
    LANE_READ,
    LANE_TABLE, /* sweeps, and loads of a table too large for any other lane to afford */
    LANE_OTHER, /* nodes, rights and the like */
    LANES,
};

struct budget {
    double rate; /* controller CPU per unit of time */
    double balance[LANES];
    usec_t updated;
};

/* `share` is the limit as a fraction of one core. */
void budget_init(struct budget *budget, double share, usec_t now);
void budget_advance(struct budget *budget, usec_t now);
void budget_charge(struct budget *budget, enum lane lane, usec_t cost);

/* How long until the lane is out of debt and may call again, at today's income. */
usec_t budget_wait(const struct budget *budget, enum lane lane);
/* What one round in the lane may cost. */
usec_t budget_allowance(const struct budget *budget, enum lane lane);

#endif
