/* What the controller's records and accounting's rows have in common on their way to a batch. */
#ifndef SLURM_STATUS_RECORDS_H
#define SLURM_STATUS_RECORDS_H

#include "cache/batch.h"
#include "server/source/slurm/compat.h"
#include "server/source/slurm/operation.h"
#include "server/source/source.pb-c.h"

/* Where a record belongs. */
struct place {
    uint32_t family, part, job_id;
    PB(JobKind) kind;
    const void *record;
};

struct place place_of(const void *record, uint32_t job_id, uint32_t array_job_id,
                      uint32_t array_task_id, uint32_t het_job_id, uint32_t het_job_offset);

/* Text that a Job points into. */
struct job_scratch {
    char id[24];
    char *flags[24];
};

/* Fills in the fields that follow from its place, its Slurm state and its wait statuses. */
void job_describe(PB(Job) *job, struct job_scratch *scratch, const struct place *place,
                  uint32_t state, uint32_t status, uint32_t derived_status);

/* Appends the record to a batch. `tasks` is read only for a range. */
void record_pack(struct work *work, const struct place *place, const PB(Job) *job,
                 const struct taskset *tasks);

struct family_writer {
    /* A number that changes with the record's state; or NULL. */
    uint64_t (*digest)(const struct place *place);
    /* Calls record_pack(); or NULL to send only digests. */
    void (*write)(struct work *work, const struct place *place, const void *context);
    const void *context;
};

/* Sorts `places` (of struct place) and replies with their families. Of records in one place, the
 * last counts. */
void families_write(struct work *work, GArray *places, const struct family_writer *writer);

typedef Source__JobsRequest JobsRequest;
JobsRequest *jobs_request_unpack(const struct work *work);
void jobs_request_free(JobsRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobsRequest, jobs_request_free)

/* The flags that a Job reports. */
uint32_t reported_state(uint32_t state);

#endif
