#include "client/dropin/job_facts.h"

#include "client/dropin/dropin.h"
#include "client/dropin/format.h"
#include "client/dropin/owner.h"
#include "proto/job_state.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <time.h>

#define BASE(name, code) [PB_ENUM(JOB_STATE, name)] = {#name, code, PB_ENUM(JOB_STATE, name)},

static const struct shown_state bases[] = {EACH_JOB_STATE(BASE)};

/* The first that a job has is shown. */
static const struct shown_state flags[] = {
    {"COMPLETING", "CG", .flag = "COMPLETING"},
    {"STAGE_OUT", "SO", .flag = "STAGE_OUT"},
    {"CONFIGURING", "CF", .flag = "CONFIGURING"},
    {"RESIZING", "RS", .flag = "RESIZING"},
    {"REQUEUED", "RQ", .flag = "REQUEUE"},
    {"REQUEUE_FED", "RF", .flag = "REQUEUE_FED"},
    {"REQUEUE_HOLD", "RH", .flag = "REQUEUE_HOLD"},
    {"SPECIAL_EXIT", "SE", .flag = "SPECIAL_EXIT"},
    {"STOPPED", "ST", .flag = "STOPPED"},
    {"REVOKED", "RV", .flag = "REVOKED"},
    {"RESV_DEL_HOLD", "RD", .flag = "RESV_DEL_HOLD"},
    {"SIGNALING", "SI", .flag = "SIGNALING"},
};

bool job_has_flag(const PB(Job) *job, const char *flag)
{
    for (size_t i = 0; i < job->n_flags; i++) {
        if (strcmp(job->flags[i], flag) == 0)
            return true;
    }
    return false;
}

const struct shown_state *job_state(const PB(Job) *job)
{
    for (size_t i = 0; job->n_flags && i < COUNT_OF(flags); i++) {
        if (job_has_flag(job, flags[i].flag))
            return &flags[i];
    }
    if ((size_t)job->state >= COUNT_OF(bases) || !bases[job->state].name ||
        job_has_flag(job, "EXPEDITING"))
        dropin_pass_on("job %s is in an unfamiliar state", job->id);
    return &bases[job->state];
}

const struct shown_state *state_named(const char *name)
{
    PB(JobState) base = job_state_parse(name);

    if (base)
        return &bases[base];
    for (const struct shown_state *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        if (strcasecmp(name, flag->name) == 0 || strcasecmp(name, flag->code) == 0)
            return flag;
    }
    return NULL;
}

const char *job_user(const PB(Job) *job)
{
    return owner_user(job->user, job->uid, "nobody");
}

const char *job_reason(const PB(Job) *job)
{
    return text_or(job->state_description, text_or(job->reason, "None"));
}

int64_t present_moment(void)
{
    static int64_t now;

    if (!now)
        now = time(NULL);
    return now;
}

/* Slurm never expects a pending job to start in the past. */
static bool is_overdue(const PB(Job) *job)
{
    return job->start_overdue || (JOB_IS(job, PENDING) && job->expected_start_time &&
                                  job->expected_start_time < present_moment());
}

int64_t job_start(const PB(Job) *job)
{
    if (is_overdue(job))
        return present_moment();
    return job->start_time ? job->start_time : job->expected_start_time;
}

int64_t job_end(const PB(Job) *job)
{
    if (!is_overdue(job))
        return job->end_time ? job->end_time : job->expected_end_time;
    if (job->time_unlimited)
        return present_moment() + UINT32_MAX;
    return job->time_limit_minutes ? present_moment() + 60L * job->time_limit_minutes : 0;
}

bool job_is_endless(const PB(Job) *job)
{
    return job->time_unlimited && job_end(job) > present_moment();
}

int64_t job_run_time(const PB(Job) *job)
{
    if (JOB_IS(job, PENDING) || !job->start_time)
        return 0;
    if (JOB_IS(job, SUSPENDED))
        return job->seconds_before_suspend;
    int64_t until = JOB_IS(job, RUNNING) || !job->end_time ? present_moment() : job->end_time;
    if (job->suspend_time)
        return until - job->suspend_time + job->seconds_before_suspend;
    return until - job->start_time;
}

const char *job_exit_code(char *cell, const PB(Job) *job)
{
    int status = job->wait_status == SLURM_NO_VALUE ? 0 : (int)job->wait_status;

    snprintf(cell, CELL_SIZE, "%d:%d", WIFEXITED(status) ? WEXITSTATUS(status) : 0,
             WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    return cell;
}

const char *job_sluid(char *cell, const PB(Job) *job)
{
    static const char crockford[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    uint64_t rest = job->sluid;

    if (!rest)
        dropin_pass_on("job %s has no SLUID", job->id);
    cell[0] = 's';
    cell[14] = '\0';
    for (int i = 13; i > 0; i--, rest /= 32)
        cell[i] = crockford[rest % 32];
    return cell;
}
