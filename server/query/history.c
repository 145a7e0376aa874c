/* GetHistory: what the queue was at past times. */
#include "cache/store.h"
#include "server/access/access.h"
#include "server/journal/census.h"
#include "server/journal/fill.h"
#include "server/journal/journal.h"
#include "server/journal/observe.h"
#include "server/module.h"
#include "server/query/chosen_users.h"
#include "server/query/refresh.h"

#include <event2/event.h>

#define MOST_INSTANTS 10000
#define DEFAULT_INSTANTS 60
#define MOST_NAMES 1000
#define MOST_CALLS 64
#define MOST_CALLS_OF_ONE_USER 8

/* How long a call waits for the journal to reach its period, and how often it looks. */
#define PATIENCE (9 * SECOND)
#define LOOK_AGAIN (100 * MSEC)

struct inquiry {
    struct journal_task task;
    struct call *call;
    const PB(GetHistoryRequest) *request;
    struct chosen_users users;
    struct census census;
    GArray *coverage;
    struct period awaited; /* the part of the request that the journal could come to cover */
    usec_t give_up;
    usec_t refreshed; /* when the store was asked to catch up, else 0 */
};

static GQueue inquiries;

static bool names_have(char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (g_ascii_strcasecmp(names[i], name) == 0)
            return true;
    }
    return false;
}

static bool partition_matches(const PB(GetHistoryRequest) *request, const char *list)
{
    if (request->n_partitions == 0)
        return true;
    g_auto(GStrv) partitions = g_strsplit(list, ",", -1);
    for (char **partition = partitions; *partition; partition++) {
        if (names_have(request->partitions, request->n_partitions, *partition))
            return true;
    }
    return false;
}

static bool is_visible(const struct view *view, const struct run_class *class)
{
    if (!class->observed)
        return view_sees_accounted(view, class->uid, class->account);
    g_autoptr(GRefString) account = g_ref_string_new_intern(class->account);
    g_autoptr(GRefString) partition = g_ref_string_new_intern(class->partition);
    g_autoptr(GRefString) mcs_label = g_ref_string_new_intern(class->mcs_label);
    struct job job = {
        .uid = class->uid,
        .account = account,
        .partition = partition,
        .mcs_label = mcs_label,
        .standing = JOB_HELD,
    };
    return view_sees(view, &job);
}

static bool counts(const struct run_class *class, void *context)
{
    const struct inquiry *inquiry = context;
    const PB(GetHistoryRequest) *request = inquiry->request;
    return chosen_users_include(&inquiry->users, class->uid) &&
           (!request->n_accounts ||
            names_have(request->accounts, request->n_accounts, class->account)) &&
           partition_matches(request, class->partition) && is_visible(inquiry->call->view, class);
}

static void take_census(struct journal_task *task, struct db *db)
{
    census_take(&((struct inquiry *)task)->census, db);
}

/* Why the journal is not advancing, to be freed; or NULL. */
static char *describe_problem(const struct service *service)
{
    const char *controller = service->cluster.health[SLURMCTLD].error;
    if (journal.write_failure)
        return g_strconcat("cannot write the journal: ", journal.write_failure, NULL);
    if (*controller)
        return g_strconcat("slurmctld: ", controller, NULL);
    return g_strdup(fill_problem());
}

static void reply(struct inquiry *inquiry, PB(GetHistoryResponse) response)
{
    struct call *call = inquiry->call;
    const GArray *covered = inquiry->coverage;
    g_autofree char *problem = describe_problem(call->service);
    struct period kept = {journal_horizon(), time(NULL)};

    PB(HistoryCoverage) coverage = PB_INIT(HISTORY_COVERAGE);
    coverage.n_periods = covered->len;
    coverage.periods = call_alloc(call, (covered->len + 1) * sizeof *coverage.periods);
    for (unsigned i = 0; i < covered->len; i++) {
        PB(Period) *period = coverage.periods[i] = call_alloc(call, sizeof *period);
        *period = (PB(Period))PB_INIT(PERIOD);
        period->from_time = g_array_index(covered, struct period, i).from;
        period->to_time = kept.to = g_array_index(covered, struct period, i).to;
    }
    coverage.oldest_kept_time = kept.from;
    coverage.filling = fill_is_under_way();
    coverage.filled_percent =
        100 * periods_seconds(covered, kept) / MAX(kept.to - kept.from + 1, 1);
    if (problem)
        coverage.problem = problem;
    response.coverage = &coverage;
    response.step_seconds = inquiry->request->to_time ? inquiry->census.step : 0;
    call_reply(call, &response.base);
}

