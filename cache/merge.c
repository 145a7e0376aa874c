#include "cache/merge.h"

#include "cache/pack.h"

/* How long accounting gets to report on a job that vanished before that job counts as lost. */
#define ACCOUNTING_GRACE (10 * SECOND)
/* Slurm counts in whole seconds, and clocks differ a little. */
#define CLOCK_SLACK_SECONDS 1

/* Appends `job` with another ending, and for a range, with other tasks. */
static void pack_ended(GByteArray *out, const struct job *job, PB(JobState) state, bool final,
                       const struct taskset *tasks)
{
    PB(Job) *unpacked = PB_FN(job__unpack)(NULL, job->brief_size, job->packed);
    PB(Job) ended = *unpacked;
    ended.state = state;
    ended.final = final;
    ended.n_flags = 0;
    ended.reason = "";
    ended.exit_code = ended.signal = 0;
    if (tasks)
        job_pack_range(out, &ended, tasks);
    else
        pack_fields(out, &ended.base);
    if (*job->mcs_label)
        pack_bytes(out, JOB_FIELD_MCS_LABEL, span_of_text(job->mcs_label));
    job_message_free(unpacked);
}

/* Sets PART_CANCELLED or PART_LOST to `tasks`, describing them after `model`. */
static bool put_range(struct store *store, uint32_t part, const struct job *model,
                      const struct taskset *tasks, enum job_standing standing)
{
    static const PB(JobState) states[] = {
        [JOB_PURGED] = PB_ENUM(JOB_STATE, CANCELLED),
        [JOB_VANISHED] = PB_ENUM(JOB_STATE, PENDING),
        [JOB_LOST] = PB_ENUM(JOB_STATE, UNSPECIFIED),
    };
    g_autoptr(GByteArray) packed = g_byte_array_new();
    pack_ended(packed, model, states[standing], standing != JOB_VANISHED, tasks);
    return store_put(store, model->family, part, span_of_array(packed),
                     taskset_count(tasks) ? standing : JOB_EMPTY);
}

static bool add_to_range(struct store *store, uint32_t part, const struct job *model,
                         const struct taskset *added, enum job_standing standing)
{
    if (!taskset_count(added))
        return false;
    g_autoptr(TaskSet) tasks = taskset_new();
    taskset_add_all(tasks, family_range(model->family, part));
    taskset_add_all(tasks, added);
    return put_range(store, part, model, tasks, standing);
}

static bool remove_from_range(struct store *store, struct family *family, uint32_t part,
                              const struct taskset *removed)
{
    if (!taskset_count_common(family_range(family, part), removed))
        return false;
    const struct job *range = family_part(family, part);
    g_autoptr(TaskSet) tasks = taskset_new();
    taskset_add_all(tasks, range->tasks);
    taskset_remove_all(tasks, removed);
    return put_range(store, part, range, tasks, range->standing);
}

static void put_lost(struct store *store, const struct job *job)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();
    pack_ended(packed, job, PB_ENUM(JOB_STATE, UNSPECIFIED), true, job->tasks);
    store_put(store, job->family, job->part, span_of_array(packed), JOB_LOST);
}

static enum job_standing standing_when_gone(const struct store *store)
{
    return store->cluster->has_accounting ? JOB_VANISHED : JOB_LOST;
}

/* The controller no longer has a record that it had. */
static void put_gone(struct store *store, const struct job *job, struct reply_time time)
{
    struct family *family = job->family;
    enum job_standing standing = JOB_PURGED;
    bool back_in_range = !job->tasks && taskset_has(family_range(family, PART_RANGE), job->part);
    if (back_in_range || (job->tasks && (!job->final || !job_task_count(job))))
        standing = JOB_EMPTY;
    else if (!job->final)
        standing = standing_when_gone(store);
    if (standing == JOB_VANISHED)
        family->vanished = time.now;
    if (standing == JOB_LOST)
        put_lost(store, job);
    else
        store_put(store, family, job->part, job_bytes(job), standing);
}

/* Tasks leave the pending range by starting, or by being cancelled, which leaves no record. */
static void account_for_tasks(struct store *store, struct family *family, struct taskset *left,
                              bool may_have_run, struct reply_time time)
{
    g_autoptr(TaskSet) present = taskset_new();
    taskset_add_all(present, family_range(family, PART_RANGE));
    for (uint32_t i = 0; i < family->count && family->jobs[i]->part < PART_RANGE; i++)
        if (family->jobs[i]->standing != JOB_EMPTY)
            taskset_add(present, family->jobs[i]->part);
    remove_from_range(store, family, PART_CANCELLED, present);
    remove_from_range(store, family, PART_LOST, present);
    taskset_remove_all(left, present);
    const struct job *model = family_part(family, PART_RANGE);
    if (!may_have_run)
        add_to_range(store, PART_CANCELLED, model, left, JOB_PURGED);
    else if (add_to_range(store, PART_LOST, model, left, standing_when_gone(store)))
        family->vanished = time.now;
}

