#include "client/lib/batch.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/client.h"
#include "proto/job_id.h"

#define MAX_CLUSTERS 256

static struct ss_batch *batch_for(struct ss_batches *batches, struct slurmstatus *client,
                                  const char *cluster, int64_t deadline,
                                  struct slurmstatus_error *error)
{
    for (size_t i = 0; i < batches->count; i++) {
        const char *known = batches->items[i].cluster;
        if (known == cluster || (known && cluster && strcmp(known, cluster) == 0))
            return &batches->items[i];
    }
    if (batches->count == MAX_CLUSTERS) {
        ss_fail(error, SLURMSTATUS_INVALID, "the ids name more than %d clusters", MAX_CLUSTERS);
        return NULL;
    }
    struct ss_batch *items = reallocarray(batches->items, batches->count + 1, sizeof *items);
    if (!items) {
        ss_out_of_memory(error);
        return NULL;
    }
    batches->items = items;
    struct ss_batch *batch = &items[batches->count++];
    *batch = (struct ss_batch){.cluster = cluster};
    batch->route = ss_route(client, cluster, deadline, &batch->error);
    return batch;
}

static bool add_id(struct ss_batch *batch, char *id)
{
    if (batch->count == batch->capacity) {
        char **ids = reallocarray(batch->ids, batch->capacity * 2 + 16, sizeof *ids);
        if (!ids)
            return false;
        batch->ids = ids;
        batch->capacity = batch->capacity * 2 + 16;
    }
    batch->ids[batch->count++] = id;
    return true;
}

int ss_batches_make(struct ss_batches *batches, struct slurmstatus *client, char *const *ids,
                    size_t count, int64_t deadline, struct slurmstatus_error *error)
{
    *batches = (struct ss_batches){.of_id = calloc(count + 1, sizeof *batches->of_id)};
    if (!batches->of_id)
        return ss_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        struct job_ref ref;
        batches->of_id[i] = SS_MALFORMED;
        if (job_ref_parse(ids[i], &ref))
            continue;
        struct ss_batch *batch = batch_for(batches, client, ref.cluster, deadline, error);
        if (!batch)
            return -1;
        if (!add_id(batch, ids[i]))
            return ss_out_of_memory(error);
        batches->of_id[i] = (size_t)(batch - batches->items);
    }
    return 0;
}

void ss_batches_free(struct ss_batches *batches)
{
    for (size_t i = 0; i < batches->count; i++)
        free(batches->items[i].ids);
    free(batches->items);
    free(batches->of_id);
}

void ss_explain_id(const char *id, struct slurmstatus_error *error)
{
    struct job_ref ref;
    ss_fail(error, SLURMSTATUS_INVALID, "%s", job_ref_parse(id, &ref));
}

PB(JobResult) ss_failed_result(const char *id, const struct slurmstatus_error *error)
{
    PB(JobResult) result = PB_INIT(JOB_RESULT);
    result.key = (char *)id;
    result.message = (char *)error->message;
    result.outcome = error->code == SLURMSTATUS_INVALID || error->code == SLURMSTATUS_NOT_SERVED
                         ? PB_ENUM(OUTCOME, INVALID)
                         : PB_ENUM(OUTCOME, UNAVAILABLE);
    return result;
}
