/* How much capacity the pending jobs want. Main thread; nothing here calls Slurm. */
#ifndef SLURM_STATUS_DEMAND_H
#define SLURM_STATUS_DEMAND_H

#include "server/access/access.h"
#include "slurmstatus/v1/demand.pb-c.h"

#define DEMAND_DAMPING_PERCENT 75
#define DEMAND_MAX_NODES_PER_TYPE 10

struct demand_options {
    char **partitions; /* none for all that the view lists */
    size_t partition_count;
    uint32_t damping_percent, max_nodes_per_type;
    /* Goes by the jobs alone: Slurm's reasons say what is blocked, and no node is counted. */
    bool jobs_only;
};

/* The answer lives in `pool` and points into the facts, which must be complete unless
 * `jobs_only`. */
PB(Demand) *demand_compute(const struct view *view, const struct demand_options *options,
                           GPtrArray *pool);

/* The demand with default options, valid until the next call or a return to the event loop.
 * Unless nodes were read lately, for some other request, it goes by the jobs alone: `node_types`
 * is then empty and the counts of nodes mean nothing. NULL if the view may not see nodes or
 * partitions. */
const PB(Demand) *demand_cached(struct service *service, const struct view *view);

#endif
