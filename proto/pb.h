/* Short names for the code that protobuf-c generates from slurmstatus.v1. */
#ifndef SLURM_STATUS_PB_H
#define SLURM_STATUS_PB_H

#include <protobuf-c/protobuf-c.h>

#define PB(type) Slurmstatus__V1__##type    /* PB(Job) */
#define PB_FN(name) slurmstatus__v1__##name /* PB_FN(job__unpack), PB_FN(job__descriptor) */
#define PB_INIT(type) SLURMSTATUS__V1__##type##__INIT /* PB_INIT(GET_JOBS_REQUEST) */
#define PB_ENUM(type, value)                                                                       \
    SLURMSTATUS__V1__##type##__##type##_##value /* PB_ENUM(OUTCOME, LOST) */

/* The name of an enum's value without the type's prefix, such as "PENDING". It is "UNKNOWN" for
 * UNSPECIFIED, and for a value that only a newer peer knows. Static. */
const char *pb_enum_name(const ProtobufCEnumDescriptor *type, int value);

/* The value with that name, in any case, or -1. */
int pb_enum_value(const ProtobufCEnumDescriptor *type, const char *name);

#endif
