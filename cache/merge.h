/* Takes Slurm's replies into the store without inventing an ending or losing one.
 *
 * Replies from the controller must be merged in the order in which their calls began. `began` is
 * always the start of the call. */
#ifndef SLURM_STATUS_MERGE_H
#define SLURM_STATUS_MERGE_H

#include "cache/batch.h"
#include "cache/store_state.h"

struct reply_time {
    usec_t began, now;
    int64_t unix_time; /* only compared with Slurm's own timestamps */
};

/* The controller's complete account of one family. */
void merge_family(struct store *store, const struct batch_family *loaded, struct reply_time time);

/* A call that covered this id, this user or the whole table has ended: whatever it did not
 * return, the controller no longer has. */
void merge_id_done(struct store *store, uint32_t id, struct reply_time time);
void merge_user_done(struct store *store, uint32_t uid, struct reply_time time);
void merge_table_done(struct store *store, struct reply_time time);

/* Accounting's rows for one family. They only fill in what the controller does not hold. */
void merge_accounted(struct store *store, const struct batch_family *rows, struct reply_time time);

/* A query for this id has ended. When the controller last had nothing queued for accounting is
 * `caught_up`; without that being recent, silence proves nothing. */
void merge_accounting_done(struct store *store, uint32_t id, usec_t caught_up,
                           struct reply_time time);

/* Another proxy's complete account of one family. */
void merge_mirrored(struct store *store, const struct batch_family *mirrored);

#endif