static void on_counted(struct journal_task *task, const char *failure)
{
    struct inquiry *inquiry = (struct inquiry *)task;
    struct census census = inquiry->census; /* the inquiry ends with its call */
    g_autoptr(GArray) coverage = inquiry->coverage;
    g_queue_remove(&inquiries, inquiry);
    if (failure)
        call_fail(inquiry->call, CALL_UNAVAILABLE, "cannot read the journal: %s", failure);
    else if (census.excess)
        call_fail(inquiry->call, CALL_RESOURCE_EXHAUSTED, "%s", census.excess);
    else
        reply(inquiry, census.response);
    census_clear(&census);
}

static void begin_count(struct inquiry *inquiry)
{
    inquiry->coverage = g_array_copy(journal.coverage);
    periods_drop_before(inquiry->coverage, journal_horizon());
    inquiry->census.coverage = inquiry->coverage;
    inquiry->task = (struct journal_task){.run = take_census, .done = on_counted};
    journal_read(&inquiry->task);
}

static void look(struct inquiry *inquiry);

static void on_pause_over(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *inquiry)
{
    look(inquiry);
}

static void on_refreshed(struct call *call, bool proven)
{
    struct inquiry *inquiry = call->state;
    if (proven)
        fill_note_proof(inquiry->refreshed);
    look(inquiry);
}

/* Whether waiting could bring more of the awaited period. */
static bool may_improve(const struct inquiry *inquiry)
{
    const struct service *service = inquiry->call->service;
    struct period gap;
    if (!periods_latest_gap(journal.coverage, inquiry->awaited, &gap))
        return false;
    if (!*service->cluster.name || service->cluster.has_accounting)
        return true;
    /* Without accounting, only what the proxy has yet to observe can still be covered. */
    return !periods_seconds(journal.coverage, (struct period){gap.to, OPEN_END});
}

static void look(struct inquiry *inquiry)
{
    struct call *call = inquiry->call;
    struct service *service = call->service;
    if (!may_improve(inquiry) || clock_now() >= inquiry->give_up || service->stopping) {
        begin_count(inquiry);
        return;
    }
    /* Jobs that never became eligible are known only from a sweep after the period's end. */
    usec_t verified = store_verified(service->store);
    bool swept = verified && wall_time(verified) > inquiry->awaited.to;
    if (!swept && !inquiry->refreshed &&
        wall_time(clock_now() - service->ttl) > inquiry->awaited.to) {
        inquiry->refreshed = clock_now();
        refresh(call, &(struct reading){.all_jobs = true, .since = inquiry->refreshed},
                on_refreshed);
        return;
    }
    observe_flush();
    if (service->cluster.has_accounting)
        fill_want(inquiry->awaited);
    g_autofree char *problem = describe_problem(service);
    if (problem)
        begin_count(inquiry);
    else
        event_base_once(service->loop, -1, EV_TIMEOUT, on_pause_over, inquiry,
                        &(struct timeval){.tv_usec = LOOK_AGAIN});
}

static void on_users_known(struct call *call)
{
    const struct chosen_users *users = &((struct inquiry *)call->state)->users;
    if (call->view->provisional && !(users->count == 1 && users->uids[0] == call->view->uid)) {
        call_fail(call, CALL_UNAVAILABLE,
                  "Slurm's privacy rules are not loaded, so only your own jobs can be counted now");
        return;
    }
    unsigned own = 0;
    for (const GList *link = inquiries.head; link; link = link->next)
        own += ((struct inquiry *)link->data)->call->view->uid == call->view->uid;
    if (own >= MOST_CALLS_OF_ONE_USER || inquiries.length >= MOST_CALLS) {
        call_fail(call, CALL_RESOURCE_EXHAUSTED,
                  "at most %d history queries may run at once, and %d of one user", MOST_CALLS,
                  MOST_CALLS_OF_ONE_USER);
        return;
    }
    g_queue_push_tail(&inquiries, call->state);
    look(call->state);
}

