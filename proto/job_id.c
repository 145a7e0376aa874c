#include "proto/job_id.h"

#include <string.h>

static bool take_number(const char **at, const char *end, uint32_t max, uint32_t *number)
{
    const char *digit = *at;
    uint64_t sum = 0;
    for (; digit != end && *digit >= '0' && *digit <= '9'; digit++) {
        sum = sum * 10 + (uint64_t)(*digit - '0');
        if (sum > max)
            return false;
    }
    if (digit == *at)
        return false;
    *at = digit;
    *number = (uint32_t)sum;
    return true;
}

static bool take_char(const char **at, const char *end, char wanted)
{
    if (*at == end || **at != wanted)
        return false;
    ++*at;
    return true;
}

bool task_run_next(const char **at, const char *end, struct task_run *run)
{
    const char *next = *at;
    if (!take_number(&next, end, JOB_TASK_MAX, &run->first))
        return false;
    run->last = run->first;
    run->step = 1;
    if (take_char(&next, end, '-')) {
        if (!take_number(&next, end, JOB_TASK_MAX, &run->last) || run->last < run->first)
            return false;
        if (take_char(&next, end, ':') &&
            (!take_number(&next, end, JOB_TASK_MAX, &run->step) || run->step == 0))
            return false;
    }
    if (next != end && (!take_char(&next, end, ',') || next == end))
        return false;
    *at = next;
    return true;
}

bool task_runs_contain(const char *at, const char *end, uint32_t task)
{
    for (struct task_run run; task_run_next(&at, end, &run);)
        if (task >= run.first && task <= run.last && (task - run.first) % run.step == 0)
            return true;
    return false;
}

static const char *parse_tasks(const char **at, struct job_ref *ref)
{
    const char *end = *at + strcspn(*at, "%]");
    ref->form = JOB_REF_TASKS;
    ref->tasks = *at;
    ref->tasks_length = (uint32_t)(end - *at);
    struct task_run run;
    while (task_run_next(at, end, &run))
        continue;
    uint32_t throttle;
    if (*at != end || ref->tasks_length == 0 ||
        (take_char(at, NULL, '%') && !take_number(at, NULL, UINT32_MAX, &throttle)) ||
        !take_char(at, NULL, ']'))
        return "write a range of tasks as 123_[1-50] or 123_[1,3,10-20:2], up to 4000000";
    return NULL;
}

static const char *parse_array_suffix(const char **at, struct job_ref *ref)
{
    if (take_char(at, NULL, '['))
        return parse_tasks(at, ref);
    if (take_char(at, NULL, '*'))
        return NULL;
    ref->form = JOB_REF_TASK;
    if (!take_number(at, NULL, JOB_TASK_MAX, &ref->index))
        return "write an array task as 123_4, with a task number up to 4000000";
    return NULL;
}

const char *job_ref_parse(const char *text, struct job_ref *ref)
{
    /* The numbers above are Slurm's markers for "no value". */
    const uint32_t id_max = 0xfffffff0;
    const char *problem = NULL;
    *ref = (struct job_ref){.form = JOB_REF_WHOLE};
    if (!take_number(&text, NULL, id_max, &ref->id) || ref->id == 0)
        return "a job id is a number from 1 to 4294967280, as in 123, 123_4, 123_[1-50] or 123+1";
    if (take_char(&text, NULL, '_')) {
        problem = parse_array_suffix(&text, ref);
    } else if (take_char(&text, NULL, '+')) {
        ref->form = JOB_REF_COMPONENT;
        if (!take_number(&text, NULL, JOB_TASK_MAX, &ref->index))
            problem = "write a part of a heterogeneous job as 123+1";
    }
    if (problem || !*text)
        return problem;
    if (*text == '.')
        return "this names a step: give the job id without the dot and what follows";
    if (*text != ';' || !text[1])
        return "a job id looks like 123, 123_4, 123_[1-50], 123+1 or 123;cluster";
    ref->cluster = text + 1;
    for (text++; *text; text++)
        if (*text <= ' ' || *text > '~')
            return "a cluster's name has only printable ASCII characters and no spaces";
    return NULL;
}
