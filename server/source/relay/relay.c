/* The source that mirrors another proxy. What its clients wait for, watch and ask is passed up,
 * so the origin's planner sees them as its own. */
#include "cache/pack.h"
#include "server/log.h"
#include "server/query/call.h"
#include "server/source/backend.h"
#include "server/source/memo.h"
#include "server/source/relay/link.h"
#include "server/source/relay/mirror.pb-c.h"

enum {
    REQUEST_WISHES = 3,
    REQUEST_INTERESTS,
    REQUEST_QUESTIONS
};

/* Keeps a request below the origin's limit, with room for one more of anything. */
#define REQUEST_BYTES (1 << 20)
#define INTERESTS_A_REQUEST 50000
#define PING SECOND
#define INTEREST_GAP (200 * MSEC)
#define WISH_AGAIN (100 * MSEC)

struct relay {
    struct source *source;
    struct link *link;
    bool greeted;   /* the origin has answered on this stream */
    bool mirroring; /* the store is filled from this stream */
    uint64_t tickets;
    GHashTable *questions;        /* struct memo by ticket */
    GHashTable *declared[TOPICS]; /* the keys that the origin knows are watched */
    GArray *wanted;               /* uint32_t */
    usec_t last_sent, interests_due;
};

static void *ticket_key(uint64_t ticket)
{
    return GSIZE_TO_POINTER(ticket);
}

static void add_wish(GByteArray *out, Mirror__Wish *wish, const GArray *ids)
{
    wish->ids = (uint32_t *)(void *)ids->data;
    wish->n_ids = ids->len;
    pack_message(out, REQUEST_WISHES, &wish->base);
}

static void add_need(struct relay *relay, GByteArray *out, struct need *need)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Mirror__Wish wish = MIRROR__WISH__INIT;
    for (guint i = 0; i < need->open->len; i++) {
        const struct open_ref *open = &g_array_index(need->open, struct open_ref, i);
        wish.confirm |= open->lacks & LACK_PROOF;
    }
    /* Ids that need a proof go first and alone, so that the others are not confirmed too. */
    for (guint i = 0; i < need->open->len; i++) {
        const struct open_ref *open = &g_array_index(need->open, struct open_ref, i);
        if (!wish.confirm || open->lacks & LACK_PROOF)
            g_array_append_val(ids, need->refs[open->index].id);
    }
    wish.ticket = need->ticket = ++relay->tickets;
    wish.since = need->viewpoint.since;
    wish.fresh_after = need->viewpoint.fresh_after;
    wish.asker = need->asker;
    wish.users = (uint32_t *)need->users;
    wish.n_users = need->user_count;
    wish.all_jobs = need->all_jobs;
    wish.controller_only = need->controller_only;
    add_wish(out, &wish, ids);
}

static void add_wishes(struct relay *relay, GByteArray *out, usec_t now, usec_t *wake)
{
    for (GList *link = relay->source->waiting.needs.head; link && out->len < REQUEST_BYTES;
         link = link->next) {
        struct need *need = link->data;
        if (!need->ticket && need->retry <= now)
            add_need(relay, out, need);
        else if (!need->ticket)
            *wake = MIN(*wake, need->retry);
    }
    if (!relay->wanted->len)
        return;
    Mirror__Wish wish = MIRROR__WISH__INIT;
    wish.since = now;
    wish.fresh_after = now - relay->source->service->ttl / 2;
    wish.controller_only = true;
    add_wish(out, &wish, relay->wanted);
    g_array_set_size(relay->wanted, 0);
}

/* Appends to `into` the keys that are in `from` and not in `other`. */
static void take_difference(GHashTable *from, GHashTable *other, GArray *into)
{
    GHashTableIter each;
    void *key;
    g_hash_table_iter_init(&each, from);
    while (into->len < INTERESTS_A_REQUEST && g_hash_table_iter_next(&each, &key, NULL))
        if (!g_hash_table_contains(other, key))
            g_array_append_vals(into, &(uint32_t){GPOINTER_TO_UINT(key)}, 1);
}

