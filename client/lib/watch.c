/* A watch that outlives its connections: one stream for each proxy, reopened with its cursor. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "client/lib/batch.h"
#include "client/lib/client.h"
#include "client/lib/seen.h"

#define FIRST_BACKOFF_MS 100
#define MAX_BACKOFF_MS 5000
#define SILENCE_MS 35000 /* three heartbeats */
#define CALL_MS 15000    /* for a sign-in or a lookup */
#define IDLE_MS 500
#define REMEMBER_ENDED_MS 3600000
#define MISSING_PER_CALL 1000

/* The part of a watch that one proxy serves. */
struct feed {
    struct watch *watch;
    struct ss_route *route;
    PB(WatchJobsRequest) request;
    struct ss_seen_set seen;
    size_t unsettled; /* ids */
    char *cursor;

    struct ss_stream *stream; /* NULL while backing off */
    int64_t due;              /* when to reopen the stream, or to give up on a silent one */
    int64_t backoff_ms, pruned_at;
    size_t failures; /* since the last marker */
    bool ever_heard, heard, synced, has_missing;
};

struct watch {
    const struct ss_watcher *watcher;
    struct feed *feeds;
    size_t count;
    struct ss_seen_set refused; /* the ids that no proxy can answer */
    int64_t deadline, idle_due;
    bool stopped, failed;
    struct slurmstatus_error *error;
};

static void tell(struct watch *watch, struct ss_event event)
{
    event.message = event.message ? event.message : "";
    event.freshness = event.freshness ? event.freshness : &ss_no_freshness;
    if (!watch->stopped && !watch->failed)
        watch->stopped = !watch->watcher->event(&event, watch->watcher->arg);
}

static void run_out_of_memory(struct watch *watch)
{
    watch->failed = true;
    ss_out_of_memory(watch->error);
}

static void take_result(struct feed *feed, const PB(JobResult) *result,
                        const PB(Freshness) *freshness)
{
    struct ss_seen *seen = ss_seen_get(&feed->seen, result->key, result->matched);
    ProtobufCBinaryData bytes = {.len = PB_FN(job_result__get_packed_size)(result)};
    if (!seen || !(bytes.data = malloc(bytes.len))) {
        run_out_of_memory(feed->watch);
        return;
    }
    PB_FN(job_result__pack)(result, bytes.data);
    bool settled = ss_is_settled(result);
    bool removed = result->outcome == PB_ENUM(OUTCOME, REMOVED);
    seen->missing = false;
    ss_bytes_drop(&seen->held);
    if (settled && !feed->synced) {
        seen->held = bytes;
        return;
    }
    bool is_news = removed ? seen->reported.len > 0
                           : bytes.len != seen->reported.len ||
                                 memcmp(bytes.data, seen->reported.data, bytes.len) != 0;
    ss_bytes_drop(&seen->reported);
    if (removed)
        ss_bytes_drop(&bytes);
    if (!seen->matched)
        feed->unsettled += (size_t)seen->settled - (size_t)settled;
    seen->reported = bytes;
    seen->reported_at = ss_now();
    seen->settled = settled;
    if (is_news)
        tell(feed->watch, (struct ss_event){SLURMSTATUS_CHANGED, result->message, freshness, result,
                                            &seen->mark});
}

static PB(JobResult) *unpack_result(struct feed *feed, ProtobufCBinaryData bytes)
{
    PB(JobResult) *result = ss_unpack(&PB_FN(job_result__descriptor), bytes.data, bytes.len);
    if (!result)
        run_out_of_memory(feed->watch);
    return result;
}

/* Tasks that left a range and ended while the client was away. */
static void take_unseen_tasks(struct feed *feed, const PB(JobResult) *range,
                              const PB(Freshness) *freshness)
{
    for (size_t i = 0; i < range->n_parts; i++) {
        PB(JobResult) *part = range->parts[i];
        if (!ss_is_settled(part))
            continue;
        const struct ss_seen *seen = ss_seen_get(&feed->seen, part->key, true);
        part->matched = true;
        if (!seen || !seen->reported.len)
            take_result(feed, part, freshness);
    }
}

/* False if the proxy cannot tell yet. */
static bool take_missing(struct feed *feed, struct ss_seen *seen, PB(JobResult) *answer,
                         const PB(Freshness) *freshness)
{
    if (answer->outcome == PB_ENUM(OUTCOME, UNAVAILABLE))
        return false;
    take_unseen_tasks(feed, answer, freshness);
    free(seen->range);
    seen->range = NULL;
    if (!seen->missing)
        return true;
    if (answer->n_parts || !ss_is_settled(answer))
        answer->outcome = PB_ENUM(OUTCOME, REMOVED);
    answer->key = (char *)seen->key;
    answer->matched = true;
    answer->n_parts = 0;
    take_result(feed, answer, freshness);
    return true;
}

