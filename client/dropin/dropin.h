/* What squeue, sacct and scontrol share: how they end, or give way to the real program.
 *
 * A drop-in first reads its arguments and fetches all that it needs, passing on at any doubt.
 * Output is held back until dropin_exit(), so it may still pass on while it prints. The process is
 * short: nothing here is ever freed, and running out of memory ends it. */
#ifndef SLURM_STATUS_DROPIN_H
#define SLURM_STATUS_DROPIN_H

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Call first. `name` is the real program's. Keeps a copy of `argv`, which getopt may then reorder.
 * Turns getopt's own messages off. */
void dropin_begin(const char *name, int argc, char **argv);

/* Drops any output and becomes the real program. The reason is shown under
 * SLURM_STATUS_DROPIN=explain, and is an error under `strict`. */
_Noreturn void dropin_pass_on(const char *why, ...) __attribute__((format(printf, 1, 2)));

/* Passes on if a variable that starts with `prefix` is set and is not in the NULL-ended `known`. */
void dropin_check_environment(const char *prefix, const char *const *known);

/* Adds text for stderr, which is held back too and comes before any other. */
void dropin_warn(const char *text);

/* Writes the output and ends a call that was served. */
_Noreturn void dropin_exit(int status);

/* Drops any output, writes the text to stderr as it is, and ends with status 1. */
_Noreturn void dropin_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed memory, a resized array, and a formatted string. */
void *dropin_alloc(size_t count, size_t size);
void *dropin_resize(void *array, size_t count, size_t size);
char *dropin_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
