/* Sorts a request's ids by the proxy that serves them. */
#ifndef SLURM_STATUS_CLIENT_BATCH_H
#define SLURM_STATUS_CLIENT_BATCH_H

#include "client/lib/jobs.h"

/* The ids that name a cluster in the same way, in their order. */
struct ss_batch {
    const char *cluster;    /* NULL for ids that name none */
    struct ss_route *route; /* NULL if `error` says why there is none */
    struct slurmstatus_error error;
    char **ids;
    size_t count, capacity;
};

struct ss_batches {
    struct ss_batch *items;
    size_t count;
    size_t *of_id; /* each id's place in `items`, or SS_MALFORMED */
};
#define SS_MALFORMED SIZE_MAX

/* Borrows the ids. Call ss_batches_free() whatever it returns. */
int ss_batches_make(struct ss_batches *batches, struct slurmstatus *client, char *const *ids,
                    size_t count, int64_t deadline, struct slurmstatus_error *error);
void ss_batches_free(struct ss_batches *batches);

/* Sets `error` to what is wrong with a malformed id. */
void ss_explain_id(const char *id, struct slurmstatus_error *error);

/* The result for an id that `error` kept from a proxy. It points into both. */
PB(JobResult) ss_failed_result(const char *id, const struct slurmstatus_error *error);

#endif
