/* The record of past jobs. SQLite runs on two threads of its own, one that writes and one that
 * counts, so a slow or full disk never holds up live status. Main thread. */
#ifndef SLURM_STATUS_JOURNAL_H
#define SLURM_STATUS_JOURNAL_H

#include "server/journal/db.h"
#include "server/journal/periods.h"
#include "server/service.h"

struct journal {
    struct service *service;
    usec_t retention;
    GArray *coverage;    /* the periods whose runs are all on disk */
    char *absence;       /* why no journal is kept, else NULL */
    char *write_failure; /* of the last write, else NULL */
};

extern struct journal journal;

/* One transaction. Embed it, zeroed, as the first member of what `run` needs. */
struct journal_task {
    void (*run)(struct journal_task *task, struct db *db); /* on a journal thread */
    /* Then on the main thread, exactly once. `failure` is NULL if the transaction was committed. */
    void (*done)(struct journal_task *task, const char *failure);
    struct period covers; /* if set, joins the coverage in the same transaction */

    bool writes;
    char *failure;
};

/* Tasks of each kind run in order. Not to be used while `journal.absence` is set. */
void journal_write(struct journal_task *task);
void journal_read(struct journal_task *task);

/* The oldest second that is kept. */
int64_t journal_horizon(void);

/* The second of the wall clock at which clock_now() read `time`. */
int64_t wall_time(usec_t time);

#endif
