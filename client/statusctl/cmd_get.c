#include <string.h>

#include "client/statusctl/job_output.h"
#include "client/statusctl/steps.h"

static bool with_parts, with_steps;
static const char *format = "table";

static const struct command_option options[] = {
    TABLE_OPTIONS,
    {"parts", 0, NULL, "show each task or component too", .flag = &with_parts},
    {"steps", 0, NULL, "show steps, with CPU time and peak memory", .flag = &with_steps},
    {"format", 0, "FORM", "table, or snakemake: running, success or failed", .text = &format},
    {0},
};

static bool show(const PB(JobResult) *result, const PB(Freshness) *freshness, void *exit_code)
{
    static struct strbuf steps;
    int code = job_exit_code(result, false);
    *(int *)exit_code = worse_exit_code(*(int *)exit_code, code);
    if (code != EXIT_FINE)
        complain("%s: %s", result->key, result->message);
    job_note_staleness(freshness);
    steps.size = 0;
    if (common.json && with_steps)
        steps_json(&steps, result->key);
    if (common.json)
        job_print_json(result, freshness, &steps);
    else
        job_table_add(result);
    return true;
}

static bool show_word(const PB(JobResult) *result, const PB(Freshness) *freshness, void *exit_code)
{
    (void)freshness;
    if (*result->message)
        complain("%s: %s", result->key, result->message);
    if (result->outcome == PB_ENUM(OUTCOME, INVALID))
        *(int *)exit_code = EXIT_USAGE;
    else if (!ss_is_settled(result))
        puts("running");
    else
        puts(job_exit_code(result, true) == EXIT_FINE ? "success" : "failed");
    return true;
}

static bool is_outage(enum slurmstatus_code code)
{
    return code == SLURMSTATUS_UNREACHABLE || code == SLURMSTATUS_UNAVAILABLE ||
           code == SLURMSTATUS_TIMEOUT || code == SLURMSTATUS_LIMIT;
}

static int run(struct strings arguments)
{
    bool in_words = strcmp(format, "snakemake") == 0;
    if (!in_words && strcmp(format, "table") != 0)
        die(EXIT_USAGE, "unknown --format '%s': use table or snakemake, or --json", format);
    if (in_words && (common.json || with_steps))
        die(EXIT_USAGE, "--format snakemake prints one word: leave out --json and --steps");
    struct strings fields = job_fields();
    struct strings ids = command_ids(arguments);
    if (with_steps)
        steps_load(ids);
    PB(GetJobsRequest) request = PB_INIT(GET_JOBS_REQUEST);
    request.ids = ids.items;
    request.n_ids = ids.count;
    request.fields = fields.items;
    request.n_fields = fields.count;
    request.max_age = command_max_age();
    request.with_parts = with_parts;
    int exit_code = EXIT_FINE;
    struct slurmstatus_error error;
    if (ss_get(command_client(), &request, command_deadline(SS_DEFAULT_TIMEOUT_MS),
               in_words ? show_word : show, &exit_code, &error) < 0) {
        if (!in_words || !is_outage(error.code))
            die_of(&error);
        /* Snakemake abandons the workflow when its status command fails. */
        complain("%s", error.message);
        for (size_t i = 0; i < ids.count; i++)
            puts("running");
    }
    job_table_print();
    if (with_steps && !common.json)
        steps_print_table(ids);
    return exit_code;
}

COMMAND(.name = "get", .arguments = "ID...", .summary = "show jobs by id, purged ones included",
        .details = "An id is 123, 123_4, 123_[1-50] or 123+1, with ;cluster for another cluster.\n"
                   "Without arguments, ids are read from standard input.\n",
        .examples = "  statusctl get 1234 1235_7\n"
                    "  statusctl get --json --fields exit_code,end_time < ids.txt\n"
                    "  statusctl get --steps 1234\n",
        .options = options, .run = run);