static void add_interests(struct relay *relay, GByteArray *out, enum topic topic)
{
    GHashTable *watched = relay->source->service->store->subscriptions.topics[topic];
    GHashTable *declared = relay->declared[topic];
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) dropped = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    take_difference(watched, declared, added);
    take_difference(declared, watched, dropped);
    Mirror__Interest interest = MIRROR__INTEREST__INIT;
    interest.topic = topic;
    interest.added = (uint32_t *)(void *)added->data;
    interest.n_added = added->len;
    interest.dropped = (uint32_t *)(void *)dropped->data;
    interest.n_dropped = dropped->len;
    for (size_t i = 0; i < interest.n_added; i++)
        g_hash_table_add(declared, GUINT_TO_POINTER(interest.added[i]));
    for (size_t i = 0; i < interest.n_dropped; i++)
        g_hash_table_remove(declared, GUINT_TO_POINTER(interest.dropped[i]));
    if (added->len || dropped->len)
        pack_message(out, REQUEST_INTERESTS, &interest.base);
}

static void add_questions(struct relay *relay, GByteArray *out, enum slurm_daemon daemon,
                          usec_t now)
{
    for (struct memo *memo;
         out->len < REQUEST_BYTES && (memo = memos_take(relay->source->memos, daemon, now));) {
        const struct question *asked = memo_question(memo);
        if (asked->request.size > REQUEST_BYTES * 2) {
            memo_done(relay->source->memos, memo,
                      &(struct answer){.error = "the request is above a relay's limit of 2 MiB",
                                       .refused = true});
            continue;
        }
        Mirror__Question question = MIRROR__QUESTION__INIT;
        question.ticket = ++relay->tickets;
        question.daemon = daemon;
        question.operation = (char *)asked->operation;
        question.request =
            (ProtobufCBinaryData){asked->request.size, (uint8_t *)asked->request.data};
        question.max_age = asked->max_age;
        question.asker = asked->asker;
        question.background = asked->background;
        g_hash_table_insert(relay->questions, ticket_key(question.ticket), memo);
        pack_message(out, REQUEST_QUESTIONS, &question.base);
    }
}

static void advance(struct source *source, usec_t now, usec_t *wake)
{
    struct relay *relay = source->state;
    if (!link_writable(relay->link) || (relay->last_sent && !relay->greeted))
        return;
    GByteArray *out = g_byte_array_new();
    if (relay->greeted) {
        for (int topic = 0; topic < TOPICS && now >= relay->interests_due; topic++)
            add_interests(relay, out, topic);
        if (now >= relay->interests_due)
            relay->interests_due = now + INTEREST_GAP;
        for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++)
            add_questions(relay, out, daemon, now);
        add_wishes(relay, out, now, wake);
        *wake = MIN(*wake, relay->interests_due);
    }
    if (!out->len && now < relay->last_sent + PING) {
        g_byte_array_unref(out);
        return;
    }
    Mirror__Request request = MIRROR__REQUEST__INIT;
    request.sent = relay->last_sent = clock_now();
    request.version = relay->greeted ? "" : SLURM_STATUS_VERSION;
    pack_fields(out, &request.base);
    link_send(relay->link, out);
}

static void end_stream(struct call *call, void *context G_GNUC_UNUSED)
{
    call_fail(call, CALL_UNAVAILABLE,
              "the relay has a new link to its origin: open the stream again");
}

/* What happened while the link was down is unknown, so clients start again as after a restart. */
static void start_afresh(struct relay *relay)
{
    struct service *service = relay->source->service;
    relay->mirroring = true;
    if (!service->store->revision)
        return;
    service->epoch++;
    calls_each_stream(end_stream, NULL);
    source_begin_change(relay->source);
    store_empty(service->store);
    source_end_change(relay->source);
}

static void take_family(const struct batch_family *family, void *store)
{
    merge_mirrored(store, family);
}

static void take_stamp(struct store *store, const Mirror__Stamp *stamp)
{
    struct family *family = store_resolve(store, stamp->id);
    if (family) {
        family->verified = MAX(family->verified, stamp->verified);
        family->accounting_asked = stamp->accounting_asked;
    } else if (stamp->missing) {
        *store_add_miss(store, stamp->id) =
            (struct miss){stamp->id, stamp->verified, stamp->accounting_asked, stamp->unaccounted};
    }
}

static void take_state(struct relay *relay, const Mirror__Response *response)
{
    struct store *store = relay->source->service->store;
    source_begin_change(relay->source);
    if (response->facts && *response->facts->cluster)
        source_set_facts(relay->source, response->facts);
    for (size_t daemon = 0; daemon < MIN(response->n_errors, SLURM_DAEMONS); daemon++)
        source_set_health(relay->source, daemon, response->errors[daemon]);
    batch_each((struct span){response->families.data, response->families.len}, take_family, store);
    store->proved = MAX(store->proved, response->proved);
    store->verified = MAX(store->verified, response->verified);
    for (size_t i = 0; i < response->n_stamps; i++)
        take_stamp(store, response->stamps[i]);
    for (size_t i = 0; i < response->n_user_stamps; i++)
        store_add_owner(store, response->user_stamps[i]->uid)->loaded =
            response->user_stamps[i]->loaded;
    store_trim(store);
    source_end_change(relay->source);
}

