/* Chooses each lane's next round of calls. */
#include "cache/planner_state.h"

/* Reasons and other details are read at least this often for watched jobs, in TTLs. */
#define DETAIL_TTLS 5
#define LONGEST_SWEEP (240 * SECOND)
/* After a quiet spell, this many rounds of proofs need not wait for the gap. */
#define PROOF_BURST 10
/* One user who keeps many requests waiting for proofs has them proven at this pace, for up to
 * CROWD requests a round, once a second's worth of rounds is used up. */
#define CROWD_GAP (12 * MSEC)
#define CROWD 20
/* One call for up to so many records proves its request as cheaply as a survey would. */
#define SMALL_REPLY 100

static void enqueue(struct planner *planner, enum lane lane, enum load_kind kind)
{
    /* The counter must be read before the load that it certifies. */
    if (kind == LOAD_TABLE)
        g_queue_push_tail(&planner->lanes[lane].loads, load_new(LOAD_COUNTER, lane));
    g_queue_push_tail(&planner->lanes[lane].loads, load_new(kind, lane));
}

static usec_t table_cost(const struct planner *planner)
{
    return cost_of(1, 0) + cost_of(1, planner->store->held_records);
}

/* Plans the cheapest way to refresh `wants`. Returns true if that covers every job. */
static bool cover(struct planner *planner, enum lane lane, struct wants *wants, bool states_suffice)
{
    struct lane_state *state = &planner->lanes[lane];
    usec_t table = table_cost(planner);
    usec_t states = cost_of_states(&planner->prices, planner->store->held_records);
    usec_t piecemeal = wants_all(wants) ? FOREVER : wants_cost(wants);
    double per_second = planner->budget.rate * SECOND;

    if (states_suffice && planner->has_states && !survey_is_open(&planner->survey) &&
        (double)MIN(table, piecemeal) > per_second / 4 && states < piecemeal &&
        planner->now - state->detailed < DETAIL_TTLS * planner->settings.ttl) {
        enqueue(planner, lane, LOAD_STATES);
        return true;
    }
    state->detailed = planner->now;
    double recent = lane == LANE_READ ? planner->piecemeal : 0;
    /* Readers who needed the whole table a moment ago, and want several jobs again, will again. */
    if (lane == LANE_READ && planner->now - planner->table_read < 2 * planner->settings.ttl &&
        piecemeal >= cost_of(3, 0))
        recent = (double)table;
    if ((double)piecemeal + recent >= (double)table) {
        /* A lane can carry a debt of about a second. A larger table has its own lane. */
        if ((double)table <= per_second * 1.25) {
            enqueue(planner, lane, LOAD_TABLE);
            if (lane == LANE_READ)
                planner->table_read = planner->now;
            return true;
        }
        planner->table_wanted = true;
    }
    usec_t spent = wants_plan(wants, lane, budget_allowance(&planner->budget, lane), &state->loads);
    if (lane == LANE_READ)
        planner->piecemeal += 2 * (double)spent;
    return false;
}

/* Small requests go first, so that one large or repeated request cannot hold up the rest. */
static void add_need(struct wants *wants, const struct need *need, enum lack lack, bool confirming)
{
    int64_t rank = (int64_t)(need->open->len + need->user_count) * SECOND + need->added;
    for (guint i = 0; i < need->open->len; i++) {
        const struct open_ref *open = &g_array_index(need->open, struct open_ref, i);
        /* A proof comes first, and may well make it fresh. */
        bool later = lack == LACK_FRESHNESS && open->lacks & LACK_PROOF;
        if (open->lacks & lack && !later && open->confirming == confirming)
            wants_add_id(wants, need->refs[open->index].id, rank);
    }
    if (confirming || !(need->scope_lacks & lack))
        return;
    if (need->all_jobs)
        wants_add_all(wants);
    for (size_t i = 0; i < need->user_count; i++)
        wants_add_user(wants, need->users[i], rank);
}

