/* The origin's end of a relay's stream. */
#include "cache/pack.h"
#include "server/access/access.h"
#include "server/log.h"
#include "server/module.h"
#include "server/source/ask.h"
#include "server/source/backend.h"
#include "server/source/relay/mirror.pb-c.h"

#include <event2/event.h>

enum {
    RESPONSE_FAMILIES = 1,
    RESPONSE_ANSWERS,
    RESPONSE_STAMPS = 8,
    RESPONSE_USER_STAMPS,
    RESPONSE_GRANTS,
};

#define RESPONSE_BYTES (1 << 20)
#define MOST_UNSENT_BYTES (512 << 20)
#define MOST_UNSENT_FAMILIES 5000000
#define TICK (100 * MSEC)
#define HEARTBEAT SECOND
/* Two clocks are taken to drift apart by no more than one part in this. */
#define DRIFT 2000

struct interest {
    struct subscription subscription; /* first, so that it leads here */
    usec_t stamped;
};

struct wish {
    struct need need; /* first, so that it leads here */
    struct mirror *mirror;
    uint64_t ticket;
    struct job_ref *refs;
    uint32_t *users;
};

struct mirror {
    struct call *call; /* NULL once closed, while questions are still out */
    unsigned questions;
    /* The relay's clock is at least this far ahead of ours. */
    usec_t offset, offset_read;
    bool ready;
    GArray *snapshot;    /* uint32_t: families not yet sent at all, last first */
    GHashTable *changed; /* ids of families to send again */
    GHashTable *interests[TOPICS];
    GHashTable *waiting; /* the set of struct wish */
    GPtrArray *granted;  /* struct wish */
    GByteArray *answers; /* packed for the next response */
    usec_t last_sent, verified_sent, proved_sent;
};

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

