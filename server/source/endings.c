#include "server/source/endings.h"

#include "cache/pack.h"
#include "server/source/ask.h"
#include "server/source/source.h"
#include "server/source/source.pb-c.h"

#include <event2/event.h>
#include <time.h>

/* A row reaches accounting a moment after its job ends, and clocks differ a little. */
#define OVERLAP_SECONDS 5
#define LONGEST_WINDOW (60 * SECOND)
/* Rests so many times as long as a query took, which bounds slurmdbd's load to a tenth. */
#define REST_FACTOR 9

struct endings {
    struct service *service;
    struct planner *planner;
    struct event *tick;
    usec_t asked;     /* when the last query that succeeded began */
    usec_t began;     /* the last query, whatever came of it */
    GHashTable *told; /* end times by job, from the last answer */
};

static void take(struct endings *endings, const Source__Endings *reply)
{
    GHashTable *told = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < reply->n_endings; i++) {
        const Source__Endings__Ending *ending = reply->endings[i];
        void *key = GUINT_TO_POINTER(ending->job_id);
        void *when = GUINT_TO_POINTER((uint32_t)ending->end_time);
        const struct job *known =
            store_find(endings->service->store, &(struct job_ref){.id = ending->job_id});
        g_hash_table_insert(told, key, when);
        if (g_hash_table_lookup(endings->told, key) != when && !(known && known->final))
            planner_hint(endings->planner, ending->job_id, ending->array_id, clock_now());
    }
    g_hash_table_destroy(endings->told);
    endings->told = told;
    source_wake(endings->service);
}

static void on_answer(const struct answer *answer, void *context)
{
    struct endings *endings = context;
    if (!answer->error) {
        size_t size;
        const uint8_t *bytes = g_bytes_get_data(answer->bytes, &size);
        Source__Endings *reply = source__endings__unpack(NULL, size, bytes);
        take(endings, reply);
        source__endings__free_unpacked(reply, NULL);
        endings->asked = answer->asked;
    }
    usec_t took = clock_now() - (answer->error ? endings->began : answer->asked);
    timer_set(endings->tick,
              CLAMP(took * REST_FACTOR, MIN(endings->service->ttl / 2, LONGEST_WINDOW / 2),
                    LONGEST_WINDOW / 2));
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct endings *endings = context;
    struct service *service = endings->service;
    usec_t now = clock_now();
    usec_t since = planner_watches_starved(endings->planner, now);
    if (since == FOREVER || !service->cluster.has_accounting || service->stopping ||
        *service->cluster.health[SLURMDBD].error) {
        timer_set(endings->tick, service->ttl / 4);
        return;
    }
    Source__EndingsRequest request = SOURCE__ENDINGS_REQUEST__INIT;
    usec_t window = MIN(now - MAX(since, endings->asked), LONGEST_WINDOW);
    request.since = time(NULL) - window / SECOND - OVERLAP_SECONDS;
    g_autoptr(GByteArray) packed = g_byte_array_new();
    pack_fields(packed, &request.base);
    endings->began = now;
    source_ask(
        service,
        &(struct question){SLURMDBD, "endings", span_of_array(packed), .asker = service->uid},
        on_answer, endings);
}

struct endings *endings_open(struct service *service, struct planner *planner)
{
    struct endings *endings = g_new(struct endings, 1);
    *endings = (struct endings){service, planner, .told = g_hash_table_new(NULL, NULL)};
    endings->tick = evtimer_new(service->loop, on_tick, endings);
    timer_set(endings->tick, service->ttl);
    return endings;
}

void endings_close(struct endings *endings)
{
    event_free(endings->tick);
    g_hash_table_destroy(endings->told);
    g_free(endings);
}
