#include "server/source/memo.h"

#include "cache/pack.h"
#include "server/source/backend.h"

#define PATIENCE (10 * SECOND)
#define MOST_QUEUED_BY_ONE 256
#define MOST_KEPT 20000
#define MOST_KEPT_BYTES ((size_t)128 << 20)

struct waiter {
    struct memo *memo;
    usec_t fresh_after, deadline;
    answer_f *then;
    void *context;
};

struct memo {
    GBytes *key; /* the operation, a NUL and the request */
    struct question question;
    GBytes *bytes;
    usec_t asked;
    usec_t taken; /* 0 unless in flight */
    GQueue waiters;
    GQueue *queue; /* the one that `link` is in, if any */
    GList link;
    bool keep;
};

struct memos {
    GHashTable *by_key;
    GQueue queued[SLURM_DAEMONS];
    GQueue flying;
    GQueue idle; /* least recently used first */
    size_t idle_bytes;
    uid_t last_served[SLURM_DAEMONS];
    usec_t next_expiry;
};

static void memo_free(void *data)
{
    struct memo *memo = data;
    g_bytes_unref(memo->key);
    g_clear_pointer(&memo->bytes, g_bytes_unref);
    g_queue_clear_full(&memo->waiters, g_free);
    g_free(memo);
}

struct memos *memos_new(void)
{
    struct memos *memos = g_new0(struct memos, 1);
    memos->by_key = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, NULL, memo_free);
    memos->next_expiry = FOREVER;
    return memos;
}

void memos_free(struct memos *memos)
{
    g_hash_table_destroy(memos->by_key);
    g_free(memos);
}

static size_t memo_size(const struct memo *memo)
{
    return g_bytes_get_size(memo->key) + (memo->bytes ? g_bytes_get_size(memo->bytes) : 0);
}

static void move(struct memos *memos, struct memo *memo, GQueue *queue)
{
    if (memo->queue)
        g_queue_unlink(memo->queue, &memo->link);
    memos->idle_bytes -= memo->queue == &memos->idle ? memo_size(memo) : 0;
    memos->idle_bytes += queue == &memos->idle ? memo_size(memo) : 0;
    memo->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &memo->link);
}

static void forget(struct memos *memos, struct memo *memo)
{
    move(memos, memo, NULL);
    g_hash_table_remove(memos->by_key, memo->key);
}

/* Puts a memo that is not in flight where it now belongs, which may be nowhere. */
static void file(struct memos *memos, struct memo *memo)
{
    GQueue *queued = &memos->queued[memo->question.daemon];
    if (memo->waiters.length && memo->queue != queued)
        move(memos, memo, queued);
    else if (!memo->waiters.length && memo->bytes && memo->keep)
        move(memos, memo, &memos->idle);
    else if (!memo->waiters.length)
        forget(memos, memo);
    while (memos->idle.length > MOST_KEPT || memos->idle_bytes > MOST_KEPT_BYTES)
        forget(memos, memos->idle.head->data);
}

/* Answers are handed out only once the memos are in order, since a callback may ask again. */
struct delivery {
    struct answer answer;
    struct waiter *waiter;
};

static void deliver_later(GArray *deliveries, GList *link, struct answer answer)
{
    struct waiter *waiter = link->data;
    struct memo *memo = waiter->memo;
    answer.bytes = memo->bytes ? g_bytes_ref(memo->bytes) : NULL;
    answer.asked = memo->asked;
    g_array_append_vals(deliveries, &(struct delivery){answer, waiter}, 1);
    g_queue_delete_link(&memo->waiters, link);
}

static GArray *deliveries_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct delivery));
}

static void deliver(GArray *deliveries)
{
    for (guint i = 0; i < deliveries->len; i++) {
        struct delivery *delivery = &g_array_index(deliveries, struct delivery, i);
        delivery->waiter->then(&delivery->answer, delivery->waiter->context);
        g_clear_pointer(&delivery->answer.bytes, g_bytes_unref);
        g_free(delivery->waiter);
    }
    g_array_unref(deliveries);
}

static GBytes *key_of(const struct question *question)
{
    GByteArray *key = g_byte_array_new();
    g_byte_array_append(key, (const uint8_t *)question->operation,
                        (guint)strlen(question->operation) + 1);
    if (question->request.size)
        g_byte_array_append(key, question->request.data, (guint)question->request.size);
    return g_byte_array_free_to_bytes(key);
}

static struct memo *memo_new(struct memos *memos, GBytes *key, const struct question *question)
{
    struct memo *memo = g_new0(struct memo, 1);
    const char *text = g_bytes_get_data(key, NULL);
    memo->key = g_bytes_ref(key);
    memo->link.data = memo;
    memo->question = *question;
    memo->question.operation = text;
    memo->question.request.data = (const uint8_t *)text + strlen(text) + 1;
    g_hash_table_insert(memos->by_key, memo->key, memo);
    return memo;
}

static bool has_queued_too_many(const struct memos *memos, const struct question *question)
{
    unsigned count = 0;
    for (const GList *link = memos->queued[question->daemon].head; link; link = link->next)
        count += ((const struct memo *)link->data)->question.asker == question->asker;
    return count >= MOST_QUEUED_BY_ONE;
}

