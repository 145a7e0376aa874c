/* What one watcher has yet to be told.
 *
 * A feed queues nothing: it remembers how far it has read, and always hands out each job's
 * current state. So a slow reader costs no more memory than a fast one. */
#ifndef SLURM_STATUS_FEED_H
#define SLURM_STATUS_FEED_H

#include "cache/lookup.h"

enum feed_match {
    FEED_HIDDEN,    /* never was and never will be this watcher's concern */
    FEED_UNMATCHED, /* does not match now, but may have */
    FEED_MATCHED,
};

/* The arrays must outlive the feed. */
struct feed_plan {
    struct viewpoint viewpoint;
    const struct job_ref *refs; /* those with id 0 are answered once, with no finding */
    size_t ref_count;
    bool with_parts;
    const uint32_t *users; /* whose jobs the filter can match, unless `all_jobs` */
    size_t user_count;
    bool all_jobs;
    enum feed_match (*match)(void *context, const struct job *job);
    /* There is something to read. Called while the store changes, so it may only take note. */
    void (*wake)(void *context);
    void *context;
};

struct feed_item {
    size_t ref;                    /* index in `refs`, or SIZE_MAX for a match of the filter */
    const struct finding *finding; /* NULL for a ref with id 0 */
    uint64_t parts_after;          /* parts up to this revision have been sent */
};

/* Returns whether there is room for another item. */
typedef bool feed_reader_f(void *context, const struct feed_item *item);

enum feed_status {
    FEED_DRAINED,
    FEED_MORE,      /* read again, even if this read gave nothing */
    FEED_RESTARTED, /* changes were forgotten before they were read: a snapshot starts again */
};

struct feed;

/* Starts with a snapshot. */
struct feed *feed_new(struct store *store, const struct feed_plan *plan);
void feed_free(struct feed *feed);

/* Skips the matches that have not changed since `cursor`. False if the store cannot tell which. */
bool feed_resume(struct feed *feed, uint64_t cursor);

enum feed_status feed_read(struct feed *feed, feed_reader_f *reader, void *context);

/* Where to resume. Only meaningful while the feed is drained. */
uint64_t feed_cursor(const struct feed *feed);

/* Looks again at the ids last answered "cannot tell now", and says whether there are any. */
void feed_retry(struct feed *feed);
bool feed_has_doubts(const struct feed *feed);

/* When the oldest state among its ids was confirmed, or FOREVER. */
usec_t feed_verified(const struct feed *feed);

#endif
