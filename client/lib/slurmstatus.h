/* libslurmstatus: the status of Slurm jobs, from slurm-statusd.
 *
 * Use a client from one thread at a time, and not in a child after fork(). Whatever a callback
 * receives is valid until it returns. Strings are UTF-8 and never NULL. Structures that the
 * library hands out may grow at the end. */
#ifndef SLURMSTATUS_H
#define SLURMSTATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SLURMSTATUS_API __attribute__((visibility("default")))

/* Why a call failed. No failure says anything about a job. */
enum slurmstatus_code {
    SLURMSTATUS_OK,
    SLURMSTATUS_INVALID,     /* a bad argument or site file */
    SLURMSTATUS_UNREACHABLE, /* no proxy answered */
    SLURMSTATUS_NOT_SERVED,  /* no known proxy serves that cluster */
    SLURMSTATUS_UNAVAILABLE, /* the proxy answered that it cannot tell now */
    SLURMSTATUS_TIMEOUT,
    SLURMSTATUS_DENIED,      /* no identity, or not enough rights */
    SLURMSTATUS_LIMIT,       /* past one of the proxy's limits */
    SLURMSTATUS_UNSUPPORTED, /* this proxy does not offer the query */
    SLURMSTATUS_NOT_FOUND,   /* a query about one job found none */
    SLURMSTATUS_INTERNAL,
};

struct slurmstatus_error {
    enum slurmstatus_code code;
    char message[768]; /* one line with the cause and the remedy */
};

/* What is known about one id. */
enum slurmstatus_outcome {
    SLURMSTATUS_JOB_FOUND = 1,
    SLURMSTATUS_JOB_NOT_FOUND,   /* proven absent, or private */
    SLURMSTATUS_JOB_LOST,        /* it ended, and nothing records how */
    SLURMSTATUS_JOB_UNAVAILABLE, /* cannot tell now */
    SLURMSTATUS_JOB_INVALID,     /* a malformed id, or a cluster that no proxy serves */
    SLURMSTATUS_JOB_REMOVED,     /* it no longer matches a watch's filter */
};

/* Times are seconds since the Unix epoch, 0 when unset. */
struct slurmstatus_job {
    const char *key; /* the id as it was asked for */
    enum slurmstatus_outcome outcome;
    const char *message; /* the cause of any outcome but FOUND and REMOVED */
    bool final;          /* Slurm will not run it again by itself */
    bool succeeded;      /* final and COMPLETED */
    const char *id;      /* 123, 123_4, 123_[5-9] or 123+1 */
    const char *state;   /* Slurm's base name, or UNKNOWN */
    const char *reason;
    const char *name;
    const char *user;
    const char *account;
    const char *partition;
    const char *nodes;
    uint32_t exit_code;
    uint32_t signal;
    uint32_t restarts;
    uint32_t time_limit_minutes;
    int64_t submit_time;
    int64_t start_time;
    int64_t end_time;
    /* Of an array or a heterogeneous job; any other job is one task. */
    uint32_t tasks, tasks_running, tasks_final, tasks_succeeded;
    uint32_t age_ms; /* since Slurm confirmed this state */
    bool stale;      /* older than was asked for */
};

/* Each list ends with NULL; a NULL list matches all. */
struct slurmstatus_filter {
    bool mine;
    const char *const *users;
    const char *const *accounts;
    const char *const *partitions;
    const char *const *states;
    const char *const *names;
    bool all_partitions; /* hidden ones too */
};

/* Zero or NULL leaves a setting to the environment and the site file. */
struct slurmstatus_options {
    const char *address; /* unix:PATH or HOST:PORT; several, with commas, are tried in turn */
    const char *cluster; /* for lists, and for ids without `;cluster` */
    const char *ca;      /* paths of PEM files */
    const char *cert;
    const char *key;
    const char *token;
    const char *user; /* whom a portal acts for */
};

enum slurmstatus_event {
    SLURMSTATUS_CHANGED,      /* `job` is new to this watch or has changed */
    SLURMSTATUS_SYNCED,       /* every job was reported, and none is missing */
    SLURMSTATUS_HEARTBEAT,    /* `message` is empty, or why Slurm cannot be reached */
    SLURMSTATUS_RECONNECTING, /* `message` says why */
};

struct slurmstatus;

/* Both return false to stop. `job` is NULL for any event but CHANGED. */
typedef bool (*slurmstatus_job_f)(const struct slurmstatus_job *job, void *arg);
typedef bool (*slurmstatus_event_f)(enum slurmstatus_event event, const struct slurmstatus_job *job,
                                    const char *message, void *arg);

/* Reads the configuration; the first call connects. `options` may be NULL, and is copied.
 * Returns NULL with `error` set on failure. */
SLURMSTATUS_API struct slurmstatus *slurmstatus_open(const struct slurmstatus_options *options,
                                                     struct slurmstatus_error *error);
/* Accepts NULL. */
SLURMSTATUS_API void slurmstatus_close(struct slurmstatus *client);

/* The calls below return 0, or -1 with `error` set. A `timeout_ms` of 0 means 60 s for get and
 * list, and no limit for watch and wait. */

/* Reports each id once, in order. */
SLURMSTATUS_API int slurmstatus_get(struct slurmstatus *client, const char *const *ids,
                                    size_t count, int64_t timeout_ms, slurmstatus_job_f each,
                                    void *arg, struct slurmstatus_error *error);

/* Reports the jobs that the controller holds. Fails rather than leave one out. */
SLURMSTATUS_API int slurmstatus_list(struct slurmstatus *client,
                                     const struct slurmstatus_filter *filter, int64_t timeout_ms,
                                     slurmstatus_job_f each, void *arg,
                                     struct slurmstatus_error *error);

/* Follows ids, a filter or both, reconnecting and resuming by itself. Without a filter it returns
 * once every id is final, absent or invalid; with one, when `each` says so. */
SLURMSTATUS_API int slurmstatus_watch(struct slurmstatus *client, const char *const *ids,
                                      size_t count, const struct slurmstatus_filter *filter,
                                      int64_t timeout_ms, slurmstatus_event_f each, void *arg,
                                      struct slurmstatus_error *error);

/* Reports each distinct id once, as it becomes final or proves absent or invalid. */
SLURMSTATUS_API int slurmstatus_wait(struct slurmstatus *client, const char *const *ids,
                                     size_t count, int64_t timeout_ms, slurmstatus_job_f each,
                                     void *arg, struct slurmstatus_error *error);

#ifdef __cplusplus
}
#endif

#endif
