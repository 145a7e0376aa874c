/* What is written to the journal, and read back by its writer. All run inside a transaction. */
#ifndef SLURM_STATUS_RECORD_H
#define SLURM_STATUS_RECORD_H

#include "cache/job.h"
#include "server/journal/db.h"
#include "server/journal/periods.h"

/* Stores the runs of a packed GetAccountingResponse. */
void record_accounted(struct db *db, struct span response);

/* What the controller showed of one job. */
struct observation {
    struct span packed; /* a Job */
    int64_t time;
    uint32_t tasks;
    bool gone;      /* it left the controller, or is a range that ran out */
    bool keep_runs; /* there is no accounting to tell of its runs and its result */
};

void record_observed(struct db *db, const struct observation *observation);

/* Ends at `time` all that was being observed. Jobs that are observed again carry on. */
void record_interruption(struct db *db, int64_t time);

void record_coverage(struct db *db, struct period period);
void record_forget_before(struct db *db, int64_t time);

void recall_coverage(struct db *db, GArray *periods);

/* Sums up what history shows of a pending job, other than its eligible time; 0 for any other job.
 * Needs no transaction. */
uint32_t waiting_digest(const struct job *job);

/* `jobs` has the waiting_digest() of each unfinished job, by number. This leaves in it the jobs to
 * ask accounting about: it adds those that have a run without an end, and removes those whose run
 * is not eligible and has the same digest. */
void recall_open_runs(struct db *db, GHashTable *jobs);

/* Visits the packed Jobs of the latest `most` results, oldest first. */
void recall_results(struct db *db, int64_t most, void (*visit)(struct span packed, void *context),
                    void *context);

#endif
