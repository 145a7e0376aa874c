/* What the store says of jobs that Slurm no longer has, or never had. */
#include "cache/pack.h"
#include "tests/unit/support/world.h"

#define assert_answer(world, id, wanted_outcome, wanted_state, wanted_final)                       \
    do {                                                                                           \
        struct finding found = world_get(world, id);                                               \
        assert_int_equal(found.outcome, OUTCOME(wanted_outcome));                                  \
        assert_int_equal(state_of(&found), STATE(wanted_state));                                   \
        assert_int_equal(found.final, wanted_final);                                               \
    } while (0)

static void an_outage_is_neither_an_ending_nor_an_absence(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, true, 100);
    world_submit(world, 1)->state = STATE(RUNNING);
    assert_answer(world, "2", NOT_FOUND, UNSPECIFIED, false);
    world->controller_down = true;
    world_run(world, 3600 * SECOND);
    assert_answer(world, "1", FOUND, RUNNING, false);
    assert_answer(world, "2", UNAVAILABLE, UNSPECIFIED, false);
    world->controller_down = false;
    assert_answer(world, "2", NOT_FOUND, UNSPECIFIED, false);
    world_free(world);
}

static void a_vanished_job_waits_for_accounting_to_catch_up(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(2 * SECOND, true, 100);
    struct model_job *job = world_submit(world, 1);
    assert_answer(world, "1", FOUND, PENDING, false);
    job->state = STATE(FAILED);
    job->purged = true;
    world->backlog = 5;
    world_run(world, 600 * SECOND);
    assert_answer(world, "1", UNAVAILABLE, PENDING, false);
    assert_answer(world, "7", UNAVAILABLE, UNSPECIFIED, false);
    world->backlog = 0;
    world_run(world, 3 * SECOND);
    assert_answer(world, "1", FOUND, FAILED, true);
    assert_answer(world, "7", NOT_FOUND, UNSPECIFIED, false);
    world_free(world);
}

static void no_job_stays_running_for_ever(void **state G_GNUC_UNUSED)
{
    for (int accounting = 0; accounting < 2; accounting++) {
        struct world *world = world_new(2 * SECOND, accounting, 100);
        struct model_job *job = world_submit(world, 1);
        job->state = STATE(RUNNING);
        assert_answer(world, "1", FOUND, RUNNING, false);
        job->purged = true;
        world_run(world, 20 * SECOND);
        assert_answer(world, "1", LOST, UNSPECIFIED, true);
        world_free(world);
    }
}

static void
a_task_that_leaves_the_range_was_cancelled_unless_it_may_have_run(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, false, 100);
    struct model_job *array = world_submit_array(world, "0-99999");
    assert_answer(world, "1_5", FOUND, PENDING, false);
    assert_int_equal(world->store->held_records, 1);
    taskset_remove(array->pending, 5);
    world_run(world, 2 * SECOND);
    assert_answer(world, "1_5", FOUND, CANCELLED, true);
    world->controller_down = true;
    world_run(world, 400 * SECOND);
    taskset_remove(array->pending, 6);
    world->controller_down = false;
    world_run(world, 5 * SECOND);
    assert_answer(world, "1_6", LOST, UNSPECIFIED, true);
    assert_answer(world, "1_[5-6]", FOUND, CANCELLED, true);
    assert_answer(world, "1_[5-7]", FOUND, PENDING, false);
    assert_answer(world, "1_100000", NOT_FOUND, UNSPECIFIED, false);
    world_free(world);
}

static void an_array_still_counts_its_purged_tasks(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, false, 100);
    struct model_job *array = world_submit_array(world, "1-3");
    for (uint32_t task = 1; task <= 3; task++) {
        assert_answer(world, "1", FOUND, PENDING, false);
        taskset_remove(array->pending, task);
        taskset_remove(array->done, task - 1);
        taskset_add(array->done, task);
        world_run(world, 2 * SECOND);
    }
    assert_answer(world, "1", FOUND, COMPLETED, true);
    assert_int_equal(world_get(world, "1").summary->total, 3);
    assert_int_equal(world->store->held_records, 1);
    world_free(world);
}

static void an_array_seen_late_is_no_success_without_accounting(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, false, 100);
    taskset_add(world_submit_array(world, "")->done, 9);
    world->now += 600 * SECOND;
    assert_int_equal(world_get(world, "1").outcome, OUTCOME(LOST));
    assert_answer(world, "1_9", FOUND, COMPLETED, true);
    world_free(world);
}

