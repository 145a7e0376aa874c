/* The parts of the scontrol drop-in. Each passes on whatever it is not sure of. */
#ifndef SLURM_STATUS_SCONTROL_H
#define SLURM_STATUS_SCONTROL_H

#include "client/dropin/job_facts.h"
#include "client/dropin/job_list.h"

/* scontrol_config.c */
void scontrol_show_config(void);
bool scontrol_tracks_wckeys(void);

/* scontrol_job.c */
void scontrol_print_job(const struct listed_job *row, bool one_line);

/* scontrol_files.c: the job's files, with patterns such as %j filled in. */
void scontrol_print_file(const PB(Job) *job, const char *pattern);
void scontrol_print_output_file(const PB(Job) *job);

#endif
