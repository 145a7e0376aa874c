/* Watched jobs that are said or seen to have just ended: they are looked at ahead of their turn. */
#include "cache/planner_state.h"

#define MOST_HINTED 10000
/* So many looks are a ROUND_GAP apart. Later ones double it. */
#define QUICK_LOOKS 4U

struct hinted {
    usec_t since; /* a look counts only if it began at or after this */
    usec_t due;
    unsigned looks;
};

static bool is_watched(const struct planner *planner, const struct family *family, uint32_t id)
{
    const struct subscriptions *watched = &planner->store->subscriptions;
    if (subscribed(watched, TOPIC_ALL, 0) || subscribed(watched, TOPIC_ID, id))
        return true;
    if (!family)
        return g_hash_table_size(watched->topics[TOPIC_USER]) > 0;
    return subscribed(watched, TOPIC_ID, family->id) ||
           subscribed(watched, TOPIC_USER, family->owner->uid);
}

void planner_hint(struct planner *planner, uint32_t job, uint32_t array, usec_t now)
{
    /* A short task can end before the store has seen it start. */
    uint32_t id = array && !store_resolve(planner->store, job) ? array : job;
    const struct family *family = store_resolve(planner->store, id);
    if (planner->settings.personal || g_hash_table_size(planner->hints) >= MOST_HINTED ||
        !is_watched(planner, family, id))
        return;
    struct hinted *hinted = g_new(struct hinted, 1);
    *hinted = (struct hinted){now, now, 0};
    g_hash_table_insert(planner->hints, GUINT_TO_POINTER(family ? family->id : id), hinted);
}

/* COMPLETING mostly clears in milliseconds, so its watchers need not wait for the next round. */
void hint_on_change(const struct job *before, const struct job *after, void *context)
{
    struct planner *planner = context;
    if (after && job_is_settling(after) && !(before && job_state_ended(before->state)))
        planner_hint(planner, after->job_id, 0, planner->now);
}

static bool is_answered(const struct store *store, const struct family *family,
                        const struct hinted *hinted)
{
    if (!family)
        return hinted->looks >= QUICK_LOOKS;
    for (uint32_t i = 0; i < family->count; i++)
        if (job_is_settling(family->jobs[i]))
            return false;
    return store_family_verified(store, family) >= hinted->since;
}

void add_hinted(struct planner *planner, struct wants *wants)
{
    usec_t allowance = budget_allowance(&planner->budget, LANE_PROOF);
    GHashTableIter each;
    void *key;
    void *value;
    g_hash_table_iter_init(&each, planner->hints);
    while (g_hash_table_iter_next(&each, &key, &value)) {
        struct hinted *hinted = value;
        if (hinted->due <= planner->now) {
            const struct family *family = store_resolve(planner->store, GPOINTER_TO_UINT(key));
            usec_t gap = ROUND_GAP << (MAX(hinted->looks + 1, QUICK_LOOKS) - QUICK_LOOKS);
            /* By then the ordinary rounds of a watch are as frequent. */
            if (gap > 2 * planner->settings.ttl || is_answered(planner->store, family, hinted)) {
                g_hash_table_iter_remove(&each);
                continue;
            }
            /* A look that would leave proofs waiting for the lane's debt is skipped. */
            usec_t cost = cost_of(1, family ? family->held_count : 1);
            if (cost <= allowance) {
                allowance -= cost;
                wants_add_id(wants, GPOINTER_TO_UINT(key), FOREVER + hinted->looks);
            }
            hinted->looks++;
            hinted->due = planner->now + gap;
        }
        planner_wake_at(planner, hinted->due);
    }
}