static void an_array_recalled_in_part_is_not_final_and_reaches_filters(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, false, 100);
    struct model_job *array = world_submit_array(world, "2");
    g_autoptr(GByteArray) packed = g_byte_array_new();
    PB(Job) task = PB_INIT(JOB);
    task.state = STATE(COMPLETED);
    task.final = true;
    task.kind = PB_ENUM(JOB_KIND, ARRAY_TASK);
    task.parent_id = task.index = task.uid = 1;
    task.submit_time = array->submitted;
    pack_fields(packed, &task.base);
    taskset_add(array->done, 1);
    store_recall(world->store, span_of_array(packed), world->now);
    store_recall_done(world->store);
    world->controller_down = true;
    assert_answer(world, "1", UNAVAILABLE, UNSPECIFIED, false);
    world->controller_down = false;
    world_run(world, 2 * SECOND);
    assert_answer(world, "1", FOUND, PENDING, false);
    assert_int_equal(world->store->changes.live, 2);
    taskset_remove(array->pending, 2);
    taskset_add(array->done, 2);
    world_run(world, 2 * SECOND);
    assert_answer(world, "1", FOUND, COMPLETED, true);
    world_free(world);
}

static void a_passing_backlog_does_not_make_a_miss_uncertain(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, true, 100);
    struct need need;
    struct finding finding;
    const struct job_ref ref = {.id = 7};
    world->backlog = 1;
    world_ask(world, &need, &ref);
    world_run(world, 500 * MSEC);
    assert_non_null(need.link.data);
    world->backlog = 0;
    world_run(world, 500 * MSEC);
    look_up(world->store, &ref, &need.viewpoint, &finding);
    assert_int_equal(finding.outcome, OUTCOME(NOT_FOUND));
    world_free(world);
}

static void an_id_that_passed_to_another_user_does_not_keep_its_ending(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(300 * SECOND, true, 100);
    struct model_job *job = world_submit(world, 1);
    job->state = STATE(FAILED);
    assert_answer(world, "1", FOUND, FAILED, true);
    world_run(world, 2 * SECOND);
    *job = (struct model_job){.id = 1, .uid = 2, .state = STATE(PENDING)};
    merge_user_done(world->store, 1, (struct reply_time){world->now, world->now});
    assert_answer(world, "1", FOUND, PENDING, false);
    world_free(world);
}

static void finished_jobs_and_misses_take_bounded_memory(void **state G_GNUC_UNUSED)
{
    struct world *world = world_new(2 * SECOND, true, 50);
    for (uint32_t i = 0; i < 300; i++) {
        struct model_job *job = world_submit(world, 1);
        job->state = STATE(COMPLETED);
        world_run(world, 2 * SECOND);
        job->purged = true;
        g_autofree char *unknown = g_strdup_printf("%u", 1000 + i);
        assert_answer(world, unknown, NOT_FOUND, UNSPECIFIED, false);
    }
    assert_in_range(g_hash_table_size(world->store->families), 50, 52);
    assert_int_equal(g_hash_table_size(world->store->misses), 50);
    assert_answer(world, "1", FOUND, COMPLETED, true);
    world_free(world);
}

static void task_lists_are_written_as_they_are_read(void **state G_GNUC_UNUSED)
{
    static const char *const lists[] = {"", "0", "1-2", "1,3,5", "1-99:7", "0-63,65,127-4000000"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autoptr(TaskSet) tasks = taskset_parse(span_of_text(lists[i]));
        g_autofree char *written = taskset_format(tasks);
        assert_string_equal(written, lists[i]);
    }
}

static void malformed_ids_are_refused(void **state G_GNUC_UNUSED)
{
    static const char *const ids[] = {
        "",       "0",    "-1",        "1x", "4294967296", "1_", "1_[]",  "1_[2-1]",
        "1_[1,]", "1_[1", "1_[1-9:0]", "1+", "1.batch",    "1;", "1;a b", "1_4000001"};
    struct job_ref ref;
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        assert_non_null(job_ref_parse(ids[i], &ref));
    assert_null(job_ref_parse("12_[1-9:2,20%4];west", &ref));
    assert_int_equal(ref.tasks_length, strlen("1-9:2,20"));
    assert_string_equal(ref.cluster, "west");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outage_is_neither_an_ending_nor_an_absence),
        cmocka_unit_test(a_vanished_job_waits_for_accounting_to_catch_up),
        cmocka_unit_test(no_job_stays_running_for_ever),
        cmocka_unit_test(a_task_that_leaves_the_range_was_cancelled_unless_it_may_have_run),
        cmocka_unit_test(an_array_still_counts_its_purged_tasks),
        cmocka_unit_test(an_array_seen_late_is_no_success_without_accounting),
        cmocka_unit_test(finished_jobs_and_misses_take_bounded_memory),
        cmocka_unit_test(task_lists_are_written_as_they_are_read),
        cmocka_unit_test(malformed_ids_are_refused),
        cmocka_unit_test(an_id_that_passed_to_another_user_does_not_keep_its_ending),
        cmocka_unit_test(an_array_recalled_in_part_is_not_final_and_reaches_filters),
        cmocka_unit_test(a_passing_backlog_does_not_make_a_miss_uncertain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
