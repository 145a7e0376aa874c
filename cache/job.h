/* One record: its packed Job message, and the few fields that queries test. */
#ifndef SLURM_STATUS_JOB_H
#define SLURM_STATUS_JOB_H

#include "proto/pb.h"
#include "proto/wire.h"
#include "slurmstatus/v1/job.pb-c.h"

#include <glib.h>

/* Job fields below this number are the default ones. They come first in the packed message. */
#define JOB_FIRST_DETAIL 40

/* Places in a family that follow every task and component. */
#define PART_RANGE 0xfffffff0U     /* the controller's record of tasks that have not started */
#define PART_CANCELLED 0xfffffff1U /* tasks that vanished from it, cancelled */
#define PART_LOST 0xfffffff2U      /* tasks that vanished from it and may have run */

/* Where a record stands with Slurm. */
enum job_standing {
    JOB_HELD,     /* the controller has it */
    JOB_PURGED,   /* the controller does not, and its result is known */
    JOB_VANISHED, /* it left the controller unfinished, and accounting has yet to say how */
    JOB_LOST,     /* it ended and nothing records how */
    JOB_EMPTY,    /* a range with no task left, kept to tell watchers so */
};

struct job {
    struct family *family;
    uint8_t *packed;
    struct taskset *tasks; /* of a range, else NULL */
    /* Interned with g_ref_string: equal text is one pointer. Never NULL. */
    char *account, *partition, *mcs_label, *reason;
    uint64_t revision;     /* of the last change to a default field or to the outcome */
    uint64_t reclassified; /* revision of the last change to state, name, account or partition */
    uint32_t size, brief_size; /* of `packed`, and of its default fields */
    uint32_t name_offset, name_size;
    uint32_t job_id;
    uint32_t part; /* the task, the component, 0 for an ordinary job, or a PART_ value */
    uint32_t uid;
    uint32_t priority;
    uint16_t states_seen; /* a bit for each state it was seen in */
    uint8_t state;        /* PB(JobState) */
    uint8_t kind;         /* PB(JobKind) */
    uint8_t standing;     /* enum job_standing */
    bool final;
};

static inline struct span job_name(const struct job *job)
{
    return (struct span){job->packed + job->name_offset, job->name_size};
}

/* How many tasks the record stands for: 1 unless it is a range. */
uint32_t job_task_count(const struct job *job);

/* Every field, in about a microsecond. Release with job_message_free(). */
PB(Job) *job_unpack(const struct job *job);
void job_message_free(PB(Job) *message);

#endif
