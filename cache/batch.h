/* Families in transit: from a worker to the daemon, and from a proxy to its relays.
 *
 * In protobuf terms a batch is `repeated Family = 1`, a Family is `id = 1, digest = 2,
 * repeated Record = 3, marks = 4, born = 5`, and a Record is `part = 1, standing = 2, Job = 3`. */
#ifndef SLURM_STATUS_BATCH_H
#define SLURM_STATUS_BATCH_H

#include "cache/job.h"

struct batch_record {
    uint32_t part;
    enum job_standing standing;
    struct span packed;
};

/* What only a proxy knows about a family, for its relays. */
enum batch_mark {
    BATCH_PARTIAL = 1,
    BATCH_RECALLED = 2,
};

struct batch_family {
    uint32_t id;
    uint64_t digest;
    unsigned marks;
    uint64_t born;
    const struct batch_record *records; /* by part */
    size_t count;
};

/* Writes a family: open it (its `records` are not read), add its records by part, then
 * pack_close(). */
size_t batch_open_family(GByteArray *out, const struct batch_family *family);
void batch_add_record(GByteArray *out, const struct batch_record *record);

/* Calls `visit` for each family, with pointers into `batch`. */
void batch_each(struct span batch, void (*visit)(const struct batch_family *, void *context),
                void *context);

#endif
