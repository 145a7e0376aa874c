/* The records that share an id: an ordinary job, an array or a heterogeneous job. */
#ifndef SLURM_STATUS_FAMILY_H
#define SLURM_STATUS_FAMILY_H

#include "cache/clock.h"
#include "cache/index.h"
#include "cache/job.h"
#include "slurmstatus/v1/jobs.pb-c.h"

#include <stdatomic.h>

enum family_shape {
    FAMILY_SINGLE,
    FAMILY_ARRAY,
    FAMILY_HET,
};

/* One user's share of the store. */
struct owner {
    uint32_t uid;
    size_t families, held_records;
    usec_t loaded;        /* when the last load of all their jobs began */
    struct index held;    /* families that the controller holds, by id */
    struct index changes; /* records, by revision */
};

struct family {
    uint32_t id;
    uint32_t count;
    struct job **jobs; /* by part */
    struct job *only;  /* where `jobs` points while there is one */
    usec_t verified;   /* when the last call began that confirmed it, or its absence */
    uint8_t shape;
    bool held;      /* the controller has at least one record */
    bool partial;   /* an array that may have had tasks purged before it was first seen */
    bool recalled;  /* first seen after its purge, so no news to a filter */
    bool unsettled; /* has a vanished record */
    bool announced; /* has changed since it was last committed */
    bool accounted; /* accounting has rows for it */
    uint32_t held_count;
    struct owner *owner;
    struct summary *summary; /* NULL for an ordinary job */
    uint64_t born;           /* its first revision: a reused id has another */
    uint64_t revision;       /* the highest of its records */
    uint64_t digest;         /* of its states, as a state-only call would give it */
    usec_t vanished;         /* when a record last did */
    usec_t accounting_asked;
    GList *retired; /* its place in the order of eviction, once purged */
    /* A reader has asked for a refresh. Apart from the flags, which are read a word at a time. */
    atomic_bool wanted;
};

static inline enum family_shape shape_of_kind(uint64_t kind)
{
    if (kind == PB_ENUM(JOB_KIND, SINGLE))
        return FAMILY_SINGLE;
    return kind == PB_ENUM(JOB_KIND, HET_COMPONENT) ? FAMILY_HET : FAMILY_ARRAY;
}

/* The position of the first record whose part is not below `part`. */
uint32_t family_seek(const struct family *family, uint32_t part);

/* The record at `part`, or NULL. */
struct job *family_part(const struct family *family, uint32_t part);

/* The task's own record, else the range that has it, else NULL. */
struct job *family_task(const struct family *family, uint32_t task);

/* The tasks of the range at `part`, or NULL. */
const struct taskset *family_range(const struct family *family, uint32_t part);

/* Adds an empty record at `part`, which must be free. */
struct job *family_add(struct family *family, uint32_t part);

#endif