static bool is_unchanged(const struct family *family, const struct batch_family *loaded)
{
    if (family->held_count != loaded->count)
        return false;
    for (size_t i = 0; i < loaded->count; i++) {
        const struct job *job = family_part(family, loaded->records[i].part);
        if (!job || job->standing != JOB_HELD ||
            !span_equal(job_bytes(job), loaded->records[i].packed))
            return false;
    }
    return true;
}

/* Makes the held records of `family` exactly `loaded`, which may be empty. */
static void replace_held(struct store *store, struct family *family,
                         const struct batch_family *loaded, struct reply_time time)
{
    const struct job *range = family_part(family, PART_RANGE);
    g_autoptr(TaskSet) pending = family->shape == FAMILY_ARRAY ? taskset_new() : NULL;
    if (range && range->standing == JOB_HELD)
        taskset_add_all(pending, range->tasks);
    for (size_t i = 0; i < loaded->count; i++)
        store_put(store, family, loaded->records[i].part, loaded->records[i].packed, JOB_HELD);
    /* Backwards, so that the range is settled before the tasks that are compared with it. */
    size_t next = loaded->count;
    for (uint32_t i = family->count; i-- > 0;) {
        const struct job *job = family->jobs[i];
        if (next > 0 && loaded->records[next - 1].part == job->part)
            next--;
        else if (job->standing == JOB_HELD)
            put_gone(store, job, time);
    }
    if (pending) {
        usec_t purge_age = store->cluster->min_job_age;
        usec_t unseen = time.now - store_family_verified(store, family);
        bool may_have_run =
            !loaded->count || (purge_age && unseen > purge_age - CLOCK_SLACK_SECONDS * SECOND);
        account_for_tasks(store, family, pending, may_have_run, time);
    }
    store_commit(store, family);
}

static bool has_owner_and_shape(const struct family *family, struct span packed)
{
    return family->owner->uid == job_peek(packed, JOB_FIELD_UID) &&
           family->shape == shape_of_kind(job_peek(packed, JOB_FIELD_KIND));
}

/* A requeue changes the submit time too, but also raises the restart count. */
static bool is_same_job(const struct family *family, const struct batch_family *loaded)
{
    if (!has_owner_and_shape(family, loaded->records[0].packed))
        return false;
    for (size_t i = 0; i < loaded->count; i++) {
        struct span packed = loaded->records[i].packed;
        const struct job *known = family_part(family, loaded->records[i].part);
        if (!known)
            continue;
        if (job_peek(packed, JOB_FIELD_SUBMIT_TIME) ==
            job_peek(job_brief(known), JOB_FIELD_SUBMIT_TIME))
            return true;
        return family->held && job_peek(packed, JOB_FIELD_RESTARTS) > 0;
    }
    return family->held;
}

/* Whether tasks may have ended and been purged before this first sight of their array. */
static bool may_lack_tasks(const struct store *store, const struct batch_family *loaded,
                           struct reply_time time)
{
    usec_t purge_age = store->cluster->min_job_age;
    if (!purge_age || time.now - store->proved < purge_age - CLOCK_SLACK_SECONDS * SECOND)
        return false;
    for (size_t i = 0; i < loaded->count; i++) {
        struct span packed = loaded->records[i].packed;
        int64_t age = time.unix_time - (int64_t)job_peek(packed, JOB_FIELD_SUBMIT_TIME);
        if (!job_peek(packed, JOB_FIELD_RESTARTS))
            return age >= purge_age / SECOND;
    }
    return true;
}

void merge_family(struct store *store, const struct batch_family *loaded, struct reply_time time)
{
    if (!loaded->count)
        return;
    struct family *family = store_family(store, loaded->id);
    if (!family || !is_unchanged(family, loaded)) {
        if (family && !is_same_job(family, loaded))
            store_supersede(store, g_steal_pointer(&family));
        bool first_sight = !family || family->recalled;
        if (!family)
            family = store_add_family(store, loaded->id, loaded->records[0].packed);
        if (first_sight)
            family->partial = family->shape == FAMILY_ARRAY && may_lack_tasks(store, loaded, time);
        store_revive(store, family);
        replace_held(store, family, loaded, time);
    }
    family->digest = loaded->digest;
    family->verified = time.began;
}

