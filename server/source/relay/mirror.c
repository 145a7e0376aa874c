#include "server/source/relay/mirror.h"

#include "cache/batch.h"
#include "cache/order.h"
#include "cache/pack.h"
#include "server/source/relay/mirror.pb-c.h"

enum {
    RESPONSE_FAMILIES = 1,
    RESPONSE_ANSWERS,
    RESPONSE_STAMPS = 8,
    RESPONSE_USER_STAMPS,
    RESPONSE_GRANTS,
};

#define RESPONSE_BYTES (1 << 20)
#define HEARTBEAT SECOND

static usec_t relay_time(const struct mirror *mirror, usec_t time)
{
    return time ? time + mirror->offset : 0;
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
    return compare_u32(b, a);
}

/* Families go in order of id, which is the order that the relay's indexes grow in. */
static void queue_keys(struct mirror *mirror, GHashTable *ids)
{
    GHashTableIter each;
    void *id;
    g_hash_table_iter_init(&each, ids);
    while (g_hash_table_iter_next(&each, &id, NULL))
        g_array_append_vals(mirror->queued, &(uint32_t){GPOINTER_TO_UINT(id)}, 1);
    g_array_sort(mirror->queued, descending);
    g_hash_table_remove_all(mirror->changed);
}

/* Returns whether none is left to send. */
static bool add_families(struct mirror *mirror, GByteArray *out)
{
    const struct store *store = mirror->call->service->store;
    GArray *queue = mirror->queued;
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
        response.proved = relay_time(mirror, service->store->proved);
        response.verified = relay_time(mirror, mirror->verified_sent = service->store->verified);
    }
    pack_fields(out, &response.base);
}

void mirror_add_answer(struct mirror *mirror, uint64_t ticket, const struct answer *answer)
{
    Mirror__Answer reply = MIRROR__ANSWER__INIT;
    reply.ticket = ticket;
    reply.has_bytes = answer->bytes != NULL;
    if (answer->bytes)
        reply.bytes.data = (uint8_t *)g_bytes_get_data(answer->bytes, &reply.bytes.len);
    reply.asked = relay_time(mirror, answer->asked);
    reply.error = (char *)(answer->error ? answer->error : "");
    reply.refused = answer->refused;
    pack_message(mirror->answers, RESPONSE_ANSWERS, &reply.base);
}

GByteArray *mirror_respond(struct mirror *mirror, bool with_interests, bool *has_more)
{
    const struct store *store = mirror->call->service->store;
    GByteArray *out = mirror->answers;
    bool drained = store->proved && add_families(mirror, out);
    *has_more = !drained && mirror->ready;
    if (drained) {
        add_grants(mirror, out);
        for (int topic = 0; topic < TOPIC_ALL && with_interests; topic++)
            add_interest_stamps(mirror, out, topic);
    }
    usec_t now = clock_now();
    if (!out->len && now - mirror->last_sent < HEARTBEAT &&
        store->verified == mirror->verified_sent)
        return NULL;
    add_header(mirror, out, drained);
    mirror->last_sent = now;
    mirror->answers = g_byte_array_new();
    return out;
}
