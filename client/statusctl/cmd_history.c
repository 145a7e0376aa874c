/* statusctl history: what the queue was at past times. */
#include "client/statusctl/command.h"
#include "client/statusctl/history_output.h"
#include "client/statusctl/moment.h"
#include "client/statusctl/output.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_SPAN_SECONDS 86400
#define DEFAULT_PATIENCE_MS 300000
#define LONGEST_CALL_MS 10000

/* A series ends this long ago unless told otherwise, so that it need not wait for accounting. */
#define SETTLED_SECONDS 10

static struct {
    const char *at, *from, *to, *by;
    int64_t step_ms;
    struct strings users, accounts, partitions;
    bool me, jobs, waits, csv, chart;
} given;

static int64_t read_moment(const char *option, const char *text, int64_t now)
{
    int64_t time;
    const char *problem = moment_parse(text, now, &time);
    if (problem)
        die(EXIT_USAGE, "%s \"%s\": %s", option, text, problem);
    return time;
}

static void choose_times(PB(GetHistoryRequest) *request)
{
    int64_t now = time(NULL);
    if (given.at) {
        if (given.from || given.to || given.step_ms || given.waits)
            die(EXIT_USAGE,
                "--at asks for one instant: leave out --from, --to, --step and --waits");
        request->from_time = read_moment("--at", given.at, now);
    } else {
        if (given.jobs)
            die(EXIT_USAGE, "--jobs lists the jobs of one instant: give --at TIME");
        if (given.step_ms % 1000 || given.step_ms / 1000 > UINT32_MAX)
            die(EXIT_USAGE, "--step must be a whole number of seconds");
        request->step_seconds = (uint32_t)(given.step_ms / 1000);
        request->to_time = given.to ? read_moment("--to", given.to, now) : now - SETTLED_SECONDS;
        request->from_time = given.from ? read_moment("--from", given.from, now)
                                        : request->to_time - DEFAULT_SPAN_SECONDS;
        if (!given.to && request->from_time > request->to_time)
            request->to_time = request->from_time;
        if (request->from_time > request->to_time)
            die(EXIT_USAGE, "--from %s is after --to %s", format_time(request->from_time).text,
                format_time(request->to_time).text);
    }
    if (request->from_time > now)
        die(EXIT_USAGE, "%s is in the future", format_time(request->from_time).text);
}

static const char *choose_grouping(PB(GetHistoryRequest) *request)
{
    static const char *const names[] = {
        [PB_ENUM(HISTORY_GROUPING, PARTITION)] = "partition",
        [PB_ENUM(HISTORY_GROUPING, ACCOUNT)] = "account",
        [PB_ENUM(HISTORY_GROUPING, USER)] = "user",
    };
    if (!given.by)
        return NULL;
    for (size_t i = 1; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(given.by, names[i]) == 0) {
            request->group_by = i;
            return names[i];
        }
    }
    die(EXIT_USAGE, "--by takes partition, account or user, not \"%s\"", given.by);
}

/* The latest instant of the past that is not covered, or 0. */
static int64_t latest_gap(const PB(GetHistoryResponse) *answer)
{
    const PB(HistorySeries) *series = answer->series[0];
    for (size_t i = series->n_points; i-- > 0;) {
        if (!series->points[i]->covered && series->points[i]->time <= time(NULL))
            return series->points[i]->time;
    }
    return 0;
}

static bool is_worth_waiting(const PB(GetHistoryResponse) *answer)
{
    const PB(HistoryCoverage) *coverage = answer->coverage;
    int64_t gap = latest_gap(answer);
    return gap && gap >= coverage->oldest_kept_time && coverage->filling && !*coverage->problem;
}

/* Each call waits a while for the journal, so asking again needs hardly a pause. */
static PB(GetHistoryResponse) *ask(const PB(GetHistoryRequest) *request)
{
    int64_t deadline = command_deadline(DEFAULT_PATIENCE_MS);
    for (;;) {
        PB(GetHistoryResponse) *answer =
            command_call(NULL, SS_METHOD("HistoryService", "GetHistory"), request,
                         &PB_FN(get_history_response__descriptor));
        if (!answer->coverage || !answer->n_series ||
            (request->to_time && !answer->series[0]->waits))
            die(EXIT_CANNOT_TELL, "the proxy's answer is incomplete");
        if (!is_worth_waiting(answer) || ss_now() + LONGEST_CALL_MS > deadline)
            return answer;
        complain("reading history from slurmdbd: %u%% done, now at %s",
                 answer->coverage->filled_percent, format_time(latest_gap(answer)).text);
        ss_free(answer);
        usleep(200000);
    }
}

