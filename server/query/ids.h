/* The ids of a request. Any thread; under the read lock where the cluster is read. */
#ifndef SLURM_STATUS_IDS_H
#define SLURM_STATUS_IDS_H

#include "proto/job_id.h"
#include "server/query/call.h"

#define MOST_IDS 100000

struct ids {
    char *const *texts;
    struct job_ref *refs; /* with id 0 where the text is no use */
    size_t count;
    bool name_clusters;
};

/* These fail the call and return false only if a limit is passed. */
bool ids_are_few_enough(struct call *call, size_t count);
bool ids_parse(struct call *call, char *const *texts, size_t count, struct ids *ids);

/* Strikes out the ids of other clusters. False if that cannot be told yet. */
bool ids_check_cluster(struct ids *ids, const struct cluster *cluster);

/* Why a ref has id 0. Release with g_free(). */
char *ids_problem(const struct ids *ids, size_t index, const struct cluster *cluster);

#endif
