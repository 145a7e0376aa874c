#include "cache/store_state.h"

#include "cache/pack.h"
#include "cache/summary.h"

struct observer {
    job_observer_f *notify;
    void *context;
};

static void owner_free(void *data)
{
    struct owner *owner = data;
    index_clear(&owner->held);
    index_clear(&owner->changes);
    g_free(owner);
}

static void family_free(void *data)
{
    struct family *family = data;
    for (uint32_t i = 0; i < family->count; i++) {
        job_clear(family->jobs[i]);
        g_free(family->jobs[i]);
    }
    if (family->count > 1)
        g_free((void *)family->jobs);
    summary_free(family->summary);
    g_free(family);
}

struct store *store_new(const struct cluster *cluster, size_t retired_limit)
{
    struct store *store = g_new0(struct store, 1);
    store->cluster = cluster;
    store->retired_limit = retired_limit;
    store->families = g_hash_table_new_full(NULL, NULL, NULL, family_free);
    store->aliases = g_hash_table_new(NULL, NULL);
    store->owners = g_hash_table_new_full(NULL, NULL, NULL, owner_free);
    store->misses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    store->unsettled = g_hash_table_new(NULL, NULL);
    store->observers = g_array_new(FALSE, FALSE, sizeof(struct observer));
    subscriptions_init(&store->subscriptions);
    return store;
}

void store_free(struct store *store)
{
    g_hash_table_destroy(store->families);
    g_hash_table_destroy(store->aliases);
    g_hash_table_destroy(store->owners);
    g_hash_table_destroy(store->misses);
    g_hash_table_destroy(store->unsettled);
    g_queue_clear(&store->miss_order);
    g_queue_clear(&store->retired);
    index_clear(&store->held);
    index_clear(&store->changes);
    g_array_unref(store->observers);
    subscriptions_clear(&store->subscriptions);
    g_free(store);
}

struct family *store_resolve(const struct store *store, uint32_t id)
{
    struct family *family = store_family(store, id);
    const struct job *alias = family ? NULL : store_alias(store, id);
    return alias ? alias->family : family;
}

usec_t store_family_verified(const struct store *store, const struct family *family)
{
    /* A purged job can only change by a new job taking its id. */
    return MAX(family->verified, family->held ? store->verified : store->proved);
}

usec_t store_user_verified(const struct store *store, uint32_t uid)
{
    const struct owner *owner = store_owner(store, uid);
    return MAX(store->verified, owner ? owner->loaded : 0);
}

usec_t store_user_proved(const struct store *store, uint32_t uid)
{
    return MAX(store->proved, store_user_verified(store, uid));
}

usec_t store_job_verified(const struct store *store, const struct job *job)
{
    return store_family_verified(store, job->family);
}

usec_t store_verified(const struct store *store)
{
    return store->verified;
}

uint64_t store_version(const struct store *store)
{
    return store->version;
}

static bool visit_family(const struct family *family, bool held_only, job_visit_f *visit,
                         void *context)
{
    for (uint32_t i = 0; i < family->count; i++) {
        const struct job *job = family->jobs[i];
        bool wanted = held_only ? job->standing == JOB_HELD : job->standing != JOB_EMPTY;
        if (wanted && !visit(job, context))
            return false;
    }
    return true;
}

void store_each_held(const struct store *store, job_visit_f *visit, void *context)
{
    for (size_t i = 0; i < store->held.length; i++) {
        const struct family *family = store->held.entries[i].value;
        if (family && !visit_family(family, true, visit, context))
            return;
    }
}

void store_each_sibling(const struct job *job, job_visit_f *visit, void *context)
{
    visit_family(job->family, false, visit, context);
}

void store_observe(struct store *store, job_observer_f *observer, void *context)
{
    struct observer added = {observer, context};
    g_array_append_val(store->observers, added);
}

static void tell_observers(struct store *store, const struct job *before, const struct job *after)
{
    store->version++;
    for (guint i = 0; i < store->observers->len; i++) {
        const struct observer *observer = &g_array_index(store->observers, struct observer, i);
        observer->notify(before, after, observer->context);
    }
}

struct owner *store_add_owner(struct store *store, uint32_t uid)
{
    struct owner *owner = store_owner(store, uid);
    if (!owner) {
        owner = g_new0(struct owner, 1);
        owner->uid = uid;
        g_hash_table_insert(store->owners, GUINT_TO_POINTER(uid), owner);
    }
    return owner;
}

