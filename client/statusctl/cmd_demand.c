#include "client/statusctl/command.h"
#include "client/statusctl/output.h"
#include "client/statusctl/table.h"
#include "slurmstatus/v1/demand.pb-c.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* The proxy repeats itself this often, or at the next interval. */
#define HEARTBEAT_MS 15000
#define DEFAULT_INTERVAL_MS 5000

static struct strings partitions;
static const char *damping, *cap;
static bool watch;
static int64_t interval_ms = -1;

/* 0 if the option was not given. */
static uint32_t read_number(const char *option, const char *text, uint32_t max, const char *suffix)
{
    if (!text)
        return 0;
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || (*end && strcmp(end, suffix) != 0) || !number || number > max)
        die(EXIT_USAGE, "--%s takes a whole number from 1 to %u, not '%s'", option, max, text);
    return number;
}

static void print_shapes(const PB(Demand) *demand)
{
    struct table *table =
        table_new("PARTITION\t>JOBS\t>NODES\t>CPUS\t>MEMORY\tGRES\tFEATURES\tNODE_TYPE");
    for (size_t p = 0; p < demand->n_partitions; p++) {
        for (size_t i = 0; i < demand->partitions[p]->n_shapes; i++) {
            const PB(ShapeDemand) *shape = demand->partitions[p]->shapes[i];
            table_cell(table, "%s", demand->partitions[p]->partition);
            table_cell(table, "%" PRIu64, shape->jobs);
            table_cell(table, "%u", shape->nodes);
            if (shape->exclusive)
                table_cell(table, "all");
            else
                table_cell(table, "%u", shape->cpus);
            table_cell(table, "%s",
                       shape->memory_mb ? format_bytes(shape->memory_mb << 20).text : "");
            table_cell(table, "%s", shape->gres);
            table_cell(table, "%s", shape->features);
            table_cell(table, "%s", shape->node_type);
        }
    }
    putchar('\n');
    table_print(table);
}

static void print_blocked(const PB(Demand) *demand)
{
    struct table *table = table_new("PARTITION\t>JOBS\tBLOCKED_BY");
    for (size_t p = 0; p < demand->n_partitions; p++) {
        for (size_t i = 0; i < demand->partitions[p]->n_blocked; i++) {
            table_cell(table, "%s", demand->partitions[p]->partition);
            table_cell(table, "%" PRIu64, demand->partitions[p]->blocked[i]->jobs);
            table_cell(table, "%s", demand->partitions[p]->blocked[i]->why);
        }
    }
    putchar('\n');
    table_print(table);
}

static void print_node_types(const PB(Demand) *demand)
{
    struct table *table = table_new(
        "NODE_TYPE\t>CPUS\t>MEMORY\t>GPUS\tFEATURES\t>NODES\t>IDLE\t>BOOTING\t>NEEDED\t>SUGGESTED");
    for (size_t i = 0; i < demand->n_node_types; i++) {
        const PB(NodeTypeDemand) *type = demand->node_types[i];
        table_cell(table, "%s", type->name);
        table_cell(table, "%u", type->cpus);
        table_cell(table, "%s", format_bytes(type->memory_mb << 20).text);
        table_cell(table, "%u", type->gpus);
        table_cell(table, "%s", type->features);
        table_cell(table, "%u", type->nodes);
        table_cell(table, "%u", type->idle);
        table_cell(table, "%u", type->booting);
        table_cell(table, "%" PRIu64, type->nodes_needed);
        table_cell(table, "%" PRIu64, type->suggested_nodes);
    }
    putchar('\n');
    table_print(table);
}

static void print_totals(const char *prefix, const PB(Demand) *demand)
{
    print_line("%s%sJobs wanting capacity: %" PRIu64 ". Blocked: %" PRIu64
               ". Nodes needed: %" PRIu64 ". Suggested now: %" PRIu64 ".%s",
               prefix, *prefix ? "  " : "", demand->jobs_wanting_capacity, demand->jobs_blocked,
               demand->nodes_needed, demand->suggested_nodes, demand->stale ? " (stale)" : "");
}