/* Asks by id about some of the matches from `*next` on that a snapshot lacked, and advances it. */
static bool ask_some_missing(struct feed *feed, struct ss_seen **next)
{
    struct ss_seen *asked[MISSING_PER_CALL];
    char *ids[MISSING_PER_CALL];
    size_t count = 0;
    for (; *next && count < MISSING_PER_CALL; *next = (*next)->next) {
        if (!(*next)->missing && !(*next)->range)
            continue;
        asked[count] = *next;
        ids[count++] = (*next)->range ? (*next)->range : (char *)(*next)->key;
    }
    if (!count)
        return true;
    PB(GetJobsRequest) request = PB_INIT(GET_JOBS_REQUEST);
    request.ids = ids;
    request.n_ids = count;
    request.fields = feed->request.fields;
    request.n_fields = feed->request.n_fields;
    request.with_parts = true;
    struct slurmstatus_error ignored;
    PB(GetJobsResponse) *reply =
        ss_call_once(feed->route, SS_METHOD("JobService", "GetJobs"), &request,
                     &PB_FN(get_jobs_response__descriptor), ss_soon(CALL_MS, feed->watch->deadline),
                     NULL, &ignored);
    bool answered = true;
    for (size_t i = 0; i < count; i++)
        answered &= reply && reply->n_results == count &&
                    take_missing(feed, asked[i], reply->results[i], reply->freshness);
    ss_free(reply);
    return answered;
}

/* A job can end and be purged while the client is away. What fails is tried at each heartbeat. */
static void ask_missing(struct feed *feed)
{
    if (!feed->has_missing || !feed->synced)
        return;
    feed->has_missing = false;
    for (struct ss_seen *next = feed->seen.first; next;)
        feed->has_missing |= !ask_some_missing(feed, &next);
}

/* A match's key is its id, except for a range. Even one that the snapshot has may have shrunk. */
static void expect_in_snapshot(struct feed *feed, struct ss_seen *seen)
{
    feed->has_missing = seen->missing = true;
    if (seen->range || !strchr(seen->key, '['))
        return;
    PB(JobResult) *known = unpack_result(feed, seen->reported);
    if (known && !(seen->range = strdup(known->job ? known->job->id : known->key)))
        run_out_of_memory(feed->watch);
    ss_free(known);
}

static void take_start(struct feed *feed, bool resumed)
{
    feed->synced = false;
    for (struct ss_seen *seen = feed->seen.first; seen; seen = seen->next) {
        ss_bytes_drop(&seen->held);
        if (!resumed && seen->matched && seen->reported.len && !seen->settled)
            expect_in_snapshot(feed, seen);
    }
    if (!resumed) {
        free(feed->cursor);
        feed->cursor = NULL;
    }
}

static void take_marker(struct feed *feed, const PB(Freshness) *freshness)
{
    feed->synced = true;
    feed->failures = 0;
    for (struct ss_seen *seen = feed->seen.first; seen; seen = seen->next) {
        PB(JobResult) *held = seen->held.len ? unpack_result(feed, seen->held) : NULL;
        if (held)
            take_result(feed, held, freshness);
        ss_free(held);
    }
    ask_missing(feed);
    for (size_t i = 0; i < feed->watch->count; i++)
        if (!feed->watch->feeds[i].synced)
            return;
    tell(feed->watch, (struct ss_event){.type = SLURMSTATUS_SYNCED, .freshness = freshness});
}

static void take_message(struct feed *feed, const PB(WatchJobsResponse) *message)
{
    const PB(Freshness) *freshness = message->freshness ? message->freshness : &ss_no_freshness;
    switch (message->event_case) {
    case SLURMSTATUS__V1__WATCH_JOBS_RESPONSE__EVENT_START:
        take_start(feed, message->start->resumed);
        break;
    case SLURMSTATUS__V1__WATCH_JOBS_RESPONSE__EVENT_CHANGES:
        for (size_t i = 0; i < message->changes->n_results; i++)
            take_result(feed, message->changes->results[i], freshness);
        break;
    case SLURMSTATUS__V1__WATCH_JOBS_RESPONSE__EVENT_SYNCED:
        take_marker(feed, freshness);
        break;
    default:
        ask_missing(feed);
        tell(feed->watch,
             (struct ss_event){SLURMSTATUS_HEARTBEAT, freshness->controller_error, freshness});
    }
    /* Before the marker, a cursor would skip the endings that are held back. */
    if (feed->synced && *message->cursor) {
        free(feed->cursor);
        feed->cursor = strdup(message->cursor);
    }
    int64_t now = ss_now();
    /* A proxy that drops each stream at once must not be called in a tight loop. */
    if (feed->synced && message->event_case != SLURMSTATUS__V1__WATCH_JOBS_RESPONSE__EVENT_SYNCED)
        feed->backoff_ms = FIRST_BACKOFF_MS;
    if (now - feed->pruned_at > REMEMBER_ENDED_MS / 10) {
        ss_seen_prune(&feed->seen, now - REMEMBER_ENDED_MS);
        feed->pruned_at = now;
    }
    feed->ever_heard = feed->heard = true;
    feed->due = now + SILENCE_MS;
}

