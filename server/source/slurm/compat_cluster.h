/* Where Slurm's releases differ in nodes, settings and limits. */
#ifndef SLURM_STATUS_COMPAT_CLUSTER_H
#define SLURM_STATUS_COMPAT_CLUSTER_H

#include "server/source/slurm/compat.h"

/* Bits that every release sends, under names that differ or are not public. */
#define ALLOCATES_SOCKETS 0x02
#define ALLOCATES_CORES 0x04
#define ALLOCATES_MEMORY 0x10
#define ENFORCES_LIMITS 0x02

static inline void node_allocation(const node_info_t *node, uint16_t *cpus, uint64_t *memory_mb)
{
#if SLURM_SINCE(25, 5, 0)
    *cpus = node->alloc_cpus;
    *memory_mb = node->alloc_memory;
#else
    *cpus = 0;
    *memory_mb = 0;
    slurm_get_select_nodeinfo(node->select_nodeinfo, SELECT_NODEDATA_SUBCNT, NODE_STATE_ALLOCATED,
                              cpus);
    slurm_get_select_nodeinfo(node->select_nodeinfo, SELECT_NODEDATA_MEM_ALLOC,
                              NODE_STATE_ALLOCATED, memory_mb);
#endif
}

/* Running seconds by TRES of one user or account in a QOS, or NULL. */
static inline const uint64_t *used_run_seconds(const slurmdb_used_limits_t *used)
{
#if SLURM_SINCE(24, 11, 0)
    return used->tres_run_secs;
#else
    (void)used;
    return NULL;
#endif
}

#endif
