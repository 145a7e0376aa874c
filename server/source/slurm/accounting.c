#include "server/source/slurm/accounting.h"

static void *connection;
static bool in_transaction;

void *accounting_connection(void)
{
    if (!connection) {
        errno = 0;
        connection = slurmdb_connection_get(NULL);
        /* A handle is returned even on failure. */
        int code = errno;
        if (code)
            slurmdb_connection_close(&connection);
        if (code || !connection) {
            connection = NULL;
            errno = code ? code : ESLURM_DB_CONNECTION;
            return NULL;
        }
    }
    in_transaction = true;
    return connection;
}

void accounting_end_transaction(bool disconnect)
{
    if (in_transaction && (disconnect || slurmdb_connection_commit(connection, false) != 0)) {
        slurmdb_connection_close(&connection);
        connection = NULL;
    }
    in_transaction = false;
}

int accounting_query(struct work *work, slurmdb_job_cond_t *condition, const uint32_t *ids,
                     size_t id_count, struct xlist **rows)
{
    void *handle = accounting_connection();
    if (!handle)
        return errno;
    g_autofree slurm_selected_step_t *selectors = g_new0(slurm_selected_step_t, id_count);
    slurmdb_job_cond_t limited = *condition;
    limited.db_flags = SLURMDB_JOB_FLAG_NOTSET;
    limited.cluster_list = slurm_list_create(NULL);
    slurm_list_append(limited.cluster_list, cluster_name());
    if (id_count)
        limited.step_list = slurm_list_create(NULL);
    for (size_t i = 0; i < id_count; i++) {
        selectors[i].array_task_id = selectors[i].het_job_offset = NO_VAL;
        selectors[i].step_id.job_id = ids[i];
        selectors[i].step_id.step_id = selectors[i].step_id.step_het_comp = NO_VAL;
        slurm_list_append(limited.step_list, &selectors[i]);
    }
    work->calls++;
    errno = 0;
    *rows = slurmdb_jobs_get(handle, &limited);
    int code = *rows ? 0 : slurm_failure(SLURM_ERROR);
    slurm_list_destroy(limited.cluster_list);
    if (id_count)
        slurm_list_destroy(limited.step_list);
    work->records += *rows ? (uint32_t)slurm_list_count(*rows) : 0;
    return code;
}
