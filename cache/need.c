#include "cache/need.h"

usec_t need_scope_verified(const struct store *store, const struct need *need)
{
    usec_t verified = need->all_jobs ? store->verified : FOREVER;
    for (size_t i = 0; i < need->user_count; i++)
        verified = MIN(verified, store_user_verified(store, need->users[i]));
    return verified;
}

unsigned need_scope_lacks(const struct store *store, const struct need *need)
{
    usec_t proved = need->all_jobs ? store->proved : FOREVER;
    for (size_t i = 0; i < need->user_count; i++)
        proved = MIN(proved, store_user_proved(store, need->users[i]));
    bool stale = need_scope_verified(store, need) < need->viewpoint.fresh_after;
    return (proved < need->viewpoint.since ? LACK_PROOF : 0) | (stale ? LACK_FRESHNESS : 0);
}

static void assess_ref(const struct store *store, struct need *need, struct open_ref *open)
{
    struct finding finding;
    look_up(store, &need->refs[open->index], &need->viewpoint, &finding);
    bool unconfirmed = finding.family && finding.verified < need->viewpoint.since;
    bool doubted = need->confirm_all || (need->confirm_finals && finding.final);
    /* Where only the controller's view counts, a purged job is an absent one. */
    if (unconfirmed && (doubted || (need->controller_only && !finding.family->held)))
        finding.lacks |= LACK_PROOF;
    if (finding.lacks & LACK_FRESHNESS)
        need->oldest = MIN(need->oldest, finding.family ? finding.verified : 0);
    open->confirming = finding.needs_own_load || (unconfirmed && doubted && finding.family->held);
    open->lacks = (uint16_t)(finding.lacks & (need->controller_only ? ~LACK_ACCOUNTING : ~0));
    finding_clear(&finding);
}

static void assess(const struct store *store, struct need *need)
{
    need->lacks = need->scope_lacks = need_scope_lacks(store, need);
    need->oldest = need_scope_verified(store, need);
    guint kept = 0;
    for (guint i = 0; i < need->open->len; i++) {
        struct open_ref open = g_array_index(need->open, struct open_ref, i);
        assess_ref(store, need, &open);
        need->lacks |= open.lacks;
        if (open.lacks)
            g_array_index(need->open, struct open_ref, kept++) = open;
    }
    g_array_set_size(need->open, kept);
}

static usec_t patience_ends(const struct waiting *waiting, const struct need *need)
{
    const struct daemon_health *health = waiting->store->cluster->health;
    const usec_t *stalled = waiting->stalled;
    bool controller_down = *health[SLURMCTLD].error;
    usec_t until = 0;
    if (need->lacks & LACK_PROOF)
        until = need->added + (controller_down ? OUTAGE_PATIENCE : PROOF_PATIENCE);
    if (need->lacks & LACK_FRESHNESS && !need->outbid && !controller_down)
        until = MAX(until, MIN(need->added + FRESHNESS_PATIENCE,
                               stalled[SLURMCTLD] ? stalled[SLURMCTLD] : FOREVER));
    if (need->lacks & LACK_ACCOUNTING) {
        usec_t patience = *health[SLURMDBD].error ? OUTAGE_PATIENCE : ACCOUNTING_PATIENCE;
        until = MAX(until,
                    MIN(need->added + patience, stalled[SLURMDBD] ? stalled[SLURMDBD] : FOREVER));
    }
    return MIN(until, need->deadline);
}

void waiting_remove(struct waiting *waiting, struct need *need)
{
    if (need->link.data)
        g_queue_unlink(&waiting->needs, &need->link);
    need->link.data = NULL;
    g_clear_pointer(&need->open, g_array_unref);
}

static bool keeps_waiting(struct waiting *waiting, struct need *need, usec_t now)
{
    assess(waiting->store, need);
    usec_t until = patience_ends(waiting, need);
    if (now >= until)
        return false;
    waiting->next_expiry = MIN(waiting->next_expiry, until);
    return true;
}

void waiting_add(struct waiting *waiting, struct need *need, usec_t now)
{
    need->added = now;
    need->outbid = false;
    need->open = g_array_sized_new(FALSE, FALSE, sizeof(struct open_ref), (guint)need->ref_count);
    for (uint32_t i = 0; i < need->ref_count; i++)
        if (need->refs[i].id)
            g_array_append_vals(need->open, &(struct open_ref){.index = i}, 1);
    if (g_queue_is_empty(&waiting->needs))
        waiting->next_expiry = FOREVER;
    need->link = (GList){.data = need};
    g_queue_push_tail_link(&waiting->needs, &need->link);
    if (!keeps_waiting(waiting, need, now)) {
        waiting_remove(waiting, need);
        need->met(need);
    }
}

void waiting_review(struct waiting *waiting, usec_t now)
{
    waiting->next_expiry = FOREVER;
    /* Each is taken from the head, since `met` may add or remove others. */
    for (guint left = waiting->needs.length; left > 0 && waiting->needs.head; left--) {
        struct need *need = waiting->needs.head->data;
        if (keeps_waiting(waiting, need, now)) {
            g_queue_push_tail_link(&waiting->needs, g_queue_pop_head_link(&waiting->needs));
        } else {
            waiting_remove(waiting, need);
            need->met(need);
        }
    }
}
