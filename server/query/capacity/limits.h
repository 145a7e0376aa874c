/* The QOS and association limits that bind a job. */
#ifndef SLURM_STATUS_LIMITS_H
#define SLURM_STATUS_LIMITS_H

#include "server/access/access.h"
#include "server/query/capacity/facts.h"

struct bound {
    const Facts__Limit *limit;
    const Facts__Qos *qos; /* whose limit it is: one of these two */
    const Facts__Association *association;
    uint64_t needed, used;
};

/* Of struct bound. Leaves out those whose use PrivateData keeps from the viewer. `partition` may
 * be NULL. */
GArray *limits_on(const PB(Job) *job, const Facts__Partition *partition, const struct view *view);

/* How many such jobs could start within the limit, after `promised` more is used. */
uint64_t bound_room(const struct bound *bound, uint64_t promised);

/* The least time limit that the job would start with, or 0 if it has none. */
uint32_t least_minutes(const PB(Job) *job);

#endif