static void describe_coverage(FILE *file, const PB(HistoryCoverage) *coverage)
{
    const size_t most_shown = 3;
    size_t first = coverage->n_periods > most_shown ? coverage->n_periods - most_shown : 0;
    fputs(coverage->n_periods ? "The journal covers " : "The journal covers nothing yet", file);
    if (first)
        fprintf(file, "%zu periods, the latest being ", coverage->n_periods);
    for (size_t i = first; i < coverage->n_periods; i++)
        fprintf(file, "%s%s to %s", i > first ? ", " : "",
                format_time(coverage->periods[i]->from_time).text,
                format_time(coverage->periods[i]->to_time).text);
    if (coverage->filling)
        fprintf(file, "; %u%% is read from slurmdbd so far", coverage->filled_percent);
    fputs(".\n", file);
}

static bool covers_any(const PB(HistorySeries) *series)
{
    for (size_t i = 0; i < series->n_points; i++) {
        if (series->points[i]->covered)
            return true;
    }
    return false;
}

static void check_form(void)
{
    if (given.csv + given.chart + common.json > 1)
        die(EXIT_USAGE, "choose one of --csv, --chart and --json");
    if (given.chart && (given.jobs || given.waits))
        die(EXIT_USAGE, "--chart draws counts: leave out --jobs and --waits");
}

static int run(struct strings arguments __attribute__((unused)))
{
    PB(GetHistoryRequest) request = PB_INIT(GET_HISTORY_REQUEST);
    check_form();
    choose_times(&request);
    struct history_report report = {
        .grouping = choose_grouping(&request),
        .jobs = given.jobs,
        .waits = given.waits,
    };
    request.with_jobs = given.jobs;
    request.mine = given.me;
    request.users = given.users.items;
    request.n_users = given.users.count;
    request.accounts = given.accounts.items;
    request.n_accounts = given.accounts.count;
    request.partitions = given.partitions.items;
    request.n_partitions = given.partitions.count;
    const PB(GetHistoryResponse) *answer = report.answer = ask(&request);

    bool is_known = covers_any(answer->series[0]), for_people = !common.json && !given.csv;
    if (!is_known && (given.jobs || given.waits))
        complain("the journal does not cover that time");
    else if (common.json)
        history_print_json(&report);
    else if (given.csv)
        history_print_csv(&report);
    else if (given.chart)
        history_print_chart(&report);
    else
        history_print_table(&report);

    if (for_people)
        putchar('\n');
    fflush(stdout);
    if (for_people || !is_known || latest_gap(answer))
        describe_coverage(for_people ? stdout : stderr, answer->coverage);
    if (*answer->coverage->problem)
        complain("the journal is not advancing: %s", answer->coverage->problem);
    return is_known ? EXIT_FINE : EXIT_CANNOT_TELL;
}

static const struct command_option options[] = {
    {"at", 0, "TIME", "one instant", .text = &given.at},
    {"from", 0, "TIME", "the start of a series (default: a day before its end)",
     .text = &given.from},
    {"to", 0, "TIME", "the end of a series (default: ten seconds ago)", .text = &given.to},
    {"step", 0, "DURATION", "the time between instants, such as 15m",
     .duration_ms = &given.step_ms},
    {"by", 0, "GROUP", "count each partition, account or user apart", .text = &given.by},
    {"user", 'u', "NAME", "only these users' jobs", .list = &given.users},
    {"me", 0, NULL, "only your jobs", .flag = &given.me},
    {"account", 'A', "NAME", "only these accounts' jobs", .list = &given.accounts},
    {"partition", 'p', "NAME", "only these partitions' jobs", .list = &given.partitions},
    {"jobs", 0, NULL, "list the jobs at the instant", .flag = &given.jobs},
    {"waits", 0, NULL, "percentiles of how long started jobs had waited", .flag = &given.waits},
    {"chart", 0, NULL, "draw the counts as bars", .flag = &given.chart},
    {"csv", 0, NULL, "print comma-separated values", .flag = &given.csv},
    {0},
};

COMMAND(.name = "history", .summary = "show what the queue was at past times",
        .details = "TIME is 2027-01-31T14:00 with or without a zone, a date, a time of day,\n"
                   "yesterday or now-2hours. A count that the journal does not cover is shown\n"
                   "as ?, never as 0; the exit code is 4 if it covers none.\n",
        .examples = "  statusctl history --at 'yesterday 14:00' --jobs\n"
                    "  statusctl history --from now-6hours --step 15m --chart\n"
                    "  statusctl history --from now-30days --by account --waits\n",
        .options = options, .run = run);
