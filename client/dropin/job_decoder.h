/* Unpacks jobs into memory that is used again. protobuf-c would take a kilobyte and walk all of the
 * fields for each job, which is most of the time of a large listing. */
#ifndef SLURM_STATUS_JOB_DECODER_H
#define SLURM_STATUS_JOB_DECODER_H

#include "proto/pb.h"
#include "proto/wire.h"
#include "slurmstatus/v1/job.pb-c.h"

#define JOB_FLAGS_MAX 32

/* Start with zeroes. */
struct decoded_job {
    PB(Job) job;
    char *flags[JOB_FLAGS_MAX];
    char *text;
    size_t room;
};

/* Text fields get their original bytes, and `counts` is left out. Passes on for malformed input. */
void job_decode(struct decoded_job *into, struct span packed);

#endif
