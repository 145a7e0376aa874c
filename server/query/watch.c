/* WatchJobs: sends what a feed hands out, with one message in flight for each stream. */
#include "cache/pack.h"
#include "server/access/access.h"
#include "server/module.h"
#include "server/query/bookmarks.h"
#include "server/query/filter.h"
#include "server/query/refresh.h"
#include "server/query/render.h"
#include "server/source/source.h"

#include <event2/event.h>

enum {
    RESPONSE_START = 1,
    RESPONSE_CHANGES,
    RESPONSE_SYNCED,
    RESPONSE_HEARTBEAT,
    RESPONSE_FRESHNESS,
    RESPONSE_CURSOR,
};
enum {
    CHANGES_RESULTS = 1
};

#define MESSAGE_BYTES (128 << 10)
#define HEARTBEAT (10 * SECOND)
#define TICK (500 * MSEC)
/* How often every stream is visited, to see whether it is owed a heartbeat. */
#define ROLL_CALL (2 * SECOND)
/* Streams served before other work gets a turn. */
#define STREAMS_PER_TURN 128

struct watch {
    struct call *call;
    struct ids ids;
    struct filter filter;
    struct style style;
    struct feed *feed;
    GList link; /* in `due`, when its data is set */
    usec_t last_sent;
    const char *start_message; /* set while a start is owed */
    bool resumed;
    bool refreshing;
    bool released; /* the snapshot need wait no longer */
    bool proven, synced;
    bool heartbeat_owed;
    uint8_t trouble; /* as last reported */
};

static struct {
    GQueue due;
    GHashTable *doubtful; /* the watches that lack a proof or an answer */
    struct event *flush, *tick;
    usec_t roll_called;
    uint8_t trouble; /* then */
} watches;

static const PB(WatchJobsRequest) *request_of(const struct call *call)
{
    return (const PB(WatchJobsRequest) *)call->request;
}

static void wake(void *context)
{
    struct watch *watch = context;
    if (watch->link.data)
        return;
    watch->link.data = watch;
    g_queue_push_tail_link(&watches.due, &watch->link);
    if (watches.due.length == 1)
        event_active(watches.flush, EV_TIMEOUT, 0);
}

/* A cursor means nothing to another process, or once the caller's rights have changed. */
static uint64_t cursor_seal(const struct call *call)
{
    return call->service->epoch ^ call->view->fingerprint;
}

/* 0: none; 1: a call to the controller is overdue; 2: the controller is down. */
static uint8_t trouble_now(const struct service *service)
{
    return source_is_troubled(service) + (*service->cluster.health[SLURMCTLD].error != '\0');
}

static void send_event(struct watch *watch, GByteArray *out, bool with_cursor)
{
    struct call *call = watch->call;
    usec_t verified = MIN(feed_verified(watch->feed), refresh_scope_verified(call));
    PB(Freshness) freshness = refresh_freshness(call, verified, NULL);
    watch->trouble = trouble_now(call->service);
    freshness.stale |= watch->trouble > 0;
    pack_message(out, RESPONSE_FRESHNESS, &freshness.base);
    if (with_cursor) {
        char text[CURSOR_SIZE];
        cursor_format(&(struct cursor){cursor_seal(call), feed_cursor(watch->feed)}, text);
        pack_bytes(out, RESPONSE_CURSOR, span_of_text(text));
    }
    watch->last_sent = clock_now();
    watch->heartbeat_owed = false;
    call_send_packed(call, out);
}

static void send_empty(struct watch *watch, uint32_t event, bool with_cursor)
{
    GByteArray *out = g_byte_array_new();
    pack_bytes(out, event, (struct span){0});
    send_event(watch, out, with_cursor);
}

static void send_start(struct watch *watch)
{
    PB(WatchStart) start = PB_INIT(WATCH_START);
    start.resumed = watch->resumed;
    start.message = (char *)g_steal_pointer(&watch->start_message);
    GByteArray *out = g_byte_array_new();
    pack_message(out, RESPONSE_START, &start.base);
    send_event(watch, out, false);
}

struct changes {
    const struct watch *watch;
    GByteArray *out;
    size_t opened;
};

