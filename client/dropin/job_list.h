/* The controller's jobs, as squeue and scontrol would have received them. */
#ifndef SLURM_STATUS_JOB_LIST_H
#define SLURM_STATUS_JOB_LIST_H

#include "client/dropin/dropin.h"
#include "proto/job_id.h"
#include "slurmstatus/v1/jobs.pb-c.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct listed_job {
    PB(Job) *job;
    uint32_t position; /* sorts jobs into the order of the controller's reply */
    const char *tasks; /* of an array range, as they are printed; else NULL */
};

struct job_list {
    struct listed_job *items; /* by parent or job id */
    size_t count;
};

/* Reads 12, 12_3 or 12+1, and passes on for anything else. */
struct job_ref job_list_read_id(const char *text);

/* Adds Job fields, separated by commas, to those that job_list_fetch() asks for. */
void job_list_need(const char *fields);

/* Fetches every page, and gives text fields their original bytes. While slurmctld is down, or if
 * the request names one job and there is none, ends the program as Slurm's commands do. */
struct job_list job_list_fetch(PB(ListJobsRequest) *request, bool names_one_job);

/* The index after the last record of the array or heterogeneous job whose first is at `first`. */
size_t job_list_family_end(struct job_list list, size_t first);

#endif
