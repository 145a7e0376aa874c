/* A window query finds the jobs that were eligible in it. Two more queries find those that never
 * were: by state those that ended in it, and by id those that are still waiting. A job that became
 * eligible later is in a later window, which is why slices are read from now backwards, and why
 * only the newest slice needs the query by id. It leaves out jobs that are still held back just as
 * the journal has them. */
#include "server/journal/fill.h"

#include "cache/store.h"
#include "server/journal/journal.h"
#include "server/journal/record.h"
#include "server/query/accounted_rows.h"

#include <event2/event.h>

#define CATCH_UP_SECONDS 300
#define OVERLAP_SECONDS 600 /* records that reach accounting late are read by the next catch-up */
#define RETRY (15 * SECOND) /* above the 10 s after which the controller resends its backlog */

/* Slices adapt so that each holds about SLICE_ROWS. */
#define SLICE_ROWS 10000
#define FIRST_SLICE_SECONDS 3600
#define SHORTEST_SLICE_SECONDS 60
#define LONGEST_SLICE_SECONDS (7 * 86400)
#define SLICE_GROWTH 8
#define IDS_PER_QUERY 2000

/* The pause after a slice, in multiples of the time that its queries took. */
#define REST 9
#define HURRIED_REST 1

enum stage {
    STAGE_IDLE,
    STAGE_LIST_OPEN,
    STAGE_WINDOW,
    STAGE_ENDED,
    STAGE_IDS,
    STAGE_COVER,
};

static struct {
    struct journal_task task;
    struct event *timer;
    enum stage stage;
    bool backlog_possible; /* slurmdbd has just come back */
    char *problem;
    struct period wanted;
    usec_t proven; /* the store had every job that was submitted by then */
    int64_t slice_seconds;

    /* The slice under way. */
    struct period window, covers;
    GHashTable *unfinished; /* the jobs that the slice has yet to bring: see recall_open_runs() */
    GBytes *rows;
    usec_t busy;
} fill;

static void advance(enum stage stage);

static bool is_personal(void)
{
    return journal.service->mode == MODE_PERSONAL;
}

static int64_t covered_until(void)
{
    return periods_end(journal.coverage);
}

/* A personal proxy reads only as far back as it is asked to. */
static bool next_gap(struct period *gap)
{
    int64_t from = journal_horizon();
    if (is_personal())
        from = MAX(from, fill.wanted.to ? fill.wanted.from : INT64_MAX);
    return periods_latest_gap(journal.coverage, (struct period){from, covered_until()}, gap);
}

static bool is_hurried(void)
{
    struct period gap, wanted = {MAX(fill.wanted.from, journal_horizon()), fill.wanted.to};
    return periods_latest_gap(journal.coverage, wanted, &gap);
}

static void give_up_slice(const char *problem)
{
    g_free(fill.problem);
    fill.problem = g_strdup(problem);
    fill.stage = STAGE_IDLE;
    if (is_personal())
        fill.wanted = (struct period){0};
    timer_set(fill.timer, RETRY);
}

static void run_stage(struct journal_task *task G_GNUC_UNUSED, struct db *db)
{
    if (fill.stage == STAGE_LIST_OPEN)
        recall_open_runs(db, fill.unfinished);
    else if (fill.rows)
        record_accounted(db, bytes_span(fill.rows));
}

static void on_stage_stored(struct journal_task *task G_GNUC_UNUSED, const char *failure)
{
    g_clear_pointer(&fill.rows, g_bytes_unref);
    if (!fill.timer) {
        g_clear_pointer(&fill.unfinished, g_hash_table_unref);
    } else if (failure) {
        give_up_slice(NULL);
    } else if (fill.stage == STAGE_COVER) {
        fill.stage = STAGE_IDLE;
        timer_set(fill.timer, fill.busy * (is_hurried() ? HURRIED_REST : REST));
    } else if (fill.stage < STAGE_ENDED) {
        advance(fill.stage + 1);
    } else {
        advance(g_hash_table_size(fill.unfinished) ? STAGE_IDS : STAGE_COVER);
    }
}

