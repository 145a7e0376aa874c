/* Fits pending work onto the nodes that there are, and counts the nodes that the rest needs. */
#ifndef SLURM_STATUS_PACKING_H
#define SLURM_STATUS_PACKING_H

#include "server/query/capacity/request.h"

/* Nodes that are alike in size, features and partitions. */
struct node_type {
    const struct node *first;
    uint32_t nodes, idle, booting, powered_down;
    bool can_grow; /* some are powered down or yet to come */
    /* The packing's own: */
    uint64_t spare; /* nodes with all of their room */
    GArray *rooms;
};

/* Jobs of one shape. */
struct load {
    const Facts__Partition *partition;
    struct request request;
    struct node_type *type; /* that is added for it */
    uint32_t node_cpus;
    uint64_t jobs;
    double size; /* set by packing_place(), as is the result: */
    uint64_t added_nodes;
};

struct packing;

/* Reads the facts, which must stay as they are until packing_free(). */
struct packing *packing_new(void);
void packing_free(struct packing *packing);

/* The partition's struct node_type, the best to add first. */
const GPtrArray *packing_types(struct packing *packing, const Facts__Partition *partition);

/* Fills in all but the counts. False if no kind of node in the partition could take the job. */
bool packing_shape(struct packing *packing, const Facts__Partition *partition,
                   const struct request *request, struct load *load);

/* Sorts the struct load, largest first, and places them in that order. */
void packing_place(struct packing *packing, GPtrArray *loads);

#endif
