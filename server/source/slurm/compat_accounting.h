/* What differs between releases of Slurm in slurmdbd's records. */
#ifndef SLURM_STATUS_COMPAT_ACCOUNTING_H
#define SLURM_STATUS_COMPAT_ACCOUNTING_H

#include <slurm/slurm_version.h>
#include <slurm/slurmdb.h>

/* Exported by every release, and declared by none. */
char *slurm_job_state_string(uint32_t state);

/* The minutes of a step's own limit, as Slurm stores them. */
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
#define STEP_TIME_LIMIT(step) ((step)->timelimit)
#else
#define STEP_TIME_LIMIT(step) NO_VAL
#endif

#ifdef QOS_COND_FLAG_WITH_DELETED
#define QOS_WITH_DELETED(condition) ((condition)->flags |= QOS_COND_FLAG_WITH_DELETED)
#else
#define QOS_WITH_DELETED(condition) ((condition)->with_deleted = 1)
#endif

#endif
