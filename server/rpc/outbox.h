/* Hands work to the thread that serves a completion queue. A send that is started there is also
 * finished there, which spares a change to thousands of streams a wake-up for each. */
#ifndef SLURM_STATUS_OUTBOX_H
#define SLURM_STATUS_OUTBOX_H

#include "server/rpc/grpc_util.h"

#include <pthread.h>

struct errand {
    GList link;
    grpc_call *call; /* on the outbox's queue, and alive until `run` is called */
    void (*run)(struct errand *errand);
};

struct outbox {
    struct tag rung;
    grpc_completion_queue *queue;
    pthread_mutex_t lock;
    GQueue errands;
    bool ringing;
};

/* Also makes the queue, which the caller shuts down and destroys. */
void outbox_init(struct outbox *outbox);

/* Any thread. */
void outbox_add(struct outbox *outbox, struct errand *errand);

#endif