static bool is_worth_retrying(const struct feed *feed, enum slurmstatus_code code)
{
    switch (code) {
    case SLURMSTATUS_OK:
    case SLURMSTATUS_TIMEOUT:
        return true;
    case SLURMSTATUS_UNAVAILABLE:
        return feed->ever_heard || feed->stream;
    case SLURMSTATUS_UNREACHABLE:
        return feed->ever_heard || (feed->stream && feed->failures < feed->route->address_count);
    case SLURMSTATUS_DENIED:
        /* The credential ran out; a new connection brings a new one, if there is any. */
        return feed->heard || (feed->route->login_token && feed->failures == 1);
    case SLURMSTATUS_LIMIT:
    case SLURMSTATUS_INTERNAL:
        return feed->ever_heard;
    default:
        return false;
    }
}

static void lose_stream(struct feed *feed, const struct slurmstatus_error *cause)
{
    feed->failures++;
    if (!is_worth_retrying(feed, cause->code)) {
        feed->watch->failed = true;
        *feed->watch->error = *cause;
        return;
    }
    bool try_next = feed->stream && (!feed->heard || cause->code == SLURMSTATUS_TIMEOUT);
    ss_stream_close(feed->stream);
    if (try_next)
        ss_move_on(feed->route);
    else
        ss_disconnect(feed->route);
    feed->stream = NULL;
    feed->heard = feed->synced = false;
    feed->due = ss_now();
    if (!feed->ever_heard && feed->failures < feed->route->address_count)
        return;
    /* Jitter spreads the clients of a restarted proxy. */
    uint32_t chance = 0;
    if (getrandom(&chance, sizeof chance, GRND_NONBLOCK) < 0)
        chance = (uint32_t)feed->due;
    feed->due += feed->backoff_ms / 2 + chance % (feed->backoff_ms / 2 + 1);
    feed->backoff_ms =
        feed->backoff_ms * 2 < MAX_BACKOFF_MS ? feed->backoff_ms * 2 : MAX_BACKOFF_MS;
    tell(feed->watch, (struct ss_event){SLURMSTATUS_RECONNECTING,
                                        cause->code ? cause->message : "the stream ended"});
}

static void open_stream(struct feed *feed)
{
    struct slurmstatus_error cause;
    feed->request.cursor = feed->cursor ? feed->cursor : "";
    feed->stream = ss_stream_open(feed->route, SS_METHOD("JobService", "WatchJobs"), &feed->request,
                                  &PB_FN(watch_jobs_response__descriptor),
                                  ss_soon(CALL_MS, feed->watch->deadline), &cause);
    feed->due = ss_now() + SILENCE_MS;
    if (!feed->stream)
        lose_stream(feed, &cause);
}

/* Does what needs no waiting. False if there was nothing. */
static bool advance(struct feed *feed)
{
    int64_t now = ss_now();
    if (!feed->stream) {
        if (now < feed->due)
            return false;
        open_stream(feed);
        return true;
    }
    struct slurmstatus_error cause;
    PB(WatchJobsResponse) *message = ss_stream_next(feed->stream, now, &cause);
    if (message)
        take_message(feed, message);
    else if (cause.code != SLURMSTATUS_TIMEOUT || now >= feed->due)
        lose_stream(feed, &cause);
    else
        return false;
    ss_free(message);
    return true;
}

static bool is_finished(const struct feed *feed)
{
    return !feed->request.filter && !feed->unsettled;
}

