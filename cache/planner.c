#include "cache/planner_state.h"

#define SHORTEST_BACK_OFF (100 * MSEC)
#define LONGEST_BACK_OFF SECOND
#define PERSONAL_GAP SECOND
#define LONGEST_PASSED_OVER (250 * MSEC)
/* A queue for accounting is rarely empty at every glance, so it is looked at for a while. */
#define BACKLOG_GAP (100 * MSEC)
#define BACKLOG_PATIENCE (2 * SECOND)
#define MOST_WANTED 100000
/* A reply is slow once it takes this many times its estimated cost, plus the margin. */
#define SLOW_FACTOR 10
#define SLOW_MARGIN (250 * MSEC)
#define MOST_SLOWNESS 8.0

struct planner *planner_new(struct store *store, struct waiting *waiting,
                            const struct planner_settings *settings, usec_t now)
{
    struct planner *planner = g_new0(struct planner, 1);
    planner->store = store;
    planner->waiting = waiting;
    planner->settings = *settings;
    planner->wanted = g_hash_table_new(NULL, NULL);
    planner->hints = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    planner->surveyor = LANES;
    planner->slowness = 1;
    planner->now = now;
    budget_init(&planner->budget, settings->budget, now);
    survey_init(&planner->survey);
    store_observe(store, hint_on_change, planner);
    return planner;
}

static void drop_rounds(struct planner *planner)
{
    for (int lane = 0; lane < LANES; lane++)
        g_queue_clear_full(&planner->lanes[lane].loads, (GDestroyNotify)load_free);
}

void planner_free(struct planner *planner)
{
    drop_rounds(planner);
    load_free(planner->current);
    survey_clear(&planner->survey);
    g_hash_table_destroy(planner->wanted);
    g_hash_table_destroy(planner->hints);
    g_free(planner);
}

bool planner_has_demand(const struct planner *planner)
{
    for (int topic = 0; topic < TOPICS; topic++)
        if (g_hash_table_size(planner->store->subscriptions.topics[topic]))
            return true;
    return planner->waiting->needs.length > 0;
}

void planner_want(struct planner *planner, uint32_t id)
{
    struct family *family = store_family(planner->store, id);
    if (!planner->settings.personal && g_hash_table_size(planner->wanted) < MOST_WANTED)
        g_hash_table_add(planner->wanted, GUINT_TO_POINTER(id));
    else if (family)
        family->wanted = false;
}

usec_t planner_caught_up(struct planner *planner, usec_t wanted)
{
    /* Accounting is still worth asking while the controller is down. */
    bool conclusive = !planner->backlog_began || planner->caught_up >= wanted ||
                      planner->backlog_read - planner->backlog_began > BACKLOG_PATIENCE;
    if ((planner->backlog_read >= wanted && conclusive) || planner->back_off)
        return planner->caught_up;
    planner->backlog_wanted = true;
    return -1;
}

static void advance(struct planner *planner, usec_t now)
{
    double passed = (double)(now - planner->now) / (double)planner->settings.ttl;
    planner->piecemeal /= 1 + passed;
    planner->now = now;
    budget_advance(&planner->budget, now);
}

static struct load *next_personal(struct planner *planner)
{
    const struct store *store = planner->store;
    bool needed = false;
    for (const GList *link = planner->waiting->needs.head; link; link = link->next)
        needed |= (((const struct need *)link->data)->lacks & ~LACK_ACCOUNTING) != 0;
    const struct subscriptions *subscriptions = &store->subscriptions;
    bool watched = g_hash_table_size(subscriptions->topics[TOPIC_ID]) ||
                   g_hash_table_size(subscriptions->topics[TOPIC_USER]) ||
                   subscribed(subscriptions, TOPIC_ALL, 0);
    usec_t due = needed ? 0 : store->verified + planner->settings.ttl;
    if (!needed && !watched)
        return NULL;
    if (due > planner->now) {
        planner_wake_at(planner, due);
        return NULL;
    }
    struct load *load = load_new(LOAD_USER, LANE_WATCH);
    load->uid = planner->settings.uid;
    return load;
}

static struct load *next_in_lane(struct planner *planner, enum lane lane)
{
    struct lane_state *state = &planner->lanes[lane];
    state->offered = planner->now;
    if (g_queue_is_empty(&state->loads))
        plan_round(planner, lane);
    return g_queue_pop_head(&state->loads);
}

