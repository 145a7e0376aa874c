#include "client/statusctl/command.h"
#include "client/statusctl/output.h"
#include "client/statusctl/table.h"
#include "client/statusctl/why.h"
#include "proto/job_id.h"
#include "proto/job_state.h"
#include "slurmstatus/v1/why.pb-c.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define METHOD SS_METHOD("WhyService", "ExplainJob")
#define ALL_NODES 1000
#define MAX_INDENT 12

static bool all_nodes;

char *why_in_short(const char *cluster, const char *id, int64_t deadline)
{
    struct slurmstatus_error error;
    struct ss_route *route = ss_route(command_client(), cluster, deadline, &error);
    if (!route)
        return NULL;
    PB(ExplainJobRequest) request = PB_INIT(EXPLAIN_JOB_REQUEST);
    request.id = (char *)id;
    request.max_nodes = 1;
    PB(ExplainJobResponse) *why = ss_call(
        route, METHOD, &request, &PB_FN(explain_job_response__descriptor), deadline, &error);
    char *summary = why && why->cause != PB_ENUM(CAUSE, NOT_WAITING) ? strdup(why->summary) : NULL;
    ss_free(why);
    return summary;
}

static void print_time(const char *label, int64_t when)
{
    int64_t left = when - time(NULL);
    if (left > 0)
        print_line("%s %s (in %s)", label, format_time(when).text, format_duration(left).text);
    else
        print_line("%s %s", label, format_time(when).text);
}

static void print_findings(const PB(ExplainJobResponse) *why)
{
    for (size_t i = 0; i < why->n_findings; i++) {
        const PB(Finding) *finding = why->findings[i];
        if (i)
            print_line("Also: %s", finding->text);
        else
            print_line("Job %s: %s", why->id, why->summary);
        if (finding->clears_time)
            print_time("  Clears by", finding->clears_time);
        if (*finding->advice)
            print_line("  %s", finding->advice);
    }
}

static void use_cell(struct table *table, const PB(Evidence) *resource)
{
    table_cell(table, "%" PRIu64 "/%" PRIu64, resource->used, resource->limit);
}

static void print_nodes(const PB(ExplainJobResponse) *why)
{
    if (!why->n_nodes)
        return;
    putchar('\n');
    print_line("Nodes with room: %u of %u. Allocated, of the total:", why->nodes_with_room,
               why->nodes_considered);
    const PB(NodeFit) *first = why->nodes[0];
    bool gres = first->n_resources > 2;
    struct table *table = table_new(gres ? "NODE\tSTATE\t>CPUS\t>MEMORY_MB\t>GRES\tROOM_BY\tVERDICT"
                                         : "NODE\tSTATE\t>CPUS\t>MEMORY_MB\tROOM_BY\tVERDICT");
    for (size_t i = 0; i < why->n_nodes; i++) {
        const PB(NodeFit) *node = why->nodes[i];
        table_cell(table, "%s", node->name);
        table_cell(table, "%s", node->state);
        for (size_t r = 0; r < (gres ? 3U : 2U); r++) {
            if (r < node->n_resources)
                use_cell(table, node->resources[r]);
            else
                table_cell(table, "%s", "");
        }
        table_cell(table, "%s", format_time(node->frees_time).text);
        table_cell(table, "%s", node->text);
    }
    table_print(table);
    if (why->n_nodes < why->nodes_considered)
        print_line("and %zu more", why->nodes_considered - why->n_nodes);
}

static void print_ahead(const PB(ExplainJobResponse) *why)
{
    if (!why->jobs_ahead)
        return;
    putchar('\n');
    print_line("Jobs ahead of its priority of %u: %" PRIu64, why->priority, why->jobs_ahead);
    struct table *table = table_new("JOBID\tUSER\t>PRIORITY\tREASON");
    for (size_t i = 0; i < why->n_first_ahead; i++) {
        const PB(JobAhead) *job = why->first_ahead[i];
        table_cell(table, "%s", job->id);
        table_cell(table, "%s", job->user);
        table_cell(table, "%u", job->priority);
        table_cell(table, "%s", job->reason);
    }
    table_print(table);
}

static void print_dependencies(const PB(ExplainJobResponse) *why)
{
    if (why->n_dependencies)
        putchar('\n');
    for (size_t i = 0; i < why->n_dependencies; i++) {
        const PB(DependencyLink) *link = why->dependencies[i];
        int indent = link->depth > MAX_INDENT ? MAX_INDENT : (int)link->depth;
        print_line("%*s%s needs %s %s: %s%s%s%s", 2 * (indent - 1), "", link->id, link->type,
                   link->on, link->state ? job_state_name(link->state) : "gone or private",
                   *link->reason ? ", " : "", link->reason,
                   link->failed ? " (can never be met)" : "");
    }
}

static void print_why(const PB(ExplainJobResponse) *why)
{
    print_findings(why);
    if (why->cause == PB_ENUM(CAUSE, NOT_WAITING))
        return;
    print_line("Slurm's reason: %s", *why->reason ? why->reason : "None");
    if (why->estimated_start_time)
        print_time("Slurm's estimate of the start:", why->estimated_start_time);
    else if (!why->never_starts)
        print_line("Slurm has no estimate of the start.");
    print_dependencies(why);
    print_nodes(why);
    print_ahead(why);
    if (why->n_scheduler_notes || why->n_caveats)
        putchar('\n');
    for (size_t i = 0; i < why->n_scheduler_notes; i++)
        print_line("Scheduler: %s", why->scheduler_notes[i]->text);
    for (size_t i = 0; i < why->n_caveats; i++)
        print_line("Note: %s", why->caveats[i]);
}

static int run(struct strings arguments)
{
    struct strings ids = command_ids(arguments);
    if (ids.count != 1)
        die(EXIT_USAGE, "why takes one job id");
    struct job_ref ref;
    const char *fault = job_ref_parse(ids.items[0], &ref);
    if (fault)
        die(EXIT_USAGE, "%s: %s", ids.items[0], fault);
    PB(ExplainJobRequest) request = PB_INIT(EXPLAIN_JOB_REQUEST);
    request.id = ids.items[0];
    request.max_age = command_max_age();
    request.max_nodes = all_nodes ? ALL_NODES : 0;
    PB(ExplainJobResponse) *why =
        command_call(ref.cluster, METHOD, &request, &PB_FN(explain_job_response__descriptor));
    if (common.json)
        print_json(why);
    else
        print_why(why);
    if (!common.json && why->freshness && why->freshness->stale)
        complain("this answer is %s old", format_duration(why->freshness->age_ms / 1000).text);
    ss_free(why);
    return EXIT_FINE;
}

static const struct command_option options[] = {
    {"all-nodes", 'a', NULL, "list up to 1,000 nodes, not the nearest 20", .flag = &all_nodes},
    MAX_AGE_OPTION,
    {0},
};

COMMAND(.name = "why", .arguments = "ID", .summary = "explain why a job waits",
        .details = "Gives the cause, the numbers behind it and what would help, and says when a\n"
                   "job can never start. For an array it explains the tasks that wait.\n",
        .examples = "  statusctl why 1234\n"
                    "  statusctl why --json 1234_7\n",
        .options = options, .run = run);
