/* Requests that wait for the store to catch up. All that wait at once share the calls made. */
#ifndef SLURM_STATUS_NEED_H
#define SLURM_STATUS_NEED_H

#include "cache/lookup.h"

/* The longest that a request waits for each thing it may lack. A proof outlasts libslurm's own
 * 10 s timeout, so that the caller learns Slurm's error. */
#define PROOF_PATIENCE (12 * SECOND)
#define FRESHNESS_PATIENCE (1500 * MSEC)
#define ACCOUNTING_PATIENCE (8 * SECOND)
/* While a daemon is down: time for one more attempt. */
#define OUTAGE_PATIENCE (1200 * MSEC)

struct need {
    /* Set by the requester. The arrays must outlive the wait. */
    struct viewpoint viewpoint;
    usec_t deadline;
    uint32_t asker;
    const struct job_ref *refs; /* those with id 0 are skipped */
    size_t ref_count;
    const uint32_t *users;
    size_t user_count;
    bool all_jobs;
    bool confirm_finals;            /* a final state counts as unproven until it is confirmed */
    bool confirm_all;               /* so does any state */
    bool controller_only;           /* accounting is not asked */
    void (*met)(struct need *need); /* or given up on: see `lacks` */

    unsigned lacks;       /* enum lack, for all of it */
    unsigned scope_lacks; /* for its users, or all jobs */
    usec_t oldest;        /* when the oldest state that is too old was confirmed */
    GArray *open;         /* struct open_ref: the ids that lack something */
    bool outbid;          /* the budget cannot buy its freshness soon */
    usec_t added;
    GList link;
    uint64_t ticket; /* on a relay: of its wish at the origin, while that is open */
    usec_t retry;    /* and when it may wish again */
};

struct open_ref {
    uint32_t index; /* in `refs` */
    uint16_t lacks;
    bool confirming; /* only a load of the job itself will do */
};

/* What the scope of a need lacks, and when its states were confirmed. Only reads. */
unsigned need_scope_lacks(const struct store *store, const struct need *need);
usec_t need_scope_verified(const struct store *store, const struct need *need);

struct waiting {
    const struct store *store;
    GQueue needs;
    usec_t stalled[SLURM_DAEMONS]; /* from when a call in flight counts as stuck; else 0 */
    usec_t next_expiry;            /* no need runs out of patience before this */
};

/* Calls `met` before returning if nothing is lacking or worth waiting for. */
void waiting_add(struct waiting *waiting, struct need *need, usec_t now);
/* Ends a wait without calling `met`. Harmless if it has ended. */
void waiting_remove(struct waiting *waiting, struct need *need);
/* Calls `met` for every need that is, or that has waited long enough. */
void waiting_review(struct waiting *waiting, usec_t now);

#endif
