/* What every part of the daemon shares.
 *
 * The main thread runs `loop` and alone changes state. gRPC threads run the methods that say they
 * may. Unless a header says otherwise, a function belongs to the main thread and must not block. */
#ifndef SLURM_STATUS_SERVICE_H
#define SLURM_STATUS_SERVICE_H

#include "cache/clock.h"
#include "cache/cluster.h"

#include <glib.h>
#include <pthread.h>
#include <sys/types.h>

enum service_mode {
    MODE_SITE,
    MODE_PERSONAL,
    MODE_RELAY,
};

struct service {
    enum service_mode mode;
    const char *socket_path;
    const char *state_dir; /* exists, mode 0755 (personal: 0700), and belongs to `uid` */
    const char *listen;    /* HOST:PORT of gRPC over TLS, or NULL */
    const char *upstream;  /* of a relay, else NULL */
    uid_t uid;             /* the account that the daemon runs as once it has started */
    gid_t gid;
    usec_t ttl;
    double budget; /* share of a controller core */
    usec_t started;

    struct event_base *loop;
    pthread_rwlock_t lock; /* other threads read `store` and `cluster` under it */
    struct store *store;
    struct cluster cluster;
    struct source *source;
    struct access *access;
};

/* The clock behind every usec_t. Any thread. */
usec_t clock_now(void);

/* Runs `task` on the main thread, soon and in order of posting. Any thread. */
void service_post(struct service *service, void (*task)(void *), void *context);

#endif
