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
#include <stdatomic.h>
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
    uint16_t listen_port;
    const char *upstream; /* of a relay, else NULL */
    const char *page_url; /* of the web page, or NULL; set by server/http */
    uid_t uid;            /* the account that the daemon runs as once it has started */
    gid_t gid;
    usec_t ttl;
    double budget; /* share of a controller core */
    usec_t started;
    uint64_t epoch;       /* random: tells this process's cursors from another's */
    atomic_bool stopping; /* new calls are refused */

    struct event_base *loop;
    pthread_rwlock_t lock; /* other threads read `store` and `cluster` under it */
    struct store *store;
    struct cluster cluster;
    struct source *source;
    struct access *access;
    struct inbox *inbox;
};

/* The clock behind every usec_t. Any thread. */
usec_t clock_now(void);

/* Runs `task` on the main thread, soon and in order of posting. Any thread. */
void service_post(struct service *service, void (*task)(void *), void *context);

/* Runs the tasks posted so far, for whoever must wait outside the loop. */
void service_run_posted(struct service *service);

bool service_on_main_thread(const struct service *service);

/* Makes `timer` fire after `delay`, instead of when it would have. */
struct event;
void timer_set(struct event *timer, usec_t delay);

/* The loop and the lock. */
void service_init(struct service *service);
void service_clear(struct service *service);

#endif
