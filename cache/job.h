/* One record: its packed Job message, and the few fields that queries test. */
#ifndef SLURM_STATUS_JOB_H
#define SLURM_STATUS_JOB_H

#include "cache/taskset.h"
#include "proto/pb.h"
#include "proto/wire.h"
#include "slurmstatus/v1/job.pb-c.h"

#include <glib.h>

/* Job fields below this number are the default ones. They come first in the packed message. */
#define JOB_FIRST_DETAIL 40

/* The numbers of the Job fields that are read or written without unpacking. */
enum job_field {
    JOB_FIELD_ID = 1,
    JOB_FIELD_STATE = 2,
    JOB_FIELD_FINAL = 3,
    JOB_FIELD_KIND = 4,
    JOB_FIELD_JOB_ID = 5,
    JOB_FIELD_PARENT_ID = 6,
    JOB_FIELD_INDEX = 7,
    JOB_FIELD_TASKS = 8,
    JOB_FIELD_REASON = 10,
    JOB_FIELD_RESTARTS = 13,
    JOB_FIELD_NAME = 14,
    JOB_FIELD_UID = 16,
    JOB_FIELD_ACCOUNT = 17,
    JOB_FIELD_PARTITION = 18,
    JOB_FIELD_SUBMIT_TIME = 20,
    JOB_FIELD_START_TIME = 21,
    JOB_FIELD_END_TIME = 22,
    JOB_FIELD_COUNTS = 27,
    JOB_FIELD_PRIORITY = 40,
    JOB_FIELD_MCS_LABEL = 41,
};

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
    bool edited; /* its name, account or partition has changed since it was first seen */
};

static inline struct span job_bytes(const struct job *job)
{
    return (struct span){job->packed, job->size};
}

static inline struct span job_brief(const struct job *job)
{
    return (struct span){job->packed, job->brief_size};
}

static inline struct span job_name(const struct job *job)
{
    return (struct span){job->packed + job->name_offset, job->name_size};
}

/* How many tasks the record stands for: 1 unless it is a range. */
uint32_t job_task_count(const struct job *job);

/* Every field, in about a microsecond. Release with job_message_free(). */
PB(Job) *job_unpack(const struct job *job);
void job_message_free(PB(Job) *message);

/* A numeric field of a packed Job, 0 if absent. */
uint64_t job_peek(struct span packed, enum job_field field);

/* Whether `state` is one in which a job has ended, though it may yet be requeued. */
static inline bool job_state_ended(unsigned state)
{
    return state >= PB_ENUM(JOB_STATE, COMPLETED);
}

/* It has ended, and the controller is still cleaning up or deciding whether to requeue it. */
static inline bool job_is_settling(const struct job *job)
{
    return job->standing == JOB_HELD && !job->final && job_state_ended(job->state);
}

/* Makes `job` the record of a copy of `packed`, leaving its place and history alone. What it held
 * before is not released: that is for job_clear() on a copy of the struct. */
void job_fill(struct job *job, struct span packed);
void job_clear(struct job *job);

/* Appends `message` as the range record of `tasks`, setting its id, kind, tasks and counts. */
void job_pack_range(GByteArray *out, const PB(Job) *message, const struct taskset *tasks);

#endif