static struct load *next_shared(struct planner *planner)
{
    /* Nothing else is worth asking until the table has been read once. */
    if (!planner->store->loaded)
        return next_in_lane(planner, LANE_TABLE);
    struct load *load = NULL;
    /* When calls are slow, time runs out before the budget does: no lane may take all of it. */
    enum lane neglected = 0;
    for (int lane = 1; lane < LANE_OTHER; lane++)
        if (planner->lanes[lane].offered < planner->lanes[neglected].offered)
            neglected = lane;
    if (planner->busy && planner->now - planner->lanes[neglected].offered > LONGEST_PASSED_OVER)
        load = next_in_lane(planner, neglected);
    for (int lane = 0; lane < LANE_OTHER && !load; lane++)
        load = next_in_lane(planner, lane);
    planner->busy = load != NULL;
    return load;
}

static struct load *choose(struct planner *planner)
{
    bool personal = planner->settings.personal;
    if (personal && !planner_has_demand(planner))
        return NULL;
    if (planner->now < planner->not_before) {
        planner_wake_at(planner, planner->not_before);
        return NULL;
    }
    /* After a failure, only the cheapest call is tried. */
    if (planner->back_off || (personal && !planner->survey.counter_read))
        return load_new(LOAD_COUNTER, LANE_OTHER);
    if (planner->backlog_wanted && planner->now >= planner->backlog_read + BACKLOG_GAP)
        return load_new(LOAD_BACKLOG, LANE_OTHER);
    if (planner->backlog_wanted)
        planner_wake_at(planner, planner->backlog_read + BACKLOG_GAP);
    return personal ? next_personal(planner) : next_shared(planner);
}

const struct load *planner_next(struct planner *planner, usec_t now, usec_t *wake)
{
    advance(planner, now);
    planner->wake = *wake;
    planner->current = choose(planner);
    *wake = planner->wake;
    if (planner->current)
        planner->current->began = now;
    return planner->current;
}

struct taking {
    struct planner *planner;
    struct reply_time time;
};

static void take_family(const struct batch_family *family, void *context)
{
    const struct taking *taking = context;
    struct planner *planner = taking->planner;
    if (planner->current->kind == LOAD_STATES) {
        survey_state(&planner->survey, planner->store, family, taking->time.began);
        return;
    }
    merge_family(planner->store, family, taking->time);
    if (!survey_is_open(&planner->survey))
        return;
    survey_loaded_id(&planner->survey, family->id);
    for (size_t i = 0; i < family->count && family->count > 1; i++)
        survey_loaded_id(&planner->survey,
                         (uint32_t)job_peek(family->records[i].packed, JOB_FIELD_JOB_ID));
}

void planner_take_families(struct planner *planner, struct span batch, struct reply_time time)
{
    batch_each(batch, take_family, &(struct taking){planner, time});
}

void planner_take_counter(struct planner *planner, uint32_t next_id, int64_t boot_time,
                          bool has_states)
{
    planner->has_states = has_states;
    survey_counter(&planner->survey, planner->store, next_id, boot_time, planner->current->began);
}

void planner_take_backlog(struct planner *planner, uint32_t backlog, usec_t now)
{
    if (backlog == 0) {
        planner->caught_up = planner->current->began;
        planner->backlog_began = 0;
    } else if (!planner->backlog_began ||
               planner->current->began - planner->backlog_read > 5 * BACKLOG_PATIENCE) {
        planner->backlog_began = now;
    }
    planner->backlog_read = now;
    planner->backlog_wanted = false;
}

static void conclude_ids(struct planner *planner, const struct load *load, struct reply_time time)
{
    for (guint i = 0; i < load->ids->len; i++) {
        uint32_t id = g_array_index(load->ids, uint32_t, i);
        /* A new task of a known array is not returned, so this is no miss. */
        if (!load->known_below || store_family(planner->store, id))
            merge_id_done(planner->store, id, time);
        else if (!store_alias(planner->store, id))
            store_add_miss(planner->store, id)->passed_over = time.began;
        survey_loaded_id(&planner->survey, id);
    }
}

