/* What the proxy knows of the cluster besides its jobs. */
#ifndef SLURM_STATUS_CLUSTER_H
#define SLURM_STATUS_CLUSTER_H

#include "cache/clock.h"

#include <stdbool.h>

enum slurm_daemon {
    SLURMCTLD,
    SLURMDBD,
    SLURM_DAEMONS,
};

static inline const char *slurm_daemon_name(enum slurm_daemon daemon)
{
    return daemon == SLURMCTLD ? "slurmctld" : "slurmdbd";
}

struct daemon_health {
    char error[256]; /* Slurm's text for the last call's failure; empty after a success */
    uint64_t calls, failures;
};

/* Read under the same rule as the store. All is zero until the controller has answered once. */
struct cluster {
    char name[128];
    char slurm_version[32];
    usec_t min_job_age; /* 0: finished jobs are never purged */
    uint32_t slurm_uid; /* SlurmUser */
    bool has_accounting;
    bool federated;
    struct daemon_health health[SLURM_DAEMONS];
    usec_t controller_cpu; /* estimated cost of all calls so far */
};

#endif
