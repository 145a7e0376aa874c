#include "server/journal/observe.h"

#include "cache/store.h"
#include "server/journal/journal.h"
#include "server/journal/record.h"

#include <event2/event.h>

#define FLUSH_DELAY (200 * MSEC)
#define TICK (5 * SECOND)
#define MOST_BYTES ((size_t)128 << 20)

/* Between sweeps further apart than this, too much may have been missed even where Slurm keeps
 * finished jobs for longer. */
#define LONGEST_SILENCE (900 * SECOND)

struct batch {
    struct journal_task task;
    int64_t interrupted;  /* when observation last stopped, if this batch begins it anew */
    GArray *observations; /* with only the sizes of their records */
    /* The records, end to end. Apart, they would leave holes between the store's own. */
    GByteArray *records;
    size_t most_bytes;
};

static struct {
    struct batch *gathering;
    struct event *soon, *tick;
    bool running, writing;
    bool broken;     /* observations were lost, so the next batch starts from the whole store */
    usec_t verified; /* the latest sweep that has been written */
    /* The same on the wall clock, or the last second covered before a restart. */
    int64_t last_known;
} state;

static void run_batch(struct journal_task *task, struct db *db)
{
    const struct batch *batch = (struct batch *)task;
    if (batch->interrupted)
        record_interruption(db, batch->interrupted);
    const uint8_t *record = batch->records->data;
    for (unsigned i = 0; i < batch->observations->len; i++) {
        struct observation seen = g_array_index(batch->observations, struct observation, i);
        seen.packed.data = record;
        record += seen.packed.size;
        record_observed(db, &seen);
    }
}

static void flush_soon(void)
{
    if (!evtimer_pending(state.soon, NULL))
        timer_set(state.soon, FLUSH_DELAY);
}

static void free_batch(struct batch *batch)
{
    g_array_unref(batch->observations);
    g_byte_array_unref(batch->records);
    g_free(batch);
}

static void on_written(struct journal_task *task, const char *failure)
{
    state.writing = false;
    state.broken |= failure != NULL;
    if (!failure && task->covers.to)
        state.last_known = task->covers.to;
    free_batch((struct batch *)task);
    if (state.running && state.gathering && !failure)
        flush_soon();
}

static struct batch *gathering(void)
{
    if (!state.gathering) {
        state.gathering = g_new0(struct batch, 1);
        state.gathering->task = (struct journal_task){.run = run_batch, .done = on_written};
        state.gathering->observations = g_array_new(FALSE, FALSE, sizeof(struct observation));
        state.gathering->records = g_byte_array_new();
        state.gathering->most_bytes = MOST_BYTES;
    }
    return state.gathering;
}

static void gather(const struct job *job, bool gone)
{
    /* These ranges are the store's own, and no record of Slurm's. */
    if (job->part == PART_CANCELLED || job->part == PART_LOST)
        return;
    struct batch *batch = gathering();
    if (batch->records->len > batch->most_bytes) {
        state.broken = true;
        return;
    }
    struct observation seen = {
        .packed = {NULL, job->size},
        .time = time(NULL),
        .tasks = job_task_count(job),
        .gone = gone,
        .keep_runs = !journal.service->cluster.has_accounting,
    };
    g_array_append_val(batch->observations, seen);
    g_byte_array_append(batch->records, job->packed, job->size);
}

static bool is_waiting(const struct job *job)
{
    return job && (job->state == PB_ENUM(JOB_STATE, PENDING) ||
                   job->state == PB_ENUM(JOB_STATE, SUSPENDED));
}

static void on_change(const struct job *before, const struct job *after,
                      void *context G_GNUC_UNUSED)
{
    if (!state.running)
        return;
    bool was_held = before && before->standing == JOB_HELD;
    bool is_held = after && after->standing == JOB_HELD;
    if (journal.service->cluster.has_accounting && !is_waiting(before) && !is_waiting(after))
        return;
    if (is_held && (!was_held || before->revision != after->revision))
        gather(after, false);
    else if (was_held && !is_held && !before->final)
        gather(before, true);
    else
        return;
    flush_soon();
}

static bool gather_held(const struct job *job, void *context G_GNUC_UNUSED)
{
    if (!journal.service->cluster.has_accounting || is_waiting(job))
        gather(job, false);
    return true;
}

/* Without accounting, the time between two sweeps is covered if no job can have come and gone. */
static struct period newly_covered(void)
{
    const struct cluster *cluster = &journal.service->cluster;
    usec_t verified = store_verified(journal.service->store), previous = state.verified;
    if (cluster->has_accounting || verified <= previous)
        return (struct period){0};
    state.verified = verified;
    usec_t longest =
        cluster->min_job_age ? MIN(cluster->min_job_age, LONGEST_SILENCE) : LONGEST_SILENCE;
    bool unbroken = previous && verified - previous <= longest;
    return (struct period){wall_time(unbroken ? previous : verified) - 1, wall_time(verified) - 1};
}

static void flush(void)
{
    if (state.broken) {
        state.broken = false;
        state.verified = 0;
        gathering()->interrupted = state.last_known + 1;
        state.gathering->most_bytes += state.gathering->records->len;
        store_each_held(journal.service->store, gather_held, NULL);
    }
    struct period covers = newly_covered();
    if (!state.gathering && !covers.to)
        return;
    gathering()->task.covers = covers;
    state.writing = true;
    journal_write(&g_steal_pointer(&state.gathering)->task);
}

void observe_flush(void)
{
    if (!state.writing)
        flush();
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                     void *context G_GNUC_UNUSED)
{
    observe_flush();
}

void observe_start(void)
{
    state.last_known = periods_end(journal.coverage);
    state.running = true;
    state.broken = true;
    state.soon = evtimer_new(journal.service->loop, on_timer, NULL);
    state.tick = event_new(journal.service->loop, -1, EV_PERSIST, on_timer, NULL);
    timer_set(state.tick, TICK);
    store_observe(journal.service->store, on_change, NULL);
    flush();
}

void observe_stop(void)
{
    flush();
    state.running = false;
    event_free(state.soon);
    event_free(state.tick);
}
