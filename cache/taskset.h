/* A set of array task numbers. A NULL set is empty wherever a set is only read. */
#ifndef SLURM_STATUS_TASKSET_H
#define SLURM_STATUS_TASKSET_H

#include "proto/wire.h"

#include <glib.h>

#define TASK_NONE UINT32_MAX

typedef struct taskset TaskSet;

struct taskset *taskset_new(void);
/* Reads `1-99:7,200`, as far as it is well formed. */
struct taskset *taskset_parse(struct span text);
void taskset_free(struct taskset *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskSet, taskset_free)

void taskset_add(struct taskset *set, uint32_t task);
void taskset_remove(struct taskset *set, uint32_t task);
void taskset_add_all(struct taskset *set, const struct taskset *other);
void taskset_remove_all(struct taskset *set, const struct taskset *other);

bool taskset_has(const struct taskset *set, uint32_t task);
uint32_t taskset_count(const struct taskset *set);
uint32_t taskset_count_common(const struct taskset *a, const struct taskset *b);
/* The first task that is not below `from`, or TASK_NONE. */
uint32_t taskset_next(const struct taskset *set, uint32_t from);

/* The form that taskset_parse() reads. Release with g_free(). */
char *taskset_format(const struct taskset *set);

#endif
