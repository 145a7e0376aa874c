/* What Slurm's reasons for waiting mean. */
#ifndef SLURM_STATUS_REASON_H
#define SLURM_STATUS_REASON_H

#include "proto/pb.h"
#include "slurmstatus/v1/why.pb-c.h"

#include <stdbool.h>

#define CAUSE(name) PB_ENUM(CAUSE, name)

/* `Resources`, which does not say which, gives CAUSE(NODES). */
PB(Cause) reason_cause(const char *reason);

/* Whether a job with this cause is in line for nodes. */
bool cause_is_capacity(PB(Cause) cause);

#endif
