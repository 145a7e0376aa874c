#include "server/journal/journal.h"

#include "cache/store.h"
#include "server/journal/fill.h"
#include "server/journal/observe.h"
#include "server/journal/record.h"
#include "server/log.h"
#include "server/module.h"
#include "server/paths.h"

#include <event2/event.h>
#include <signal.h>

#define DAY (86400 * SECOND)
#define RESULTS_RECALLED 50000
#define PRUNE_EVERY (3600 * SECOND)

struct journal journal = {.retention = 90 * DAY};

/* A thread and its connection. */
struct desk {
    struct db *db;
    GAsyncQueue *tasks;
    pthread_t thread;
};

static struct desk writer, reader;
static struct journal_task last_task;
static GAsyncQueue *finished;
static struct event *prune_timer;

int64_t journal_horizon(void)
{
    return time(NULL) - journal.retention / SECOND;
}

int64_t wall_time(usec_t time)
{
    return (g_get_real_time() - (clock_now() - time)) / SECOND;
}

static void note_write(const struct journal_task *task)
{
    if (task->failure && !journal.write_failure)
        log_warning("cannot write the journal, so history is not advancing: %s", task->failure);
    else if (!task->failure && journal.write_failure)
        log_info("the journal can be written again");
    g_free(journal.write_failure);
    journal.write_failure = g_strdup(task->failure);
    if (!task->failure && task->covers.to)
        periods_add(journal.coverage, task->covers);
}

static void deliver(void *context G_GNUC_UNUSED)
{
    for (struct journal_task *task; finished && (task = g_async_queue_try_pop(finished));) {
        if (task->writes)
            note_write(task);
        g_autofree char *failure = g_steal_pointer(&task->failure);
        task->done(task, failure);
    }
}

static void *work(void *context)
{
    struct desk *desk = context;
    for (struct journal_task *task; (task = g_async_queue_pop(desk->tasks)) != &last_task;) {
        db_begin(desk->db);
        task->run(task, desk->db);
        if (task->covers.to)
            record_coverage(desk->db, task->covers);
        task->failure = db_end(desk->db);
        g_async_queue_push(finished, task);
        service_post(journal.service, deliver, NULL);
    }
    return NULL;
}

void journal_write(struct journal_task *task)
{
    task->writes = true;
    g_async_queue_push(writer.tasks, task);
}

void journal_read(struct journal_task *task)
{
    g_async_queue_push(reader.tasks, task);
}

static void desk_start(struct desk *desk)
{
    desk->tasks = g_async_queue_new();
    if (pthread_create(&desk->thread, NULL, work, desk) != 0)
        g_error("cannot start a thread for the journal");
}

static void desk_stop(struct desk *desk)
{
    g_async_queue_push(desk->tasks, &last_task);
    pthread_join(desk->thread, NULL);
    g_async_queue_unref(desk->tasks);
    db_close(desk->db);
}

struct prune {
    struct journal_task task;
    int64_t horizon;
};

static void run_prune(struct journal_task *task, struct db *db)
{
    record_forget_before(db, ((struct prune *)task)->horizon);
}

static void free_prune(struct journal_task *task, const char *failure G_GNUC_UNUSED)
{
    g_free(task);
}

static void prune(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                  void *context G_GNUC_UNUSED)
{
    struct prune *task = g_new(struct prune, 1);
    *task = (struct prune){{.run = run_prune, .done = free_prune}, journal_horizon()};
    periods_drop_before(journal.coverage, task->horizon);
    journal_write(&task->task);
}

static void recall_result(struct span packed, void *store)
{
    store_recall(store, packed, clock_now());
}

/* Before any client is served, so that none is told that a finished job never existed. */
static bool recall(struct service *service, GError **error)
{
    db_begin(reader.db);
    recall_coverage(reader.db, journal.coverage);
    pthread_rwlock_wrlock(&service->lock);
    recall_results(reader.db, RESULTS_RECALLED, recall_result, service->store);
    store_recall_done(service->store);
    pthread_rwlock_unlock(&service->lock);
    g_autofree char *failure = db_end(reader.db);
    return !failure || fail(error, "cannot read the journal: %s", failure);
}

static bool open_files(struct service *service, GError **error)
{
    g_autofree char *path = g_build_filename(service->state_dir, JOURNAL_NAME, NULL);
    if ((writer.db = db_open(path, true, error)) && (reader.db = db_open(path, false, error)) &&
        recall(service, error))
        return true;
    g_clear_pointer(&reader.db, db_close);
    g_clear_pointer(&writer.db, db_close);
    return false;
}

/* Live status matters more than history, so a journal that cannot be opened stops nothing. */
static bool start(struct service *service, GError **error G_GNUC_UNUSED)
{
    journal.service = service;
    journal.coverage = periods_new();
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then an error like a full disk */
    g_autoptr(GError) problem = NULL;
    if (service->mode == MODE_RELAY) {
        journal.absence = g_strdup("a relay keeps no history: ask the proxy that it mirrors");
    } else if (journal.retention == 0) {
        journal.absence = g_strdup("this proxy keeps no history: its history-retention is 0");
    } else if (!open_files(service, &problem)) {
        log_error("%s; history is off until that is mended and the proxy restarted",
                  problem->message);
        journal.absence = g_strdup(problem->message);
    }
    if (journal.absence)
        return true;

    finished = g_async_queue_new();
    desk_start(&writer);
    desk_start(&reader);
    prune(-1, 0, NULL);
    prune_timer = event_new(service->loop, -1, EV_PERSIST, prune, NULL);
    timer_set(prune_timer, PRUNE_EVERY);
    observe_start();
    fill_start();
    return true;
}

static void stop(struct service *service G_GNUC_UNUSED)
{
    if (finished) {
        fill_stop();
        observe_stop();
        event_free(prune_timer);
        desk_stop(&reader);
        desk_stop(&writer);
        deliver(NULL);
        g_clear_pointer(&finished, g_async_queue_unref);
    }
    g_clear_pointer(&journal.coverage, g_array_unref);
    g_clear_pointer(&journal.absence, g_free);
    g_clear_pointer(&journal.write_failure, g_free);
}

static const struct setting settings[] = {
    {
        .name = "history-retention",
        .type = SETTING_DURATION,
        .value = &journal.retention,
        .placeholder = "TIME",
        .help = "how far back the journal of past jobs reaches; 0 keeps none",
        .max = 3660 * DAY,
    },
    {0},
};

static const struct module journal_module = {
    .name = "journal",
    .rank = RANK_QUERY,
    .settings = settings,
    .start = start,
    .stop = stop,
};
REGISTER_MODULE(journal_module)