static void run(struct watch *watch, struct slurmstatus *client)
{
    while (!watch->stopped && !watch->failed) {
        int64_t wake = watch->watcher->idle ? ss_now() + IDLE_MS : SS_NEVER;
        bool finished = true, progressed = false;
        unsigned long polled = client->completions;
        for (size_t i = 0; i < watch->count && !watch->failed; i++) {
            struct feed *feed = &watch->feeds[i];
            if (is_finished(feed))
                continue;
            progressed |= advance(feed);
            finished &= is_finished(feed);
            wake = feed->due < wake ? feed->due : wake;
        }
        if (finished || watch->failed || watch->stopped)
            return;
        if (ss_now() >= watch->deadline) {
            watch->failed = true;
            ss_fail(watch->error, SLURMSTATUS_TIMEOUT, "timed out");
            return;
        }
        bool must_wait = !progressed && polled == client->completions;
        if (watch->watcher->idle && (must_wait || ss_now() >= watch->idle_due)) {
            watch->stopped = !watch->watcher->idle(watch->watcher->arg);
            watch->idle_due = ss_now() + IDLE_MS;
        }
        if (must_wait && !watch->stopped)
            ss_poll(client, wake < watch->deadline ? wake : watch->deadline);
    }
}

static struct feed *feed_for(struct watch *watch, struct ss_route *route,
                             const PB(WatchJobsRequest) *request)
{
    for (size_t i = 0; i < watch->count; i++)
        if (watch->feeds[i].route == route)
            return &watch->feeds[i];
    struct feed *feed = &watch->feeds[watch->count++];
    *feed =
        (struct feed){watch, route, PB_INIT(WATCH_JOBS_REQUEST), .backoff_ms = FIRST_BACKOFF_MS};
    feed->request.fields = request->fields;
    feed->request.n_fields = request->n_fields;
    feed->request.ids = calloc(request->n_ids + 1, sizeof *feed->request.ids);
    return feed->request.ids ? feed : NULL;
}

static void refuse_id(struct watch *watch, const struct ss_batch *batch, const char *id)
{
    struct ss_seen *seen = ss_seen_get(&watch->refused, id, false);
    if (!seen)
        run_out_of_memory(watch);
    if (!seen || seen->settled)
        return;
    seen->settled = true;
    struct slurmstatus_error problem;
    if (batch)
        problem = batch->error;
    else
        ss_explain_id(id, &problem);
    PB(JobResult) result = ss_failed_result(id, &problem);
    tell(watch, (struct ss_event){SLURMSTATUS_CHANGED, result.message, NULL, &result, &seen->mark});
}

static void add_id(struct watch *watch, const struct ss_batch *batch, char *id,
                   const PB(WatchJobsRequest) *request)
{
    if (batch && batch->route) {
        struct feed *feed = feed_for(watch, batch->route, request);
        const struct ss_seen *last = feed ? feed->seen.last : NULL;
        if (!feed || !ss_seen_get(&feed->seen, id, false))
            run_out_of_memory(watch);
        else if (feed->seen.last != last)
            feed->request.ids[feed->unsettled++] = id;
        if (feed)
            feed->request.n_ids = feed->unsettled;
    } else if (batch && (batch->error.code != SLURMSTATUS_NOT_SERVED || !batch->cluster)) {
        watch->failed = true;
        *watch->error = batch->error;
    } else {
        refuse_id(watch, batch, id);
    }
}

static void add_feeds(struct watch *watch, struct slurmstatus *client,
                      const PB(WatchJobsRequest) *request, const struct ss_batches *batches)
{
    watch->feeds = calloc(batches->count + 1, sizeof *watch->feeds);
    if (!watch->feeds) {
        run_out_of_memory(watch);
        return;
    }
    for (size_t i = 0; i < request->n_ids && !watch->failed; i++) {
        size_t place = batches->of_id[i];
        add_id(watch, place == SS_MALFORMED ? NULL : &batches->items[place], request->ids[i],
               request);
    }
    if (!request->filter || watch->failed)
        return;
    struct ss_route *route = ss_route(client, NULL, watch->deadline, watch->error);
    struct feed *feed = route ? feed_for(watch, route, request) : NULL;
    if (feed)
        feed->request.filter = request->filter;
    else if (route)
        run_out_of_memory(watch);
    else
        watch->failed = true;
}

int ss_watch(struct slurmstatus *client, const PB(WatchJobsRequest) *request, int64_t deadline,
             const struct ss_watcher *watcher, struct slurmstatus_error *error)
{
    struct watch watch = {.watcher = watcher, .deadline = deadline, .error = error};
    struct ss_batches batches;
    watch.failed =
        ss_batches_make(&batches, client, request->ids, request->n_ids, deadline, error) < 0;
    if (!watch.failed)
        add_feeds(&watch, client, request, &batches);
    ss_batches_free(&batches);
    run(&watch, client);
    for (size_t i = 0; i < watch.count; i++) {
        struct feed *feed = &watch.feeds[i];
        ss_stream_close(feed->stream);
        ss_seen_clear(&feed->seen);
        free(feed->request.ids);
        free(feed->cursor);
    }
    free(watch.feeds);
    ss_seen_clear(&watch.refused);
    return watch.failed ? -1 : 0;
}
