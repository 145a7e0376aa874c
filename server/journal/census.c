#include "server/journal/census.h"

#include "cache/order.h"
#include "server/journal/periods.h"
#include "server/pool.h"

#include <stdlib.h>

#define NOT_ELIGIBLE PB_ENUM(HISTORY_STATE, NOT_ELIGIBLE)
#define PENDING PB_ENUM(HISTORY_STATE, PENDING)
#define RUNNING PB_ENUM(HISTORY_STATE, RUNNING)
#define SUSPENDED PB_ENUM(HISTORY_STATE, SUSPENDED)

/* The columns that every query of runs starts with. */
#define RUN_COLUMNS "run.submit, run.eligible, run.started, run.ended, run.class, run.tasks"

/* A suspension belongs to the run in which it began. */
#define SUSPENSION_OF_RUN                                                                          \
    "s.job_id = run.job_id AND run.started > 0 AND s.began >= run.started AND s.began < run.ended"

/* By how much each count differs from that at the instant before, so that a run costs the same
 * however many instants it spans. */
struct change {
    int32_t of[SUSPENDED + 1];
};

struct group {
    const char *name;
    struct change *changes; /* NULL until a run is counted */
    GArray *waits;
};

struct tally {
    struct census *census;
    GHashTable *groups;
    GPtrArray *group_of_class; /* by class id; NULL for a class that is not counted */
    size_t points;
};

/* When a run entered each stage and when it ended, never decreasing. */
struct course {
    int64_t submit, eligible, started, ended;
};

static char *keep_text(struct census *census, const char *text)
{
    return pool_keep(census->pool, g_strdup(text));
}

static void free_group(void *pointer)
{
    struct group *group = pointer;
    g_free(group->changes);
    g_array_unref(group->waits);
    g_free(group);
}

static struct group *group_named(struct tally *tally, const char *name)
{
    struct group *group = g_hash_table_lookup(tally->groups, name);
    if (!group) {
        group = g_new0(struct group, 1);
        group->name = keep_text(tally->census, name);
        group->waits = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_hash_table_insert(tally->groups, (void *)group->name, group);
    }
    return group;
}

static const char *group_name(const struct run_class *class, PB(HistoryGrouping) group_by)
{
    switch (group_by) {
    case PB_ENUM(HISTORY_GROUPING, PARTITION):
        return class->partition;
    case PB_ENUM(HISTORY_GROUPING, ACCOUNT):
        return class->account;
    case PB_ENUM(HISTORY_GROUPING, USER):
        return class->user;
    default:
        return "";
    }
}

static void read_classes(struct tally *tally, struct db *db)
{
    const struct census *census = tally->census;
    sqlite3_stmt *row = db_query(db,
                                 "SELECT id, uid, user, account, partition_name, mcs_label,"
                                 " observed FROM class ORDER BY id",
                                 "");
    while (db_next(db, row)) {
        struct run_class class = {
            .uid = sqlite3_column_int64(row, 1),
            .user = db_text(row, 2),
            .account = db_text(row, 3),
            .partition = db_text(row, 4),
            .mcs_label = db_text(row, 5),
            .observed = sqlite3_column_int(row, 6),
        };
        if (!census->counts(&class, census->context))
            continue;
        g_ptr_array_set_size(tally->group_of_class, sqlite3_column_int(row, 0));
        g_ptr_array_add(tally->group_of_class,
                        group_named(tally, group_name(&class, census->group_by)));
    }
}

static bool open_group(struct tally *tally, struct group *group)
{
    struct census *census = tally->census;
    if (group->changes)
        return true;
    tally->points += census->instants;
    if (tally->points > CENSUS_MOST_POINTS) {
        census->excess = "the series would have more than " G_STRINGIFY(
            CENSUS_MOST_POINTS) " points in all: choose a longer step or fewer groups";
        return false;
    }
    group->changes = g_new0(struct change, census->instants + 1);
    return true;
}

/* The group that the row's run counts in, or NULL. */
static struct group *group_of(struct tally *tally, sqlite3_stmt *row)
{
    unsigned class = sqlite3_column_int(row, 4);
    struct group *group =
        class < tally->group_of_class->len ? tally->group_of_class->pdata[class] : NULL;
    return group && open_group(tally, group) ? group : NULL;
}

