/* The fields of a Job from 42 on: what it asks for, and the rest that squeue and scontrol show. */
#ifndef SLURM_STATUS_JOB_DETAIL_H
#define SLURM_STATUS_JOB_DETAIL_H

#include "server/source/slurm/operation.h"
#include "slurmstatus/v1/job.pb-c.h"

#include <slurm/slurm.h>

/* Completes a job whose fields 1 to 41 are set. `loaded` is the controller's clock when it sent
 * `info`. The job points into `info` and into scratch space, so pack it before the next call. */
void job_detail_fill(struct work *work, PB(Job) *job, const slurm_job_info_t *info, time_t loaded);

#endif
