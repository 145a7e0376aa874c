#include "cache/lookup.h"

#include "cache/pack.h"

/* How long a miss stands before the controller or accounting is asked about that id again. */
#define MISS_CONFIRMED_FOR (10 * SECOND)
#define MISS_UNACCOUNTED_FOR (60 * SECOND)
#define ACCOUNTING_ASKED_FOR SECOND

static const char NO_SUCH_JOB[] = "no such job";
static const char NO_SUCH_PART[] = "the job has no such task or component";
static const char UNPROVEN[] = "cannot tell now: the controller has not confirmed it";
static const char UNACCOUNTED[] =
    "cannot tell now: the controller does not have it, and accounting is unreachable or behind";
static const char RESULT_LOST[] = "the job has ended, and neither the controller nor accounting "
                                  "records how";
static const char TASKS_LOST[] = "the array has ended, but some tasks may have been purged unseen "
                                 "and there is no accounting to ask";

static void conclude(struct finding *finding, PB(Outcome) outcome, const char *message)
{
    finding->outcome = outcome;
    finding->message = message;
}

static void ask_accounting(struct finding *finding, usec_t asked, const struct viewpoint *viewpoint)
{
    if (asked < viewpoint->since - ACCOUNTING_ASKED_FOR)
        finding->lacks |= LACK_ACCOUNTING;
}

static void look_up_miss(const struct store *store, uint32_t id, const struct viewpoint *viewpoint,
                         struct finding *finding)
{
    static const struct miss never = {0};
    const struct miss *miss = store_miss(store, id);
    if (!miss)
        miss = &never;
    finding->needs_own_load = miss->passed_over > MAX(miss->absent, store->verified);
    if (finding->needs_own_load || MAX(store->proved, miss->absent) < viewpoint->since) {
        finding->lacks = LACK_PROOF;
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNPROVEN);
        return;
    }
    /* A job submitted with an explicit id does not move the counter that proofs rest on. */
    if (store->verified < viewpoint->since && miss->absent < viewpoint->since - MISS_CONFIRMED_FOR)
        finding->lacks = LACK_FRESHNESS;
    usec_t purge_age = store->cluster->min_job_age;
    usec_t stands = purge_age ? MIN(purge_age, MISS_UNACCOUNTED_FOR) : MISS_UNACCOUNTED_FOR;
    if (store->cluster->has_accounting && miss->unaccounted < viewpoint->since - stands) {
        ask_accounting(finding, miss->asked, viewpoint);
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNACCOUNTED);
    } else {
        conclude(finding, PB_ENUM(OUTCOME, NOT_FOUND), NO_SUCH_JOB);
    }
}

/* Answers as for an id that Slurm does not have, in an outage too. */
static void look_up_hidden(const struct store *store, const struct family *family,
                           const struct viewpoint *viewpoint, struct finding *finding)
{
    if (MAX(store->proved, family->verified) < viewpoint->since) {
        finding->lacks = LACK_PROOF;
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNPROVEN);
    } else if (*store->cluster->health[SLURMDBD].error) {
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNACCOUNTED);
    } else {
        conclude(finding, PB_ENUM(OUTCOME, NOT_FOUND), NO_SUCH_JOB);
    }
}

void finding_of_record(const struct job *job, struct finding *finding)
{
    finding->family = job->family;
    finding->job = job;
    finding->packed = job_bytes(job);
    finding->brief_size = job->brief_size;
    finding->final = job->final;
    if (job->standing == JOB_VANISHED)
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNACCOUNTED);
    else if (job->standing == JOB_LOST)
        conclude(finding, PB_ENUM(OUTCOME, LOST), RESULT_LOST);
    else
        conclude(finding, PB_ENUM(OUTCOME, FOUND), NULL);
    if (job->standing == JOB_EMPTY) {
        finding->outcome = PB_ENUM(OUTCOME, REMOVED);
        finding->packed.size = finding->brief_size = 0;
    }
}

static void find_summary(const struct store *store, const struct summary *summary, bool complete,
                         struct finding *finding)
{
    finding->summary = summary;
    finding->job = summary->sample;
    finding->packed = span_of_array(summary->packed);
    finding->brief_size = summary->packed->len;
    finding->final = summary->final;
    finding->outcome = summary->outcome;
    if (summary->outcome != PB_ENUM(OUTCOME, FOUND))
        finding->message = summary->final ? RESULT_LOST : UNACCOUNTED;
    if (complete || !summary->final)
        return;
    if (store->cluster->has_accounting) {
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNACCOUNTED);
        finding->final = false;
        finding->packed.size = finding->brief_size = 0;
    } else if (summary->sample->state == PB_ENUM(JOB_STATE, COMPLETED)) {
        /* One failure decides an array, but success needs every task. */
        conclude(finding, PB_ENUM(OUTCOME, LOST), TASKS_LOST);
    }
}

