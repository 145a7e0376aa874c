/* Queries slurmdbd for jobs. */
#ifndef SLURM_STATUS_ACCOUNTING_H
#define SLURM_STATUS_ACCOUNTING_H

#include "server/source/slurm/compat.h"
#include "server/source/slurm/operation.h"

/* Runs `condition`, after limiting it to this cluster, to the bare job `ids` if there are any, and
 * to no particular db_flags. Returns 0 and a list of slurmdb_job_rec_t for slurm_list_destroy(),
 * or the error. */
int accounting_query(struct work *work, slurmdb_job_cond_t *condition, const uint32_t *ids,
                     size_t id_count, struct xlist **rows);

/* slurmdbd would otherwise keep showing the database as of the first query. */
void accounting_end_transaction(bool disconnect);

#endif