static void take_grants(struct relay *relay, const Mirror__Response *response)
{
    g_autoptr(GHashTable) grants = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < response->n_grants; i++)
        if (response->grants[i]->ticket)
            g_hash_table_insert(grants, ticket_key(response->grants[i]->ticket),
                                response->grants[i]);
    for (GList *link = relay->source->waiting.needs.head; link && response->n_grants;
         link = link->next) {
        struct need *need = link->data;
        const Mirror__Grant *grant = g_hash_table_lookup(grants, ticket_key(need->ticket));
        if (!grant)
            continue;
        need->ticket = 0;
        need->outbid |= grant->outbid;
        need->retry = need->retry ? clock_now() + WISH_AGAIN : clock_now();
    }
}

static void take_answer(struct relay *relay, const Mirror__Answer *given)
{
    void *memo;
    if (!g_hash_table_steal_extended(relay->questions, ticket_key(given->ticket), NULL, &memo))
        return;
    g_autoptr(GBytes) bytes =
        given->has_bytes ? g_bytes_new(given->bytes.data, given->bytes.len) : NULL;
    memo_done(
        relay->source->memos, memo,
        &(struct answer){bytes, given->asked, *given->error ? given->error : NULL, given->refused});
}

static void on_received(void *context, struct span message)
{
    struct relay *relay = context;
    Mirror__Response *response = mirror__response__unpack(NULL, message.size, message.data);
    if (!response) {
        log_error("the origin sent a malformed message");
        return;
    }
    relay->greeted = true;
    if (response->ready && !relay->mirroring)
        start_afresh(relay);
    take_state(relay, response);
    take_grants(relay, response);
    for (size_t i = 0; i < response->n_answers; i++)
        take_answer(relay, response->answers[i]);
    mirror__response__free_unpacked(response, NULL);
    relay->source->changed = true;
    source_wake(relay->source->service);
}

static void on_lost(void *context, const char *cause)
{
    struct relay *relay = context;
    struct source *source = relay->source;
    relay->greeted = relay->mirroring = false;
    relay->last_sent = 0;
    source_begin_change(source);
    for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++)
        source_set_health(source, daemon, cause);
    source_end_change(source);
    for (int topic = 0; topic < TOPICS; topic++)
        g_hash_table_remove_all(relay->declared[topic]);
    for (GList *link = source->waiting.needs.head; link; link = link->next)
        ((struct need *)link->data)->ticket = 0;
    g_autoptr(GList) unanswered = g_hash_table_get_values(relay->questions);
    g_hash_table_remove_all(relay->questions);
    for (GList *link = unanswered; link; link = link->next)
        memo_done(source->memos, link->data, &(struct answer){.error = cause});
    for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++)
        memos_fail(source->memos, daemon, cause);
    source->changed = true;
    source_wake(source->service);
}

static void want(struct source *source, uint32_t id)
{
    struct relay *relay = source->state;
    struct family *family = store_family(source->service->store, id);
    if (family)
        family->wanted = false;
    if (relay->greeted && relay->wanted->len < INTERESTS_A_REQUEST)
        g_array_append_val(relay->wanted, id);
}

static bool prepare(struct source *source, GError **error)
{
    static const struct link_events events = {on_received, on_lost};
    struct relay *relay = source->state = g_new0(struct relay, 1);
    relay->source = source;
    relay->questions = g_hash_table_new(NULL, NULL);
    relay->wanted = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (int topic = 0; topic < TOPICS; topic++)
        relay->declared[topic] = g_hash_table_new(NULL, NULL);
    relay->link = link_new(source->service, &events, relay, error);
    return relay->link != NULL;
}

static void start(struct source *source)
{
    link_start(((struct relay *)source->state)->link);
}

static void stop(struct source *source)
{
    struct relay *relay = source->state;
    link_free(relay->link);
    g_hash_table_destroy(relay->questions);
    g_array_unref(relay->wanted);
    for (int topic = 0; topic < TOPICS; topic++)
        g_hash_table_destroy(relay->declared[topic]);
    g_free(relay);
}

const struct backend relay_backend = {
    .prepare = prepare, .start = start, .advance = advance, .want = want, .stop = stop};
