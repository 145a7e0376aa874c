#include "cache/summary.h"

#include "cache/pack.h"

#define STATES (PB_ENUM(JOB_STATE, OUT_OF_MEMORY) + 1)

uint32_t summary_share(const struct job *job, const struct taskset *chosen)
{
    if (job->standing == JOB_EMPTY)
        return 0;
    if (!chosen)
        return job_task_count(job);
    return job->tasks ? taskset_count_common(job->tasks, chosen) : taskset_has(chosen, job->part);
}

/* The record that ranks highest lends the summary its state. */
static int rank(const struct job *job)
{
    if (job->standing == JOB_VANISHED)
        return 4;
    switch (job->state) {
    case PB_ENUM(JOB_STATE, RUNNING):
        return 7;
    case PB_ENUM(JOB_STATE, SUSPENDED):
        return 6;
    case PB_ENUM(JOB_STATE, PENDING):
        return 5;
    case PB_ENUM(JOB_STATE, UNSPECIFIED):
        return 2;
    case PB_ENUM(JOB_STATE, COMPLETED):
        return 1;
    default:
        return 3;
    }
}

struct tally {
    PB(StateCount) counts[STATES];
    uint32_t total, final, vanished;
    int64_t started, ended;
    uint32_t restarts;
    const struct job *sample;
};

static void tally_times(struct tally *tally, const struct job *job)
{
    struct span rest = job_brief(job);
    struct wire_field field;
    while (wire_next(&rest, &field)) {
        int64_t value = (int64_t)field.value;
        if (field.number == JOB_FIELD_START_TIME && (!tally->started || value < tally->started))
            tally->started = value;
        else if (field.number == JOB_FIELD_END_TIME)
            tally->ended = MAX(tally->ended, value);
        else if (field.number == JOB_FIELD_RESTARTS)
            tally->restarts = MAX(tally->restarts, (uint32_t)value);
    }
}

static void tally_add(struct tally *tally, const struct job *job, uint32_t share)
{
    tally->total += share;
    tally->counts[job->state].count += share;
    if (job->final) {
        tally->final += share;
        tally->counts[job->state].final += share;
    }
    if (job->standing == JOB_VANISHED)
        tally->vanished += share;
    if (!tally->sample || rank(job) > rank(tally->sample))
        tally->sample = job;
    tally_times(tally, job);
}

static void tally_chosen(struct tally *tally, const struct family *family,
                         const struct taskset *chosen)
{
    /* Walks the chosen tasks or the records, whichever are fewer. */
    bool by_task = chosen && taskset_count(chosen) < family->count;
    for (uint32_t task = by_task ? taskset_next(chosen, 0) : TASK_NONE; task != TASK_NONE;
         task = taskset_next(chosen, task + 1)) {
        const struct job *job = family_part(family, task);
        if (job && job->standing != JOB_EMPTY)
            tally_add(tally, job, 1);
    }
    for (uint32_t i = by_task ? family_seek(family, PART_RANGE) : 0; i < family->count; i++) {
        uint32_t share = summary_share(family->jobs[i], chosen);
        if (share)
            tally_add(tally, family->jobs[i], share);
    }
}

static GByteArray *pack_summary(struct tally *tally, const struct family *family,
                                const struct taskset *chosen)
{
    PB(StateCount) *counts[STATES];
    g_autofree char *list = taskset_format(chosen);
    g_autofree char *id = g_strdup_printf(chosen ? "%u_[%s]" : "%u", family->id, list);
    PB(Job) *sample = PB_FN(job__unpack)(NULL, tally->sample->brief_size, tally->sample->packed);
    PB(Job) job = *sample;
    job.id = id;
    job.kind = PB_ENUM(JOB_KIND, SUMMARY);
    job.job_id = family->id;
    job.parent_id = job.index = 0;
    job.tasks = list;
    job.nodes = "";
    job.final = tally->final == tally->total;
    job.restarts = tally->restarts;
    job.start_time = tally->started;
    job.end_time = job.final ? tally->ended : 0;
    job.counts = counts;
    job.n_counts = 0;
    for (int state = 0; state < STATES; state++) {
        PB(StateCount) *count = &tally->counts[state];
        count->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&PB_FN(state_count__descriptor));
        count->state = state;
        if (count->count)
            counts[job.n_counts++] = count;
    }
    char *completing = "COMPLETING";
    job.flags = &completing;
    job.n_flags = !job.final && job_state_ended(job.state);
    GByteArray *packed = g_byte_array_new();
    pack_fields(packed, &job.base);
    job_message_free(sample);
    return packed;
}

struct summary *summary_new(const struct family *family, const struct taskset *chosen)
{
    struct tally tally = {0};
    tally_chosen(&tally, family, chosen);
    /* An array whose last pending task was cancelled keeps a record with no task in it. */
    const struct job *range = family_part(family, PART_RANGE);
    if (!tally.sample && !chosen && range)
        tally_add(&tally, range, 1);
    if (!tally.sample)
        return NULL;
    struct summary *summary = g_new0(struct summary, 1);
    summary->packed = pack_summary(&tally, family, chosen);
    summary->sample = tally.sample;
    summary->total = tally.total;
    summary->final = tally.final == tally.total;
    summary->outcome = PB_ENUM(OUTCOME, FOUND);
    if (tally.vanished && tally.vanished + tally.final == tally.total)
        summary->outcome = PB_ENUM(OUTCOME, UNAVAILABLE);
    else if (summary->final && tally.sample->standing == JOB_LOST)
        summary->outcome = PB_ENUM(OUTCOME, LOST);
    return summary;
}

void summary_free(struct summary *summary)
{
    if (summary)
        g_byte_array_unref(summary->packed);
    g_free(summary);
}
