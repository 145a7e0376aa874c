/* The controller's jobs, as squeue and scontrol would have received them. */
#ifndef SLURM_STATUS_JOB_LIST_H
#define SLURM_STATUS_JOB_LIST_H

#include "client/dropin/proxy.h"
#include "client/dropin/words.h"
#include "proto/job_id.h"
#include "slurmstatus/v1/jobs.pb-c.h"

struct listed_job {
    PB(Job) *job;
    uint32_t position; /* sorts jobs into the order of the controller's reply */
    const char *tasks; /* of an array range, as they are printed; else NULL */
};

/* One ordinary job, or the records of one array or heterogeneous job. */
struct job_family {
    struct listed_job *items;
    size_t count;
};

/* Reads 12, 12_3 or 12+1, and passes on for anything else. */
struct job_ref job_list_read_id(const char *text);

/* Adds Job fields, separated by commas, to those that job_list_fetch() asks for. */
void job_list_need(const char *fields);

/* May change the family, which lasts until it returns. */
typedef void family_f(struct job_family family, void *context);

/* Visits every page's jobs. `job_ids` must be sorted. While slurmctld is down, or if the request
 * names one job and there is none, ends the program as Slurm's commands do. */
void job_list_fetch(PB(ListJobsRequest) *request, bool names_one_job, family_f *visit,
                    void *context);

#endif
