/* Asks Slurm for anything other than the jobs in the store: nodes, rights, accounting rows.
 * Equal questions share one call and one remembered answer, and calls to the controller come out
 * of its budget. On a relay the origin answers. */
#ifndef SLURM_STATUS_ASK_H
#define SLURM_STATUS_ASK_H

#include "proto/wire.h"
#include "server/service.h"

struct question {
    enum slurm_daemon daemon;
    const char *operation; /* a worker operation's name: see slurm/operation.h */
    struct span request;   /* copied */
    usec_t max_age;        /* 0: a call that starts after now, and whose answer is not kept */
    uid_t asker;           /* callers take turns, and each may have only so many calls waiting */
    bool background;       /* yields to every question that a client waits for */
};

struct answer {
    /* What the operation wrote. After a failure, or when the budget cannot soon buy a new one,
     * the last good answer if one is kept, else NULL. Take a reference to keep it; the pointer is
     * the same for as long as the answer is. */
    GBytes *bytes;
    usec_t asked;      /* when the call that gave `bytes` began */
    const char *error; /* Slurm's text if the call failed or timed out, else NULL */
    bool refused;      /* `error` names a limit that the asker has reached */
};

typedef void answer_f(const struct answer *answer, void *context);

/* Calls `then` exactly once, from the loop or before returning: within 10 s unless in the
 * background, and with an error at shutdown. */
void source_ask(struct service *service, const struct question *question, answer_f *then,
                void *context);

#endif
