/* The origin's end of a relay's stream: takes its requests, and decides when to respond. */
#include "server/access/access.h"
#include "server/log.h"
#include "server/module.h"
#include "server/source/backend.h"
#include "server/source/relay/mirror.h"
#include "server/source/relay/mirror.pb-c.h"

#include <event2/event.h>

#define MOST_UNSENT_BYTES (512 << 20)
#define MOST_UNSENT_FAMILIES 5000000
#define TICK (100 * MSEC)
/* Two clocks are taken to drift apart by no more than one part in this. */
#define DRIFT 2000

struct asking {
    struct mirror *mirror;
    uint64_t ticket;
};

static struct {
    GList *mirrors;
    struct event *flush, *tick;
} origin;

static void flush_soon(void)
{
    event_active(origin.flush, EV_TIMEOUT, 0);
}

static void on_change(const struct job *before, const struct job *after,
                      void *context G_GNUC_UNUSED)
{
    void *id = GUINT_TO_POINTER((after ? after : before)->family->id);
    /* A relay forgets finished jobs at its own pace. */
    if (!origin.mirrors ||
        (!after && before->standing != JOB_HELD && before->standing != JOB_VANISHED))
        return;
    for (GList *link = origin.mirrors; link; link = link->next)
        g_hash_table_add(((struct mirror *)link->data)->changed, id);
    flush_soon();
}

static void flush(struct mirror *mirror, bool with_interests)
{
    struct call *call = mirror->call;
    if (mirror->answers->len > MOST_UNSENT_BYTES ||
        g_hash_table_size(mirror->changed) > MOST_UNSENT_FAMILIES)
        call_fail(call, CALL_RESOURCE_EXHAUSTED, "the relay has fallen too far behind");
    if (!call_writable(call))
        return;
    bool has_more;
    GByteArray *response = mirror_respond(mirror, with_interests, &has_more);
    if (response)
        call_send_packed(call, response);
    if (has_more && call_writable(call))
        flush_soon();
}

static void on_flush(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *ticking)
{
    for (GList *link = origin.mirrors; link; link = link->next)
        flush(link->data, ticking != NULL);
    if (ticking && origin.mirrors)
        timer_set(origin.tick, TICK);
}

static void wish_free(void *data)
{
    struct wish *wish = data;
    g_free(wish->refs);
    g_free(wish->users);
    g_free(wish);
}

static void on_met(struct need *need)
{
    struct wish *wish = (struct wish *)need;
    struct mirror *mirror = wish->mirror;
    g_hash_table_steal(mirror->waiting, wish);
    g_ptr_array_add(mirror->granted, wish);
    /* The relay may have forgotten a purged job that is still known here. */
    for (size_t i = 0; i < need->ref_count && need->confirm_all; i++) {
        const struct family *family = store_resolve(mirror->call->service->store, wish->refs[i].id);
        if (family && !family->held)
            g_hash_table_add(mirror->changed, GUINT_TO_POINTER(family->id));
    }
    flush_soon();
}

static void take_wish(struct mirror *mirror, const Mirror__Wish *given)
{
    struct wish *wish = g_new0(struct wish, 1);
    usec_t now = clock_now();
    wish->mirror = mirror;
    wish->ticket = given->ticket;
    wish->refs = g_new0(struct job_ref, given->n_ids);
    for (size_t i = 0; i < given->n_ids; i++)
        wish->refs[i].id = given->ids[i];
    wish->users = g_memdup2(given->users, given->n_users * sizeof *given->users);
    wish->need = (struct need){
        .viewpoint = {MIN(given->since - mirror->offset, now),
                      MIN(given->fresh_after - mirror->offset, now)},
        .deadline = FOREVER,
        .asker = given->asker,
        .refs = wish->refs,
        .ref_count = given->n_ids,
        .users = wish->users,
        .user_count = given->n_users,
        .all_jobs = given->all_jobs,
        .confirm_all = given->confirm,
        .controller_only = given->controller_only,
        .met = on_met,
    };
    g_hash_table_add(mirror->waiting, wish);
    source_wait(mirror->call->service, &wish->need);
}

/* The subscription is only there for the planner to see: every change is sent anyway. */
static void ignore(struct subscription *subscription G_GNUC_UNUSED)
{
}

static void take_interest(struct mirror *mirror, const Mirror__Interest *given)
{
    struct service *service = mirror->call->service;
    if (given->topic >= TOPICS)
        return;
    GHashTable *interests = mirror->interests[given->topic];
    for (size_t i = 0; i < given->n_added; i++) {
        if (g_hash_table_contains(interests, GUINT_TO_POINTER(given->added[i])))
            continue;
        struct interest *interest = g_new0(struct interest, 1);
        interest->subscription.notify = ignore;
        subscribe(&service->store->subscriptions, &interest->subscription, given->topic,
                  given->added[i]);
        g_hash_table_insert(interests, GUINT_TO_POINTER(given->added[i]), interest);
    }
    for (size_t i = 0; i < given->n_dropped; i++) {
        struct interest *interest =
            g_hash_table_lookup(interests, GUINT_TO_POINTER(given->dropped[i]));
        if (interest)
            unsubscribe(&service->store->subscriptions, &interest->subscription);
        g_hash_table_remove(interests, GUINT_TO_POINTER(given->dropped[i]));
    }
    source_wake(service);
}

