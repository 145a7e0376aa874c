#include "server/query/accounted_ids.h"

#include "cache/pack.h"
#include "cache/store.h"

#include <event2/event.h>

#define SETTLED_AGE (300 * SECOND)
#define KEEP_AGE (3600 * SECOND) /* to answer from while slurmdbd is down */
#define KEEP_BYTES ((size_t)64 << 20)
#define BATCH_IDS 10000

/* The pause after a query grows with the crowd that shared it: a lone client never waits, and any
 * number of them cost about one query a second. */
#define PAUSE_PER_WAITER (25 * MSEC)
#define LONGEST_PAUSE SECOND

#define WHOLE_JOB UINT32_MAX

/* What one query found for one id. Counted with g_rc_box. */
struct entry {
    uint64_t key;
    GByteArray *rows;
    usec_t asked;
    bool settled;
    GList link;
};

struct waiter {
    size_t count;
    uint64_t *keys;
    struct entry **entries; /* NULL where a query must still answer */
    ids_found_f *then;
    void *context;
};

/* Steps cost slurmdbd a query for each row, so requests with and without them are kept apart. */
struct lane {
    bool with_steps;
    GHashTable *entries;
    GQueue by_age;
    size_t bytes;
    GQueue waiting, asking; /* of struct waiter */
    GHashTable *batch;      /* the entries that the query under way will fill */
    struct event *pause;
};

static struct service *service;
static struct lane lanes[2];

static uint64_t make_key(uint32_t id, uint32_t task)
{
    return (uint64_t)id << 32 | task;
}

static struct job_ref key_ref(uint64_t key)
{
    if ((uint32_t)key == WHOLE_JOB)
        return (struct job_ref){.id = key >> 32, .form = JOB_REF_WHOLE};
    return (struct job_ref){.id = key >> 32, .index = (uint32_t)key, .form = JOB_REF_TASK};
}

static void entry_clear(void *entry)
{
    g_byte_array_unref(((struct entry *)entry)->rows);
}

static void entry_release(void *entry)
{
    g_rc_box_release_full(entry, entry_clear);
}

static size_t entry_size(const struct entry *entry)
{
    return sizeof *entry + entry->rows->len;
}

static void forget(struct lane *lane, struct entry *entry)
{
    lane->bytes -= entry_size(entry);
    g_queue_unlink(&lane->by_age, &entry->link);
    g_hash_table_remove(lane->entries, &entry->key);
}

static void remember(struct lane *lane, struct entry *entry)
{
    struct entry *old = g_hash_table_lookup(lane->entries, &entry->key);
    if (old)
        forget(lane, old);
    if (entry->rows->len == 0)
        return;
    entry->link.data = entry;
    g_hash_table_insert(lane->entries, &entry->key, g_rc_box_acquire(entry));
    g_queue_push_tail_link(&lane->by_age, &entry->link);
    lane->bytes += entry_size(entry);
    while ((old = g_queue_peek_head(&lane->by_age)) &&
           (lane->bytes > KEEP_BYTES || old->asked < entry->asked - KEEP_AGE))
        forget(lane, old);
}

static const struct job *stored_job(uint64_t key)
{
    struct job_ref ref = key_ref(key);
    return store_find(service->store, &ref);
}

/* Accounting shows an ending for a run that will be requeued, so rows are believed only once the
 * controller has dropped the job: as the store has seen, or as MinJobAge implies. */
static bool is_settled(const struct entry *entry)
{
    const struct job *job = stored_job(entry->key);
    if (job ? job->standing == JOB_HELD : service->cluster.min_job_age == 0)
        return false;
    int64_t purged_before = time(NULL) - service->cluster.min_job_age / SECOND;
    struct span rest = span_of_array(entry->rows);
    struct accounted_row row;
    uint32_t previous = 0;
    while (accounted_row_next(&rest, &row)) {
        bool latest_run = row.job_id != previous;
        previous = row.job_id;
        if (!latest_run)
            continue;
        if (row.state <= PB_ENUM(JOB_STATE, SUSPENDED))
            return false;
        bool may_rerun = row.state == PB_ENUM(JOB_STATE, NODE_FAIL) ||
                         row.state == PB_ENUM(JOB_STATE, PREEMPTED);
        if (!job && (may_rerun || row.end_time > purged_before))
            return false;
    }
    return true;
}

static bool is_current(const struct entry *entry, const struct ids_wanted *wanted, usec_t now)
{
    if (now - entry->asked < wanted->max_age)
        return true;
    if (!entry->settled || wanted->strict_age || now - entry->asked >= SETTLED_AGE)
        return false;
    const struct job *job = stored_job(entry->key);
    return !job || job->standing != JOB_HELD;
}

/* Answers and frees the waiter. After an `error`, older entries stand in if all ids have one. */
static void finish(struct lane *lane, struct waiter *waiter, const char *error)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct accounted_row));
    struct ids_found found = {.rows = rows, .asked = clock_now(), .stale = error != NULL};
    for (size_t i = 0; i < waiter->count && found.rows; i++) {
        const struct entry *entry = waiter->entries[i];
        if (!entry)
            entry = g_hash_table_lookup(lane->entries, &waiter->keys[i]);
        if (!entry) {
            found = (struct ids_found){.error = error};
            break;
        }
        found.asked = MIN(found.asked, entry->asked);
        struct span rest = span_of_array(entry->rows);
        for (struct accounted_row row; accounted_row_next(&rest, &row);)
            g_array_append_val(rows, row);
    }
    waiter->then(&found, waiter->context);
    for (size_t i = 0; i < waiter->count; i++)
        g_clear_pointer(&waiter->entries[i], entry_release);
    g_free(waiter->keys);
    g_free(waiter->entries);
    g_free(waiter);
}

