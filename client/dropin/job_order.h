/* Puts the text that is printed for each job into the order of squeue or scontrol. */
#ifndef SLURM_STATUS_JOB_ORDER_H
#define SLURM_STATUS_JOB_ORDER_H

#include "client/dropin/job_list.h"

/* Takes squeue's --sort. Without this call, the order is the controller's. */
void job_order_plan(const char *specification);

/* Sets aside, as this job's text, the output from `start` on: see out_length(). */
void job_order_add(const struct listed_job *row, size_t start);

/* Prints all that was set aside. Returns the number of jobs. */
size_t job_order_print(void);

#endif