static void drop_if_unseen(struct store *store, struct family *family, struct reply_time time)
{
    if (family->verified >= time.began)
        return;
    if (family->held)
        replace_held(store, family, &(struct batch_family){0}, time);
    family->verified = time.began;
}

void merge_id_done(struct store *store, uint32_t id, struct reply_time time)
{
    struct family *family = store_family(store, id);
    const struct job *alias = store_alias(store, id);
    if (family)
        drop_if_unseen(store, family, time);
    else if (!alias)
        store_add_miss(store, id)->absent = time.began;
    else if (!alias->family->held)
        alias->family->verified = time.began;
}

/* Their ids are not thereby confirmed: one that its owner no longer has may be another's now. */
static void drop_unseen(struct store *store, const struct index *held, struct reply_time time)
{
    /* Dropping a family changes the index. */
    g_autoptr(GPtrArray) unseen = g_ptr_array_new();
    for (size_t i = 0; i < held->length; i++) {
        struct family *family = held->entries[i].value;
        if (family && family->verified < time.began)
            g_ptr_array_add(unseen, family);
    }
    for (guint i = 0; i < unseen->len; i++)
        replace_held(store, unseen->pdata[i], &(struct batch_family){0}, time);
}

void merge_user_done(struct store *store, uint32_t uid, struct reply_time time)
{
    struct owner *owner = store_add_owner(store, uid);
    drop_unseen(store, &owner->held, time);
    owner->loaded = time.began;
}

void merge_table_done(struct store *store, struct reply_time time)
{
    drop_unseen(store, &store->held, time);
    store->proved = store->verified = store->loaded = time.began;
}

/* An old row with a reused id, or of an earlier attempt, says nothing about this job. */
static bool row_applies(const struct family *family, const struct batch_record *row)
{
    const struct job *known = family_part(family, row->part);
    if (family->shape == FAMILY_ARRAY && row->part < PART_RANGE)
        known = family_task(family, row->part);
    if (known && known->standing == JOB_HELD)
        return false;
    /* A task that was taken for cancelled may turn out to have a row. */
    if (known && known->standing == JOB_PURGED && !known->tasks)
        return false;
    if (known && !job_peek(row->packed, JOB_FIELD_FINAL))
        return known->tasks && known->standing == JOB_VANISHED;
    const struct job *model = known ? known : family->jobs[family->count - 1];
    if (!known && (family->recalled || job_peek(job_brief(model), JOB_FIELD_RESTARTS)))
        return true;
    return job_peek(row->packed, JOB_FIELD_SUBMIT_TIME) >=
           job_peek(job_brief(model), JOB_FIELD_SUBMIT_TIME);
}

/* The row of a cancelled array lists the tasks that were still pending, and perhaps others. */
static void merge_range_row(struct store *store, struct family *family,
                            const struct batch_record *row)
{
    struct job range = {.family = family};
    job_fill(&range, row->packed);
    if (range.final && range.tasks && !family_range(family, PART_RANGE)) {
        for (uint32_t i = 0; i < family->count && family->jobs[i]->part < PART_RANGE; i++)
            taskset_remove(range.tasks, family->jobs[i]->part);
        remove_from_range(store, family, PART_LOST, range.tasks);
        add_to_range(store, PART_CANCELLED, &range, range.tasks, JOB_PURGED);
    }
    if (!family->count)
        store_put(store, family, PART_RANGE, row->packed, range.final ? JOB_PURGED : JOB_VANISHED);
    job_clear(&range);
}

/* Returns the family, uncommitted, or NULL. */
static struct family *merge_rows(struct store *store, const struct batch_family *rows,
                                 struct reply_time time)
{
    struct family *family = store_family(store, rows->id);
    if (!family) {
        if (store_alias(store, rows->id))
            return NULL;
        const struct miss *miss = store_miss(store, rows->id);
        family = store_add_family(store, rows->id, rows->records[0].packed);
        family->recalled = true;
        family->verified = miss ? miss->absent : 0;
        family->vanished = time.now;
    }
    g_autoptr(TaskSet) found = taskset_new();
    for (size_t i = 0; i < rows->count; i++) {
        const struct batch_record *row = &rows->records[i];
        if (family->count && !has_owner_and_shape(family, row->packed))
            continue;
        family->accounted = true;
        if (row->part == PART_RANGE) {
            merge_range_row(store, family, row);
        } else if (!family->count || row_applies(family, row)) {
            bool final = job_peek(row->packed, JOB_FIELD_FINAL);
            store_put(store, family, row->part, row->packed, final ? JOB_PURGED : JOB_VANISHED);
            if (family_range(family, PART_CANCELLED) || family_range(family, PART_LOST))
                taskset_add(found, row->part);
        }
    }
    remove_from_range(store, family, PART_CANCELLED, found);
    remove_from_range(store, family, PART_LOST, found);
    family->accounting_asked = time.began;
    return family;
}

