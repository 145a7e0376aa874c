/* Reads Slurm's lists, unset values and wait statuses. */
#ifndef SLURM_STATUS_VALUES_H
#define SLURM_STATUS_VALUES_H

#include "server/source/slurm/compat.h"

#include <sys/wait.h>

#define OUT_OF_MEMORY_STATUS 253

/* Runs the next statement with `item` set to each member of a list of Slurm's, which may be NULL.
 * It must not return. */
#define FOR_EACH_IN_LIST(type, item, list)                                                         \
    for (struct listIterator *each_##item = (list) ? slurm_list_iterator_create(list) : NULL;      \
         each_##item; slurm_list_iterator_destroy(each_##item), each_##item = NULL)                \
        for (const type *item; (item = slurm_list_next(each_##item));)

/* These give 0 for Slurm's "not set" and "infinite". */

static inline uint32_t count16(uint16_t value)
{
    return value >= NO_VAL16 ? 0 : value;
}

static inline uint32_t count32(uint32_t value)
{
    return value >= NO_VAL ? 0 : value;
}

static inline int64_t time_if_set(time_t time)
{
    return time == (time_t)NO_VAL || time == (time_t)INFINITE ? 0 : time;
}

/* Sets the exit code or the signal, if the status has one. Returns it, or 0 if it is not set. */
static inline uint32_t split_status(uint32_t status, uint32_t *exit_code, uint32_t *signal)
{
    if (status == NO_VAL)
        return 0;
    if (WIFEXITED(status))
        *exit_code = WEXITSTATUS(status);
    else if (WIFSIGNALED(status) && (status & 0xff) != OUT_OF_MEMORY_STATUS)
        *signal = WTERMSIG(status);
    return status;
}

#endif