static const struct job *find_record(const struct store *store, const struct family *family,
                                     const struct job_ref *ref)
{
    if (family->id != ref->id)
        return ref->form == JOB_REF_WHOLE ? store_alias(store, ref->id) : NULL;
    if (ref->form == JOB_REF_TASK && family->shape == FAMILY_ARRAY)
        return family_task(family, ref->index);
    if (ref->form == JOB_REF_COMPONENT && family->shape == FAMILY_HET)
        return family_part(family, ref->index);
    return ref->form == JOB_REF_WHOLE && family->shape == FAMILY_SINGLE ? family->only : NULL;
}

/* Returns whether the family's gaps, if it has any, could change the answer. */
static bool find_in_family(const struct store *store, const struct family *family,
                           const struct job_ref *ref, struct finding *finding)
{
    const struct job *job = find_record(store, family, ref);
    if (job) {
        finding_of_record(job, finding);
        finding->in_range = job->tasks != NULL;
        return job->standing == JOB_VANISHED;
    }
    if (ref->form == JOB_REF_WHOLE && family->summary) {
        find_summary(store, family->summary, !family->partial, finding);
    } else if (ref->form == JOB_REF_TASKS && family->shape == FAMILY_ARRAY &&
               family->id == ref->id) {
        finding->chosen =
            taskset_parse((struct span){(const uint8_t *)ref->tasks, ref->tasks_length});
        const struct summary *own = finding->own_summary = summary_new(family, finding->chosen);
        if (own)
            find_summary(store, own,
                         !family->partial || own->total == taskset_count(finding->chosen), finding);
    }
    return true;
}

static void look_up_id(const struct store *store, const struct job_ref *ref,
                       const struct viewpoint *viewpoint, struct finding *finding)
{
    *finding = (struct finding){.verified = FOREVER};
    const struct family *family = store_resolve(store, ref->id);
    if (!family) {
        look_up_miss(store, ref->id, viewpoint, finding);
        return;
    }
    bool gaps_matter = find_in_family(store, family, ref, finding);
    const struct job *judged = finding->job ? finding->job : family->jobs[0];
    if (viewpoint->sees && !viewpoint->sees(viewpoint->context, judged)) {
        finding_clear(finding);
        *finding = (struct finding){.verified = FOREVER};
        look_up_hidden(store, family, viewpoint, finding);
        return;
    }
    finding->family = family;
    finding->verified = store_family_verified(store, family);
    if (finding->verified < viewpoint->fresh_after)
        finding->lacks |= LACK_FRESHNESS;
    if (gaps_matter && (family->partial || family->unsettled) && store->cluster->has_accounting)
        ask_accounting(finding, family->accounting_asked, viewpoint);
    /* Until the controller has been heard, what was recalled may be a part of a running array. */
    if (finding->summary && !finding->verified) {
        finding->packed.size = finding->brief_size = 0;
        finding->job = NULL;
        finding->summary = NULL;
        finding->final = false;
        finding->verified = FOREVER;
        finding->lacks |= LACK_PROOF;
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNPROVEN);
        return;
    }
    if (finding->job)
        return;
    if (MAX(store->proved, finding->verified) < viewpoint->since) {
        finding->lacks |= LACK_PROOF;
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNPROVEN);
    } else if (family->partial && store->cluster->has_accounting) {
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE), UNACCOUNTED);
    } else {
        conclude(finding, PB_ENUM(OUTCOME, NOT_FOUND), NO_SUCH_PART);
    }
}

void look_up(const struct store *store, const struct job_ref *ref,
             const struct viewpoint *viewpoint, struct finding *finding)
{
    look_up_id(store, ref, viewpoint, finding);
    if (viewpoint->provisional && !finding->family &&
        finding->outcome == PB_ENUM(OUTCOME, NOT_FOUND))
        conclude(finding, PB_ENUM(OUTCOME, UNAVAILABLE),
                 "cannot tell now: it is not your job, and Slurm has not said whose you may see");
}

void finding_clear(struct finding *finding)
{
    if (!finding->chosen)
        return;
    summary_free(finding->own_summary);
    taskset_free(finding->chosen);
}

const struct job *store_find(const struct store *store, const struct job_ref *ref)
{
    struct finding finding;
    look_up(store, ref, &(struct viewpoint){0}, &finding);
    const struct job *job = finding.job;
    finding_clear(&finding);
    return job;
}
