/* The source that calls Slurm: the planner, the inquiry and the queued questions share one worker
 * for each of its daemons. */
#include "cache/inquiry.h"
#include "cache/pack.h"
#include "server/source/backend.h"
#include "server/source/endings.h"
#include "server/source/hints.h"
#include "server/source/memo.h"
#include "server/source/worker.h"

#include <time.h>

#define CONTROLLER_TIMEOUT (15 * SECOND)
#define ACCOUNTING_TIMEOUT (30 * SECOND)
#define BACKGROUND_TIMEOUT (120 * SECOND)
#define ACCOUNTING_RETRY SECOND
/* Generous for loading one record, unpacking it and packing it again. */
#define TIME_PER_RECORD 50

/* The call in flight to one daemon. */
struct line {
    struct direct *direct;
    enum slurm_daemon daemon;
    struct worker *worker;
    usec_t began, not_before;
    struct memo *memo; /* if it is a question */
    GByteArray *reply;
    bool questions_next;
};

struct direct {
    struct source *source;
    struct supervisor supervisor;
    struct line lines[SLURM_DAEMONS];
    struct planner *planner;
    struct inquiry inquiry;
    const struct load *load;
    struct hints *hints;
    struct endings *endings;
};

static struct reply_time time_of(const struct line *line)
{
    return (struct reply_time){line->began, clock_now(), time(NULL)};
}

static struct call_report cost_report(const struct work_report *report)
{
    return (struct call_report){*report->error, report->calls, report->records, report->waited};
}

/* Ends the change that the caller began. */
static void end_call(struct line *line, const struct work_report *report, bool tells_health)
{
    struct source *source = line->direct->source;
    struct daemon_health *health = &source->service->cluster.health[line->daemon];
    health->calls += report->calls;
    health->failures += *report->error != '\0';
    if (tells_health)
        source_set_health(source, line->daemon, report->error);
    source_end_change(source);
    source->waiting.stalled[line->daemon] = 0;
    source->changed = true;
    if (line->daemon == SLURMDBD && (*health->error || source->service->mode == MODE_PERSONAL))
        line->not_before = clock_now() + ACCOUNTING_RETRY;
    /* Those who wait fail together, rather than each trying a daemon that is struggling. */
    if (report->outage)
        memos_fail(source->memos, line->daemon, report->error);
    source_wake(source->service);
}

static void run(struct line *line, const char *operation, struct span request, usec_t timeout,
                const struct worker_events *events)
{
    struct source *source = line->direct->source;
    usec_t extra = (usec_t)source->service->store->held_records * TIME_PER_RECORD;
    usec_t patience = line->daemon == SLURMCTLD ? FRESHNESS_PATIENCE + extra : ACCOUNTING_PATIENCE;
    source->waiting.stalled[line->daemon] = line->began + patience;
    worker_run(line->worker, operation, request, timeout + extra, events, line);
}

static void run_for_ids(struct line *line, const char *operation, const GArray *ids,
                        Source__JobsRequest request, const struct worker_events *events)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();
    request.ids = (uint32_t *)(void *)ids->data;
    request.n_ids = ids->len;
    pack_fields(packed, &request.base);
    /* The first load is of a table whose size is not yet known. */
    bool quick = line->daemon == SLURMCTLD && (line->direct->source->service->store->loaded ||
                                               line->direct->load->kind != LOAD_TABLE);
    /* The controller is called once for each id, and one that is absent sends no sign of life. */
    usec_t timeout = quick ? CONTROLLER_TIMEOUT + ids->len * SECOND : ACCOUNTING_TIMEOUT;
    run(line, operation, span_of_array(packed), timeout, events);
}

static void on_answer_part(void *context, struct span bytes)
{
    struct line *line = context;
    g_byte_array_append(line->reply, bytes.data, (guint)bytes.size);
}

