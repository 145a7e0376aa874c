/* Runs calls that may block without end, into the user directory or munged, on other threads. */
#ifndef SLURM_STATUS_OFFLOAD_H
#define SLURM_STATUS_OFFLOAD_H

#include "server/service.h"

/* The first member of a structure that holds the task's input and result. */
struct task {
    void (*run)(struct task *task);    /* on another thread; touches only the task */
    void (*finish)(struct task *task); /* on the main thread, unless the pool was closed first */
    void (*free)(struct task *task);   /* last, on either */
    GList link;
};

struct offload;

struct offload *offload_open(struct event_base *loop, unsigned threads, unsigned backlog);

/* Takes the task. False if the backlog is full, in which case it was only freed. Any thread. */
bool offload_submit(struct offload *pool, struct task *task);

/* Does not wait for a thread that is stuck. */
void offload_close(struct offload *pool);

#endif
