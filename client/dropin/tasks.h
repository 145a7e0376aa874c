/* The task lists of job arrays, as Slurm's commands print them. */
#ifndef SLURM_STATUS_TASKS_H
#define SLURM_STATUS_TASKS_H

#include "proto/job_id.h"

/* The list as Slurm spells it: with a step only if the whole of it is one long progression. */
char *tasks_respelt(char *tasks);

/* A range's list, cut to SLURM_BITSTR_LEN with dots, and its throttle if any. */
const char *tasks_abridged(const char *tasks, uint32_t throttle);

/* The most bytes of a list that are printed, or SIZE_MAX. */
size_t tasks_length_limit(void);

/* Steps through a list. Start with {.rest = tasks}. */
struct task_cursor {
    const char *rest, *end;
    struct task_run run;
    uint32_t task;
};

bool tasks_next(struct task_cursor *cursor);

bool tasks_contain(const char *tasks, uint32_t task);

/* A growing set of tasks. Start with {0}. */
struct task_set {
    uint32_t *tasks;
    size_t count, room;
};

void task_set_add(struct task_set *set, uint32_t task);
void task_set_add_list(struct task_set *set, const char *tasks);

/* The set as `1-3,7`, never with a step. */
char *task_set_format(struct task_set *set);

/* For qsort() and bsearch() on uint32_t. */
int compare_numbers(const void *left, const void *right);

#endif