struct miss *store_add_miss(struct store *store, uint32_t id)
{
    struct miss *miss = store_miss(store, id);
    if (!miss) {
        miss = g_new0(struct miss, 1);
        miss->id = id;
        g_hash_table_insert(store->misses, GUINT_TO_POINTER(id), miss);
        g_queue_push_tail(&store->miss_order, miss);
    }
    return miss;
}

struct family *store_add_family(struct store *store, uint32_t id, struct span packed)
{
    struct family *family = g_new0(struct family, 1);
    family->id = id;
    family->shape = shape_of_kind(job_peek(packed, JOB_FIELD_KIND));
    family->owner = store_add_owner(store, (uint32_t)job_peek(packed, JOB_FIELD_UID));
    family->owner->families++;
    family->born = store->revision + 1;
    g_hash_table_insert(store->families, GUINT_TO_POINTER(id), family);
    return family;
}

/* Subscribers hear of a change before its revision is taken, so they can note where they stood. */
static void announce(struct store *store, const struct family *family)
{
    subscriptions_notify(&store->subscriptions, TOPIC_ID, family->id);
    if (family->recalled)
        return;
    subscriptions_notify(&store->subscriptions, TOPIC_USER, family->owner->uid);
    subscriptions_notify(&store->subscriptions, TOPIC_ALL, 0);
}

static void unlist_change(struct store *store, const struct job *job)
{
    index_remove(&store->changes, job->revision);
    index_remove(&job->family->owner->changes, job->revision);
}

static void record_change(struct store *store, struct job *job)
{
    struct family *family = job->family;
    if (!family->announced)
        announce(store, family);
    family->announced = true;
    if (job->job_id != family->id)
        subscriptions_notify(&store->subscriptions, TOPIC_ID, job->job_id);
    unlist_change(store, job);
    family->revision = job->revision = ++store->revision;
    if (family->recalled)
        return;
    index_put(&store->changes, job->revision, job);
    index_put(&family->owner->changes, job->revision, job);
}

void store_revive(struct store *store, struct family *family)
{
    if (!family->recalled)
        return;
    family->recalled = family->announced = false;
    for (uint32_t i = 0; i < family->count; i++)
        record_change(store, family->jobs[i]);
}

static void drop_alias(struct store *store, uint32_t id, const struct job *job)
{
    if (store_alias(store, id) == job)
        g_hash_table_remove(store->aliases, GUINT_TO_POINTER(id));
}

static void add_alias(struct store *store, struct job *job)
{
    if (job->job_id == job->family->id || job->job_id == 0)
        return;
    struct family *former = store_family(store, job->job_id);
    const struct job *rival = store_alias(store, job->job_id);
    if (job->standing != JOB_HELD && (former || rival))
        return;
    if (former && !former->held)
        store_supersede(store, former);
    g_hash_table_insert(store->aliases, GUINT_TO_POINTER(job->job_id), job);
}

static void count_held(struct store *store, struct family *family, int change)
{
    family->held_count += (uint32_t)change;
    family->owner->held_records += (size_t)change;
    store->held_records += (size_t)change;
}

/* Being purged is no news to a watcher. */
static enum job_standing visible_standing(enum job_standing standing)
{
    return standing == JOB_PURGED ? JOB_HELD : standing;
}

static bool is_edited(const struct job *before, const struct job *after)
{
    return before->account != after->account || before->partition != after->partition ||
           !span_equal(job_name(before), job_name(after));
}

bool store_put(struct store *store, struct family *family, uint32_t part, struct span packed,
               enum job_standing standing)
{
    struct job *job = family_part(family, part);
    if (job && job->standing == standing && span_equal(job_bytes(job), packed))
        return false;
    bool is_new = !job;
    if (is_new) {
        job = family_add(family, part);
        store->retired_records += family->retired != NULL;
    }
    struct job before = *job;
    job_fill(job, packed);
    job->standing = standing;
    count_held(store, family, (standing == JOB_HELD) - (!is_new && before.standing == JOB_HELD));
    if (is_new || before.job_id != job->job_id) {
        drop_alias(store, before.job_id, job);
        add_alias(store, job);
    }
    if (is_new || visible_standing(standing) != visible_standing(before.standing) ||
        !span_equal(job_brief(job), job_brief(&before))) {
        record_change(store, job);
        bool edited = !is_new && is_edited(&before, job);
        job->edited |= edited;
        if (edited || (!is_new && (before.state != job->state || job->standing == JOB_EMPTY)))
            job->reclassified = job->revision;
    }
    tell_observers(store, is_new ? NULL : &before, job);
    job_clear(&before);
    return true;
}

