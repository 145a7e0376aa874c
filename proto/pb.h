/* Short names for the code that protobuf-c generates from slurmstatus.v1. */
#ifndef SLURM_STATUS_PB_H
#define SLURM_STATUS_PB_H

#include <protobuf-c/protobuf-c.h>

#define PB(type) Slurmstatus__V1__##type    /* PB(Job) */
#define PB_FN(name) slurmstatus__v1__##name /* PB_FN(job__unpack), PB_FN(job__descriptor) */
#define PB_INIT(type) SLURMSTATUS__V1__##type##__INIT /* PB_INIT(GET_JOBS_REQUEST) */
#define PB_ENUM(type, value)                                                                       \
    SLURMSTATUS__V1__##type##__##type##_##value /* PB_ENUM(OUTCOME, LOST) */

#endif
