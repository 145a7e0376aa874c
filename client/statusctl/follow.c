#include "client/statusctl/follow.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/statusctl/live.h"
#include "client/statusctl/why.h"
#include "proto/job_id.h"

/* Explaining costs a call for each job, so only a few are. */
#define MAX_EXPLAINED 4
#define EXPLAIN_MS 1000
#define FRAME_MS 100

struct follower {
    enum follow_style style;
    bool explains;
    signed char *exit_codes; /* for each mark; -1 while its id is not settled */
    size_t marks;
    struct {
        char reason[64];
        char *text;
    } whys[MAX_EXPLAINED];
    char trouble[1024];
    int64_t drawn_at;
};

static const char *explain(struct follower *follower, size_t row, const PB(JobResult) *result)
{
    struct job_ref ref;
    const PB(Job) *job = result->job;
    if (!follower->explains || row >= MAX_EXPLAINED || !job || !*job->reason ||
        job->state != PB_ENUM(JOB_STATE, PENDING) || job_ref_parse(result->key, &ref))
        return NULL;
    __auto_type why = &follower->whys[row];
    if (strncmp(why->reason, job->reason, sizeof why->reason - 1) != 0) {
        snprintf(why->reason, sizeof why->reason, "%s", job->reason);
        free(why->text);
        why->text =
            why_in_short(ref.cluster, result->key, ss_soon(EXPLAIN_MS, command_deadline(0)));
    }
    return why->text;
}

static void print_change(const PB(JobResult) *result, const char *why)
{
    const char *state = result->job ? job_state_name(result->job->state) : "UNKNOWN";
    const char *detail =
        result->outcome == PB_ENUM(OUTCOME, REMOVED) ? "no longer matches" : job_detail(result);
    print_line("%s %s %s%s%s%s%s", format_time(time(NULL)).text, job_label(result), state,
               *detail ? " " : "", detail, why ? ": " : "", why ? why : "");
}

static size_t row_of(struct follower *follower, size_t *mark)
{
    if (*mark)
        return *mark - 1;
    if ((follower->marks & (follower->marks - 1)) == 0)
        follower->exit_codes = must(realloc(follower->exit_codes, follower->marks * 2 + 1));
    follower->exit_codes[follower->marks] = EXIT_FINE;
    *mark = ++follower->marks;
    return *mark - 1;
}

static void take_change(struct follower *follower, const struct ss_event *event)
{
    const PB(JobResult) *result = event->result;
    bool is_new = !*event->mark, is_settled = ss_is_settled(result);
    size_t row = row_of(follower, event->mark);
    int code = is_settled ? job_exit_code(result, true) : -1;
    bool is_ending = is_settled && (is_new || follower->exit_codes[row] != code);
    bool is_absent = code == EXIT_USAGE || code == EXIT_NO_SUCH_JOB;
    if (!result->matched)
        follower->exit_codes[row] = (signed char)code;
    if (follower->style == FOLLOW_LIVE) {
        live_update(row, result, explain(follower, row, result));
        return;
    }
    if (is_absent)
        complain("%s: %s", result->key, result->message);
    if (follower->style == FOLLOW_QUIETLY || (follower->style == FOLLOW_ENDINGS && !is_ending))
        return;
    if (common.json)
        job_print_json(result, event->freshness, NULL);
    else if (!is_absent)
        print_change(result, explain(follower, row, result));
}

/* Says when an outage begins and ends, not at each attempt. */
static void take_health(struct follower *follower, const struct ss_event *event)
{
    char now[sizeof follower->trouble] = "";
    if (event->type == SLURMSTATUS_RECONNECTING)
        snprintf(now, sizeof now, "reconnecting: %s", event->message);
    else if (*event->freshness->controller_error)
        snprintf(now, sizeof now, "Slurm is unreachable, so states may be old: %s",
                 event->freshness->controller_error);
    else if (event->type == SLURMSTATUS_CHANGED)
        return;
    if (follower->style == FOLLOW_LIVE)
        live_warn(now);
    else if (*now != *follower->trouble) /* the first letter tells the kind of trouble */
        complain("%s", *now ? now : "up to date again");
    memcpy(follower->trouble, now, sizeof now);
}

static bool take_event(const struct ss_event *event, void *arg)
{
    struct follower *follower = arg;
    if (event->result)
        take_change(follower, event);
    take_health(follower, event);
    return true;
}

static bool show(void *arg)
{
    struct follower *follower = arg;
    bool has_content = follower->marks || *follower->trouble;
    if (follower->style == FOLLOW_LIVE && has_content &&
        ss_now() - follower->drawn_at >= FRAME_MS) {
        live_draw();
        follower->drawn_at = ss_now();
    }
    if (fflush(stdout) != 0)
        finish(EXIT_CANNOT_TELL);
    return true;
}

int follow(struct strings ids, PB(JobFilter) *filter, enum follow_style style)
{
    struct strings fields = job_fields();
    if (fields.count && !common.json)
        die(EXIT_USAGE, "--fields needs --json here");
    PB(WatchJobsRequest) request = PB_INIT(WATCH_JOBS_REQUEST);
    request.ids = ids.items;
    request.n_ids = ids.count;
    request.filter = filter;
    request.fields = fields.items;
    request.n_fields = fields.count;
    struct follower follower = {.style = style, .explains = !filter && ids.count <= MAX_EXPLAINED};
    const struct ss_watcher watcher = {take_event, show, &follower};
    struct slurmstatus_error error;
    /* A frame goes out in one piece, so that it does not flicker. */
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    int result = ss_watch(command_client(), &request, command_deadline(0), &watcher, &error);
    follower.drawn_at = -FRAME_MS;
    show(&follower);
    if (result < 0 && error.code == SLURMSTATUS_TIMEOUT && common.timeout_ms)
        die(EXIT_TIMEOUT, "--timeout ran out; the jobs are not affected");
    if (result < 0)
        die_of(&error);
    int exit_code = EXIT_FINE;
    for (size_t i = 0; i < follower.marks; i++)
        exit_code = worse_exit_code(exit_code, follower.exit_codes[i]);
    return exit_code;
}