static void on_answer_done(void *context, const struct work_report *report)
{
    struct line *line = context;
    struct source *source = line->direct->source;
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(g_steal_pointer(&line->reply));
    struct call_report costs = cost_report(report);
    source_begin_change(source);
    if (line->daemon == SLURMCTLD)
        source->service->cluster.controller_cpu +=
            planner_other_done(line->direct->planner, &costs, report->outage, clock_now());
    end_call(line, report, report->outage || (!costs.failed && report->calls));
    struct answer answer = {costs.failed ? NULL : bytes, 0, costs.failed ? report->error : NULL};
    if (line->memo)
        memo_done(source->memos, g_steal_pointer(&line->memo), &answer);
}

static void run_question(struct line *line, const struct question *question)
{
    static const struct worker_events events = {on_answer_part, on_answer_done};
    usec_t timeout = line->daemon == SLURMCTLD ? CONTROLLER_TIMEOUT : ACCOUNTING_TIMEOUT;
    line->reply = g_byte_array_new();
    run(line, question->operation, question->request,
        question->background && line->daemon == SLURMDBD ? BACKGROUND_TIMEOUT : timeout, &events);
}

static bool start_question(struct line *line, usec_t now, usec_t *wake)
{
    struct memos *memos = line->direct->source->memos;
    if (!memos_are_queued(memos, line->daemon))
        return false;
    usec_t wait = line->daemon == SLURMCTLD ? planner_other_wait(line->direct->planner, now) : 0;
    if (wait > 0) {
        *wake = MIN(*wake, now + wait);
        return false;
    }
    line->memo = memos_take(memos, line->daemon, now);
    run_question(line, memo_question(line->memo));
    return true;
}

static void take_facts(struct direct *direct, struct span bytes)
{
    Source__Facts *facts = source__facts__unpack(NULL, bytes.size, bytes.data);
    source_set_facts(direct->source, facts);
    planner_take_counter(direct->planner, facts->next_job_id, facts->boot_time, facts->has_states);
    source__facts__free_unpacked(facts, NULL);
}

static void on_load_part(void *context, struct span bytes)
{
    struct line *line = context;
    struct direct *direct = line->direct;
    struct wire_field queued;
    source_begin_change(direct->source);
    if (direct->load->kind == LOAD_COUNTER)
        take_facts(direct, bytes);
    else if (direct->load->kind != LOAD_BACKLOG)
        planner_take_families(direct->planner, bytes, time_of(line));
    else if (wire_next(&bytes, &queued))
        planner_take_backlog(direct->planner, (uint32_t)queued.value, clock_now());
    source_end_change(direct->source);
}

static void on_load_done(void *context, const struct work_report *report)
{
    struct line *line = context;
    struct direct *direct = line->direct;
    struct call_report costs = cost_report(report);
    source_begin_change(direct->source);
    direct->source->service->cluster.controller_cpu +=
        planner_done(direct->planner, &costs, time_of(line));
    end_call(line, report, true);
}

static bool start_load(struct line *line, usec_t now, usec_t *wake)
{
    static const struct worker_events events = {on_load_part, on_load_done};
    static const char *const operations[] = {
        [LOAD_COUNTER] = "facts", [LOAD_IDS] = "jobs_by_id", [LOAD_USER] = "jobs_by_user",
        [LOAD_TABLE] = "jobs",    [LOAD_STATES] = "states",  [LOAD_BACKLOG] = "backlog",
    };
    const struct load *load = line->direct->load = planner_next(line->direct->planner, now, wake);
    if (!load)
        return false;
    Source__JobsRequest request = SOURCE__JOBS_REQUEST__INIT;
    request.known_below = load->known_below;
    request.uid = load->uid;
    request.own_only = line->direct->source->service->mode == MODE_PERSONAL;
    run_for_ids(line, operations[load->kind], load->ids, request, &events);
    return true;
}

static void on_inquiry_part(void *context, struct span bytes)
{
    struct line *line = context;
    source_begin_change(line->direct->source);
    inquiry_take_families(&line->direct->inquiry, bytes, time_of(line));
    source_end_change(line->direct->source);
}

