/* Counts the journal's runs at a row of instants. */
#ifndef SLURM_STATUS_CENSUS_H
#define SLURM_STATUS_CENSUS_H

#include "proto/pb.h"
#include "server/journal/db.h"
#include "slurmstatus/v1/history.pb-c.h"

#define CENSUS_MOST_POINTS 200000
#define CENSUS_MOST_JOBS 100000

/* What the runs that are shown and counted alike have in common. */
struct run_class {
    uint32_t uid;
    const char *user, *account, *partition, *mcs_label;
    bool observed; /* seen at the controller, not read from accounting */
};

struct census {
    int64_t from, to; /* runs that started between these give the waits */
    uint32_t step;    /* at least 1 */
    uint32_t instants;
    PB(HistoryGrouping) group_by;
    bool with_jobs, with_waits;
    const GArray *coverage;
    bool (*counts)(const struct run_class *class, void *context);
    void *context;

    /* The result: `series` and `jobs`, in memory that census_clear() frees. */
    PB(GetHistoryResponse) response;
    const char *excess; /* the limit that was passed, else NULL */
    GPtrArray *pool;
};

void census_take(struct census *census, struct db *db);
void census_clear(struct census *census);

#endif
