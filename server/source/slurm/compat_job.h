/* The members of slurm_job_info_t that only some releases of Slurm have. */
#ifndef SLURM_STATUS_COMPAT_JOB_H
#define SLURM_STATUS_COMPAT_JOB_H

#include "server/source/slurm/compat.h"

/* A member of `info` that a release introduced, or 0 before that release. */
#if SLURM_SINCE(23, 2, 0)
#define JOB_SINCE_23_02(info, member) ((info)->member)
#else
#define JOB_SINCE_23_02(info, member) 0
#endif

#if SLURM_SINCE(24, 11, 0)
#define JOB_SINCE_24_11(info, member) ((info)->member)
#else
#define JOB_SINCE_24_11(info, member) 0
#endif

#if SLURM_SINCE(26, 5, 0)
#define JOB_SINCE_26_05(info, member) ((info)->member)
#else
#define JOB_SINCE_26_05(info, member) 0
#endif

#if !SLURM_SINCE(24, 5, 0)
#define JOB_POWER_FLAGS(info) ((info)->power_flags)
#else
#define JOB_POWER_FLAGS(info) 0
#endif

#if SLURM_SINCE(24, 11, 0)
#define GRES_SHARING_FLAGS (GRES_ONE_TASK_PER_SHARING | GRES_ALLOW_TASK_SHARING)
#else
#define GRES_SHARING_FLAGS 0
#endif

#if SLURM_SINCE(26, 5, 0)
static inline char *job_oversubscribe(const slurm_job_info_t *info)
{
    if (info->oversubscribe == JOB_OVERSUBSCRIBE_NO)
        return "NO";
    return info->oversubscribe == JOB_OVERSUBSCRIBE_YES ? "YES" : "OK";
}

static inline char *job_exclusive(const slurm_job_info_t *info)
{
    static char *const names[] = {[JOB_EXCLUSIVE_NONE] = "",
                                  [JOB_EXCLUSIVE_NODE] = "NODE",
                                  [JOB_EXCLUSIVE_USER] = "USER",
                                  [JOB_EXCLUSIVE_MCS] = "MCS",
                                  [JOB_EXCLUSIVE_TOPO] = "TOPO"};

    return info->exclusive <= JOB_EXCLUSIVE_TOPO ? names[info->exclusive] : "";
}
#else
/* libslurm exports this without declaring it. */
extern char *slurm_job_share_string(uint16_t shared);

static inline char *job_oversubscribe(const slurm_job_info_t *info)
{
    return slurm_job_share_string(info->shared);
}

static inline char *job_exclusive(const slurm_job_info_t *info)
{
    if (info->shared == JOB_SHARED_NONE)
        return "NODE";
    return info->shared == JOB_SHARED_OK || info->shared == NO_VAL16 ? "" : job_oversubscribe(info);
}
#endif

#endif
