/* What a pending job asks for, and what that comes to on a node. */
#ifndef SLURM_STATUS_REQUEST_H
#define SLURM_STATUS_REQUEST_H

#include "cache/job.h"
#include "server/query/capacity/facts.h"

/* Further kinds of generic resource in one job are not looked at. */
#define REQUEST_GRES 4

/* Points into the job's message. */
struct request {
    uint32_t nodes, max_nodes; /* max_nodes is 0 where Slurm may choose */
    uint32_t cpus;             /* in all */
    uint32_t min_node_cpus;
    uint64_t memory_mb, memory_per_gpu_mb;
    bool memory_per_cpu;
    bool exclusive;
    bool scatters; /* its tasks may go on any number of nodes */
    uint32_t gres_count;
    struct counted gres[REQUEST_GRES];  /* on each of `nodes` */
    uint64_t gres_in_all[REQUEST_GRES]; /* of one that is not asked for by node, else 0 */
    const char *features;
};

enum {
    SHARE_CPUS,
    SHARE_MEMORY,
    SHARE_GRES, /* and on, in the request's order */
    SHARE_SIZE = SHARE_GRES + REQUEST_GRES,
};

/* Amounts of the resources that one request is about. */
struct share {
    uint64_t of[SHARE_SIZE];
};

/* The fewest nodes that the job accepts: Slurm's count for a pending job is a guess. */
uint32_t least_nodes(const PB(Job) *job);

struct request request_of(const PB(Job) *job);

/* The fewest nodes like this one that the job could be spread over; and the job so spread. */
uint32_t request_nodes_like(const struct request *request, const Facts__Partition *partition,
                            const struct node *node);
struct request request_spread(const struct request *request, uint32_t nodes);

uint64_t request_gpus(const struct request *request); /* on each node */
bool request_is_exclusive(const struct request *request, const Facts__Partition *partition);

/* What a part of the job with `cpus` CPUs would take of the node. */
struct share request_share(const struct request *request, const Facts__Partition *partition,
                           const struct node *node, uint32_t cpus);

/* What the node has in all for jobs of the partition, and how much of it is allocated. */
struct share node_capacity(const struct request *request, const Facts__Partition *partition,
                           const struct node *node);
struct share node_allocated(const struct request *request, const struct node *node);

static inline bool gres_serves(const struct node_gres *gres, const struct counted *wanted)
{
    return gres->name == wanted->name && (!wanted->type || gres->type == wanted->type);
}

/* How many of the CPUs in `room` the job could use, given the memory that goes with each. */
uint64_t request_cpus_in(const struct request *request, const struct share *room);

/* How many times `need` goes into `room`. */
uint64_t share_times(const struct share *room, const struct share *need);

static inline uint64_t less_or_zero(uint64_t amount, uint64_t taken)
{
    return amount > taken ? amount - taken : 0;
}

static inline uint64_t divide_up(uint64_t amount, uint64_t parts)
{
    return amount / parts + (amount % parts != 0);
}

#endif
