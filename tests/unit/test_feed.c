/* The stream promise, on seeded random histories: whatever a reader's pace, and however often it
 * resumes, it sees each job's states in order, no false ending, and in the end every ending. */
#include "tests/unit/support/world.h"

enum {
    JOBS = 60,
    READERS = 6,
    USERS = 3,
    SEEDS = 200
};

struct seen {
    uint32_t progress; /* 0 until the job is first reported */
    bool final;
};

struct reader {
    struct world *world;
    struct feed *feed;
    struct feed_plan plan;
    struct job_ref refs[JOBS];
    uint32_t user;
    uint64_t cursor;
    bool has_cursor, woken, running_only;
    int room;
    struct seen seen[JOBS + 1];
};

static uint32_t progress_of(uint32_t restarts, PB(JobState) state)
{
    return restarts * 16 + state;
}

static bool take(void *context, const struct feed_item *item)
{
    struct reader *reader = context;
    const struct finding *finding = item->finding;
    assert_int_not_equal(finding->outcome, OUTCOME(NOT_FOUND));
    assert_int_not_equal(finding->outcome, OUTCOME(LOST));
    if (finding->job) {
        const struct model_job *truth = reader->world->jobs->pdata[finding->family->id - 1];
        struct seen *seen = &reader->seen[truth->id];
        uint32_t progress =
            progress_of((uint32_t)job_peek(finding->packed, JOB_FIELD_RESTARTS), state_of(finding));
        assert_in_range(progress, seen->progress, progress_of(truth->restarts, truth->state));
        assert_true(!finding->final || state_of(finding) == truth->state);
        assert_true(reader->plan.all_jobs || item->ref != SIZE_MAX || truth->uid == reader->user);
        *seen = (struct seen){progress, finding->final};
    }
    return --reader->room > 0;
}

static enum feed_match match(void *context, const struct job *job)
{
    const struct reader *reader = context;
    return reader->running_only && job->state != STATE(RUNNING) ? FEED_UNMATCHED : FEED_MATCHED;
}

static void wake(void *context)
{
    ((struct reader *)context)->woken = true;
}

/* As the clients do: after a new snapshot, follow by id what was known and is unfinished. */
static void reopen(struct reader *reader, bool resume)
{
    feed_free(reader->feed);
    for (uint32_t id = 1; id <= JOBS; id++)
        if (reader->seen[id].progress && !reader->seen[id].final && !resume)
            reader->refs[id - 1].id = id;
    reader->plan.ref_count = JOBS;
    reader->plan.viewpoint.since = reader->world->now;
    reader->feed = feed_new(reader->world->store, &reader->plan);
    reader->woken = true;
    if (resume && !(reader->has_cursor && feed_resume(reader->feed, reader->cursor)))
        reopen(reader, false);
}

static bool take_valid(void *context, const struct feed_item *item)
{
    return !item->finding || take(context, item);
}

static void read_some(struct reader *reader, int room)
{
    reader->room = room;
    enum feed_status status =
        reader->woken ? feed_read(reader->feed, take_valid, reader) : FEED_DRAINED;
    reader->woken = status != FEED_DRAINED;
    if (status == FEED_DRAINED) {
        reader->cursor = feed_cursor(reader->feed);
        reader->has_cursor = true;
    } else if (status == FEED_RESTARTED) {
        reopen(reader, false);
    }
}

static void change_a_job(struct world *world, GRand *random)
{
    guint pick = (guint)g_rand_int_range(random, 0, JOBS);
    if (pick >= world->jobs->len) {
        world_submit(world, (uint32_t)g_rand_int_range(random, 0, USERS));
        return;
    }
    struct model_job *job = world->jobs->pdata[pick];
    if (job_state_ended(job->state)) {
        job->purged = true;
    } else if (job->state == STATE(PENDING)) {
        job->state = STATE(RUNNING);
    } else if (g_rand_boolean(random)) {
        job->state = g_rand_boolean(random) ? STATE(COMPLETED) : STATE(FAILED);
    } else {
        job->state = STATE(PENDING);
        job->restarts++;
        job->submitted++;
    }
}

