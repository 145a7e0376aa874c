/* The operation that lists the jobs which have just ended. */
#include "server/source/slurm/accounting.h"
#include "server/source/slurm/records.h"
#include "server/source/slurm/values.h"

/* The controller's clock may be ahead of this machine's. */
#define AHEAD_SECONDS 600

static void write_ending(struct work *work, const slurmdb_job_rec_t *row)
{
    Source__Endings__Ending ending = SOURCE__ENDINGS__ENDING__INIT;
    ending.job_id = row->jobid;
    ending.array_id = row->array_job_id;
    ending.end_time = row->end;
    /* Messages that are written one after another are read as one. */
    Source__Endings reply = SOURCE__ENDINGS__INIT;
    reply.n_endings = 1;
    reply.endings = &(Source__Endings__Ending *){&ending};
    work_reply(work, &reply.base);
}

static int load_endings(struct work *work)
{
    Source__EndingsRequest *request =
        source__endings_request__unpack(NULL, work->request.size, work->request.data);
    if (!request)
        return EINVAL;
    /* With states that are endings, the window is tested against the end time, which is indexed. */
    slurmdb_job_cond_t condition = {.flags = JOBCOND_FLAG_NO_TRUNC | JOBCOND_FLAG_NO_STEP,
                                    .state_list = slurm_list_create(g_free),
                                    .usage_start = request->since,
                                    .usage_end = time(NULL) + AHEAD_SECONDS};
    for (unsigned state = JOB_COMPLETE; state < JOB_END; state++)
        slurm_list_append(condition.state_list, g_strdup_printf("%u", state));
    struct xlist *rows = NULL;
    int code = accounting_query(work, &condition, NULL, 0, &rows);
    FOR_EACH_IN_LIST (slurmdb_job_rec_t, row, rows)
        write_ending(work, row);
    g_clear_pointer(&rows, slurm_list_destroy);
    slurm_list_destroy(condition.state_list);
    source__endings_request__free_unpacked(request, NULL);
    return code;
}

static const struct operation endings_operation = {"endings", load_endings};
REGISTER_OPERATION(endings_operation)
