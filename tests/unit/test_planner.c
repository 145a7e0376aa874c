/* What the planner asks of Slurm, and what clients get for it. */
#include "cache/summary.h"
#include "tests/unit/support/world.h"

static struct world *world_with(uint32_t jobs, uint32_t jobs_a_user, bool has_states)
{
    struct world *world = world_new(300 * SECOND, true, 100000);
    world->has_states = has_states;
    for (uint32_t i = 0; i < jobs; i++)
        world_submit(world, i / jobs_a_user);
    world_run(world, SECOND);
    memset(world->calls, 0, sizeof world->calls);
    world->spent = 0;
    return world;
}

static void an_idle_proxy_only_sweeps(void **state G_GNUC_UNUSED)
{
    struct world *world = world_with(100, 10, false);
    world_run(world, 1000 * SECOND);
    assert_int_equal(world->calls[LOAD_TABLE], 4);
    assert_int_equal(world->calls[LOAD_IDS] + world->calls[LOAD_USER], 0);
    world_free(world);
}

static void requests_that_wait_together_share_their_calls(void **state G_GNUC_UNUSED)
{
    enum {
        CLIENTS = 1000
    };
    struct world *world = world_with(CLIENTS, 10, false);
    g_autofree struct need *needs = g_new(struct need, CLIENTS);
    g_autofree struct job_ref *refs = g_new0(struct job_ref, CLIENTS);
    for (uint32_t i = 0; i < CLIENTS; i++) {
        struct model_job *job = world_submit(world, 1);
        job->state = STATE(COMPLETED);
        job->purged = true;
        refs[i].id = job->id;
    }
    for (uint32_t i = 0; i < CLIENTS; i++)
        world_ask(world, &needs[i], &refs[i]);
    world_run(world, SECOND);
    assert_int_equal(world->waiting.needs.length, 0);
    assert_int_equal(world->accounting_calls, 1);
    assert_int_equal(world->calls[LOAD_TABLE], 1);
    assert_true(world_get(world, "1500").final);
    assert_int_equal(world->accounting_calls, 1);
    world_free(world);
}

static void ignore(struct subscription *subscription G_GNUC_UNUSED)
{
}

/* Watchers of 1,000 jobs of 10 owners, lists, new jobs and a flood of unknown ids, all at once. */
static void keeps_budget_and_pace(uint32_t jobs, bool has_states, usec_t oldest_allowed)
{
    enum {
        WATCHED = 1000,
        STEPS = 6000
    };
    struct world *world = world_with(jobs, 500, has_states);
    g_autofree struct subscription *watches = g_new0(struct subscription, WATCHED);
    g_autofree struct need *needs = g_new0(struct need, STEPS);
    g_autofree struct job_ref *refs = g_new0(struct job_ref, STEPS);
    for (uint32_t i = 0; i < WATCHED; i++) {
        watches[i].notify = ignore;
        subscribe(&world->store->subscriptions, &watches[i], TOPIC_ID, i * 5 + 1);
    }
    usec_t began = world->now;
    for (uint32_t step = 0; step < STEPS; step++) {
        refs[step].id = step % 10 ? 9000000 + step : world_submit(world, 9999)->id;
        world_ask(world, &needs[step], step % 10 == 5 ? NULL : &refs[step]);
        needs[step].asker = step % 3;
        world_run(world, 10 * MSEC);
        /* A list is proven within half a second, and waits for freshness no longer than it may. */
        if (step >= 160 && step % 10 == 5) {
            assert_null(needs[step - 160].link.data);
            assert_false(needs[step - 50].lacks & LACK_PROOF);
            assert_non_null(store_family(world->store, refs[step - 55].id));
        }
        const struct family *watched = store_family(world->store, step % WATCHED * 5 + 1);
        assert_in_range(world->now - store_family_verified(world->store, watched), 0,
                        step < 200 ? FOREVER : oldest_allowed);
    }
    assert_in_range(world->spent, 0, (world->now - began) / 20);
    world_run(world, PROOF_PATIENCE);
    world_free(world);
}