static void file_row(GHashTable *batch, uint64_t key, const struct accounted_row *row)
{
    struct entry *entry = g_hash_table_lookup(batch, &key);
    if (entry)
        g_byte_array_append(entry->rows, row->packed.data, row->packed.size);
}

static void file_answer(struct lane *lane, const struct answer *answer)
{
    struct span rest = bytes_span(answer->bytes);
    for (struct accounted_row row; accounted_row_next(&rest, &row);) {
        file_row(lane->batch, make_key(row.job_id, WHOLE_JOB), &row);
        if (row.parent_id && row.parent_id != row.job_id)
            file_row(lane->batch, make_key(row.parent_id, WHOLE_JOB), &row);
        if (row.kind == PB_ENUM(JOB_KIND, ARRAY_TASK))
            file_row(lane->batch, make_key(row.parent_id, row.index), &row);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, lane->batch);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        struct entry *entry = value;
        entry->asked = answer->asked;
        entry->settled = is_settled(entry);
        remember(lane, entry);
    }
}

static void on_answer(const struct answer *answer, void *context)
{
    struct lane *lane = context;
    if (!answer->error)
        file_answer(lane, answer);
    usec_t pause = MIN((lane->asking.length - 1) * PAUSE_PER_WAITER, LONGEST_PAUSE);
    for (struct waiter *waiter; (waiter = g_queue_pop_head(&lane->asking));) {
        for (size_t i = 0; i < waiter->count && !answer->error; i++) {
            if (!waiter->entries[i])
                waiter->entries[i] =
                    g_rc_box_acquire(g_hash_table_lookup(lane->batch, &waiter->keys[i]));
        }
        finish(lane, waiter, answer->error);
    }
    g_clear_pointer(&lane->batch, g_hash_table_unref);
    timer_set(lane->pause, pause);
}

static void add_to_batch(GHashTable *batch, GPtrArray *ids, uint64_t key)
{
    if (g_hash_table_contains(batch, &key))
        return;
    struct entry *entry = g_rc_box_new0(struct entry);
    entry->key = key;
    entry->rows = g_byte_array_new();
    g_hash_table_insert(batch, &entry->key, entry);
    struct job_ref ref = key_ref(key);
    g_ptr_array_add(ids, ref.form == JOB_REF_TASK ? g_strdup_printf("%u_%u", ref.id, ref.index)
                                                  : g_strdup_printf("%u", ref.id));
}

static GHashTable *new_entry_table(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, entry_release);
}

static void ask(struct lane *lane)
{
    if (lane->batch || g_queue_is_empty(&lane->waiting) || evtimer_pending(lane->pause, NULL))
        return;
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    lane->batch = new_entry_table();
    for (struct waiter *waiter;
         ids->len < BATCH_IDS && (waiter = g_queue_pop_head(&lane->waiting));) {
        g_queue_push_tail(&lane->asking, waiter);
        for (size_t i = 0; i < waiter->count; i++) {
            if (!waiter->entries[i])
                add_to_batch(lane->batch, ids, waiter->keys[i]);
        }
    }
    PB(GetAccountingRequest) request = PB_INIT(GET_ACCOUNTING_REQUEST);
    request.ids = (char **)ids->pdata;
    request.n_ids = ids->len;
    request.with_steps = lane->with_steps;
    request.all_runs = true;
    accounted_rows_ask(service, &request, (struct question){.asker = service->uid}, on_answer,
                       lane);
}

static void on_pause_over(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *lane)
{
    ask(lane);
}

void accounted_ids_find(const struct ids_wanted *wanted, ids_found_f *then, void *context)
{
    struct lane *lane = &lanes[wanted->with_steps];
    struct waiter *waiter = g_new(struct waiter, 1);
    *waiter = (struct waiter){
        .keys = g_new(uint64_t, wanted->count),
        .entries = g_new0(struct entry *, wanted->count),
        .then = then,
        .context = context,
    };
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    usec_t now = clock_now();
    bool complete = true;
    for (size_t i = 0; i < wanted->count; i++) {
        const struct job_ref *ref = &wanted->refs[i];
        uint64_t *key = &waiter->keys[waiter->count];
        *key = make_key(ref->id, ref->form == JOB_REF_TASK ? ref->index : WHOLE_JOB);
        if (g_hash_table_contains(seen, key))
            continue;
        g_hash_table_add(seen, key);
        struct entry *entry = g_hash_table_lookup(lane->entries, key);
        if (entry && is_current(entry, wanted, now))
            waiter->entries[waiter->count] = g_rc_box_acquire(entry);
        else
            complete = false;
        waiter->count++;
    }
    if (complete) {
        finish(lane, waiter, NULL);
        return;
    }
    g_queue_push_tail(&lane->waiting, waiter);
    ask(lane);
}

void accounted_ids_start(struct service *started)
{
    service = started;
    for (size_t i = 0; i < G_N_ELEMENTS(lanes); i++) {
        lanes[i].with_steps = i;
        lanes[i].entries = new_entry_table();
        lanes[i].pause = evtimer_new(service->loop, on_pause_over, &lanes[i]);
    }
}

void accounted_ids_stop(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lanes) && service; i++) {
        g_clear_pointer(&lanes[i].pause, event_free);
        g_clear_pointer(&lanes[i].entries, g_hash_table_unref);
    }
}
