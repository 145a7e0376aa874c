/* The store's insides, for the code that fills it and the queries that scan it. */
#ifndef SLURM_STATUS_STORE_STATE_H
#define SLURM_STATUS_STORE_STATE_H

#include "cache/cluster.h"
#include "cache/family.h"
#include "cache/store.h"
#include "cache/subscriptions.h"

/* An id that Slurm was asked about and did not have. */
struct miss {
    uint32_t id;
    usec_t absent;      /* when the call began in which the controller did not know it */
    usec_t asked;       /* when accounting was last asked */
    usec_t unaccounted; /* when an accounting that had caught up did not know it */
    usec_t passed_over; /* when a survey met it, and may have left it out as a task's number */
};

struct store {
    const struct cluster *cluster;
    GHashTable *families;  /* by id */
    GHashTable *aliases;   /* records by their own number, where that is not their family's */
    GHashTable *owners;    /* by uid */
    GHashTable *misses;    /* by id */
    GHashTable *unsettled; /* the set of families with a vanished record */
    GQueue miss_order, retired;
    struct index held;    /* families that the controller holds, by id */
    struct index changes; /* records, by revision */
    size_t held_records, retired_records, retired_limit;

    /* Each is the start of a call. No job submitted before `proved` is missing; every state was
     * confirmed at `verified`; the whole table was last read at `loaded`. */
    usec_t proved, verified, loaded;
    uint64_t version;
    uint64_t emptied; /* how often store_empty() was called */
    uint64_t revision;
    uint64_t forgotten; /* changes up to this revision may be missing from `changes` */
    struct subscriptions subscriptions;
    GArray *observers;
};

/* `cluster` must outlive the store. It remembers up to `retired_limit` purged records, and as
 * many misses. */
struct store *store_new(const struct cluster *cluster, size_t retired_limit);
void store_free(struct store *store);

static inline struct family *store_family(const struct store *store, uint32_t id)
{
    return g_hash_table_lookup(store->families, GUINT_TO_POINTER(id));
}

static inline struct job *store_alias(const struct store *store, uint32_t id)
{
    return g_hash_table_lookup(store->aliases, GUINT_TO_POINTER(id));
}

static inline struct owner *store_owner(const struct store *store, uint32_t uid)
{
    return g_hash_table_lookup(store->owners, GUINT_TO_POINTER(uid));
}

static inline struct miss *store_miss(const struct store *store, uint32_t id)
{
    return g_hash_table_lookup(store->misses, GUINT_TO_POINTER(id));
}

/* The family with this id, or with a record of this number. */
struct family *store_resolve(const struct store *store, uint32_t id);

usec_t store_family_verified(const struct store *store, const struct family *family);
usec_t store_user_verified(const struct store *store, uint32_t uid);
usec_t store_user_proved(const struct store *store, uint32_t uid);

/* Changing it. After any store_put() on a family, store_commit() it. */

struct owner *store_add_owner(struct store *store, uint32_t uid);
struct miss *store_add_miss(struct store *store, uint32_t id);
/* `packed` is any of its records. */
struct family *store_add_family(struct store *store, uint32_t id, struct span packed);
/* Drops a family whose id now belongs to another job. */
void store_supersede(struct store *store, struct family *family);

/* Sets the record at `part`. Returns whether anything differs from before. */
bool store_put(struct store *store, struct family *family, uint32_t part, struct span packed,
               enum job_standing standing);
void store_commit(struct store *store, struct family *family);
/* Makes a recalled family news to filters after all. Commit it afterwards. */
void store_revive(struct store *store, struct family *family);
/* Announces a change to the family itself, such as no longer being partial. */
void store_touch(struct store *store, struct family *family);

/* Forgets every job and every time. */
void store_empty(struct store *store);

/* Forgets the oldest purged families and misses that are over the limit and unwatched. */
void store_trim(struct store *store);

#endif