/* Asks about the ids that a reader follows, as its stream would. */
static void settle(struct reader *reader)
{
    for (uint32_t id = 1; id <= JOBS; id++) {
        g_autofree char *text = g_strdup_printf("%u", id);
        if (reader->refs[id - 1].id && !reader->seen[id].final)
            world_get(reader->world, text);
        feed_retry(reader->feed);
        read_some(reader, JOBS * 2);
    }
}

static void play(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct world *world = world_new(4 * SECOND, true, seed % 2 ? 5 : 1000);
    struct reader readers[READERS] = {0};
    world->has_states = seed % 3 == 0;
    for (uint32_t i = 0; i < READERS; i++) {
        struct reader *reader = &readers[i];
        *reader = (struct reader){.world = world, .user = i % USERS, .running_only = i % 4 == 3};
        reader->plan = (struct feed_plan){.refs = reader->refs,
                                          .users = &reader->user,
                                          .user_count = 1,
                                          .all_jobs = i % 2,
                                          .match = match,
                                          .wake = wake,
                                          .context = reader};
        reopen(reader, false);
    }
    for (int step = 0; step < 800; step++) {
        struct reader *reader = &readers[g_rand_int_range(random, 0, READERS)];
        change_a_job(world, random);
        world->controller_down = g_rand_int_range(random, 0, world->controller_down ? 2 : 60) == 1;
        world_run(world, g_rand_int_range(random, 1, 400) * MSEC);
        if (g_rand_int_range(random, 0, 25) == 0)
            reopen(reader, true);
        else if (reader != readers || step % 5 == 0)
            read_some(reader, g_rand_int_range(random, 1, 6));
    }
    world->controller_down = false;
    for (guint i = 0; i < world->jobs->len; i++) {
        struct model_job *job = world->jobs->pdata[i];
        job->state = job_state_ended(job->state) ? job->state : STATE(CANCELLED);
    }
    world_run(world, 10 * SECOND);
    for (int i = 0; i < READERS; i++) {
        settle(&readers[i]);
        settle(&readers[i]);
        for (uint32_t id = 1; id <= world->jobs->len; id++) {
            const struct model_job *job = world->jobs->pdata[id - 1];
            bool concerned = readers[i].plan.all_jobs || job->uid == readers[i].user;
            bool owed = readers[i].seen[id].progress ||
                        (concerned && !job->purged && !readers[i].running_only);
            if (owed && !readers[i].seen[id].final)
                fail_msg("seed %u: reader %d never saw job %u end", seed, i, id);
        }
        feed_free(readers[i].feed);
    }
    world_free(world);
}

static void no_ending_is_lost_invented_or_out_of_order(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= SEEDS; seed++)
        play(seed);
}

static bool note_outcome(void *context, const struct feed_item *item)
{
    *(PB(Outcome) *)context = item->finding->outcome;
    return true;
}

static void a_watcher_is_not_told_of_another_job_with_its_id(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, true, 100);
    struct model_job *job = world_submit(world, 1);
    struct reader reader = {.refs = {{.id = 1}}};
    struct feed_plan plan = {.refs = reader.refs, .ref_count = 1, .wake = wake, .context = &reader};
    struct feed *feed = feed_new(world->store, &plan);
    PB(Outcome) outcome = 0;
    world_run(world, SECOND);
    feed_read(feed, note_outcome, &outcome);
    assert_int_equal(outcome, OUTCOME(FOUND));
    job->submitted += 5;
    job->state = STATE(COMPLETED);
    world_run(world, 2 * SECOND);
    feed_read(feed, note_outcome, &outcome);
    assert_int_equal(outcome, OUTCOME(LOST));
    feed_free(feed);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_ending_is_lost_invented_or_out_of_order),
        cmocka_unit_test(a_watcher_is_not_told_of_another_job_with_its_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
