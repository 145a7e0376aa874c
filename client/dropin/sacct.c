/* sacct, answered from the proxy. */
#include "client/dropin/sacct.h"

#include "client/dropin/format.h"
#include "proto/job_id.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* With --jobs=ID.STEP, only those steps are shown, and not their job. */
static bool is_chosen_step(const struct sacct_options *options, const struct sacct_line *line)
{
    const PB(AccountedJob) *job = line->job;
    if (job->kind == PB_ENUM(JOB_KIND, HET_COMPONENT))
        dropin_pass_on("steps of a heterogeneous job are named");
    for (size_t i = 0; i < options->steps.count; i++) {
        struct job_ref ref;
        job_ref_parse(options->request.ids[i], &ref);
        if (ref.form == JOB_REF_WHOLE && ref.id == job->parent_id)
            dropin_pass_on("steps of a whole array are named");
        bool is_its_job = ref.form == JOB_REF_WHOLE
                              ? ref.id == job->job_id
                              : ref.id == job->parent_id && ref.index == job->index;
        if (is_its_job && line->step && strcmp(options->steps.items[i], line->step->step) == 0)
            return true;
    }
    return false;
}

static void print_job(const struct sacct_report *report, const struct sacct_options *options,
                      const PB(AccountedJob) *job, int64_t now)
{
    char cell[CELL_SIZE];
    struct sacct_line line = {.options = options, .job = job, .now = now, .cell = cell};
    bool shows_all = !options->steps.count || !options->request.with_steps;
    if (shows_all || is_chosen_step(options, &line))
        sacct_print_line(report, &line);
    for (size_t i = 0; i < job->n_steps; i++) {
        line.step = job->steps[i];
        if (shows_all || is_chosen_step(options, &line))
            sacct_print_line(report, &line);
    }
}

static bool is_in_array(const PB(AccountedJob) *job)
{
    return job->kind == PB_ENUM(JOB_KIND, ARRAY_TASK) ||
           job->kind == PB_ENUM(JOB_KIND, ARRAY_RANGE);
}

static int64_t task_rank(const PB(AccountedJob) *job)
{
    return job->kind == PB_ENUM(JOB_KIND, ARRAY_TASK) ? job->index : UINT32_MAX;
}

/* By submission; within one second, ordinary jobs and then arrays, each with its range last. */
static int compare_jobs(const void *left, const void *right)
{
    const PB(AccountedJob) *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(a->submit_time, b->submit_time);
    if (!order)
        order = COMPARE(is_in_array(a) ? a->parent_id : 0, is_in_array(b) ? b->parent_id : 0);
    if (!order)
        order = COMPARE(task_rank(a), task_rank(b));
    return order ? order : COMPARE(a->job_id, b->job_id);
}

static bool has_number(const PB(GetAccountingResponse) *reply, uint32_t number)
{
    for (size_t i = 0; i < reply->n_jobs; i++) {
        if (reply->jobs[i]->job_id == number || reply->jobs[i]->parent_id == number)
            return true;
    }
    return false;
}

/* For an answer that vouches only for the caller's jobs. */
static void check_own_jobs(const PB(GetAccountingRequest) *request,
                           const PB(GetAccountingResponse) *reply)
{
    if (request->n_users == 1 && strtoul(request->users[0], NULL, 10) == getuid())
        return;
    bool all_found = request->n_ids > 0;
    for (size_t i = 0; i < request->n_ids && all_found; i++)
        all_found = has_number(reply, strtoul(request->ids[i], NULL, 10));
    if (!all_found)
        dropin_pass_on("the proxy may lack other users' jobs");
}

int main(int argc, char **argv)
{
    dropin_begin("sacct", argc, argv);
    struct sacct_options options;
    sacct_read_options(&options, argc, argv);
    struct sacct_report *report = sacct_report_new(&options);

    const struct dropin_cluster *cluster = dropin_connect(options.clusters);
    if (!cluster->has_accounting)
        dropin_pass_on("the cluster keeps no accounting");
    sacct_settle_widths(report);

    const char *outage;
    PB(GetAccountingResponse) *reply =
        dropin_call(SS_METHOD("AccountingService", "GetAccounting"), &options.request.base,
                    &PB_FN(get_accounting_response__descriptor), &outage);
    if (!reply)
        dropin_fail("sacct: error: Problem talking to the database: %s\n", outage);
    if (reply->federated && !options.local && !options.clusters)
        dropin_pass_on("the cluster is in a federation");
    /* From 26.05 slurmdbd does not report its PrivateData, so the proxy may be the stricter. */
    if (reply->incomplete || (reply->restricted && cluster->release >= SLURM_RELEASE(26, 5)))
        check_own_jobs(&options.request, reply);

    if (!options.no_header)
        sacct_print_header(report);
    if (reply->n_jobs)
        qsort(reply->jobs, reply->n_jobs, sizeof *reply->jobs, compare_jobs);
    int64_t now = time(NULL);
    for (size_t i = 0; i < reply->n_jobs; i++)
        print_job(report, &options, reply->jobs[i], now);
    dropin_exit(0);
}
