/* The operation `accounting_records`: a GetAccountingRequest in, GetAccountingResponse.jobs out. */
#include "proto/job_id.h"
#include "server/source/slurm/accounting.h"
#include "server/source/slurm/accounting_message.h"
#include "server/source/slurm/values.h"
#include "slurmstatus/v1/accounting.pb-c.h"

/* NULL for no words, which to slurmdbd means any. */
static struct xlist *word_list(char *const *words, size_t count)
{
    struct xlist *list = count ? slurm_list_create(g_free) : NULL;
    for (size_t i = 0; i < count; i++)
        slurm_list_append(list, g_strdup(words[i]));
    return list;
}

static struct xlist *state_list(const PB(GetAccountingRequest) *request)
{
    struct xlist *list = request->n_states ? slurm_list_create(g_free) : NULL;
    for (size_t i = 0; i < request->n_states; i++)
        slurm_list_append(list,
                          g_strdup_printf("%u", request->states[i] - PB_ENUM(JOB_STATE, PENDING)));
    return list;
}

/* slurmdbd matches components as a cross product of ids and offsets, so whole jobs are asked for.
 */
static struct xlist *selector_list(const PB(GetAccountingRequest) *request)
{
    struct xlist *list = request->n_ids ? slurm_list_create(g_free) : NULL;
    for (size_t i = 0; i < request->n_ids; i++) {
        struct job_ref ref;
        job_ref_parse(request->ids[i], &ref);
        slurm_selected_step_t *selector = g_new0(slurm_selected_step_t, 1);
        selector->step_id.job_id = ref.id;
        selector->step_id.step_id = selector->step_id.step_het_comp = NO_VAL;
        selector->array_task_id = ref.form == JOB_REF_TASK ? ref.index : NO_VAL;
        selector->het_job_offset = NO_VAL;
        slurm_list_append(list, selector);
    }
    return list;
}

static bool is_valid(const PB(GetAccountingRequest) *request)
{
    struct job_ref ref;
    for (size_t i = 0; i < request->n_ids; i++) {
        if (job_ref_parse(request->ids[i], &ref))
            return false;
    }
    for (size_t i = 0; i < request->n_users; i++) {
        if (!g_ascii_string_to_unsigned(request->users[i], 10, 0, UINT32_MAX, NULL, NULL))
            return false;
    }
    for (size_t i = 0; i < request->n_states; i++) {
        if (request->states[i] < PB_ENUM(JOB_STATE, PENDING) ||
            request->states[i] > PB_ENUM(JOB_STATE, OUT_OF_MEMORY))
            return false;
    }
    return request->n_ids || request->start_time > 0;
}

static int write_jobs(struct work *work, struct xlist *jobs, time_t read_time)
{
    int error = accounted_names_load(work, jobs);
    if (!error)
        FOR_EACH_IN_LIST (slurmdb_job_rec_t, job, jobs)
            accounted_job_write(work, job, read_time);
    return error;
}

static int answer(struct work *work, const PB(GetAccountingRequest) *request)
{
    time_t now = time(NULL);
    slurmdb_job_cond_t condition = {
        .flags = JOBCOND_FLAG_NO_TRUNC | (request->with_steps ? 0 : JOBCOND_FLAG_NO_STEP) |
                 (request->all_runs ? JOBCOND_FLAG_DUP : 0),
        .step_list = selector_list(request),
        .jobname_list = word_list(request->names, request->n_names),
        .userid_list = word_list(request->users, request->n_users),
        .acct_list = word_list(request->accounts, request->n_accounts),
        .partition_list = word_list(request->partitions, request->n_partitions),
        .state_list = state_list(request),
        .usage_start = request->start_time,
        .usage_end = request->end_time ? request->end_time : now,
    };
    struct xlist *jobs = NULL;
    int error = accounting_query(work, &condition, NULL, 0, &jobs);
    if (!error)
        error = write_jobs(work, jobs, now);

    struct xlist *lists[] = {jobs,
                             condition.step_list,
                             condition.jobname_list,
                             condition.userid_list,
                             condition.acct_list,
                             condition.partition_list,
                             condition.state_list};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_clear_pointer(&lists[i], slurm_list_destroy);
    return error;
}

static int run(struct work *work)
{
    PB(GetAccountingRequest) *request =
        PB_FN(get_accounting_request__unpack)(NULL, work->request.size, work->request.data);
    int error = request && is_valid(request) ? answer(work, request) : EINVAL;
    PB_FN(get_accounting_request__free_unpacked)(request, NULL);
    return error;
}

static const struct operation accounting_records = {.name = "accounting_records", .run = run};
REGISTER_OPERATION(accounting_records)