void merge_accounted(struct store *store, const struct batch_family *rows, struct reply_time time)
{
    struct family *family = rows->count ? merge_rows(store, rows, time) : NULL;
    if (family)
        store_commit(store, family);
}

/* Accounting has had its chance: what it has not explained, it never will. */
static void give_up(struct store *store, struct family *family)
{
    for (uint32_t i = 0; i < family->count; i++) {
        const struct job *job = family->jobs[i];
        if (job->standing != JOB_VANISHED)
            continue;
        if (job->part == PART_LOST && family->accounted) {
            add_to_range(store, PART_CANCELLED, job, job->tasks, JOB_PURGED);
            store_put(store, family, PART_LOST, job_bytes(job), JOB_EMPTY);
        } else {
            put_lost(store, job);
        }
    }
    store_commit(store, family);
}

void merge_accounting_done(struct store *store, uint32_t id, usec_t caught_up,
                           struct reply_time time)
{
    /* A job is purged MinJobAge after its end, so its row was queued at least that long ago. */
    bool complete = caught_up && time.began - caught_up <= store->cluster->min_job_age + SECOND;
    struct family *family = store_resolve(store, id);
    if (!family) {
        struct miss *miss = store_add_miss(store, id);
        miss->asked = time.began;
        if (complete)
            miss->unaccounted = time.began;
        return;
    }
    family->accounting_asked = time.began;
    if (family->partial && complete) {
        family->partial = false;
        store_touch(store, family);
    }
    if (family->unsettled && caught_up >= family->vanished + ACCOUNTING_GRACE)
        give_up(store, family);
}

void store_recall(struct store *store, struct span packed, usec_t now)
{
    uint32_t parent = (uint32_t)job_peek(packed, JOB_FIELD_PARENT_ID);
    struct batch_record row = {(uint32_t)job_peek(packed, JOB_FIELD_INDEX), JOB_PURGED, packed};
    struct batch_family rows = {.records = &row, .count = 1};
    rows.id = parent ? parent : (uint32_t)job_peek(packed, JOB_FIELD_JOB_ID);
    if (!job_peek(packed, JOB_FIELD_FINAL) || row.part > JOB_TASK_MAX ||
        job_peek(packed, JOB_FIELD_KIND) == PB_ENUM(JOB_KIND, ARRAY_RANGE))
        return;
    bool is_new = !store_family(store, rows.id);
    struct family *family = merge_rows(store, &rows, (struct reply_time){.now = now});
    /* Nothing says that the other tasks were seen to end. */
    if (family && is_new)
        family->partial = family->shape == FAMILY_ARRAY;
}

void store_recall_done(struct store *store)
{
    g_autoptr(GList) families = g_hash_table_get_values(store->families);
    for (GList *link = families; link; link = link->next)
        store_commit(store, link->data);
    store_trim(store);
}

void merge_mirrored(struct store *store, const struct batch_family *mirrored)
{
    struct family *family = store_family(store, mirrored->id);
    /* A relay has no use for the digest, and keeps the origin's `born` there. */
    if (family && family->digest != mirrored->born)
        store_supersede(store, g_steal_pointer(&family));
    if (!mirrored->count)
        return;
    if (!family) {
        family = store_add_family(store, mirrored->id, mirrored->records[0].packed);
        family->recalled = mirrored->marks & BATCH_RECALLED;
    }
    family->digest = mirrored->born;
    if (!(mirrored->marks & BATCH_RECALLED))
        store_revive(store, family);
    for (size_t i = 0; i < mirrored->count; i++) {
        const struct batch_record *record = &mirrored->records[i];
        store_put(store, family, record->part, record->packed, record->standing);
    }
    store_commit(store, family);
    if (family->partial != (bool)(mirrored->marks & BATCH_PARTIAL)) {
        family->partial = !family->partial;
        store_touch(store, family);
    }
}