static struct course course_of(sqlite3_stmt *row)
{
    int64_t eligible = sqlite3_column_int64(row, 1), started = sqlite3_column_int64(row, 2);
    struct course course = {.submit = sqlite3_column_int64(row, 0)};
    course.ended = MAX(sqlite3_column_int64(row, 3), course.submit);
    course.started = started ? CLAMP(started, course.submit, course.ended) : course.ended;
    course.eligible = eligible ? CLAMP(eligible, course.submit, course.started) : course.started;
    return course;
}

/* The index of the first instant that is not before `time`. */
static size_t instant_at(const struct census *census, int64_t time)
{
    if (time <= census->from)
        return 0;
    return MIN((time - census->from + census->step - 1) / census->step, census->instants);
}

static void count(const struct census *census, struct group *group, PB(HistoryState) state,
                  int64_t from, int64_t until, int32_t jobs)
{
    group->changes[instant_at(census, from)].of[state] += jobs;
    group->changes[instant_at(census, until)].of[state] -= jobs;
}

static void count_runs(struct tally *tally, struct db *db)
{
    const struct census *census = tally->census;
    sqlite3_stmt *row = db_query(db,
                                 "SELECT " RUN_COLUMNS
                                 " FROM run INDEXED BY run_by_end WHERE ended >= ? AND submit <= ?",
                                 "ii", census->from, census->to);
    while (!census->excess && db_next(db, row)) {
        struct group *group = group_of(tally, row);
        if (!group)
            continue;
        struct course run = course_of(row);
        int32_t jobs = sqlite3_column_int(row, 5);
        count(census, group, NOT_ELIGIBLE, run.submit, run.eligible, jobs);
        count(census, group, PENDING, run.eligible, run.started, jobs);
        count(census, group, RUNNING, run.started, run.ended, jobs);
        if (census->with_waits && run.started >= census->from && run.started <= census->to &&
            sqlite3_column_int64(row, 2) && periods_have(census->coverage, run.started)) {
            uint32_t wait = run.started - run.eligible;
            g_array_append_val(group->waits, wait);
        }
    }
}

static void count_suspensions(struct tally *tally, struct db *db)
{
    const struct census *census = tally->census;
    sqlite3_stmt *row = db_query(db,
                                 "SELECT " RUN_COLUMNS ", s.began, min(s.ended, run.ended)"
                                 " FROM suspension AS s CROSS JOIN run ON " SUSPENSION_OF_RUN
                                 " WHERE s.ended > s.began AND run.ended >= ? AND s.began <= ?",
                                 "ii", census->from, census->to);
    while (db_next(db, row)) {
        struct group *group = group_of(tally, row);
        if (!group)
            continue;
        int64_t began = sqlite3_column_int64(row, 6), ended = sqlite3_column_int64(row, 7);
        count(census, group, RUNNING, began, ended, -1);
        count(census, group, SUSPENDED, began, ended, 1);
    }
}

static PB(HistoryJob) *describe_job(struct census *census, sqlite3_stmt *row)
{
    struct course run = course_of(row);
    PB(HistoryJob) *job = pool_message(census->pool, &PB_FN(history_job__descriptor));
    if (census->from >= run.started) {
        job->state = sqlite3_column_int(row, 12) ? SUSPENDED : RUNNING;
    } else {
        job->state = census->from >= run.eligible ? PENDING : NOT_ELIGIBLE;
        job->reason = keep_text(census, db_text(row, 11));
    }
    job->count = sqlite3_column_int(row, 5);
    job->id = keep_text(census, db_text(row, 6));
    job->name = keep_text(census, db_text(row, 7));
    job->user = keep_text(census, db_text(row, 8));
    job->account = keep_text(census, db_text(row, 9));
    job->partition = keep_text(census, db_text(row, 10));
    job->submit_time = run.submit;
    job->eligible_time = sqlite3_column_int64(row, 1);
    job->start_time = sqlite3_column_int64(row, 2);
    job->end_time = run.ended == OPEN_END ? 0 : run.ended;
    return job;
}

static int compare_jobs(const void *left, const void *right)
{
    return strverscmp((*(PB(HistoryJob) *const *)left)->id, (*(PB(HistoryJob) *const *)right)->id);
}

