/* Turns slurmdbd's records into AccountedJob messages. */
#ifndef SLURM_STATUS_ACCOUNTING_MESSAGE_H
#define SLURM_STATUS_ACCOUNTING_MESSAGE_H

#include "cache/taskset.h"
#include "server/source/slurm/operation.h"

#include <slurm/slurmdb.h>

/* Reads the names of resources and qualities of service, unless all that `jobs` refer to are
 * known. Returns 0 or an error code. */
int accounted_names_load(struct work *work, struct xlist *jobs);

/* The tasks of a range, which slurmdbd keeps as a hexadecimal mask. */
struct taskset *taskset_of_mask(const char *mask);

/* Appends `record` to the reply as one of GetAccountingResponse.jobs. */
void accounted_job_write(struct work *work, const slurmdb_job_rec_t *record, time_t read_time);

#endif
