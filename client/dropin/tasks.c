#include "client/dropin/tasks.h"

#include "client/dropin/dropin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_BUFFER 64
#define SMALLEST_BUFFER 8
#define LARGEST_BUFFER 4096

/* Slurm writes a shorter progression out. */
#define STEP_TASKS_MIN 6
#define STEP_SPAN_MIN 11

int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

size_t tasks_length_limit(void)
{
    const char *setting = getenv("SLURM_BITSTR_LEN");
    char *end;

    if (!setting)
        return DEFAULT_BUFFER - 1;
    long size = strtol(setting, &end, 10);
    if (*end || end == setting || (size != 0 && (size < SMALLEST_BUFFER || size > LARGEST_BUFFER)))
        dropin_pass_on("SLURM_BITSTR_LEN is unusual");
    return size ? (size_t)size - 1 : SIZE_MAX;
}

const char *tasks_abridged(const char *tasks, uint32_t throttle)
{
    size_t limit = tasks_length_limit();

    if (strlen(tasks) + 1 >= limit && !strchr(tasks, ':'))
        tasks = dropin_format("%.*s...", (int)(limit - strlen("...")), tasks);
    return throttle ? dropin_format("%s%%%u", tasks, throttle) : tasks;
}

bool tasks_next(struct task_cursor *cursor)
{
    if (!cursor->end) {
        cursor->end = strchr(cursor->rest, '\0');
    } else if (cursor->run.last - cursor->task >= cursor->run.step) {
        cursor->task += cursor->run.step;
        return true;
    }
    if (!task_run_next(&cursor->rest, cursor->end, &cursor->run))
        return false;
    cursor->task = cursor->run.first;
    return true;
}

bool tasks_contain(const char *tasks, uint32_t task)
{
    return task_runs_contain(tasks, strchr(tasks, '\0'), task);
}

void task_set_add(struct task_set *set, uint32_t task)
{
    if (set->count == set->room) {
        set->room = 2 * set->room + 16;
        set->tasks = dropin_resize(set->tasks, set->room, sizeof *set->tasks);
    }
    set->tasks[set->count++] = task;
}

void task_set_add_list(struct task_set *set, const char *tasks)
{
    for (struct task_cursor cursor = {.rest = tasks}; tasks_next(&cursor);)
        task_set_add(set, cursor.task);
}

char *task_set_format(struct task_set *set)
{
    char *text = dropin_alloc(set->count + 1, sizeof ",4294967295");
    char *at = text;

    if (set->count)
        qsort(set->tasks, set->count, sizeof *set->tasks, compare_numbers);
    for (size_t i = 0; i < set->count; i++) {
        uint32_t first = set->tasks[i];

        while (i + 1 < set->count && set->tasks[i + 1] - set->tasks[i] <= 1)
            i++;
        at += sprintf(at, "%s%u", at == text ? "" : ",", first);
        if (set->tasks[i] != first)
            at += sprintf(at, "-%u", set->tasks[i]);
    }
    return text;
}

static uint32_t common_step(const struct task_set *set)
{
    uint32_t step = set->tasks[1] - set->tasks[0];

    for (size_t i = 2; i < set->count; i++) {
        if (set->tasks[i] - set->tasks[i - 1] != step)
            return 0;
    }
    return step;
}

char *tasks_respelt(char *tasks)
{
    struct task_set set = {0};

    if (!strpbrk(tasks, ",:"))
        return tasks;
    task_set_add_list(&set, tasks);
    uint32_t step = set.count >= STEP_TASKS_MIN ? common_step(&set) : 0;
    if (step > 1 && set.tasks[set.count - 1] - set.tasks[0] >= STEP_SPAN_MIN)
        tasks = dropin_format("%u-%u:%u", set.tasks[0], set.tasks[set.count - 1], step);
    else
        tasks = task_set_format(&set);
    free(set.tasks);
    return tasks;
}