static void add_waiter(struct memos *memos, struct memo *memo, const struct question *question,
                       struct waiter waiter)
{
    if (!memo->waiters.length) {
        memo->question.asker = question->asker;
        memo->question.background = question->background;
        memo->question.max_age = question->max_age;
    }
    memo->question.background &= question->background;
    memo->question.max_age = MIN(memo->question.max_age, question->max_age);
    memo->keep |= question->max_age > 0;
    memos->next_expiry = MIN(memos->next_expiry, waiter.deadline);
    waiter.memo = memo;
    g_queue_push_tail(&memo->waiters, g_memdup2(&waiter, sizeof waiter));
    if (!memo->taken)
        file(memos, memo);
}

void source_ask(struct service *service, const struct question *question, answer_f *then,
                void *context)
{
    if (service->stopping) {
        then(&(struct answer){.error = "the proxy is shutting down"}, context);
        return;
    }
    struct memos *memos = service->source->memos;
    g_autoptr(GBytes) key = key_of(question);
    struct memo *memo = g_hash_table_lookup(memos->by_key, key);
    g_autoptr(GBytes) kept = memo && memo->bytes ? g_bytes_ref(memo->bytes) : NULL;
    struct answer answer = {kept, kept ? memo->asked : 0};
    const char *outage = service->cluster.health[SLURMCTLD].error;
    usec_t now = clock_now();
    if (kept && memo->asked >= now - question->max_age) {
        if (memo->queue == &memos->idle)
            move(memos, memo, &memos->idle);
    } else if (question->daemon == SLURMCTLD && *outage) {
        answer.error = outage;
    } else if ((!memo || memo->queue == &memos->idle) && question->asker != service->uid &&
               has_queued_too_many(memos, question)) {
        answer.error = "you have 256 different questions waiting for Slurm, which is the limit";
        answer.refused = true;
    } else {
        /* An old answer is better than a long wait for the controller's budget. */
        usec_t patience = kept && question->daemon == SLURMCTLD ? FRESHNESS_PATIENCE : PATIENCE;
        struct waiter waiter = {NULL, now - question->max_age,
                                question->background ? FOREVER : now + patience, then, context};
        add_waiter(memos, memo ? memo : memo_new(memos, key, question), question, waiter);
        source_wake(service);
        return;
    }
    then(&answer, context);
}

bool memos_are_queued(const struct memos *memos, enum slurm_daemon daemon)
{
    return memos->queued[daemon].length > 0;
}

struct memo *memos_take(struct memos *memos, enum slurm_daemon daemon, usec_t now)
{
    struct memo *next = NULL;
    uint64_t nearest = UINT64_MAX;
    /* Askers take turns in the circular order of their uids. */
    for (const GList *link = memos->queued[daemon].head; link; link = link->next) {
        struct memo *memo = link->data;
        uint64_t distance = (uint32_t)(memo->question.asker - memos->last_served[daemon] - 1) +
                            ((uint64_t)memo->question.background << 32);
        if (distance < nearest) {
            nearest = distance;
            next = memo;
        }
    }
    if (next) {
        memos->last_served[daemon] = next->question.asker;
        next->taken = now;
        move(memos, next, &memos->flying);
    }
    return next;
}

const struct question *memo_question(const struct memo *memo)
{
    return &memo->question;
}

void memo_done(struct memos *memos, struct memo *memo, const struct answer *answer)
{
    GArray *deliveries = deliveries_new();
    if (answer->bytes) {
        g_clear_pointer(&memo->bytes, g_bytes_unref);
        memo->bytes = g_bytes_ref(answer->bytes);
        memo->asked = answer->asked ? answer->asked : memo->taken;
    }
    for (GList *link = memo->waiters.head, *next; link; link = next) {
        next = link->next;
        if (answer->error || ((struct waiter *)link->data)->fresh_after <= memo->taken)
            deliver_later(deliveries, link, *answer);
    }
    memo->taken = 0;
    file(memos, memo);
    deliver(deliveries);
}

static void release(struct memos *memos, GQueue *queue, usec_t now, const char *error,
                    GArray *deliveries)
{
    for (GList *each = queue->head, *next_memo; each; each = next_memo) {
        struct memo *memo = each->data;
        next_memo = each->next;
        for (GList *link = memo->waiters.head, *next; link; link = next) {
            usec_t deadline = ((struct waiter *)link->data)->deadline;
            next = link->next;
            if (deadline <= now)
                deliver_later(deliveries, link, (struct answer){.error = error});
            else
                memos->next_expiry = MIN(memos->next_expiry, deadline);
        }
        if (!memo->taken)
            file(memos, memo);
    }
}

void memos_fail(struct memos *memos, enum slurm_daemon daemon, const char *error)
{
    GArray *deliveries = deliveries_new();
    release(memos, &memos->queued[daemon], FOREVER, error, deliveries);
    deliver(deliveries);
}

void memos_expire(struct memos *memos, usec_t now, usec_t *wake)
{
    if (memos->next_expiry <= now) {
        static const char late[] = "Socket timed out on send/recv operation";
        GArray *deliveries = deliveries_new();
        memos->next_expiry = FOREVER;
        for (int daemon = 0; daemon < SLURM_DAEMONS; daemon++)
            release(memos, &memos->queued[daemon], now, late, deliveries);
        release(memos, &memos->flying, now, late, deliveries);
        deliver(deliveries);
    }
    *wake = MIN(*wake, memos->next_expiry);
}
