/* Reading the jobs in memory.
 *
 * One thread changes the store and reads it freely. Any other must hold the service's read lock.
 * No pointer into the store outlives that lock or a return to the event loop. */
#ifndef SLURM_STATUS_STORE_H
#define SLURM_STATUS_STORE_H

#include "cache/clock.h"
#include "cache/job.h"
#include "proto/job_id.h"

struct store;

/* The record with exactly this name (for an array or heterogeneous job as a whole: one that is
 * not final, if any), or NULL. A task that has not started gives its range. */
const struct job *store_find(const struct store *store, const struct job_ref *ref);

/* Return false to stop the visit. */
typedef bool job_visit_f(const struct job *job, void *context);

/* Visits the records that the controller holds, in order of id. */
void store_each_held(const struct store *store, job_visit_f *visit, void *context);

/* Visits the records of the family that `job` is in, purged ones too. */
void store_each_sibling(const struct job *job, job_visit_f *visit, void *context);

/* When the call began that last confirmed this record's state; and that of every record. */
usec_t store_job_verified(const struct store *store, const struct job *job);
usec_t store_verified(const struct store *store);

/* Rises whenever any record changes in any field, comes or goes. */
uint64_t store_version(const struct store *store);

/* Called on the writing thread, which holds the write lock: be quick and call no query.
 * `before` is NULL for a new record and `after` is NULL for one that is forgotten. Any field, or
 * only the standing, may differ. `before` is a copy; `after` keeps its address until forgotten. */
typedef void job_observer_f(const struct job *before, const struct job *after, void *context);
void store_observe(struct store *store, job_observer_f *observer, void *context);

/* Offers the final record of an ordinary job, task or component, from a source other than Slurm.
 * It is ignored unless the store lacks a result for that job. Hold the write lock from the
 * first until store_recall_done(). */
void store_recall(struct store *store, struct span packed, usec_t now);
void store_recall_done(struct store *store);

#endif
