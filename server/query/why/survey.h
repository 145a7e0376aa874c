/* How the nodes of one partition measure up to a job. */
#ifndef SLURM_STATUS_SURVEY_H
#define SLURM_STATUS_SURVEY_H

#include "server/query/capacity/request.h"
#include "server/query/why/inquiry.h"

/* What can keep a job off a node. The bits from 0 are a share's: too little of that resource. */
enum {
    OBSTACLE_RESOURCES = (1 << SHARE_SIZE) - 1,
    OBSTACLE_RESERVED = 1 << SHARE_SIZE,
    OBSTACLE_UNAVAILABLE = 2 << SHARE_SIZE,
    OBSTACLE_FEATURES = 4 << SHARE_SIZE,
};

struct fit {
    const struct node *node;
    struct share need, capacity, allocated;
    unsigned obstacles;
    unsigned lasting;                      /* those that an idle node in service would have too */
    const Facts__Reservation *reservation; /* that is in the way, if the caller may see it */
    bool required;
    double remoteness;            /* from taking the job */
    struct share still_allocated; /* at `frees_time` */
    int64_t frees_time;
};

struct survey {
    const Facts__Partition *partition;
    struct request request;
    GPtrArray *fits; /* of struct fit: those with room first, then the nearest misses */
    uint32_t with_room, capable;
    uint64_t cpus_now, cpus_ever; /* that the job could use, on as many nodes as it may take */
    bool fits_now, fits_ever;
};

/* What is unallocated on the node now, or would be if it were idle. */
struct share fit_room(const struct fit *fit, bool idle);

/* Its memory belongs to the inquiry's pool, but for `fits`. */
struct survey survey_partition(struct inquiry *inquiry, const Facts__Partition *partition);

/* Sets `frees_time` of the first `count` fits, from the time limits of the jobs on them. */
void survey_forecast(struct inquiry *inquiry, struct survey *survey, size_t count);

#endif