static void keeps_the_budget_on_a_small_table(void **state G_GNUC_UNUSED)
{
    keeps_budget_and_pace(10000, false, 1150 * MSEC);
}

static void keeps_the_budget_on_a_large_table(void **state G_GNUC_UNUSED)
{
    keeps_budget_and_pace(100000, false, 1950 * MSEC);
}

static void states_alone_show_a_change_without_a_full_load(void **state G_GNUC_UNUSED)
{
    struct world *world = world_with(100000, 500, true);
    struct subscription everything = {ignore};
    subscribe(&world->store->subscriptions, &everything, TOPIC_ALL, 0);
    world_run(world, 2 * SECOND);
    unsigned loads = world->calls[LOAD_TABLE];
    ((struct model_job *)world->jobs->pdata[776])->state = STATE(FAILED);
    world_run(world, 1100 * MSEC);
    assert_true(store_family(world->store, 777)->only->final);
    assert_int_equal(world->calls[LOAD_TABLE], loads);
    assert_in_range(world->now - world->store->verified, 0, SECOND);
    world_free(world);
}

static void slow_calls_starve_no_lane(void **state G_GNUC_UNUSED)
{
    enum {
        WATCHED = 200
    };
    struct world *world = world_with(100000, 500, false);
    g_autofree struct subscription *watches = g_new0(struct subscription, WATCHED);
    for (uint32_t i = 0; i < WATCHED; i++) {
        watches[i].notify = ignore;
        subscribe(&world->store->subscriptions, &watches[i], TOPIC_ID, i * 500 + 1);
    }
    world->latency = 300 * MSEC;
    world_run(world, 20 * SECOND);
    ((struct model_job *)world->jobs->pdata[776])->state = STATE(FAILED);
    world_get(world, "777");
    world_run(world, 3 * SECOND);
    assert_true(store_family(world->store, 777)->only->final);
    world_free(world);
}

static void a_slow_controller_is_not_asked_for_its_backlog_for_ever(void **state G_GNUC_UNUSED)
{
    struct world *world = world_with(1, 1, false);
    struct model_job *job = world->jobs->pdata[0];
    job->state = STATE(FAILED);
    job->purged = true;
    world->latency = SECOND;
    world_run(world, 300 * SECOND);
    assert_true(store_family(world->store, 1)->only->final);
    assert_int_equal(world->calls[LOAD_BACKLOG], 1);
    world_free(world);
}

static void a_costly_scan_is_made_less_often(void **state G_GNUC_UNUSED)
{
    enum {
        WATCHED = 1000
    };
    struct world *world = world_with(100000, 500, false);
    g_autofree struct subscription *watches = g_new0(struct subscription, WATCHED);
    world->scan_time = 20 * MSEC;
    for (uint32_t i = 0; i < WATCHED; i++) {
        watches[i].notify = ignore;
        subscribe(&world->store->subscriptions, &watches[i], TOPIC_ID, i * 5 + 1);
    }
    assert_int_equal(planner_watches_starved(world->planner, world->now), FOREVER);
    world_run(world, 60 * SECOND);
    assert_in_range(world->calls[LOAD_USER] * world->scan_time, SECOND, 60 * SECOND / 20);
    assert_in_range(planner_watches_starved(world->planner, world->now), 1, world->now - SECOND);
    world_free(world);
}

static void one_users_flood_gets_few_proofs_and_delays_nobody(void **state G_GNUC_UNUSED)
{
    struct world *world = world_with(100, 10, false);
    struct need flood[16] = {0};
    struct need other;
    for (int step = 0; step < 10000; step++) {
        for (size_t i = 0; i < G_N_ELEMENTS(flood); i++)
            if (!flood[i].link.data)
                world_ask(world, &flood[i], NULL);
        world_run(world, MSEC);
    }
    assert_in_range(world->calls[LOAD_COUNTER], 10, 100);
    world_ask(world, &other, NULL);
    other.asker = 1;
    world_run(world, 30 * MSEC);
    assert_null(other.link.data);
    world_run(world, SECOND);
    world_free(world);
}

