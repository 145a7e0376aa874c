#include "cache/inquiry.h"

#define QUERY_GAP (250 * MSEC)
#define RETRY_GAP SECOND
#define MOST_IDS 10000
/* No one request may fill a query while others wait. */
#define MOST_IDS_OF_ONE_NEED 5000
#define LONGEST_UNCHECKED (30 * SECOND)

static void add_needed(const struct inquiry *inquiry, GHashTable *ids, guint longest,
                       guint shortest)
{
    for (const GList *link = inquiry->waiting->needs.head; link; link = link->next) {
        const struct need *need = link->data;
        if (!(need->lacks & LACK_ACCOUNTING) || need->open->len > longest ||
            need->open->len < shortest)
            continue;
        guint room = MIN(g_hash_table_size(ids) + MOST_IDS_OF_ONE_NEED, MOST_IDS);
        for (guint i = 0; i < need->open->len && g_hash_table_size(ids) < room; i++) {
            const struct open_ref *open = &g_array_index(need->open, struct open_ref, i);
            uint32_t id = need->refs[open->index].id;
            const struct family *family = store_resolve(inquiry->store, id);
            if (open->lacks & LACK_ACCOUNTING)
                g_hash_table_add(ids, GUINT_TO_POINTER(family ? family->id : id));
        }
    }
}

/* Returns whether any were added. */
static bool add_unsettled(const struct inquiry *inquiry, GHashTable *ids, usec_t now, usec_t *wake)
{
    bool added = false;
    GHashTableIter each;
    void *key;
    g_hash_table_iter_init(&each, inquiry->store->unsettled);
    while (g_hash_table_size(ids) < MOST_IDS && g_hash_table_iter_next(&each, &key, NULL)) {
        const struct family *family = key;
        usec_t due = family->accounting_asked + RETRY_GAP;
        if (due <= now)
            g_hash_table_add(ids, GUINT_TO_POINTER(family->id));
        else
            *wake = MIN(*wake, due);
        added |= due <= now;
    }
    return added;
}

bool inquiry_next(struct inquiry *inquiry, usec_t now, usec_t *wake)
{
    const struct store *store = inquiry->store;
    bool demand = inquiry->waiting->needs.length || g_hash_table_size(store->unsettled);
    if (!store->cluster->has_accounting || !demand)
        return false;
    if (now < inquiry->not_before) {
        *wake = MIN(*wake, inquiry->not_before);
        return false;
    }
    const guint small = 100;
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    add_needed(inquiry, ids, small, 0);
    bool settling = add_unsettled(inquiry, ids, now, wake);
    add_needed(inquiry, ids, G_MAXUINT, small + 1);
    if (!g_hash_table_size(ids))
        return false;
    /* Silence from accounting only counts if the controller has nothing queued for it. */
    usec_t unchecked = MIN(store->cluster->min_job_age / 2, LONGEST_UNCHECKED);
    if (settling || !inquiry->caught_up || inquiry->caught_up < now - LONGEST_UNCHECKED)
        unchecked = 0;
    inquiry->caught_up =
        planner_caught_up(inquiry->planner, now - MAX(unchecked, 2 * RETRY_GAP / 3));
    if (inquiry->caught_up < 0) {
        inquiry->caught_up = 0;
        return false;
    }
    inquiry->ids = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), g_hash_table_size(ids));
    GHashTableIter each;
    void *key;
    g_hash_table_iter_init(&each, ids);
    while (g_hash_table_iter_next(&each, &key, NULL))
        g_array_append_vals(inquiry->ids, &(uint32_t){GPOINTER_TO_UINT(key)}, 1);
    return true;
}

struct taking {
    struct store *store;
    struct reply_time time;
};

static void take_family(const struct batch_family *family, void *context)
{
    const struct taking *taking = context;
    merge_accounted(taking->store, family, taking->time);
}

void inquiry_take_families(struct inquiry *inquiry, struct span batch, struct reply_time time)
{
    batch_each(batch, take_family, &(struct taking){inquiry->store, time});
}

void inquiry_done(struct inquiry *inquiry, bool failed, struct reply_time time)
{
    for (guint i = 0; i < inquiry->ids->len && !failed; i++)
        merge_accounting_done(inquiry->store, g_array_index(inquiry->ids, uint32_t, i),
                              inquiry->caught_up, time);
    g_clear_pointer(&inquiry->ids, g_array_unref);
    inquiry->not_before = time.now + (failed ? RETRY_GAP : QUERY_GAP);
    store_trim(inquiry->store);
}
