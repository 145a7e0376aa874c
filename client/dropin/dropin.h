/* What squeue, sacct and scontrol share: reaching the proxy, and giving way to the real program.
 *
 * A drop-in first reads its arguments and fetches all that it needs, passing on at any doubt.
 * Output is held back until dropin_exit(), so it may still pass on while it prints. The process is
 * short: nothing here is ever freed, and running out of memory ends it. */
#ifndef SLURM_STATUS_DROPIN_H
#define SLURM_STATUS_DROPIN_H

#include "proto/pb.h"

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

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

#define SLURM_RELEASE(year, month) ((year)*100 + (month))

struct dropin_cluster {
    const char *name;
    int release; /* SLURM_RELEASE(24, 11) */
    bool has_accounting, federated;
    bool personal; /* the proxy holds only its owner's jobs */
    /* Slurm's text while calls to that daemon fail, else "". */
    const char *controller_error, *accounting_error;
};

/* Connects to the proxy of the cluster that the real program would ask. `clusters` is the value of
 * -M or SLURM_CLUSTERS, or NULL; SLURM_CONF is honoured here. Passes on unless that is one cluster,
 * of a known release, whose proxy answers. `all` counts as one where accounting knows no other. */
const struct dropin_cluster *dropin_connect(const char *clusters);

/* The cluster that dropin_connect() returned, and its release. */
const struct dropin_cluster *dropin_cluster(void);
int dropin_release(void);

/* For output that differs between 22.05, 24.11 and 26.05: passes on for any release between. */
void dropin_need_tested_release(const char *what);

/* Calls a unary method, such as "/slurmstatus.v1.JobService/ListJobs", and returns its reply.
 * Returns NULL, with the proxy's text in `*outage`, when the proxy cannot tell because Slurm is
 * down. A denial or a limit ends the program; any other failure passes on. */
void *dropin_call(const char *path, const ProtobufCMessage *request,
                  const ProtobufCMessageDescriptor *response, const char **outage);

/* The text with which Slurm's own commands report an outage of slurmctld. */
const char *dropin_controller_error(const char *outage);

/* Zeroed memory, a resized array, and a formatted string. */
void *dropin_alloc(size_t count, size_t size);
void *dropin_resize(void *array, size_t count, size_t size);
char *dropin_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A list of words, as options take them. */
struct words {
    char **items;
    size_t count;
};

/* Appends a copy of each comma-separated word of `list`, leaving out empty ones. */
void words_split(struct words *words, const char *list);

#endif