/* Nothing but hints refreshes the watched job within these tests. */
static struct world *world_watching(struct subscription *watch, const char *tasks)
{
    struct world *world = world_new(0, true, 100000);
    world_set_ttl(world, 3600 * SECOND);
    struct model_job *job = world_submit_array(world, tasks);
    world_run(world, SECOND);
    *watch = (struct subscription){ignore};
    subscribe(&world->store->subscriptions, watch, TOPIC_ID, job->id);
    return world;
}

static void end_task(struct world *world, uint32_t task)
{
    struct model_job *job = world->jobs->pdata[0];
    taskset_add(job->done, task);
    taskset_remove(job->pending, task);
    planner_hint(world->planner, 5000 + task, job->id, world->now);
}

static void each_hint_is_followed_at_once_by_one_call(void **state G_GNUC_UNUSED)
{
    struct subscription watch;
    struct world *world = world_watching(&watch, "0-39");
    for (uint32_t task = 0; task < 40; task++) {
        end_task(world, task);
        world_run(world, 30 * MSEC);
        assert_true(family_part(store_family(world->store, 1), task)->final);
        world_run(world, task * 97 * MSEC);
    }
    assert_int_equal(world->calls[LOAD_IDS] + world->calls[LOAD_USER], 40);
    world_free(world);
}

static void a_hinted_job_is_followed_through_a_long_clean_up(void **state G_GNUC_UNUSED)
{
    struct subscription watch;
    struct world *world = world_watching(&watch, "0");
    struct model_job *job = world->jobs->pdata[0];
    job->completing = true;
    end_task(world, 0);
    world_run(world, 30 * SECOND);
    job->completing = false;
    world_run(world, 30 * SECOND);
    assert_true(store_family(world->store, 1)->summary->final);
    assert_in_range(world->calls[LOAD_IDS] + world->calls[LOAD_USER], 1, 20);
    world_free(world);
}

static void a_failed_load_is_paid_for(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, true, 100000);
    struct call_report timed_out = {.failed = true, .calls = 1};
    world_run(world, SECOND);
    world->now += 300 * SECOND;
    usec_t wake = FOREVER;
    assert_int_equal(planner_next(world->planner, world->now, &wake)->kind, LOAD_COUNTER);
    planner_done(world->planner, &(struct call_report){0},
                 (struct reply_time){world->now, world->now});
    assert_int_equal(planner_next(world->planner, world->now, &wake)->kind, LOAD_TABLE);
    planner_done(world->planner, &timed_out,
                 (struct reply_time){world->now, world->now + 15 * SECOND});
    world->now += 15 * SECOND;
    world->calls[LOAD_TABLE] = 0;
    world_run(world, 3 * SECOND);
    assert_int_equal(world->calls[LOAD_TABLE], 0);
    world_run(world, 60 * SECOND);
    assert_int_equal(world->calls[LOAD_TABLE], 1);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_proxy_only_sweeps),
        cmocka_unit_test(each_hint_is_followed_at_once_by_one_call),
        cmocka_unit_test(a_hinted_job_is_followed_through_a_long_clean_up),
        cmocka_unit_test(a_failed_load_is_paid_for),
        cmocka_unit_test(one_users_flood_gets_few_proofs_and_delays_nobody),
        cmocka_unit_test(a_costly_scan_is_made_less_often),
        cmocka_unit_test(slow_calls_starve_no_lane),
        cmocka_unit_test(a_slow_controller_is_not_asked_for_its_backlog_for_ever),
        cmocka_unit_test(requests_that_wait_together_share_their_calls),
        cmocka_unit_test(keeps_the_budget_on_a_small_table),
        cmocka_unit_test(keeps_the_budget_on_a_large_table),
        cmocka_unit_test(states_alone_show_a_change_without_a_full_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
