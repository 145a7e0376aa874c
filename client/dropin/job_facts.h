/* What squeue and scontrol both work out from a Job. Each *_FIELDS names the fields that are read.
 */
#ifndef SLURM_STATUS_JOB_FACTS_H
#define SLURM_STATUS_JOB_FACTS_H

#include "proto/pb.h"
#include "slurmstatus/v1/job.pb-c.h"

#include <stdbool.h>

/* What Slurm prints for a number that is not set. */
#define SLURM_NO_VALUE 4294967294U

#define JOB_IS(job, name) ((job)->state == PB_ENUM(JOB_STATE, name))

/* Whether Slurm has the text at all, be it empty. */
static inline bool text_is_set(const char *text)
{
    return text != protobuf_c_empty_string;
}

static inline const char *text_or(const char *text, const char *unset)
{
    return text_is_set(text) ? text : unset;
}

static inline bool job_in_array(const PB(Job) *job)
{
    return job->kind == PB_ENUM(JOB_KIND, ARRAY_TASK) ||
           job->kind == PB_ENUM(JOB_KIND, ARRAY_RANGE);
}

static inline bool job_is_task(const PB(Job) *job)
{
    return job->kind == PB_ENUM(JOB_KIND, ARRAY_TASK);
}

static inline bool job_is_component(const PB(Job) *job)
{
    return job->kind == PB_ENUM(JOB_KIND, HET_COMPONENT);
}

/* A base state, or a flag that Slurm shows in its place. */
struct shown_state {
    const char *name, *code;
    PB(JobState) base; /* unspecified for a flag */
    const char *flag;
};

const struct shown_state *job_state(const PB(Job) *job);

/* By name or code, in either case; NULL if there is none. */
const struct shown_state *state_named(const char *name);

bool job_has_flag(const PB(Job) *job, const char *flag);

#define USER_FIELDS "user,uid"
const char *job_user(const PB(Job) *job);

#define REASON_FIELDS "reason,state_description"
const char *job_reason(const PB(Job) *job);

/* One moment for the whole of the output. */
int64_t present_moment(void);

/* The actual or expected time, or 0. */
#define START_FIELDS "start_time,expected_start_time,start_overdue"
int64_t job_start(const PB(Job) *job);
#define END_FIELDS START_FIELDS ",end_time,expected_end_time,time_limit_minutes,time_unlimited"
int64_t job_end(const PB(Job) *job);

/* Whether the end lies in the future only because there is no time limit. */
bool job_is_endless(const PB(Job) *job);

#define RUN_TIME_FIELDS "start_time,end_time,suspend_time,seconds_before_suspend"
int64_t job_run_time(const PB(Job) *job);

/* `exit status:signal`. */
const char *job_exit_code(char *cell, const PB(Job) *job);

/* `s` and 13 digits in base 32. */
const char *job_sluid(char *cell, const PB(Job) *job);

#endif
