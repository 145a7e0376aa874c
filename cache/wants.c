#include "cache/wants.h"

#include "cache/order.h"

/* Few enough that something more urgent never waits long behind them. */
#define IDS_PER_LOAD 16

/* One call that could be made: for a family, an unknown id or a user. */
struct want {
    uint32_t key;
    int64_t rank;
    usec_t cost;
    struct want *user; /* of a family: its owner's entry */
    usec_t cost_by_id; /* of a user: for their wanted families, one by one */
    bool is_user, covered;
};

struct wants {
    const struct store *store;
    const struct prices *prices;
    GHashTable *ids, *users;
    GPtrArray *all;
    bool everything;
};

struct load *load_new(enum load_kind kind, enum lane lane)
{
    struct load *load = g_new0(struct load, 1);
    load->kind = kind;
    load->lane = lane;
    load->ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return load;
}

void load_free(struct load *load)
{
    if (load)
        g_array_unref(load->ids);
    g_free(load);
}

struct wants *wants_new(const struct store *store, const struct prices *prices)
{
    struct wants *wants = g_new0(struct wants, 1);
    wants->store = store;
    wants->prices = prices;
    wants->ids = g_hash_table_new(NULL, NULL);
    wants->users = g_hash_table_new(NULL, NULL);
    wants->all = g_ptr_array_new_with_free_func(g_free);
    return wants;
}

void wants_free(struct wants *wants)
{
    g_hash_table_destroy(wants->ids);
    g_hash_table_destroy(wants->users);
    g_ptr_array_unref(wants->all);
    g_free(wants);
}

static struct want *entry(struct wants *wants, GHashTable *table, uint32_t key, int64_t rank)
{
    struct want *want = g_hash_table_lookup(table, GUINT_TO_POINTER(key));
    if (!want) {
        want = g_new0(struct want, 1);
        want->key = key;
        want->rank = rank;
        g_hash_table_insert(table, GUINT_TO_POINTER(key), want);
        g_ptr_array_add(wants->all, want);
    }
    want->rank = MIN(want->rank, rank);
    return want;
}

static struct want *user_entry(struct wants *wants, uint32_t uid, int64_t rank)
{
    const struct owner *owner = store_owner(wants->store, uid);
    struct want *user = entry(wants, wants->users, uid, rank);
    user->is_user = true;
    user->cost =
        cost_of_user(wants->prices, owner ? owner->held_records : 0, wants->store->held_records);
    return user;
}

static uint32_t id_to_load(const struct family *family, uint32_t id)
{
    return family && family->held ? family->id : id;
}

void wants_add_id(struct wants *wants, uint32_t id, int64_t rank)
{
    const struct family *family = store_resolve(wants->store, id);
    struct want *want = entry(wants, wants->ids, id_to_load(family, id), rank);
    if (want->cost)
        return;
    bool held = family && family->held;
    want->cost = cost_of(1, held ? family->held_count : 1);
    if (held) {
        want->user = user_entry(wants, family->owner->uid, rank);
        want->user->cost_by_id = MIN(want->user->cost_by_id + want->cost, FOREVER);
    }
}

void wants_add_user(struct wants *wants, uint32_t uid, int64_t rank)
{
    user_entry(wants, uid, rank)->cost_by_id = FOREVER;
}

void wants_add_all(struct wants *wants)
{
    wants->everything = true;
}

bool wants_any(const struct wants *wants)
{
    return wants->everything || wants->all->len > 0;
}

bool wants_all(const struct wants *wants)
{
    return wants->everything;
}

static bool is_chosen(const struct want *want)
{
    if (want->is_user)
        return want->cost <= want->cost_by_id;
    return !want->user || want->user->cost > want->user->cost_by_id;
}

usec_t wants_cost(const struct wants *wants)
{
    usec_t cost = 0;
    for (guint i = 0; i < wants->all->len; i++) {
        const struct want *want = wants->all->pdata[i];
        cost += is_chosen(want) ? want->cost : 0;
    }
    return cost;
}

static int by_rank(const void *a, const void *b)
{
    return ORDER((*(struct want *const *)a)->rank, (*(struct want *const *)b)->rank);
}

usec_t wants_plan(struct wants *wants, enum lane lane, usec_t allowance, GQueue *loads)
{
    usec_t spent = 0;
    struct load *by_id = NULL;
    g_ptr_array_sort(wants->all, by_rank);
    for (guint i = 0; i < wants->all->len && (spent == 0 || spent < allowance); i++) {
        struct want *want = wants->all->pdata[i];
        if (!is_chosen(want))
            continue;
        want->covered = true;
        spent += want->cost;
        if (want->is_user) {
            struct load *by_user = load_new(LOAD_USER, lane);
            by_user->uid = want->key;
            g_queue_push_tail(loads, by_user);
            continue;
        }
        if (!by_id || by_id->ids->len == IDS_PER_LOAD) {
            by_id = load_new(LOAD_IDS, lane);
            g_queue_push_tail(loads, by_id);
        }
        g_array_append_val(by_id->ids, want->key);
    }
    return spent;
}

bool wants_covered_id(const struct wants *wants, uint32_t id)
{
    id = id_to_load(store_resolve(wants->store, id), id);
    const struct want *want = g_hash_table_lookup(wants->ids, GUINT_TO_POINTER(id));
    return want && (want->covered || (want->user && want->user->covered));
}

bool wants_covered_user(const struct wants *wants, uint32_t uid)
{
    const struct want *want = g_hash_table_lookup(wants->users, GUINT_TO_POINTER(uid));
    return want && want->covered;
}
