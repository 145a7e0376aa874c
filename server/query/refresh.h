/* Lets a method wait until the store is current enough to answer from. */
#ifndef SLURM_STATUS_REFRESH_H
#define SLURM_STATUS_REFRESH_H

#include "cache/need.h"
#include "server/query/call.h"
#include "slurmstatus/v1/jobs.pb-c.h"

/* Which jobs a method is about to read. `refs` must live as long as the call. */
struct reading {
    const struct job_ref *refs;
    size_t ref_count;
    bool all_jobs;
    const PB(MaxAge) *max_age; /* NULL for the TTL */
    const uint32_t *users;     /* all their jobs */
    size_t user_count;
    bool confirm_finals, controller_only; /* see struct need */
    usec_t since; /* when absence must have been proven; 0 for the call's arrival, or on a stream,
                     now */
};

/* `proven` is false if a job that the reading covers might exist and not be in the store. States
 * may be older than asked either way: see refresh_freshness(). */
typedef void refreshed_f(struct call *call, bool proven);

/* Calls `then` once, from the loop or before returning, within the call's deadline. On a stream it
 * is not called after `closed`; use one refresh at a time. */
void refresh(struct call *call, const struct reading *reading, refreshed_f *then);

/* When the states of the last reading's users, or of all jobs, were confirmed; else FOREVER. */
usec_t refresh_scope_verified(const struct call *call);

/* Ends a stream's wait, if it has one, without calling back. */
void refresh_cancel(struct call *call);

/* The caller's viewpoint for look_up(). Any thread. */
struct viewpoint refresh_viewpoint(const struct call *call, const PB(MaxAge) *max_age);

/* Fails the call because something could not be proven. */
void refresh_fail(struct call *call);

/* The freshness of an answer whose oldest state was confirmed at `verified`. It points into the
 * service's cluster facts, so pack it before leaving the loop or the read lock. */
PB(Freshness) refresh_freshness(const struct call *call, usec_t verified,
                                const PB(MaxAge) *max_age);

#endif
