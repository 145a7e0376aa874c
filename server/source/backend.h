/* What the two kinds of source implement, and what they share. */
#ifndef SLURM_STATUS_BACKEND_H
#define SLURM_STATUS_BACKEND_H

#include "cache/merge.h"
#include "server/source/source.h"
#include "server/source/source.pb-c.h"

#define OUTBID_SLOTS 1024

struct backend {
    bool (*prepare)(struct source *source, GError **error);
    void (*start)(struct source *source); /* optional */
    /* Starts whatever calls are due, and lowers `*wake` to when more may be. */
    void (*advance)(struct source *source, usec_t now, usec_t *wake);
    void (*want)(struct source *source, uint32_t id);
    void (*reload)(struct source *source); /* optional */
    void (*stop)(struct source *source);
};

extern const struct backend direct_backend, relay_backend;

struct source {
    struct service *service;
    const struct backend *backend;
    void *state; /* the backend's */
    struct waiting waiting;
    struct memos *memos;
    struct event *turn, *gathered;
    bool woken;   /* a turn is about to run */
    bool changed; /* the store has, since waiting needs were last reviewed */

    pthread_mutex_t wanted_lock;
    GArray *wanted;                            /* uint32_t */
    _Atomic usec_t outbid_until[OUTBID_SLOTS]; /* by a hash of the caller */
};

/* Bracket every change to the store or the cluster. */
void source_begin_change(struct source *source);
void source_end_change(struct source *source);

/* Both need the write lock. An empty `error` is a success. Changes of health are logged. */
void source_set_facts(struct source *source, const Source__Facts *facts);
void source_set_health(struct source *source, enum slurm_daemon daemon, const char *error);

#endif
