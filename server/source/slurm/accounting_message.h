/* Turns slurmdbd's records into AccountedJob messages. */
#ifndef SLURM_STATUS_ACCOUNTING_MESSAGE_H
#define SLURM_STATUS_ACCOUNTING_MESSAGE_H

#include "cache/taskset.h"
#include "server/source/slurm/operation.h"

#include <slurm/slurmdb.h>

/* Reads the names of resources and qualities of service, unless all that `jobs` refer to are
 * known. Returns 0 or an error code. */
int accounted_names_load(struct work *work, struct xlist *jobs);

/* The tasks of a range, which slurmdbd keeps as a hexadecimal mask. Accepts NULL. */
struct taskset *taskset_of_mask(const char *mask);

/* The owner's uid. When a job's end reaches slurmdbd before its start, the record has uid 0 and
 * only its association names the owner. */
uint32_t accounted_owner(const slurmdb_job_rec_t *record);

/* Appends `record` to the reply as one of GetAccountingResponse.jobs. */
void accounted_job_write(struct work *work, const slurmdb_job_rec_t *record, time_t read_time);

#endif