static void on_answer(const struct answer *answer, void *context)
{
    g_autofree struct asking *asking = context;
    struct mirror *mirror = asking->mirror;
    if (--mirror->questions == 0 && !mirror->call) {
        g_free(mirror);
        return;
    }
    if (!mirror->call)
        return;
    mirror_add_answer(mirror, asking->ticket, answer);
    flush_soon();
}

static void take_question(struct mirror *mirror, const Mirror__Question *given)
{
    struct service *service = mirror->call->service;
    struct asking *asking = g_memdup2(&(struct asking){mirror, given->ticket}, sizeof *asking);
    struct question question = {given->daemon == SLURMDBD ? SLURMDBD : SLURMCTLD,
                                given->operation,
                                {given->request.data, given->request.len},
                                CLAMP(given->max_age, 0, FOREVER),
                                given->asker,
                                given->background};
    mirror->questions++;
    if (strcmp(given->operation, "token_key") == 0 && service->mode != MODE_RELAY)
        on_answer(&(struct answer){access_token_key(service->access), clock_now()}, asking);
    else
        source_ask(service, &question, on_answer, asking);
}

static void on_received(struct call *call, const ProtobufCMessage *message)
{
    const Mirror__Request *request = (const Mirror__Request *)message;
    struct mirror *mirror = call->state;
    usec_t now = clock_now();
    usec_t known =
        mirror->offset_read ? mirror->offset - (now - mirror->offset_read) / DRIFT : -FOREVER;
    mirror->offset = MAX(known, request->sent - now);
    mirror->offset_read = now;
    for (size_t i = 0; i < request->n_interests; i++)
        take_interest(mirror, request->interests[i]);
    for (size_t i = 0; i < request->n_wishes; i++)
        take_wish(mirror, request->wishes[i]);
    for (size_t i = 0; i < request->n_questions; i++)
        take_question(mirror, request->questions[i]);
}

static void run(struct call *call)
{
    const char *version = ((const Mirror__Request *)call->request)->version;
    if (!call->view->may_relay || call->service->mode == MODE_PERSONAL) {
        call_fail(call, CALL_PERMISSION_DENIED,
                  "'%s' is not enrolled as a relay; name it in the origin's --relays",
                  call->view->user);
        return;
    }
    if (strcmp(version, SLURM_STATUS_VERSION) != 0) {
        call_fail(call, CALL_FAILED_PRECONDITION,
                  "the origin is version " SLURM_STATUS_VERSION
                  " and the relay %.32s; upgrade both",
                  version);
        return;
    }
    struct mirror *mirror = call->state = g_new0(struct mirror, 1);
    mirror->call = call;
    mirror->queued = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    mirror->changed = g_hash_table_new(NULL, NULL);
    mirror->waiting = g_hash_table_new_full(NULL, NULL, wish_free, NULL);
    mirror->granted = g_ptr_array_new_with_free_func(wish_free);
    mirror->answers = g_byte_array_new();
    for (int topic = 0; topic < TOPICS; topic++)
        mirror->interests[topic] = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    origin.mirrors = g_list_prepend(origin.mirrors, mirror);
    log_info("the relay '%s' has connected", call->view->user);
    on_received(call, call->request);
    timer_set(origin.tick, 0);
}

static void on_writable(struct call *call G_GNUC_UNUSED)
{
    flush_soon();
}

static void on_closed(struct call *call)
{
    struct mirror *mirror = call->state;
    GHashTableIter each;
    void *value;
    if (!mirror)
        return;
    origin.mirrors = g_list_remove(origin.mirrors, mirror);
    for (int topic = 0; topic < TOPICS; topic++) {
        g_hash_table_iter_init(&each, mirror->interests[topic]);
        while (g_hash_table_iter_next(&each, NULL, &value))
            unsubscribe(&call->service->store->subscriptions, value);
        g_hash_table_destroy(mirror->interests[topic]);
    }
    g_hash_table_iter_init(&each, mirror->waiting);
    while (g_hash_table_iter_next(&each, &value, NULL))
        source_cancel(call->service, value);
    g_hash_table_destroy(mirror->waiting);
    g_hash_table_destroy(mirror->changed);
    g_array_unref(mirror->queued);
    g_ptr_array_unref(mirror->granted);
    g_byte_array_unref(mirror->answers);
    mirror->call = NULL;
    if (!mirror->questions)
        g_free(mirror);
}

static bool start(struct service *service, GError **error G_GNUC_UNUSED)
{
    origin.flush = evtimer_new(service->loop, on_flush, NULL);
    origin.tick = evtimer_new(service->loop, on_flush, &origin);
    store_observe(service->store, on_change, NULL);
    return true;
}

static void stop(struct service *service G_GNUC_UNUSED)
{
    event_free(origin.flush);
    event_free(origin.tick);
}

static struct method origin_methods[] = {
    {.path = "/mirror.MirrorService/Mirror",
     .request = &mirror__request__descriptor,
     .response = &mirror__response__descriptor,
     .run = run,
     .closed = on_closed,
     .writable = on_writable,
     .received = on_received},
    {0},
};

static const struct module origin_module = {
    .name = "origin", .rank = RANK_QUERY, .methods = origin_methods, .start = start, .stop = stop};
REGISTER_MODULE(origin_module)
