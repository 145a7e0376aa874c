#include "cache/feed.h"

#include "cache/pack.h"

/* Changes looked at in one read, so that a filter that matches little holds nobody up. */
#define CHANGES_A_READ 2048

struct target {
    struct subscription subscription; /* first, so that a notice leads here */
    struct feed *feed;
    struct target *next_changed;
    uint64_t born;      /* of the family last answered for */
    uint64_t revision;  /* of that family then */
    uint64_t signature; /* of the last answer */
    uint8_t outcome;
    bool final, changed;
    bool closed; /* nothing more will be said of it */
};

struct feed {
    struct store *store;
    struct feed_plan plan;
    struct target *targets; /* one for each ref, then those of the filter */
    size_t target_count;
    struct target *first_changed, **last_changed;
    size_t doubts;
    bool behind; /* the filter may have unread changes */
    /* Revisions: how far it has read, where it was last up to date, and where its snapshot
     * began, before which purged jobs are left out. */
    uint64_t read, drained, snapshot;
};

static void on_id_change(struct subscription *subscription)
{
    struct target *target = (struct target *)subscription;
    struct feed *feed = target->feed;
    if (target->changed || target->closed)
        return;
    target->changed = true;
    target->next_changed = NULL;
    *feed->last_changed = target;
    feed->last_changed = &target->next_changed;
    feed->plan.wake(feed->plan.context);
}

static void on_scope_change(struct subscription *subscription)
{
    struct feed *feed = ((struct target *)subscription)->feed;
    if (feed->behind)
        return;
    feed->behind = true;
    feed->read = feed->drained = feed->store->revision;
    feed->plan.wake(feed->plan.context);
}

static void start_snapshot(struct feed *feed)
{
    feed->behind = feed->target_count > feed->plan.ref_count;
    feed->read = 0;
    feed->drained = feed->snapshot = feed->store->revision;
    for (size_t i = 0; i < feed->plan.ref_count; i++) {
        feed->targets[i].signature = feed->targets[i].revision = 0;
        feed->targets[i].closed = false;
        on_id_change(&feed->targets[i].subscription);
    }
}

struct feed *feed_new(struct store *store, const struct feed_plan *plan)
{
    struct feed *feed = g_new0(struct feed, 1);
    feed->store = store;
    feed->plan = *plan;
    feed->last_changed = &feed->first_changed;
    feed->target_count = plan->ref_count + (plan->all_jobs ? 1 : plan->user_count);
    feed->targets = g_new0(struct target, feed->target_count);
    for (size_t i = 0; i < feed->target_count; i++) {
        struct subscription *subscription = &feed->targets[i].subscription;
        feed->targets[i].feed = feed;
        subscription->notify = i < plan->ref_count ? on_id_change : on_scope_change;
        if (i < plan->ref_count)
            subscribe(&store->subscriptions, subscription, TOPIC_ID, plan->refs[i].id);
        else if (plan->all_jobs)
            subscribe(&store->subscriptions, subscription, TOPIC_ALL, 0);
        else
            subscribe(&store->subscriptions, subscription, TOPIC_USER,
                      plan->users[i - plan->ref_count]);
    }
    start_snapshot(feed);
    return feed;
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;
    for (size_t i = 0; i < feed->target_count; i++)
        unsubscribe(&feed->store->subscriptions, &feed->targets[i].subscription);
    g_free(feed->targets);
    g_free(feed);
}

bool feed_resume(struct feed *feed, uint64_t cursor)
{
    if (cursor > feed->store->revision || (feed->behind && cursor < feed->store->forgotten))
        return false;
    feed->read = feed->drained = cursor;
    feed->snapshot = 0;
    return true;
}

uint64_t feed_cursor(const struct feed *feed)
{
    return feed->behind ? feed->drained : feed->store->revision;
}

static uint64_t mix(uint64_t hash, struct span bytes)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    for (size_t i = 0; i < bytes.size; i += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes.data + i, MIN(sizeof word, bytes.size - i));
        hash = (hash ^ word) * odd;
        hash ^= hash >> 29;
    }
    return hash;
}

/* Differs when the answer does. A task's answer does not change as its range shrinks. */
static uint64_t signature(const struct finding *finding)
{
    struct span rest = {finding->packed.data, finding->brief_size};
    uint64_t hash = finding->outcome;
    struct wire_field field;
    if (!finding->in_range)
        return mix(hash, rest) | 1ULL << 63;
    while (wire_next(&rest, &field))
        if (field.number != JOB_FIELD_ID && field.number != JOB_FIELD_TASKS &&
            field.number != JOB_FIELD_COUNTS)
            hash = mix(hash, field.whole);
    return hash | 1ULL << 63;
}