static void set_held(struct store *store, struct family *family, bool held)
{
    if (held && !family->held) {
        index_put(&store->held, family->id, family);
        index_put(&family->owner->held, family->id, family);
    } else if (!held && family->held) {
        index_remove(&store->held, family->id);
        index_remove(&family->owner->held, family->id);
    }
    family->held = held;
}

static void set_retired(struct store *store, struct family *family, bool retired)
{
    if (retired && !family->retired) {
        g_queue_push_tail(&store->retired, family);
        family->retired = store->retired.tail;
        store->retired_records += family->count;
    } else if (!retired && family->retired) {
        g_queue_delete_link(&store->retired, g_steal_pointer(&family->retired));
        store->retired_records -= family->count;
    }
}

void store_commit(struct store *store, struct family *family)
{
    set_held(store, family, family->held_count > 0);
    set_retired(store, family, !family->held);
    family->unsettled = false;
    for (uint32_t i = 0; i < family->count; i++)
        family->unsettled |= family->jobs[i]->standing == JOB_VANISHED;
    if (family->unsettled)
        g_hash_table_add(store->unsettled, family);
    else
        g_hash_table_remove(store->unsettled, family);
    if (family->shape != FAMILY_SINGLE && family->announced) {
        summary_free(family->summary);
        family->summary = summary_new(family, NULL);
    }
    family->announced = false;
}

void store_touch(struct store *store, struct family *family)
{
    subscriptions_notify(&store->subscriptions, TOPIC_ID, family->id);
    tell_observers(store, family->jobs[0], family->jobs[0]);
}

static void forget(struct store *store, struct family *family)
{
    for (uint32_t i = 0; i < family->count; i++) {
        const struct job *job = family->jobs[i];
        tell_observers(store, job, NULL);
        drop_alias(store, job->job_id, job);
        unlist_change(store, job);
    }
    if (!family->recalled)
        store->forgotten = MAX(store->forgotten, family->revision);
    family->owner->families--;
    count_held(store, family, -(int)family->held_count);
    set_held(store, family, false);
    set_retired(store, family, false);
    g_hash_table_remove(store->unsettled, family);
    g_hash_table_remove(store->families, GUINT_TO_POINTER(family->id));
}

void store_supersede(struct store *store, struct family *family)
{
    bool unfinished = false;
    for (uint32_t i = 0; i < family->count; i++) {
        const struct job *job = family->jobs[i];
        unfinished |= !job->final && job->standing != JOB_EMPTY;
        subscriptions_notify(&store->subscriptions, TOPIC_ID, job->job_id);
    }
    announce(store, family);
    /* Whoever follows it by a filter will never see it end, and must start again. */
    if (unfinished)
        family->revision = ++store->revision;
    forget(store, family);
}

void store_empty(struct store *store)
{
    g_autoptr(GList) families = g_hash_table_get_values(store->families);
    for (GList *link = families; link; link = link->next)
        forget(store, link->data);
    g_hash_table_remove_all(store->owners);
    g_hash_table_remove_all(store->misses);
    g_queue_clear(&store->miss_order);
    store->proved = store->verified = store->loaded = 0;
    store->emptied++;
}

static bool is_watched(const struct store *store, const struct family *family)
{
    for (uint32_t i = 0; i < family->count; i++)
        if (subscribed(&store->subscriptions, TOPIC_ID, family->jobs[i]->job_id))
            return true;
    return subscribed(&store->subscriptions, TOPIC_ID, family->id);
}

static gboolean has_no_jobs(void *uid G_GNUC_UNUSED, void *owner, void *context G_GNUC_UNUSED)
{
    return ((const struct owner *)owner)->families == 0;
}

void store_trim(struct store *store)
{
    /* A filter can name any uid. */
    if (g_hash_table_size(store->owners) >
        g_hash_table_size(store->families) + store->retired_limit)
        g_hash_table_foreach_remove(store->owners, has_no_jobs, NULL);
    for (guint left = store->retired.length; left && store->retired_records > store->retired_limit;
         left--) {
        struct family *oldest = g_queue_peek_head(&store->retired);
        if (is_watched(store, oldest))
            g_queue_push_tail_link(&store->retired, g_queue_pop_head_link(&store->retired));
        else
            forget(store, oldest);
    }
    while (store->miss_order.length > store->retired_limit) {
        const struct miss *oldest = g_queue_pop_head(&store->miss_order);
        g_hash_table_remove(store->misses, GUINT_TO_POINTER(oldest->id));
    }
}