static void store_stage(struct period covers)
{
    fill.task = (struct journal_task){.run = run_stage, .done = on_stage_stored, .covers = covers};
    journal_write(&fill.task);
}

static void resize_slices(int64_t seconds)
{
    fill.slice_seconds = CLAMP(seconds, SHORTEST_SLICE_SECONDS, LONGEST_SLICE_SECONDS);
}

static void on_rows(const struct answer *answer, void *context G_GNUC_UNUSED)
{
    if (!fill.timer)
        return;
    if (answer->error) {
        g_autofree char *problem = g_strconcat("slurmdbd: ", answer->error, NULL);
        fill.backlog_possible = true;
        resize_slices(MIN(fill.slice_seconds / 2, FIRST_SLICE_SECONDS));
        give_up_slice(problem);
        return;
    }
    fill.busy += clock_now() - answer->asked;
    fill.rows = g_bytes_ref(answer->bytes);

    /* Runs that outlast the slice come with every slice, however short, so they do not count. */
    int64_t ended = 0;
    struct span rest = bytes_span(fill.rows);
    for (struct accounted_row row; accounted_row_next(&rest, &row);) {
        ended += row.end_time && row.end_time <= fill.window.to;
        /* Any other ending may have been followed by a requeue into a hold. */
        if (!row.end_time || row.state == PB_ENUM(JOB_STATE, COMPLETED))
            g_hash_table_remove(fill.unfinished, GUINT_TO_POINTER(row.job_id));
    }
    int64_t seconds = fill.window.to - fill.window.from;
    if (fill.stage == STAGE_WINDOW && (seconds >= fill.slice_seconds || ended > SLICE_ROWS))
        resize_slices(seconds * SLICE_ROWS / MAX(ended, SLICE_ROWS / SLICE_GROWTH));
    store_stage((struct period){0});
}

static void ask_for_stage(void)
{
    PB(JobState) unstarted_endings[] = {PB_ENUM(JOB_STATE, CANCELLED), PB_ENUM(JOB_STATE, FAILED),
                                        PB_ENUM(JOB_STATE, DEADLINE)};
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *owner = g_strdup_printf("%u", journal.service->uid);
    PB(GetAccountingRequest) request = PB_INIT(GET_ACCOUNTING_REQUEST);
    request.all_runs = true;
    request.users = &owner;
    request.n_users = is_personal();
    request.start_time = fill.window.from;
    if (fill.stage == STAGE_IDS) {
        GHashTableIter each;
        g_hash_table_iter_init(&each, fill.unfinished);
        for (void *id; ids->len < IDS_PER_QUERY && g_hash_table_iter_next(&each, &id, NULL);) {
            g_ptr_array_add(ids, g_strdup_printf("%u", GPOINTER_TO_UINT(id)));
            g_hash_table_iter_remove(&each);
        }
        request.ids = (char **)ids->pdata;
        request.n_ids = ids->len;
        request.start_time = journal_horizon();
    } else {
        request.end_time = fill.window.to + 1;
        request.states = unstarted_endings;
        request.n_states = fill.stage == STAGE_ENDED ? G_N_ELEMENTS(unstarted_endings) : 0;
    }
    struct question how = {.asker = journal.service->uid, .background = true};
    accounted_rows_ask(journal.service, &request, how, on_rows, NULL);
}

static void advance(enum stage stage)
{
    fill.stage = stage;
    if (stage == STAGE_LIST_OPEN) {
        store_stage((struct period){0});
    } else if (stage != STAGE_COVER) {
        ask_for_stage();
    } else if (fill.backlog_possible) {
        fill.backlog_possible = false;
        give_up_slice("slurmdbd has just come back, and may not have caught up");
    } else {
        g_clear_pointer(&fill.problem, g_free);
        store_stage(fill.covers);
    }
}