static void add_needs(const struct planner *planner, struct wants *wants, enum lack lack,
                      bool confirming)
{
    for (const GList *link = planner->waiting->needs.head; link; link = link->next) {
        const struct need *need = link->data;
        if (need->lacks & lack)
            add_need(wants, need, lack, confirming);
    }
}

static void pay_survey(struct planner *planner, enum lane lane)
{
    const struct survey *survey = &planner->survey;
    struct wants *owed = wants_new(planner->store, &planner->prices);
    GHashTableIter each;
    void *id;
    g_hash_table_iter_init(&each, survey->owed);
    while (!survey->owes_table && g_hash_table_iter_next(&each, &id, NULL))
        wants_add_id(owed, GPOINTER_TO_UINT(id), GPOINTER_TO_UINT(id));
    if (survey->owes_table)
        wants_add_all(owed);
    struct lane_state *state = &planner->lanes[lane];
    usec_t detailed = state->detailed;
    cover(planner, lane, owed, false);
    state->detailed = detailed;
    for (GList *link = state->loads.head; link; link = link->next)
        ((struct load *)link->data)->known_below = survey->known_below;
    wants_free(owed);
}

static usec_t survey_cost(const struct planner *planner)
{
    const struct survey *survey = &planner->survey;
    size_t owed = g_hash_table_size(survey->owed);
    return MIN(table_cost(planner), survey->owes_table ? FOREVER : cost_of(owed, owed));
}

/* Absence is proven either for each request by itself, or for all at once by a survey. */
static void plan_proofs(struct planner *planner, struct wants *wants)
{
    add_needs(planner, wants, LACK_PROOF, false);
    usec_t direct = wants_all(wants) ? FOREVER : wants_cost(wants);
    bool open = survey_is_open(&planner->survey);
    bool by_survey = wants_any(wants) && !planner->store->cluster->federated &&
                     (open ? survey_cost(planner) <= direct + planner->avoided
                           : direct > cost_of(1, SMALL_REPLY));
    struct wants *rest = by_survey ? wants_new(planner->store, &planner->prices) : wants;
    if (by_survey && open) {
        pay_survey(planner, LANE_PROOF);
    } else if (by_survey) {
        enqueue(planner, LANE_PROOF, LOAD_COUNTER);
    } else if (open && !wants_all(wants)) {
        planner->avoided += direct;
    }
    /* While the survey waits for a large load, requests that can be proven directly are. */
    bool stuck = by_survey && open && planner->table_wanted;
    if (stuck)
        add_needs(planner, rest, LACK_PROOF, false);
    add_needs(planner, rest, LACK_PROOF, true);
    add_hinted(planner, rest);
    if (wants_any(rest))
        cover(planner, LANE_PROOF, rest, false);
    if (by_survey)
        wants_free(rest);
}

/* Returns when the oldest watched state was confirmed, or FOREVER. Those confirmed by `aging` are
 * added to `wants`. */
static usec_t find_aging(const struct store *store, usec_t aging, struct wants *wants)
{
    const struct subscriptions *watched = &store->subscriptions;
    usec_t oldest = subscribed(watched, TOPIC_ALL, 0) ? store->verified : FOREVER;
    GHashTableIter each;
    void *key;
    if (oldest <= aging)
        wants_add_all(wants);
    g_hash_table_iter_init(&each, watched->topics[TOPIC_ID]);
    while (g_hash_table_iter_next(&each, &key, NULL)) {
        const struct family *family = store_resolve(store, GPOINTER_TO_UINT(key));
        if (!family || !family->held)
            continue;
        usec_t verified = store_family_verified(store, family);
        oldest = MIN(oldest, verified);
        if (verified <= aging)
            wants_add_id(wants, family->id, verified);
    }
    g_hash_table_iter_init(&each, watched->topics[TOPIC_USER]);
    while (g_hash_table_iter_next(&each, &key, NULL)) {
        usec_t verified = store_user_verified(store, GPOINTER_TO_UINT(key));
        oldest = MIN(oldest, verified);
        if (verified <= aging)
            wants_add_user(wants, GPOINTER_TO_UINT(key), verified);
    }
    return oldest;
}

