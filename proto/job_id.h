/* The ways in which Slurm names a job. */
#ifndef SLURM_STATUS_JOB_ID_H
#define SLURM_STATUS_JOB_ID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Slurm's own bound on MaxArraySize, less one. */
#define JOB_TASK_MAX 4000000U

enum job_ref_form {
    JOB_REF_WHOLE,     /* 123, 123_* */
    JOB_REF_TASK,      /* 123_4 */
    JOB_REF_TASKS,     /* 123_[1-50:2,99%4] */
    JOB_REF_COMPONENT, /* 123+1 */
};

/* A parsed id. Its pointers lead into the parsed text. */
struct job_ref {
    uint32_t id;
    uint32_t index; /* the task or the component */
    enum job_ref_form form;
    uint32_t tasks_length;
    const char *tasks;   /* what is between the brackets, less any throttle */
    const char *cluster; /* what follows ';', else NULL */
};

/* Returns NULL on success, else static text that says what is wrong with `text`. */
const char *job_ref_parse(const char *text, struct job_ref *ref);

/* The tasks first, first + step, ... up to last. */
struct task_run {
    uint32_t first, last, step;
};

/* Reads one `1`, `1-9` or `1-9:2` and its comma, advancing `*at`. False at `end` or bad input. */
bool task_run_next(const char **at, const char *end, struct task_run *run);

/* Whether the list of runs from `at` to `end` has `task`. */
bool task_runs_contain(const char *at, const char *end, uint32_t task);

#endif
