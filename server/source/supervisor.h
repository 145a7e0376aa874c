/* The daemon's end of the process that keeps the starting user's rights and runs the workers. */
#ifndef SLURM_STATUS_SUPERVISOR_H
#define SLURM_STATUS_SUPERVISOR_H

#include "cache/cluster.h"
#include "server/source/frames.h"

#include <glib.h>
#include <sys/types.h>

struct supervisor {
    pid_t pid;
    int socket;
};

bool supervisor_start(struct supervisor *supervisor, GError **error);
/* Ends it and its workers. */
void supervisor_stop(struct supervisor *supervisor);

/* Replaces the worker for `daemon`. Returns a socket to the new one, or -1 with errno set. */
int supervisor_new_worker(const struct supervisor *supervisor, enum slurm_daemon daemon);

/* Asks Slurm what this account is, blocking for up to 15 s. */
enum standing supervisor_standing(void);

#endif
