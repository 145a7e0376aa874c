/* libslurm's headers, and all that differs between its releases from 22.05 to 26.05. */
#ifndef SLURM_STATUS_COMPAT_H
#define SLURM_STATUS_COMPAT_H

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>

#include <errno.h>

#define SLURM_SINCE(year, month, patch)                                                            \
    (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(year, month, patch))
#define HAS_STATE_CALL SLURM_SINCE(23, 11, 5)
#define HAS_ACCOUNTING_CONFIG_CALL (!SLURM_SINCE(26, 5, 0))

/* Exported by every release, though no public header declares them. */
extern slurm_conf_t slurm_conf;
int64_t slurm_bit_size(bitstr_t *bits);
int slurm_bit_test(bitstr_t *bits, int64_t bit);
void slurm_free_stats_response_msg(stats_info_response_msg_t *message);

#if SLURM_SINCE(24, 5, 0)
const char *slurm_job_state_reason_string(enum job_state_reason reason);
#define compat_reason_name slurm_job_state_reason_string
#else
char *slurm_job_reason_string(enum job_state_reason reason);
#define compat_reason_name slurm_job_reason_string
#endif

#if SLURM_SINCE(26, 5, 0)
#define compat_free_conf slurm_free_conf
#else
#define compat_free_conf slurm_free_ctl_conf
#endif

static inline uint32_t compat_job_id(const slurm_job_info_t *info)
{
#if SLURM_SINCE(25, 11, 0)
    return info->step_id.job_id;
#else
    return info->job_id;
#endif
}

static inline int compat_load_job(job_info_msg_t **reply, uint32_t id, uint16_t flags)
{
#if SLURM_SINCE(26, 5, 0)
    slurm_step_id_t step = SLURM_STEP_ID_INITIALIZER;
    step.job_id = id;
    return slurm_load_job(reply, step, flags);
#else
    return slurm_load_job(reply, id, flags);
#endif
}

/* State flags that only some releases have. Before 25.05, bit 9 is an internal one. */
#if SLURM_SINCE(25, 11, 0)
#define COMPAT_STATE_FLAGS(flag) flag(GETENV_FAILED) flag(EXPEDITING)
#elif SLURM_SINCE(25, 5, 0)
#define COMPAT_STATE_FLAGS(flag) flag(GETENV_FAILED)
#else
#define COMPAT_STATE_FLAGS(flag)
#endif

static inline uint32_t compat_row_restarts(const slurmdb_job_rec_t *row)
{
#if SLURM_SINCE(24, 11, 0)
    return row->restart_cnt;
#else
    (void)row;
    return 0;
#endif
}

/* The cause of a call's failure: some return it, and others leave it in errno. */
static inline int slurm_failure(int returned)
{
    if (returned != SLURM_ERROR)
        return returned;
    return errno ? errno : SLURM_ERROR;
}

/* The members of slurm_job_info_t that only some releases of Slurm have. */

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

/* Where Slurm's releases differ in nodes, settings and limits. */

/* Bits that every release sends, under names that differ or are not public. */
#define ALLOCATES_SOCKETS 0x02
#define ALLOCATES_CORES 0x04
#define ALLOCATES_MEMORY 0x10
#define ENFORCES_ASSOCIATIONS 0x01
#define ENFORCES_LIMITS 0x02

static inline void node_allocation(const node_info_t *node, uint16_t *cpus, uint64_t *memory_mb)
{
#if SLURM_SINCE(25, 5, 0)
    *cpus = node->alloc_cpus;
    *memory_mb = node->alloc_memory;
#else
    *cpus = 0;
    *memory_mb = 0;
    slurm_get_select_nodeinfo(node->select_nodeinfo, SELECT_NODEDATA_SUBCNT, NODE_STATE_ALLOCATED,
                              cpus);
    slurm_get_select_nodeinfo(node->select_nodeinfo, SELECT_NODEDATA_MEM_ALLOC,
                              NODE_STATE_ALLOCATED, memory_mb);
#endif
}

/* Running seconds by TRES of one user or account in a QOS, or NULL. */
static inline const uint64_t *used_run_seconds(const slurmdb_used_limits_t *used)
{
#if SLURM_SINCE(24, 11, 0)
    return used->tres_run_secs;
#else
    (void)used;
    return NULL;
#endif
}

/* What differs between releases of Slurm in slurmdbd's records. */

/* Exported by every release, and declared by none. */
char *slurm_job_state_string(uint32_t state);

/* The minutes of a step's own limit, as Slurm stores them. */
#if SLURM_SINCE(26, 5, 0)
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