/* Watched states are renewed just before they reach the TTL, with any that are half-way there. */
static void plan_watches(struct planner *planner, struct wants *wants)
{
    usec_t ttl = planner->settings.ttl;
    usec_t oldest = find_aging(planner->store, planner->now - ttl / 2, wants);
    planner->watches_seen = planner->store->subscriptions.added;
    planner->watches_due = MIN(oldest - ttl / 10, planner->now) + ttl;
    if (planner->watches_due <= planner->now)
        cover(planner, LANE_WATCH, wants, true);
}

usec_t planner_watches_starved(const struct planner *planner, usec_t now)
{
    if (planner->back_off ||
        (!planner->table_wanted && budget_wait(&planner->budget, LANE_WATCH) == 0))
        return FOREVER;
    usec_t oldest = find_aging(planner->store, -1, NULL);
    return oldest < now - planner->settings.ttl ? oldest : FOREVER;
}

static bool is_covered(const struct wants *wants, const struct need *need)
{
    for (guint i = 0; i < need->open->len; i++) {
        const struct open_ref *open = &g_array_index(need->open, struct open_ref, i);
        if (open->lacks == LACK_FRESHNESS && !wants_covered_id(wants, need->refs[open->index].id))
            return false;
    }
    for (size_t i = 0; i < need->user_count && need->scope_lacks & LACK_FRESHNESS; i++)
        if (!wants_covered_user(wants, need->users[i]))
            return false;
    return !need->all_jobs || !(need->scope_lacks & LACK_FRESHNESS);
}

/* Lets those go that will get no fresher soon. NULL `planned` covers nobody. */
static void outbid(struct planner *planner, const struct wants *planned)
{
    if (planner->table_wanted && budget_wait(&planner->budget, LANE_TABLE) == 0)
        return;
    for (GList *link = planner->waiting->needs.head; link; link = link->next) {
        struct need *need = link->data;
        if (need->lacks & LACK_FRESHNESS && !need->outbid &&
            !(planned && is_covered(planned, need))) {
            need->outbid = true;
            planner->waiting->next_expiry = 0;
        }
    }
}

/* While the budget is short, a state just past the TTL is served with its age rather than late. */
static void outbid_nearly_fresh(struct planner *planner)
{
    usec_t ttl = planner->settings.ttl;
    for (GList *link = planner->waiting->needs.head; link; link = link->next) {
        struct need *need = link->data;
        const struct viewpoint *asked = &need->viewpoint;
        if (need->lacks & LACK_FRESHNESS && !need->outbid &&
            asked->since - asked->fresh_after >= ttl && need->oldest > asked->fresh_after - ttl) {
            need->outbid = true;
            planner->waiting->next_expiry = 0;
        }
    }
}

static void plan_reads(struct planner *planner, struct wants *wants)
{
    const struct store *store = planner->store;
    usec_t aging = planner->now - planner->settings.ttl / 2;
    bool exact = false;
    GHashTableIter each;
    void *key;
    add_needs(planner, wants, LACK_FRESHNESS, false);
    g_hash_table_iter_init(&each, planner->wanted);
    while (g_hash_table_iter_next(&each, &key, NULL)) {
        struct family *family = store_family(store, GPOINTER_TO_UINT(key));
        if (!family)
            continue;
        usec_t verified = store_family_verified(store, family);
        family->wanted = false;
        if (verified < aging)
            wants_add_id(wants, family->id, FOREVER + verified);
    }
    g_hash_table_remove_all(planner->wanted);
    /* Who asks for less than the TTL wants every field that fresh. */
    for (const GList *link = planner->waiting->needs.head; link; link = link->next) {
        const struct viewpoint *asked = &((const struct need *)link->data)->viewpoint;
        exact |= asked->since - asked->fresh_after < planner->settings.ttl;
    }
    if (wants_any(wants) && !cover(planner, LANE_READ, wants, !exact))
        outbid(planner, wants);
}

