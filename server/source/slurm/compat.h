/* libslurm's headers, with the calls that differ between releases 22.05 and 26.05 made alike. */
#ifndef SLURM_STATUS_COMPAT_H
#define SLURM_STATUS_COMPAT_H

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>

#include <errno.h>

#define SLURM_SINCE(year, month, patch)                                                            \
    (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(year, month, patch))
#define HAS_STATE_CALL SLURM_SINCE(23, 11, 5)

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

#endif