static void list_jobs(struct tally *tally, struct db *db)
{
    struct census *census = tally->census;
    GPtrArray *jobs = g_ptr_array_new();
    sqlite3_stmt *row = db_query(
        db,
        "SELECT " RUN_COLUMNS ", run.id, name, user, account, partition_name,"
        " (SELECT reason FROM reason WHERE job_id = run.job_id AND seen BETWEEN run.submit AND ?1"
        "  ORDER BY seen DESC LIMIT 1),"
        " EXISTS (SELECT 1 FROM suspension AS s WHERE " SUSPENSION_OF_RUN
        "  AND s.began <= ?1 AND s.ended > ?1)"
        " FROM run INDEXED BY run_by_end CROSS JOIN class ON class.id = run.class"
        " WHERE run.ended > ?1 AND run.submit <= ?1",
        "i", census->from);
    while (!census->excess && db_next(db, row)) {
        if (group_of(tally, row))
            g_ptr_array_add(jobs, describe_job(census, row));
        if (jobs->len > CENSUS_MOST_JOBS)
            census->excess = "more than " G_STRINGIFY(
                CENSUS_MOST_JOBS) " jobs would be listed: choose users, accounts or partitions";
    }
    g_ptr_array_sort(jobs, compare_jobs);
    census->response.n_jobs = jobs->len;
    census->response.jobs = pool_keep(census->pool, g_ptr_array_free(jobs, FALSE));
}

static uint32_t percentile(const GArray *sorted, uint64_t percent)
{
    return sorted->len ? g_array_index(sorted, uint32_t, (sorted->len * percent + 99) / 100 - 1)
                       : 0;
}

static PB(WaitTimes) *describe_waits(struct census *census, GArray *seconds)
{
    g_array_sort(seconds, compare_u32);
    PB(WaitTimes) *waits = pool_message(census->pool, &PB_FN(wait_times__descriptor));
    waits->started = seconds->len;
    waits->p50_seconds = percentile(seconds, 50);
    waits->p90_seconds = percentile(seconds, 90);
    waits->p99_seconds = percentile(seconds, 99);
    waits->max_seconds = percentile(seconds, 100);
    return waits;
}

static PB(HistorySeries) *describe_series(struct census *census, const struct group *group)
{
    PB(HistorySeries) *series = pool_message(census->pool, &PB_FN(history_series__descriptor));
    series->group = (char *)group->name;
    series->waits = census->with_waits ? describe_waits(census, group->waits) : NULL;
    series->n_points = census->instants;
    series->points = pool_keep(census->pool, g_new(PB(HistoryPoint) *, census->instants));
    PB(HistoryPoint) *points = pool_keep(census->pool, g_new(PB(HistoryPoint), census->instants));
    struct change sum = {0};
    for (size_t i = 0; i < census->instants; i++) {
        for (size_t state = 0; state < G_N_ELEMENTS(sum.of); state++)
            sum.of[state] += group->changes[i].of[state];
        PB(HistoryPoint) *point = series->points[i] = &points[i];
        *point = (PB(HistoryPoint))PB_INIT(HISTORY_POINT);
        point->time = census->from + (int64_t)i * census->step;
        point->covered = periods_have(census->coverage, point->time);
        if (!point->covered)
            continue;
        point->not_eligible = sum.of[NOT_ELIGIBLE];
        point->pending = sum.of[PENDING];
        point->running = sum.of[RUNNING];
        point->suspended = sum.of[SUSPENDED];
    }
    return series;
}

static int compare_series(const void *left, const void *right)
{
    return strcmp((*(PB(HistorySeries) *const *)left)->group,
                  (*(PB(HistorySeries) *const *)right)->group);
}

static void describe_groups(struct tally *tally)
{
    struct census *census = tally->census;
    if (tally->points == 0)
        open_group(tally, group_named(tally, ""));
    GPtrArray *all = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, tally->groups);
    for (void *group; g_hash_table_iter_next(&each, NULL, &group);) {
        if (((struct group *)group)->changes)
            g_ptr_array_add(all, describe_series(census, group));
    }
    g_ptr_array_sort(all, compare_series);
    census->response.n_series = all->len;
    census->response.series = pool_keep(census->pool, g_ptr_array_free(all, FALSE));
}

void census_take(struct census *census, struct db *db)
{
    census->response = (PB(GetHistoryResponse))PB_INIT(GET_HISTORY_RESPONSE);
    census->pool = pool_new();
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_group);
    g_autoptr(GPtrArray) group_of_class = g_ptr_array_new();
    struct tally tally = {census, groups, group_of_class};
    read_classes(&tally, db);
    count_runs(&tally, db);
    count_suspensions(&tally, db);
    if (census->with_jobs && periods_have(census->coverage, census->from))
        list_jobs(&tally, db);
    if (!census->excess)
        describe_groups(&tally);
}

void census_clear(struct census *census)
{
    g_clear_pointer(&census->pool, g_ptr_array_unref);
}