/* With no demand, the table is read just often enough to see every job before it is purged. */
static void plan_table(struct planner *planner)
{
    usec_t purge_age = planner->store->cluster->min_job_age;
    usec_t sweep = MIN(purge_age ? MAX(purge_age * 4 / 5, SECOND) : FOREVER, LONGEST_SWEEP);
    usec_t due = planner->store->loaded + sweep;
    if (planner->table_wanted || planner->survey.owes_table || due <= planner->now)
        enqueue(planner, LANE_TABLE, LOAD_TABLE);
    else
        planner_wake_at(planner, due);
}

static bool lane_has_demand(struct planner *planner, enum lane lane)
{
    if (lane == LANE_WATCH) {
        if (planner->watches_seen != planner->store->subscriptions.added)
            return true;
        if (planner_has_demand(planner))
            planner_wake_at(planner, MAX(planner->watches_due, planner->now + MSEC));
        return planner->watches_due <= planner->now;
    }
    GHashTable *own = lane == LANE_PROOF ? planner->hints : planner->wanted;
    return lane == LANE_TABLE || planner->waiting->needs.length || g_hash_table_size(own);
}

/* How many of the latest requests for a proof there are, if they are many and all one user's. */
static int lone_crowd(const struct planner *planner)
{
    const GList *link = planner->waiting->needs.tail;
    const struct need *first = NULL;
    int count = 0;
    for (int seen = 0; link && seen < CROWD; link = link->prev, seen++) {
        const struct need *need = link->data;
        if (!(need->lacks & LACK_PROOF))
            continue;
        first = first ? first : need;
        if (need->asker != first->asker)
            return 0;
        count++;
    }
    return count > 2 && !g_hash_table_size(planner->hints) ? count : 0;
}

static void pace(struct planner *planner, enum lane lane)
{
    struct lane_state *state = &planner->lanes[lane];
    usec_t saved = lane == LANE_PROOF ? PROOF_BURST * ROUND_GAP : 0;
    if (lane == LANE_WATCH)
        state->earliest = planner->now + planner->settings.ttl / 20;
    else if (state->loads.length)
        state->earliest = MAX(state->earliest, planner->now - saved) + ROUND_GAP;
    if (state->earliest > planner->now)
        planner_wake_at(planner, state->earliest);
}

void plan_round(struct planner *planner, enum lane lane)
{
    const struct survey *survey = &planner->survey;
    /* A survey under way is finished at once, in the lane that began it. */
    bool surveying = survey_is_open(survey) && lane == planner->surveyor && !survey->owes_table;
    if (!surveying && !lane_has_demand(planner, lane))
        return;
    usec_t wait = budget_wait(&planner->budget, lane);
    int crowd = lane == LANE_PROOF ? lone_crowd(planner) : 0;
    usec_t paced = MAX(planner->lanes[lane].earliest, crowd ? planner->crowd_earliest : 0);
    usec_t earliest = MAX(planner->now + wait, surveying ? 0 : paced);
    if (earliest > planner->now) {
        planner_wake_at(planner, earliest);
        if (lane == LANE_READ && wait > FRESHNESS_PATIENCE / 2)
            outbid(planner, NULL);
        else if (lane == LANE_READ && wait > ROUND_GAP)
            outbid_nearly_fresh(planner);
        return;
    }
    if (surveying) {
        planner->surveyor = LANES;
        if (lane != LANE_PROOF ||
            survey_cost(planner) <= budget_allowance(&planner->budget, lane)) {
            pay_survey(planner, lane);
            return;
        }
    }
    struct wants *wants = wants_new(planner->store, &planner->prices);
    if (lane == LANE_PROOF)
        plan_proofs(planner, wants);
    else if (lane == LANE_WATCH)
        plan_watches(planner, wants);
    else if (lane == LANE_READ)
        plan_reads(planner, wants);
    else
        plan_table(planner);
    wants_free(wants);
    pace(planner, lane);
    if (crowd)
        planner->crowd_earliest =
            MAX(planner->crowd_earliest, planner->now - SECOND) + crowd * CROWD_GAP;
}