static bool add_change(void *context, const struct feed_item *item)
{
    struct changes *changes = context;
    const struct watch *watch = changes->watch;
    if (!changes->out) {
        changes->out = g_byte_array_sized_new(256);
        changes->opened = pack_open(changes->out, RESPONSE_CHANGES);
    }
    if (item->ref == SIZE_MAX)
        render_match(changes->out, CHANGES_RESULTS, item->finding, &watch->style);
    else
        render_result(changes->out, CHANGES_RESULTS, &watch->ids, item->ref, item->finding,
                      item->parts_after, &watch->style, &watch->call->service->cluster);
    return changes->out->len < MESSAGE_BYTES;
}

/* Sends at most one message, and returns whether another may be due. */
static bool send_next(struct watch *watch)
{
    struct changes changes = {watch};
    enum feed_status status = FEED_DRAINED;
    if (watch->released && !watch->start_message)
        status = feed_read(watch->feed, add_change, &changes);
    if (feed_has_doubts(watch->feed))
        g_hash_table_add(watches.doubtful, watch);
    if (status == FEED_RESTARTED) {
        watch->start_message = "the changes since the last message are no longer known";
        watch->resumed = watch->synced = false;
    }
    if (watch->start_message) {
        send_start(watch);
        return true;
    }
    if (changes.out) {
        pack_close(changes.out, changes.opened);
        send_event(watch, changes.out, watch->synced && status == FEED_DRAINED);
        return status == FEED_MORE || !watch->synced;
    }
    if (status == FEED_MORE)
        return true;
    if (watch->proven && !watch->synced) {
        watch->synced = true;
        send_empty(watch, RESPONSE_SYNCED, true);
    } else if (watch->heartbeat_owed) {
        send_empty(watch, RESPONSE_HEARTBEAT, watch->synced);
    }
    return false;
}

static void on_flush(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                     void *context G_GNUC_UNUSED)
{
    for (int served = 0; served < STREAMS_PER_TURN && watches.due.head; served++) {
        struct watch *watch = g_queue_pop_head_link(&watches.due)->data;
        watch->link.data = NULL;
        if (watch->feed && call_writable(watch->call) && send_next(watch) &&
            call_writable(watch->call))
            wake(watch);
    }
    /* A timer, so that the loop polls its sockets first. */
    if (watches.due.head) {
        evtimer_del(watches.flush);
        timer_set(watches.flush, 0);
    }
}

static void on_refreshed(struct call *call, bool proven)
{
    struct watch *watch = call->state;
    if (!ids_check_cluster(&watch->ids, &call->service->cluster)) {
        refresh_fail(call);
        return;
    }
    watch->refreshing = false;
    watch->released = true;
    watch->proven |= proven;
    feed_retry(watch->feed);
    wake(watch);
}

static void start_refresh(struct watch *watch)
{
    bool filtered = request_of(watch->call)->filter;
    struct reading reading = {
        .refs = watch->ids.refs,
        .ref_count = watch->ids.count,
        .all_jobs = filtered && watch->filter.any_user,
        .users = watch->filter.users,
        .user_count = watch->filter.user_count,
        .confirm_finals = !watch->proven,
        .since = watch->proven ? 0 : watch->call->arrived,
    };
    watch->refreshing = true;
    refresh(watch->call, &reading, on_refreshed);
}

static void call_roll(struct call *call, void *context G_GNUC_UNUSED)
{
    struct watch *watch = call->state;
    if (call->method->request != &PB_FN(watch_jobs_request__descriptor) || !watch->feed)
        return;
    if (watches.roll_called - watch->last_sent >= HEARTBEAT - ROLL_CALL - TICK ||
        watch->trouble != watches.trouble) {
        watch->heartbeat_owed = true;
        wake(watch);
    }
}

