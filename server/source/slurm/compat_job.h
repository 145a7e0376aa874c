/* The members of slurm_job_info_t that only some releases of Slurm have. */
#ifndef SLURM_STATUS_COMPAT_JOB_H
#define SLURM_STATUS_COMPAT_JOB_H

#include <slurm/slurm.h>
#include <slurm/slurm_version.h>

/* A member of `info` that a release introduced, or 0 before that release. */
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0)
#define JOB_SINCE_23_02(info, member) ((info)->member)
#else
#define JOB_SINCE_23_02(info, member) 0
#endif

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 11, 0)
#define JOB_SINCE_24_11(info, member) ((info)->member)
#else
#define JOB_SINCE_24_11(info, member) 0
#endif

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
#define JOB_SINCE_26_05(info, member) ((info)->member)
#else
#define JOB_SINCE_26_05(info, member) 0
#endif

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(24, 5, 0)
#define JOB_POWER_FLAGS(info) ((info)->power_flags)
#else
#define JOB_POWER_FLAGS(info) 0
#endif

/* Exported by every release, and declared by none. */
extern char *slurm_job_share_string(uint16_t shared);

#endif
