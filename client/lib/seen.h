/* What a watch has reported for each key, so that a new snapshot repeats nothing and loses
 * nothing. */
#ifndef SLURM_STATUS_CLIENT_SEEN_H
#define SLURM_STATUS_CLIENT_SEEN_H

#include "client/lib/jobs.h"

struct ss_seen {
    const char *key;
    bool matched;                 /* by the filter; an id of the same text is another entry */
    ProtobufCBinaryData reported; /* a packed JobResult; empty until the first */
    ProtobufCBinaryData held;     /* a settled one that waits for the snapshot's marker */
    bool settled;                 /* of `reported` */
    bool missing;                 /* from the snapshot that should have replaced it */
    char *range; /* an array range's id before that snapshot, until it is asked about */
    int64_t reported_at;
    size_t mark;
    struct ss_seen *next;
};

/* Start with {0}. */
struct ss_seen_set {
    void *tree;
    struct ss_seen *first, *last; /* in the order of arrival */
};

/* Finds or adds. NULL when out of memory. */
struct ss_seen *ss_seen_get(struct ss_seen_set *set, const char *key, bool matched);

/* Forgets the filter's matches that were settled or removed before `time`. */
void ss_seen_prune(struct ss_seen_set *set, int64_t time);

void ss_seen_clear(struct ss_seen_set *set);

/* Frees the bytes and leaves them empty. */
void ss_bytes_drop(ProtobufCBinaryData *bytes);

#endif
