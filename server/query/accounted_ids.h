/* Accounting's rows by job id. Ids that are wanted at about the same time go into one query, and
 * the rows of jobs that can no longer change are kept for minutes. */
#ifndef SLURM_STATUS_ACCOUNTED_IDS_H
#define SLURM_STATUS_ACCOUNTED_IDS_H

#include "proto/job_id.h"
#include "server/query/accounted_rows.h"

struct ids_wanted {
    const struct job_ref *refs; /* a component brings its whole job */
    size_t count;
    bool with_steps;
    usec_t max_age;
    bool strict_age; /* `max_age` also binds jobs that have left the controller */
};

struct ids_found {
    GArray *rows;      /* struct accounted_row: every run, in no order, perhaps twice; or NULL */
    usec_t asked;      /* when the oldest was read */
    bool stale;        /* slurmdbd failed, and older rows stand in */
    const char *error; /* why `rows` is NULL */
};

/* `found` may be changed, and is valid during the callback. */
typedef void ids_found_f(struct ids_found *found, void *context);

/* Calls `then` exactly once, from the loop or before returning. An id without rows was missing
 * from a query that began after this call. */
void accounted_ids_find(const struct ids_wanted *wanted, ids_found_f *then, void *context);

void accounted_ids_start(struct service *started);
void accounted_ids_stop(void);

#endif
