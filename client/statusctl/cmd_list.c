#include "client/statusctl/job_output.h"

static bool allow_incomplete;

static const struct command_option options[] = {
    FILTER_OPTIONS,
    TABLE_OPTIONS,
    {"allow-incomplete", 0, NULL, "list even if jobs may be missing", .flag = &allow_incomplete},
    {0},
};

static bool show(const PB(JobResult) *result, const PB(Freshness) *freshness, void *unused)
{
    (void)unused;
    job_note_staleness(freshness);
    if (common.json)
        job_print_json(result, freshness, NULL);
    else
        job_table_add(result);
    return true;
}

static int run(struct strings arguments)
{
    (void)arguments;
    struct strings fields = job_fields();
    PB(ListJobsRequest) request = PB_INIT(LIST_JOBS_REQUEST);
    request.filter = job_filter();
    request.fields = fields.items;
    request.n_fields = fields.count;
    request.max_age = command_max_age();
    request.allow_incomplete = allow_incomplete;
    struct slurmstatus_error error;
    int listed = ss_list(command_client(), &request, command_deadline(SS_DEFAULT_TIMEOUT_MS), show,
                         NULL, &error);
    if (listed < 0)
        die_of(&error);
    job_table_print();
    if (listed > 0)
        complain("the proxy cannot prove that this list is complete: jobs may be missing");
    return EXIT_FINE;
}

COMMAND(.name = "list", .summary = "list the jobs that the controller holds",
        .details = "No job whose sbatch has returned is left out: if that cannot be proven, the\n"
                   "command fails with exit code 4.\n",
        .examples = "  statusctl list --me\n"
                    "  statusctl list -p gpu -t pending --fields id,user,reason\n",
        .options = options, .run = run);