/* Returns whether the watch is no longer in doubt. */
static gboolean resolve_doubts(void *key, void *value G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
    struct watch *watch = key;
    struct call *call = watch->call;
    if (call->ended || (watch->proven && !feed_has_doubts(watch->feed)))
        return true;
    /* What is known is worth showing while the proof takes its time. */
    if (!watch->released && clock_now() - call->arrived > FRESHNESS_PATIENCE &&
        ids_check_cluster(&watch->ids, &call->service->cluster)) {
        watch->released = true;
        wake(watch);
    }
    if (!watch->refreshing)
        start_refresh(watch);
    return false;
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *service)
{
    usec_t now = clock_now();
    uint8_t trouble = trouble_now(service);
    if (trouble || trouble != watches.trouble || now - watches.roll_called >= ROLL_CALL) {
        watches.roll_called = now;
        watches.trouble = trouble;
        calls_each_stream(call_roll, NULL);
    }
    g_hash_table_foreach_remove(watches.doubtful, resolve_doubts, NULL);
    if (calls_open_streams())
        timer_set(watches.tick, TICK);
}

static enum feed_match match(void *context, const struct job *job)
{
    return filter_match(&((const struct watch *)context)->filter, job);
}

static const char *resume(struct watch *watch, const char *text)
{
    struct cursor cursor;
    if (!*text)
        return "";
    if (!cursor_parse(text, &cursor) || cursor.seal != cursor_seal(watch->call))
        return "the cursor is from another process, or your rights have changed";
    watch->resumed = feed_resume(watch->feed, cursor.revision);
    return watch->resumed ? "" : "the cursor is too old";
}

static void open_feed(struct call *call)
{
    const PB(WatchJobsRequest) *request = request_of(call);
    struct watch *watch = call->state;
    ids_check_cluster(&watch->ids, &call->service->cluster);
    struct feed_plan plan = {
        .viewpoint = refresh_viewpoint(call, NULL),
        .refs = watch->ids.refs,
        .ref_count = watch->ids.count,
        .with_parts = request->with_parts,
        .users = watch->filter.users,
        .user_count = watch->filter.user_count,
        .all_jobs = watch->filter.any_user,
        .match = match,
        .wake = wake,
        .context = watch,
    };
    watch->feed = feed_new(call->service->store, &plan);
    watch->start_message = resume(watch, request->cursor);
    watch->last_sent = call->arrived;
    g_hash_table_add(watches.doubtful, watch);
    if (!evtimer_pending(watches.tick, NULL))
        timer_set(watches.tick, TICK);
    wake(watch);
    start_refresh(watch);
}

static void watch_jobs(struct call *call)
{
    const PB(WatchJobsRequest) *request = request_of(call);
    struct watch *watch = call->state = call_alloc(call, sizeof *watch);
    watch->call = call;
    if (!ids_parse(call, request->ids, request->n_ids, &watch->ids) ||
        !style_parse(call, request->fields, request->n_fields, &watch->style))
        return;
    watch->style.with_parts = request->with_parts;
    if (request->filter)
        filter_compile(call, request->filter, &watch->filter, open_feed);
    else if (request->n_ids)
        open_feed(call);
    else
        call_fail(call, CALL_INVALID_ARGUMENT, "a watch needs ids or a filter");
}

static void on_writable(struct call *call)
{
    wake(call->state);
}

static void on_closed(struct call *call)
{
    struct watch *watch = call->state;
    filter_abandon(&watch->filter);
    feed_free(watch->feed);
    g_hash_table_remove(watches.doubtful, watch);
    if (watch->link.data)
        g_queue_unlink(&watches.due, &watch->link);
}

static bool start(struct service *service, GError **error G_GNUC_UNUSED)
{
    watches.doubtful = g_hash_table_new(NULL, NULL);
    watches.flush = evtimer_new(service->loop, on_flush, NULL);
    watches.tick = evtimer_new(service->loop, on_tick, service);
    return true;
}

static void stop(struct service *service G_GNUC_UNUSED)
{
    g_hash_table_destroy(watches.doubtful);
    event_free(watches.flush);
    event_free(watches.tick);
}

static struct method watch_methods[] = {
    {.path = "/slurmstatus.v1.JobService/WatchJobs",
     .request = &PB_FN(watch_jobs_request__descriptor),
     .response = &PB_FN(watch_jobs_response__descriptor),
     .heartbeats = true,
     .run = watch_jobs,
     .closed = on_closed,
     .writable = on_writable},
    {0},
};

static const struct module watch_module = {
    .name = "watch", .rank = RANK_QUERY, .methods = watch_methods, .start = start, .stop = stop};
REGISTER_MODULE(watch_module)