static void on_inquiry_done(void *context, const struct work_report *report)
{
    struct line *line = context;
    source_begin_change(line->direct->source);
    inquiry_done(&line->direct->inquiry, *report->error, time_of(line));
    end_call(line, report, true);
}

static bool start_inquiry(struct line *line, usec_t now, usec_t *wake)
{
    static const struct worker_events events = {on_inquiry_part, on_inquiry_done};
    const struct service *service = line->direct->source->service;
    struct inquiry *inquiry = &line->direct->inquiry;
    Source__JobsRequest request = SOURCE__JOBS_REQUEST__INIT;
    request.uid = service->uid;
    request.own_only = service->mode == MODE_PERSONAL;
    if (!inquiry_next(inquiry, now, wake))
        return false;
    run_for_ids(line, "accounted_jobs", inquiry->ids, request, &events);
    return true;
}

/* With nothing else to ask, only this notices that slurmdbd is back. */
static void probe_accounting(struct line *line)
{
    const struct service *service = line->direct->source->service;
    if (*service->cluster.health[SLURMDBD].error && service->cluster.has_accounting &&
        service->mode != MODE_PERSONAL && !line->direct->source->waiting.needs.length)
        run_question(line, &(struct question){SLURMDBD, "accounting_probe"});
}

static void advance_line(struct line *line, usec_t now, usec_t *wake)
{
    bool (*start_jobs)(struct line *, usec_t, usec_t *) =
        line->daemon == SLURMCTLD ? start_load : start_inquiry;
    if (worker_is_busy(line->worker))
        return;
    if (now < line->not_before) {
        *wake = MIN(*wake, line->not_before);
        return;
    }
    line->began = now;
    if (line->questions_next && start_question(line, now, wake))
        line->questions_next = false;
    else if (start_jobs(line, now, wake))
        line->questions_next = true;
    else if (!start_question(line, now, wake) && line->daemon == SLURMDBD)
        probe_accounting(line);
}

static void advance(struct source *source, usec_t now, usec_t *wake)
{
    struct direct *direct = source->state;
    /* Accounting first: it may ask the planner for the backlog. */
    advance_line(&direct->lines[SLURMDBD], now, wake);
    advance_line(&direct->lines[SLURMCTLD], now, wake);
}

static void want(struct source *source, uint32_t id)
{
    planner_want(((struct direct *)source->state)->planner, id);
}

static bool prepare(struct source *source, GError **error)
{
    struct service *service = source->service;
    struct direct *direct = source->state = g_new0(struct direct, 1);
    struct planner_settings settings = {service->ttl, service->budget,
                                        service->mode == MODE_PERSONAL, service->uid};
    direct->source = source;
    direct->planner = planner_new(service->store, &source->waiting, &settings, clock_now());
    direct->inquiry = (struct inquiry){service->store, &source->waiting, direct->planner};
    for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++)
        direct->lines[daemon] =
            (struct line){direct, daemon, worker_new(service, &direct->supervisor, daemon)};
    if (!supervisor_start(&direct->supervisor, error))
        return false;
    if (settings.personal)
        return true;
    direct->endings = endings_open(service, direct->planner);
    direct->hints = hints_open(service, direct->planner, error);
    return direct->hints != NULL;
}

static void reload(struct source *source)
{
    struct direct *direct = source->state;
    for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++)
        worker_retire(direct->lines[daemon].worker);
}

static void stop(struct source *source)
{
    struct direct *direct = source->state;
    for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++) {
        worker_free(direct->lines[daemon].worker);
        g_clear_pointer(&direct->lines[daemon].reply, g_byte_array_unref);
    }
    supervisor_stop(&direct->supervisor);
    g_clear_pointer(&direct->hints, hints_close);
    g_clear_pointer(&direct->endings, endings_close);
    g_clear_pointer(&direct->inquiry.ids, g_array_unref);
    planner_free(direct->planner);
    g_free(direct);
}

const struct backend direct_backend = {
    .prepare = prepare, .advance = advance, .want = want, .reload = reload, .stop = stop};
