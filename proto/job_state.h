/* The names of the base states, and the codes that squeue has for them. */
#ifndef SLURM_STATUS_JOB_STATE_H
#define SLURM_STATUS_JOB_STATE_H

#include "proto/pb.h"
#include "slurmstatus/v1/job.pb-c.h"

/* clang-format off */
#define EACH_JOB_STATE(X) \
    X(PENDING, "PD") X(RUNNING, "R") X(SUSPENDED, "S") X(COMPLETED, "CD") X(CANCELLED, "CA") \
    X(FAILED, "F") X(TIMEOUT, "TO") X(NODE_FAIL, "NF") X(PREEMPTED, "PR") X(BOOT_FAIL, "BF") \
    X(DEADLINE, "DL") X(OUT_OF_MEMORY, "OOM")
/* clang-format on */

/* As pb_enum_name(). */
const char *job_state_name(PB(JobState) state);

/* By name or code, in any case. UNSPECIFIED if there is none. */
PB(JobState) job_state_parse(const char *text);

#endif