static bool note_unfinished(const struct job *job, void *context G_GNUC_UNUSED)
{
    if (!job->final)
        g_hash_table_insert(fill.unfinished, GUINT_TO_POINTER(job->job_id),
                            GUINT_TO_POINTER(waiting_digest(job)));
    return true;
}

static void begin_slice(struct period window, struct period covers, enum stage first)
{
    fill.window = window;
    fill.covers = covers;
    fill.busy = 0;
    g_hash_table_remove_all(fill.unfinished);
    if (first == STAGE_LIST_OPEN)
        store_each_held(journal.service->store, note_unfinished, NULL);
    advance(first);
}

/* The last second up to which the store and accounting between them know of every job. */
static int64_t knowable_until(void)
{
    usec_t verified = MAX(store_verified(journal.service->store), fill.proven);
    return verified ? MIN(wall_time(verified) - 1, time(NULL) - ACCOUNTING_LAG_SECONDS) : 0;
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                     void *context G_GNUC_UNUSED)
{
    int64_t now = time(NULL), covered = covered_until(), knowable = knowable_until();
    bool wants_newer = fill.wanted.to > covered;
    bool is_due = !is_personal() && now - covered >= CATCH_UP_SECONDS;
    struct period gap;
    if (!journal.service->cluster.has_accounting) {
        timer_set(fill.timer, CATCH_UP_SECONDS * SECOND);
    } else if (knowable > covered && (is_due || (wants_newer && knowable >= fill.wanted.to))) {
        int64_t from = MAX(covered - OVERLAP_SECONDS, knowable - fill.slice_seconds);
        begin_slice((struct period){from, now}, (struct period){from, knowable}, STAGE_LIST_OPEN);
    } else if (next_gap(&gap)) {
        gap.from = MAX(gap.from, gap.to - fill.slice_seconds);
        begin_slice(gap, gap, STAGE_WINDOW);
    } else if (!is_personal()) {
        timer_set(fill.timer, MAX(covered + CATCH_UP_SECONDS - now, RETRY / SECOND) * SECOND);
    }
}

void fill_note_proof(usec_t proven)
{
    fill.proven = MAX(fill.proven, proven);
}

void fill_want(struct period wanted)
{
    if (is_hurried())
        wanted.from = MIN(wanted.from, fill.wanted.from);
    wanted.to = MAX(wanted.to, fill.wanted.to);
    wanted.to = MIN(wanted.to, MAX(knowable_until(), covered_until()));
    bool was_hurried = is_hurried();
    fill.wanted = wanted;
    bool cut_pause = is_hurried() && !was_hurried && !fill.problem;
    if (fill.stage == STAGE_IDLE && (cut_pause || !evtimer_pending(fill.timer, NULL)))
        timer_set(fill.timer, 0);
}

bool fill_is_under_way(void)
{
    struct period gap;
    return journal.service->cluster.has_accounting && (!covered_until() || next_gap(&gap));
}

const char *fill_problem(void)
{
    return fill.problem;
}

/* A proxy that has just started has live status to serve, so the first slice waits for a caller
 * who needs it, or for the first catch-up. */
void fill_start(void)
{
    fill.slice_seconds = FIRST_SLICE_SECONDS;
    fill.unfinished = g_hash_table_new(NULL, NULL);
    fill.timer = evtimer_new(journal.service->loop, on_timer, NULL);
    if (!is_personal())
        timer_set(fill.timer, CATCH_UP_SECONDS * SECOND);
}

void fill_stop(void)
{
    g_clear_pointer(&fill.timer, event_free);
    g_clear_pointer(&fill.problem, g_free);
    if (fill.stage != STAGE_LIST_OPEN) /* the writer still has it */
        g_clear_pointer(&fill.unfinished, g_hash_table_unref);
}