static uint32_t round_step(int64_t seconds)
{
    static const uint32_t steps[] = {1,   2,   5,    10,   15,   30,    60,    120,  300,
                                     600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        if (seconds / steps[i] < DEFAULT_INSTANTS)
            return steps[i];
    }
    const int64_t day = 86400;
    return (seconds / day / DEFAULT_INSTANTS + 1) * day;
}

static bool check_request(struct call *call, const PB(GetHistoryRequest) *request)
{
    if (request->from_time <= 0 || request->from_time > UINT32_MAX || request->to_time > UINT32_MAX)
        call_fail(call, CALL_INVALID_ARGUMENT,
                  "from_time is required, and times are seconds since 1970 up to the year 2106");
    else if (request->to_time && request->to_time < request->from_time)
        call_fail(call, CALL_INVALID_ARGUMENT, "the period ends before it begins");
    else if (request->to_time && request->with_jobs)
        call_fail(call, CALL_INVALID_ARGUMENT, "jobs are listed for one instant, not for a series");
    else if ((unsigned)request->group_by > PB_ENUM(HISTORY_GROUPING, USER))
        call_fail(call, CALL_INVALID_ARGUMENT, "group_by is not a partition, account or user");
    else if (request->step_seconds &&
             (request->to_time - request->from_time) / request->step_seconds >= MOST_INSTANTS)
        call_fail(call, CALL_RESOURCE_EXHAUSTED,
                  "a series may have at most %d instants: choose a longer step", MOST_INSTANTS);
    else if (request->n_users + request->n_accounts + request->n_partitions > MOST_NAMES)
        call_fail(call, CALL_RESOURCE_EXHAUSTED,
                  "at most %d users, accounts and partitions may be named", MOST_NAMES);
    else
        return true;
    return false;
}

static void get_history(struct call *call)
{
    const PB(GetHistoryRequest) *request = (const void *)call->request;
    if (journal.absence) {
        call_fail(call, CALL_FAILED_PRECONDITION, "%s", journal.absence);
        return;
    }
    if (!check_request(call, request))
        return;
    int64_t from = request->from_time, to = request->to_time ? request->to_time : from;
    uint32_t step = request->step_seconds ? request->step_seconds : round_step(to - from);
    uint32_t instants = (to - from) / step + 1;
    int64_t last_past = MIN(to, time(NULL));

    struct inquiry *inquiry = call->state = call_alloc(call, sizeof *inquiry);
    inquiry->call = call;
    inquiry->request = request;
    inquiry->give_up = MIN(call->arrived + PATIENCE, call->deadline - SECOND);
    inquiry->awaited = (struct period){MAX(from, journal_horizon() + PATIENCE / SECOND),
                                       last_past - MAX(last_past - from, 0) % step};
    inquiry->census = (struct census){
        .from = from,
        .to = to,
        .step = step,
        .instants = instants,
        .group_by = request->group_by,
        .with_jobs = request->with_jobs,
        .with_waits = request->to_time != 0,
        .counts = counts,
        .context = inquiry,
    };
    inquiry->users = (struct chosen_users){
        .call = call,
        .names = request->users,
        .name_count = request->n_users,
        .mine = request->mine,
        .then = on_users_known,
    };
    chosen_users_resolve(&inquiry->users);
}

static struct method history_methods[] = {
    {
        .path = "/slurmstatus.v1.HistoryService/GetHistory",
        .request = &PB_FN(get_history_request__descriptor),
        .response = &PB_FN(get_history_response__descriptor),
        .run = get_history,
    },
    {0},
};

static const struct module history_module = {
    .name = "history",
    .rank = RANK_QUERY,
    .methods = history_methods,
};
REGISTER_MODULE(history_module)