static int print_once(const PB(WatchDemandRequest) *wanted)
{
    PB(GetDemandRequest) request = PB_INIT(GET_DEMAND_REQUEST);
    request.partitions = wanted->partitions;
    request.n_partitions = wanted->n_partitions;
    request.damping_percent = wanted->damping_percent;
    request.max_nodes_per_type = wanted->max_nodes_per_type;
    PB(GetDemandResponse) *reply = command_call(NULL, SS_METHOD("DemandService", "GetDemand"),
                                                &request, &PB_FN(get_demand_response__descriptor));
    const PB(Demand) *demand = reply->demand;
    if (!demand)
        die(EXIT_CANNOT_TELL, "the proxy sent no figures");
    if (common.json) {
        print_json(demand);
    } else {
        print_totals("", demand);
        if (demand->jobs_wanting_capacity)
            print_shapes(demand);
        if (demand->jobs_blocked)
            print_blocked(demand);
        if (demand->n_node_types)
            print_node_types(demand);
        if (demand->partial)
            print_line("Only the jobs that this proxy shows you are counted.");
    }
    ss_free(reply);
    return EXIT_FINE;
}

/* Prints a stream's messages until it fails. Returns whether there were any. */
static bool follow(const PB(WatchDemandRequest) *request, int64_t deadline,
                   struct slurmstatus_error *error)
{
    struct ss_route *route = ss_route(command_client(), NULL, deadline, error);
    struct ss_stream *stream =
        route ? ss_stream_open(route, SS_METHOD("DemandService", "WatchDemand"), request,
                               &PB_FN(watch_demand_response__descriptor), deadline, error)
              : NULL;
    bool heard = false;
    while (stream) {
        int64_t silence_ms = HEARTBEAT_MS + request->interval_ms + SS_DEFAULT_TIMEOUT_MS;
        PB(WatchDemandResponse) *message =
            ss_stream_next(stream, ss_soon(silence_ms, deadline), error);
        if (!message)
            break;
        if (message->demand && common.json)
            print_json(message->demand);
        else if (message->demand)
            print_totals(format_time(time(NULL)).text, message->demand);
        ss_free(message);
        if (fflush(stdout) != 0)
            die(EXIT_CANNOT_TELL, "cannot write the output");
        heard = true;
    }
    ss_stream_close(stream);
    return heard;
}

static int print_stream(const PB(WatchDemandRequest) *request)
{
    int64_t deadline = command_deadline(0);
    for (bool ever = false;; sleep(1)) {
        struct slurmstatus_error error = {0};
        bool heard = follow(request, deadline, &error);
        ever |= heard;
        if (ss_now() >= deadline)
            return EXIT_TIMEOUT;
        bool passing = heard || error.code == SLURMSTATUS_UNAVAILABLE ||
                       error.code == SLURMSTATUS_UNREACHABLE || error.code == SLURMSTATUS_TIMEOUT;
        if (!ever || !passing)
            die_of(&error);
        if (heard)
            complain("lost the stream, reconnecting: %s", error.message);
    }
}

static int run(struct strings arguments)
{
    (void)arguments;
    if (interval_ms >= 0 && (interval_ms < 1000 || interval_ms > 3600000))
        die(EXIT_USAGE, "--interval must be from 1s to 1h");
    PB(WatchDemandRequest) request = PB_INIT(WATCH_DEMAND_REQUEST);
    request.partitions = partitions.items;
    request.n_partitions = partitions.count;
    request.damping_percent = read_number("damping", damping, 100, "%");
    request.max_nodes_per_type = read_number("max-nodes", cap, 1000000, "");
    request.interval_ms = interval_ms >= 0 ? interval_ms : DEFAULT_INTERVAL_MS;
    return watch || interval_ms >= 0 ? print_stream(&request) : print_once(&request);
}

static const struct command_option options[] = {
    {"partition", 'p', "NAME", "only these partitions", .list = &partitions},
    {"damping", 0, "PERCENT", "the share of the need to suggest (75)", .text = &damping},
    {"max-nodes", 0, "COUNT", "the most nodes of one type to suggest (10)", .text = &cap},
    {"watch", 'w', NULL, "go on, and print the demand when it changes", .flag = &watch},
    {"interval", 0, "TIME", "how often to look (5s); implies --watch", .duration_ms = &interval_ms},
    {0},
};

COMMAND(.name = "demand", .summary = "show how much capacity the pending jobs want",
        .details = "Splits pending work into what more nodes would start and what they would not,\n"
                   "and suggests how many nodes of each type to add.\n",
        .examples = "  statusctl demand\n"
                    "  statusctl demand --watch --json -p gpu\n",
        .options = options, .run = run);