static usec_t relay_time(const struct mirror *mirror, usec_t time)
{
    return time ? time + mirror->offset : 0;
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

static void add_stamp(const struct mirror *mirror, GByteArray *out, uint32_t id)
{
    const struct store *store = mirror->call->service->store;
    const struct family *family = store_resolve(store, id);
    const struct miss *miss = family ? NULL : store_miss(store, id);
    if (!family && !miss)
        return;
    Mirror__Stamp stamp = MIRROR__STAMP__INIT;
    stamp.id = id;
    stamp.missing = !family;
    stamp.verified = relay_time(mirror, family ? family->verified : miss->absent);
    stamp.accounting_asked = relay_time(mirror, family ? family->accounting_asked : miss->asked);
    stamp.unaccounted = relay_time(mirror, family ? 0 : miss->unaccounted);
    pack_message(out, RESPONSE_STAMPS, &stamp.base);
}

static void add_user_stamp(const struct mirror *mirror, GByteArray *out, uint32_t uid)
{
    Mirror__UserStamp stamp = MIRROR__USER_STAMP__INIT;
    stamp.uid = uid;
    stamp.loaded = relay_time(mirror, store_user_verified(mirror->call->service->store, uid));
    pack_message(out, RESPONSE_USER_STAMPS, &stamp.base);
}

static void add_family(const struct store *store, GByteArray *out, uint32_t id)
{
    const struct family *family = store_family(store, id);
    struct batch_family head = {.id = id};
    if (family) {
        head.born = family->born;
        head.marks =
            (family->partial ? BATCH_PARTIAL : 0) | (family->recalled ? BATCH_RECALLED : 0);
    }
    size_t opened = batch_open_family(out, &head);
    for (uint32_t i = 0; family && i < family->count; i++) {
        const struct job *job = family->jobs[i];
        batch_add_record(out, &(struct batch_record){job->part, job->standing, job_bytes(job)});
    }
    pack_close(out, opened);
}

static int descending(const void *a, const void *b)
{
    return (*(const uint32_t *)a < *(const uint32_t *)b) -
           (*(const uint32_t *)a > *(const uint32_t *)b);
}

/* Families go in order of id, which is the order that the relay's indexes grow in. */
static void queue_keys(struct mirror *mirror, GHashTable *ids)
{
    GHashTableIter each;
    void *id;
    g_hash_table_iter_init(&each, ids);
    while (g_hash_table_iter_next(&each, &id, NULL))
        g_array_append_vals(mirror->snapshot, &(uint32_t){GPOINTER_TO_UINT(id)}, 1);
    g_array_sort(mirror->snapshot, descending);
    g_hash_table_remove_all(mirror->changed);
}

/* Returns whether none is left to send. */
static bool add_families(struct mirror *mirror, GByteArray *out)
{
    const struct store *store = mirror->call->service->store;
    GArray *queue = mirror->snapshot;
    if (!mirror->ready || !queue->len)
        queue_keys(mirror, mirror->ready ? mirror->changed : store->families);
    mirror->ready = true;
    if (!queue->len)
        return true;
    guint left = queue->len;
    size_t opened = pack_open(out, RESPONSE_FAMILIES);
    while (left && out->len - opened < RESPONSE_BYTES)
        add_family(store, out, g_array_index(queue, uint32_t, --left));
    pack_close(out, opened);
    for (guint i = left; i < queue->len; i++)
        add_stamp(mirror, out, g_array_index(queue, uint32_t, i));
    g_array_set_size(queue, left);
    return !left && !g_hash_table_size(mirror->changed);
}

static void add_interest_stamps(const struct mirror *mirror, GByteArray *out, enum topic topic)
{
    const struct store *store = mirror->call->service->store;
    GHashTableIter each;
    void *value;
    g_hash_table_iter_init(&each, mirror->interests[topic]);
    while (g_hash_table_iter_next(&each, NULL, &value)) {
        struct interest *interest = value;
        uint32_t key = interest->subscription.key;
        const struct family *family = topic == TOPIC_ID ? store_resolve(store, key) : NULL;
        usec_t verified = topic == TOPIC_USER ? store_user_verified(store, key)
                          : family            ? family->verified
                                              : 0;
        if (verified <= MAX(interest->stamped, store->verified))
            continue;
        interest->stamped = verified;
        (topic == TOPIC_USER ? add_user_stamp : add_stamp)(mirror, out, key);
    }
}

static void add_grants(struct mirror *mirror, GByteArray *out)
{
    for (guint i = 0; i < mirror->granted->len; i++) {
        const struct wish *wish = mirror->granted->pdata[i];
        for (size_t each = 0; each < wish->need.ref_count; each++)
            add_stamp(mirror, out, wish->refs[each].id);
        for (size_t each = 0; each < wish->need.user_count; each++)
            add_user_stamp(mirror, out, wish->users[each]);
        Mirror__Grant grant = MIRROR__GRANT__INIT;
        grant.ticket = wish->ticket;
        grant.outbid = wish->need.lacks & LACK_FRESHNESS;
        pack_message(out, RESPONSE_GRANTS, &grant.base);
    }
    g_ptr_array_set_size(mirror->granted, 0);
}

static void add_header(struct mirror *mirror, GByteArray *out, bool drained)
{
    struct service *service = mirror->call->service;
    struct cluster *cluster = &service->cluster;
    Source__Facts facts = SOURCE__FACTS__INIT;
    facts.cluster = cluster->name;
    facts.slurm_version = cluster->slurm_version;
    facts.min_job_age = (uint32_t)(cluster->min_job_age / SECOND);
    facts.has_accounting = cluster->has_accounting;
    facts.federated = cluster->federated;
    facts.slurm_uid = cluster->slurm_uid;
    char *errors[] = {cluster->health[SLURMCTLD].error, cluster->health[SLURMDBD].error};
    Mirror__Response response = MIRROR__RESPONSE__INIT;
    response.facts = &facts;
    response.errors = errors;
    response.n_errors = G_N_ELEMENTS(errors);
    response.ready = mirror->ready;
    if (drained) {
        response.proved = relay_time(mirror, mirror->proved_sent = service->store->proved);
        response.verified = relay_time(mirror, mirror->verified_sent = service->store->verified);
    }
    pack_fields(out, &response.base);
}

static void flush(struct mirror *mirror, bool with_interests)
{
    struct call *call = mirror->call;
    const struct store *store = call->service->store;
    if (mirror->answers->len > MOST_UNSENT_BYTES ||
        g_hash_table_size(mirror->changed) > MOST_UNSENT_FAMILIES)
        call_fail(call, CALL_RESOURCE_EXHAUSTED, "the relay has fallen too far behind");
    if (!call_writable(call))
        return;
    GByteArray *out = mirror->answers;
    mirror->answers = g_byte_array_new();
    bool drained = store->proved && add_families(mirror, out);
    if (drained) {
        add_grants(mirror, out);
        for (int topic = 0; topic < TOPIC_ALL && with_interests; topic++)
            add_interest_stamps(mirror, out, topic);
    }
    usec_t now = clock_now();
    if (!out->len && now - mirror->last_sent < HEARTBEAT &&
        store->verified == mirror->verified_sent) {
        g_byte_array_unref(out);
        return;
    }
    add_header(mirror, out, drained);
    mirror->last_sent = now;
    call_send_packed(call, out);
    if (!drained && mirror->ready && call_writable(call))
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
    Mirror__Answer reply = MIRROR__ANSWER__INIT;
    reply.ticket = asking->ticket;
    reply.has_bytes = answer->bytes != NULL;
    if (answer->bytes)
        reply.bytes.data = (uint8_t *)g_bytes_get_data(answer->bytes, &reply.bytes.len);
    reply.asked = relay_time(mirror, answer->asked);
    reply.error = (char *)(answer->error ? answer->error : "");
    reply.refused = answer->refused;
    pack_message(mirror->answers, RESPONSE_ANSWERS, &reply.base);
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
    mirror->snapshot = g_array_new(FALSE, FALSE, sizeof(uint32_t));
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
    g_array_unref(mirror->snapshot);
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