/* The job that was being followed is gone, though another may have its id. */
static bool was_superseded(const struct target *target, const struct feed *feed)
{
    const struct family *family = store_resolve(feed->store, target->subscription.key);
    return target->born && !target->final && (!family || family->born != target->born);
}

static bool read_target(struct feed *feed, struct target *target, feed_reader_f *reader,
                        void *context)
{
    struct feed_item item = {.ref = (size_t)(target - feed->targets)};
    const struct job_ref *ref = &feed->plan.refs[item.ref];
    if (!ref->id) {
        target->closed = true;
        return reader(context, &item);
    }
    struct finding finding = {.outcome = PB_ENUM(OUTCOME, LOST), .final = true};
    finding.message = "the controller lost the job and gave its id to another";
    target->closed = was_superseded(target, feed);
    if (!target->closed)
        look_up(feed->store, ref, &feed->plan.viewpoint, &finding);
    item.finding = &finding;
    item.parts_after = target->revision;
    uint64_t signed_now = signature(&finding);
    bool parts_changed =
        feed->plan.with_parts && finding.summary && finding.family->revision > target->revision;
    bool room = (signed_now == target->signature && !parts_changed) || reader(context, &item);
    feed->doubts -= target->outcome == PB_ENUM(OUTCOME, UNAVAILABLE);
    feed->doubts += finding.outcome == PB_ENUM(OUTCOME, UNAVAILABLE);
    target->signature = signed_now;
    target->outcome = (uint8_t)finding.outcome;
    target->final = finding.final;
    target->born = finding.job ? finding.family->born : 0;
    target->revision = finding.job ? finding.family->revision : 0;
    finding_clear(&finding);
    return room;
}

static bool read_match(struct feed *feed, const struct job *job, feed_reader_f *reader,
                       void *context)
{
    if (job->revision <= feed->snapshot && job->standing != JOB_HELD)
        return true;
    enum feed_match match = feed->plan.match(feed->plan.context, job);
    if (match == FEED_HIDDEN || (match == FEED_UNMATCHED && job->reclassified <= feed->drained))
        return true;
    struct finding finding = {0};
    finding_of_record(job, &finding);
    if (match == FEED_UNMATCHED)
        finding.outcome = PB_ENUM(OUTCOME, REMOVED);
    return reader(context, &(struct feed_item){.ref = SIZE_MAX, .finding = &finding});
}

static enum feed_status read_matches(struct feed *feed, feed_reader_f *reader, void *context)
{
    const struct store *store = feed->store;
    const struct index *changes = &store->changes;
    if (!feed->plan.all_jobs && feed->plan.user_count == 1) {
        static const struct index none;
        const struct owner *owner = store_owner(store, feed->plan.users[0]);
        changes = owner ? &owner->changes : &none;
    }
    size_t first = index_seek(changes, feed->read + 1);
    for (size_t i = first; i < changes->length; i++) {
        if (i - first == CHANGES_A_READ)
            return FEED_MORE;
        const struct job *job = changes->entries[i].value;
        feed->read = changes->entries[i].key;
        if (job && !read_match(feed, job, reader, context))
            return FEED_MORE;
    }
    feed->behind = false;
    return FEED_DRAINED;
}

enum feed_status feed_read(struct feed *feed, feed_reader_f *reader, void *context)
{
    if (feed->behind && feed->store->forgotten > feed->drained) {
        start_snapshot(feed);
        return FEED_RESTARTED;
    }
    while (feed->first_changed) {
        struct target *target = feed->first_changed;
        feed->first_changed = target->next_changed;
        if (!feed->first_changed)
            feed->last_changed = &feed->first_changed;
        target->changed = false;
        if (!read_target(feed, target, reader, context))
            return FEED_MORE;
    }
    return feed->behind ? read_matches(feed, reader, context) : FEED_DRAINED;
}

void feed_retry(struct feed *feed)
{
    for (size_t i = 0; i < feed->plan.ref_count && feed->doubts; i++)
        if (feed->targets[i].outcome == PB_ENUM(OUTCOME, UNAVAILABLE))
            on_id_change(&feed->targets[i].subscription);
}

bool feed_has_doubts(const struct feed *feed)
{
    return feed->doubts > 0;
}

usec_t feed_verified(const struct feed *feed)
{
    usec_t oldest = FOREVER;
    for (size_t i = 0; i < feed->plan.ref_count; i++) {
        const struct target *target = &feed->targets[i];
        const struct family *family =
            target->born ? store_resolve(feed->store, target->subscription.key) : NULL;
        if (family && family->held)
            oldest = MIN(oldest, store_family_verified(feed->store, family));
    }
    return oldest;
}
