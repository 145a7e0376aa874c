/* How a statusctl command is declared and run. Each cmd_*.c registers its own. */
#ifndef STATUSCTL_COMMAND_H
#define STATUSCTL_COMMAND_H

#include "client/lib/rpc.h"
#include "slurmstatus/v1/jobs.pb-c.h"
#include "slurmstatus/v1/status.pb-c.h"

enum exit_code {
    EXIT_FINE = 0,
    EXIT_JOB_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_NO_SUCH_JOB = 3,
    EXIT_CANNOT_TELL = 4,
    EXIT_TIMEOUT = 124,
};

struct strings {
    char **items;
    size_t count;
};

/* Set exactly one of `flag`, `text`, `list` and `duration_ms`. */
struct command_option {
    const char *name;  /* "user" for --user */
    char letter;       /* 'u', or 0. -h and -M are taken */
    const char *value; /* "NAME" in the help; NULL for a flag */
    const char *help;
    bool *flag;
    const char **text;
    struct strings *list; /* repeatable, and split at commas */
    int64_t *duration_ms; /* as duration_parse() reads it */
};

struct command {
    const char *name;
    const char *arguments;                /* "ID..." in the help; NULL refuses any */
    const char *summary;                  /* one line, lower case, no full stop */
    const char *details;                  /* lines for --help, each ending in \n, or NULL */
    const char *examples;                 /* likewise, each indented by two spaces */
    const struct command_option *options; /* ends with {0}; or NULL */
    /* Gets what is not an option, and returns the exit code. The process then ends without
     * teardown, so nothing needs freeing. */
    int (*run)(struct strings arguments);
};

/* COMMAND(.name = "why", ...); once in a file. */
#define COMMAND(...)                                                                               \
    static const struct command this_command;                                                      \
    __attribute__((constructor)) static void register_this_command(void)                           \
    {                                                                                              \
        command_register(&this_command);                                                           \
    }                                                                                              \
    static const struct command this_command = {__VA_ARGS__}

void command_register(const struct command *command);

/* The options that every command takes, and --max-age for those that list MAX_AGE_OPTION. */
extern struct common_options {
    bool json;
    int64_t timeout_ms;  /* 0 without --timeout */
    const char *cluster; /* -M, else NULL */
    const char *address;
    int64_t max_age_ms; /* -1 without --max-age */
} common;

/* clang-format off */
#define MAX_AGE_OPTION \
    {"max-age", 0, "TIME", "accept no older state; 0 asks Slurm", .duration_ms = &common.max_age_ms}
/* clang-format on */

/* For a request. NULL, which stands for the proxy's TTL, without --max-age. */
PB(MaxAge) *command_max_age(void);

/* When --timeout runs out, else `default_ms` from now; 0 for never. */
int64_t command_deadline(int64_t default_ms);

/* Opened on first use. */
struct slurmstatus *command_client(void);

/* Calls the proxy of `cluster` (NULL: that of -M, or the default) and returns its reply. Any
 * failure prints one line and exits with the documented code. */
void *command_call(const char *cluster, const char *method, const void *request,
                   const ProtobufCMessageDescriptor *reply);

/* command_call() for the default proxy's status. */
const PB(GetStatusResponse) *command_status(void);

/* The job ids among `arguments`, or on standard input when there are none or one is `-`. They are
 * separated by spaces, commas or lines, and may be what sbatch prints. They are not validated:
 * job_ref_parse() does that, and finds the cluster. Exits when there is none. */
struct strings command_ids(struct strings arguments);

void strings_add(struct strings *list, char *item);

/* Returns `pointer`, or exits if it is NULL for lack of memory. */
__attribute__((returns_nonnull)) void *must(void *pointer);

/* Print "statusctl: " and one terminal-safe line on standard error. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void die(int exit_code, const char *format, ...);
_Noreturn void die_of(const struct slurmstatus_error *error);

/* Flushes the output and ends the process. gRPC's teardown would take longer than the query. */
_Noreturn void finish(int exit_code);

#endif
