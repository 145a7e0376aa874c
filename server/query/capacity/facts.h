/* The cluster's nodes, partitions, reservations, licences and limits, as last read from Slurm. */
#ifndef SLURM_STATUS_FACTS_H
#define SLURM_STATUS_FACTS_H

#include "server/query/capacity/notation.h"
#include "server/service.h"
#include "server/source/facts.pb-c.h"

/* A generic resource of a node. */
struct node_gres {
    const char *name, *type; /* interned */
    uint64_t total, used;
};

struct node {
    const Facts__Node *is;
    struct node_gres *gres;
    uint32_t gres_count;
    uint32_t type; /* shared by nodes alike in size, features and partitions; from 0 */
};

/* Valid until a return to the event loop. */
struct facts {
    Facts__Cluster *cluster; /* NULL until Slurm has answered once */
    Facts__Limits *limits;   /* NULL where none is enforced, or likewise */
    struct node *nodes;      /* as many as cluster->n_nodes */
    uint32_t type_count;
    uint64_t version; /* rises whenever any of the above is replaced */
    usec_t asked;     /* of the older of the two */
    char error[256];  /* why the last attempt failed, else empty */
};

/* How old the facts may be, in percent of what suits the cluster's size. */
enum facts_age {
    FACTS_RECENT = 10, /* for a caller with reason to think that they have changed */
    FACTS_USUAL = 100,
    FACTS_ROUTINE = 200,
};

/* Brings the facts up to date, as far as Slurm and the budget allow. Calls `then` exactly once,
 * from the loop or before returning. */
void facts_refresh(struct service *service, uid_t asker, enum facts_age age, void (*then)(void *),
                   void *context);

const struct facts *facts_now(void);

/* Whether everything that bears on a job's start has been read, and whether lately. */
bool facts_complete(void);
bool facts_stale(void);

/* Each gives NULL for one that is not known. */
const struct node *facts_node(const char *name);
const Facts__Partition *facts_partition(const char *name);
const Facts__Reservation *facts_reservation(const char *name);
const Facts__License *facts_license(const char *name);
const Facts__Qos *facts_qos(const char *name);
const Facts__Association *facts_association(uint32_t id);

#endif
