#include "server/query/scan.h"

#include "cache/store_state.h"
#include "server/access/access.h"
#include "server/module.h"
#include "server/offload.h"

#include <sched.h>

struct scan {
    struct task task; /* first, so that it leads here */
    struct call *call;
    scan_slice_f *slice;
    scan_done_f *done;
    uint32_t uid;
    uint64_t emptied;
    bool finished;
    bool yields; /* its user has several under way, and so gives way to other threads */
};

/* One user's scans. The pool serves in order of arrival, so only a few are given to it at once. */
struct turn {
    GQueue waiting;
    unsigned running;
};

static struct {
    struct offload *pool;
    unsigned most_a_user;
    GHashTable *turns; /* by uid */
} scans;

static void run(struct task *task)
{
    struct scan *scan = (struct scan *)task;
    struct call *call = scan->call;
    while (!scan->finished && !call->service->stopping && clock_now() < call->deadline) {
        pthread_rwlock_rdlock(&call->service->lock);
        scan->finished = scan->slice(call);
        pthread_rwlock_unlock(&call->service->lock);
        if (scan->yields)
            sched_yield();
    }
}

static void take_turn(uint32_t uid)
{
    struct turn *turn = g_hash_table_lookup(scans.turns, GUINT_TO_POINTER(uid));
    while (turn->running < scans.most_a_user && turn->waiting.head) {
        struct scan *scan = g_queue_pop_head(&turn->waiting);
        struct call *call = scan->call;
        scan_done_f *done = scan->done;
        scan->yields = turn->waiting.head != NULL;
        if (offload_submit(scans.pool, &scan->task))
            turn->running++;
        else
            done(call, false);
    }
    if (!turn->running)
        g_hash_table_remove(scans.turns, GUINT_TO_POINTER(uid));
}

static void finish(struct task *task)
{
    const struct scan *scan = (struct scan *)task;
    scan->done(scan->call, scan->finished && scan->emptied == scan->call->service->store->emptied);
    ((struct turn *)g_hash_table_lookup(scans.turns, GUINT_TO_POINTER(scan->uid)))->running--;
    take_turn(scan->uid);
}

static void scan_free(struct task *task)
{
    g_free(task);
}

void scan(struct call *call, scan_slice_f *slice, scan_done_f *done)
{
    if (slice(call)) {
        done(call, true);
        return;
    }
    uint32_t uid = call->view->uid;
    struct turn *turn = g_hash_table_lookup(scans.turns, GUINT_TO_POINTER(uid));
    if (!turn) {
        turn = g_new0(struct turn, 1);
        g_hash_table_insert(scans.turns, GUINT_TO_POINTER(uid), turn);
    }
    struct scan *scan = g_new(struct scan, 1);
    *scan = (struct scan){{run, finish, scan_free},     call, slice, done, uid,
                          call->service->store->emptied};
    g_queue_push_tail(&turn->waiting, scan);
    take_turn(uid);
}

static bool start(struct service *service, GError **error G_GNUC_UNUSED)
{
    unsigned threads = CLAMP(g_get_num_processors() / 2, 1, 8);
    scans.pool = offload_open(service->loop, threads, UINT_MAX);
    scans.most_a_user = MAX(threads / 2, 1);
    scans.turns = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return true;
}

static void stop(struct service *service G_GNUC_UNUSED)
{
    offload_close(scans.pool);
    g_hash_table_destroy(scans.turns);
}

static const struct module scan_module = {
    .name = "scan", .rank = RANK_QUERY, .start = start, .stop = stop};
REGISTER_MODULE(scan_module)
