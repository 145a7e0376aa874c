/* The daemon's end of one worker: runs an operation at a time, and replaces a worker that dies or
 * takes too long. */
#ifndef SLURM_STATUS_WORKER_H
#define SLURM_STATUS_WORKER_H

#include "proto/wire.h"
#include "server/service.h"
#include "server/source/supervisor.h"

struct worker_events {
    void (*part)(void *context, struct span bytes);
    void (*done)(void *context, const struct work_report *report);
};

struct worker;

struct worker *worker_new(struct service *service, const struct supervisor *supervisor,
                          enum slurm_daemon daemon);
void worker_free(struct worker *worker);

bool worker_is_busy(const struct worker *worker);

/* `events->done` is called exactly once, from the loop. */
void worker_run(struct worker *worker, const char *operation, struct span request, usec_t timeout,
                const struct worker_events *events, void *context);

/* The next operation runs in a new process, which reads slurm.conf afresh. */
void worker_retire(struct worker *worker);

#endif