static void conclude(struct planner *planner, const struct load *load, struct reply_time time)
{
    struct store *store = planner->store;
    if (load->kind == LOAD_IDS) {
        conclude_ids(planner, load, time);
    } else if (load->kind == LOAD_TABLE ||
               (load->kind == LOAD_USER && planner->settings.personal)) {
        merge_table_done(store, time);
        survey_loaded_table(&planner->survey);
        planner->table_wanted = false;
        planner->piecemeal = 0;
        drop_rounds(planner);
    } else if (load->kind == LOAD_USER) {
        merge_user_done(store, load->uid, time);
    } else if (load->kind == LOAD_STATES) {
        survey_states_done(&planner->survey, store, time.began);
    }
    if (load->kind == LOAD_STATES || (load->kind == LOAD_COUNTER && load->lane == LANE_PROOF))
        planner->surveyor = load->lane;
    if (!planner->settings.personal)
        survey_conclude(&planner->survey, store);
    if (!survey_is_open(&planner->survey))
        planner->avoided = 0;
    store_trim(store);
}

/* A slow controller is a busy one, so its time is charged at a higher price. */
static void charge(struct planner *planner, enum lane lane, usec_t cost,
                   const struct call_report *report, usec_t now)
{
    advance(planner, now);
    double slowness = (double)report->waited / (double)(cost * SLOW_FACTOR + SLOW_MARGIN);
    if (!report->failed)
        planner->slowness += (CLAMP(slowness * slowness, 1, MOST_SLOWNESS) - planner->slowness) / 3;
    budget_charge(&planner->budget, lane, (usec_t)((double)cost * planner->slowness));
    /* Each call also leaves a slow controller alone for as long as it took. */
    usec_t rest = planner->slowness > 1.5 && !report->failed ? MIN(report->waited, SECOND) : 0;
    planner->not_before = now + (planner->settings.personal ? PERSONAL_GAP : rest);
}

static void back_off(struct planner *planner)
{
    planner->back_off = CLAMP(planner->back_off * 2, SHORTEST_BACK_OFF, LONGEST_BACK_OFF);
    planner->not_before = MAX(planner->not_before, planner->now + planner->back_off);
    drop_rounds(planner);
}

static usec_t price(struct planner *planner, enum load_kind kind, const struct call_report *report)
{
    struct prices *prices = &planner->prices;
    size_t table = planner->store->held_records;
    if (report->failed)
        return cost_of(report->calls, report->records);
    if (kind == LOAD_USER) {
        prices_note_user(prices, report->waited, report->records, table);
        return cost_of_user(prices, report->records, table);
    }
    if (kind == LOAD_STATES) {
        prices_note_states(prices, report->waited, report->records);
        return cost_of_states(prices, report->records);
    }
    if (kind == LOAD_COUNTER)
        prices_note_trip(prices, report->waited);
    return cost_of(report->calls, report->records);
}

usec_t planner_done(struct planner *planner, const struct call_report *report,
                    struct reply_time time)
{
    struct load *load = planner->current;
    usec_t cost = price(planner, load->kind, report);
    /* The first load is paid once, and must not hold up the first clients. */
    bool first = load->kind == LOAD_TABLE && !planner->store->loaded && !report->failed;
    /* A load that timed out was packed all the same. */
    if (load->kind == LOAD_TABLE && report->failed && time.now - time.began > 5 * SECOND)
        cost = cost_of(1, MAX(planner->store->held_records, 50000));
    charge(planner, load->lane, first ? 0 : cost, first ? &(struct call_report){0} : report,
           time.now);
    if (report->failed) {
        back_off(planner);
    } else {
        planner->back_off = 0;
        conclude(planner, load, time);
    }
    load_free(g_steal_pointer(&planner->current));
    return cost;
}

usec_t planner_other_wait(struct planner *planner, usec_t now)
{
    advance(planner, now);
    usec_t gap = planner->settings.personal ? planner->not_before - now : 0;
    return MAX(budget_wait(&planner->budget, LANE_OTHER), gap);
}

usec_t planner_other_done(struct planner *planner, const struct call_report *report, bool outage,
                          usec_t now)
{
    usec_t cost = cost_of(report->calls, report->records);
    charge(planner, LANE_OTHER, cost, report, now);
    if (outage)
        back_off(planner);
    return cost;
}
