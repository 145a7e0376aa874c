#include <inttypes.h>

#include "client/statusctl/command.h"
#include "client/statusctl/output.h"
#include "client/statusctl/table.h"

static void print_load(const PB(GetStatusResponse) *status)
{
    uint64_t calls = 0;
    struct table *table = table_new("SOURCE\t>CALLS\t>FAILURES\tHEALTH");
    for (size_t i = 0; i < status->n_sources; i++) {
        const PB(SourceStatus) *source = status->sources[i];
        calls += source->calls;
        table_cell(table, "%s", source->name);
        table_cell(table, "%" PRIu64, source->calls);
        table_cell(table, "%" PRIu64, source->failures);
        if (!source->configured || source->healthy)
            table_cell(table, "%s", source->configured ? "healthy" : "not configured");
        else
            table_cell(table, "failing: %s", source->error);
    }
    print_line("Served    %" PRIu64 " requests with %" PRIu64 " calls to Slurm; %u streams open",
               status->requests, calls, status->streams);
    if (status->requests > calls)
        print_line("Saved     %" PRIu64 " calls (%.1f%%), not counting what streams replace",
                   status->requests - calls,
                   100.0 * (double)(status->requests - calls) / (double)status->requests);
    print_line("Budget    about %.2f%% of a controller core used, of %g%% allowed",
               100 * status->controller_cpu_seconds / (double)(status->uptime_seconds + 1),
               status->budget_percent);
    putchar('\n');
    table_print(table);
}

static void print_callers(const PB(GetStatusResponse) *status)
{
    struct table *table = table_new("CALLER\t>REQUESTS\t>STREAMS");
    for (size_t i = 0; i < status->n_top_callers; i++) {
        table_cell(table, "%s", status->top_callers[i]->user);
        table_cell(table, "%" PRIu64, status->top_callers[i]->requests);
        table_cell(table, "%u", status->top_callers[i]->streams);
    }
    putchar('\n');
    table_print(table);
}

static int run(struct strings arguments)
{
    (void)arguments;
    const PB(GetStatusResponse) *status = command_status();
    if (common.json) {
        print_json(status);
        return EXIT_FINE;
    }
    print_line("Proxy     slurm-statusd %s, %s mode, up %s", status->version, status->mode,
               format_duration((int64_t)status->uptime_seconds).text);
    if (*status->upstream)
        print_line("Upstream  %s", status->upstream);
    if (*status->cluster)
        print_line("Cluster   %s, Slurm %s", status->cluster, status->slurm_version);
    if (*status->page_url)
        print_line("Page      %s", status->page_url);
    print_line("Caller    %s", status->caller);
    print_line("Cache     %" PRIu64 " jobs, TTL %u ms", status->jobs, status->ttl_ms);
    print_load(status);
    if (status->n_top_callers)
        print_callers(status);
    return EXIT_FINE;
}

COMMAND(.name = "status", .summary = "show the proxy's health and the load that it saves",
        .details = "Operators also see who asks most.\n",
        .examples = "  statusctl status\n  statusctl status -M beta --json\n", .run = run);
