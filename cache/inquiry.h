/* Decides what to ask accounting next: every id that anyone waits for, in one query. */
#ifndef SLURM_STATUS_INQUIRY_H
#define SLURM_STATUS_INQUIRY_H

#include "cache/planner.h"

/* Starts zeroed but for the first three members. */
struct inquiry {
    struct store *store;
    const struct waiting *waiting;
    struct planner *planner;
    GArray *ids; /* uint32_t: of the query in flight, else NULL */
    usec_t caught_up;
    usec_t not_before;
};

/* True if a query for `inquiry->ids` should be made now. Else `*wake` may be lowered. */
bool inquiry_next(struct inquiry *inquiry, usec_t now, usec_t *wake);
void inquiry_take_families(struct inquiry *inquiry, struct span batch, struct reply_time time);
void inquiry_done(struct inquiry *inquiry, bool failed, struct reply_time time);

#endif
