#include "server/source/slurm/records.h"

#include "cache/order.h"
#include "cache/pack.h"
#include "server/source/slurm/values.h"

#define PIECE_SIZE (128 << 10)

/* clang-format off */
#define FLAG(name) {JOB_##name, #name},
static const struct {
    uint32_t bit;
    char *name;
} state_flags[] = {
    FLAG(COMPLETING) FLAG(CONFIGURING) FLAG(LAUNCH_FAILED) FLAG(POWER_UP_NODE) FLAG(RECONFIG_FAIL)
    FLAG(REQUEUE) FLAG(REQUEUE_FED) FLAG(REQUEUE_HOLD) FLAG(RESIZING) FLAG(RESV_DEL_HOLD)
    FLAG(REVOKED) FLAG(SIGNALING) FLAG(SPECIAL_EXIT) FLAG(STAGE_OUT) FLAG(STOPPED)
    COMPAT_STATE_FLAGS(FLAG)
};
/* clang-format on */

/* With any of these, a job in an end state may run again or is still writing its results. */
#define UNFINISHED                                                                                 \
    (JOB_COMPLETING | JOB_REQUEUE | JOB_REQUEUE_FED | JOB_RESIZING | JOB_REVOKED | JOB_STAGE_OUT)

static const PB(JobState) base_states[] = {
    [JOB_PENDING] = PB_ENUM(JOB_STATE, PENDING),
    [JOB_RUNNING] = PB_ENUM(JOB_STATE, RUNNING),
    [JOB_SUSPENDED] = PB_ENUM(JOB_STATE, SUSPENDED),
    [JOB_COMPLETE] = PB_ENUM(JOB_STATE, COMPLETED),
    [JOB_CANCELLED] = PB_ENUM(JOB_STATE, CANCELLED),
    [JOB_FAILED] = PB_ENUM(JOB_STATE, FAILED),
    [JOB_TIMEOUT] = PB_ENUM(JOB_STATE, TIMEOUT),
    [JOB_NODE_FAIL] = PB_ENUM(JOB_STATE, NODE_FAIL),
    [JOB_PREEMPTED] = PB_ENUM(JOB_STATE, PREEMPTED),
    [JOB_BOOT_FAIL] = PB_ENUM(JOB_STATE, BOOT_FAIL),
    [JOB_DEADLINE] = PB_ENUM(JOB_STATE, DEADLINE),
    [JOB_OOM] = PB_ENUM(JOB_STATE, OUT_OF_MEMORY),
};

uint32_t reported_state(uint32_t state)
{
    uint32_t mask = JOB_STATE_BASE;
    for (size_t i = 0; i < G_N_ELEMENTS(state_flags); i++)
        mask |= state_flags[i].bit;
    return state & mask;
}

struct place place_of(const void *record, uint32_t job_id, uint32_t array_job_id,
                      uint32_t array_task_id, uint32_t het_job_id, uint32_t het_job_offset)
{
    if (array_job_id && array_task_id == NO_VAL)
        return (struct place){array_job_id, PART_RANGE, job_id, PB_ENUM(JOB_KIND, ARRAY_RANGE),
                              record};
    if (array_job_id)
        return (struct place){array_job_id, array_task_id, job_id, PB_ENUM(JOB_KIND, ARRAY_TASK),
                              record};
    if (het_job_id)
        return (struct place){het_job_id, het_job_offset, job_id, PB_ENUM(JOB_KIND, HET_COMPONENT),
                              record};
    return (struct place){job_id, 0, job_id, PB_ENUM(JOB_KIND, SINGLE), record};
}

static void write_id(char *id, const struct place *place)
{
    char digits[10];
    for (int number = 0; number < (place->kind == PB_ENUM(JOB_KIND, SINGLE) ? 1 : 2); number++) {
        size_t count = 0;
        uint32_t rest = number ? place->part : place->family;
        if (number)
            *id++ = place->kind == PB_ENUM(JOB_KIND, HET_COMPONENT) ? '+' : '_';
        do
            digits[count++] = (char)('0' + rest % 10);
        while (rest /= 10);
        while (count)
            *id++ = digits[--count];
    }
    *id = '\0';
}

void job_describe(PB(Job) *job, struct job_scratch *scratch, const struct place *place,
                  uint32_t state, uint32_t status, uint32_t derived_status)
{
    uint32_t base = state & JOB_STATE_BASE;
    write_id(scratch->id, place);
    job->id = scratch->id;
    job->kind = place->kind;
    job->job_id = place->job_id;
    job->parent_id = place->kind == PB_ENUM(JOB_KIND, SINGLE) ? 0 : place->family;
    job->index = place->part;
    job->state = base < G_N_ELEMENTS(base_states) ? base_states[base] : 0;
    job->final = job_state_ended(job->state) && !(state & UNFINISHED);
    job->flags = scratch->flags;
    for (size_t i = 0; i < G_N_ELEMENTS(state_flags) && state != base; i++)
        if (state & state_flags[i].bit)
            job->flags[job->n_flags++] = state_flags[i].name;
    /* A requeued job still carries the status of its last attempt. */
    if (!job_state_ended(job->state))
        return;
    /* 1 is Slurm's own mark of failure, which accounting records as exit code 1. */
    bool marked = status == 1 && base != JOB_FAILED;
    split_status(marked ? 1 << 8 : status, &job->exit_code, &job->signal);
    split_status(derived_status, &job->derived_exit_code, &job->derived_signal);
}

void record_pack(struct work *work, const struct place *place, const PB(Job) *job,
                 const struct taskset *tasks)
{
    static GByteArray *packed;
    if (!packed)
        packed = g_byte_array_new();
    g_byte_array_set_size(packed, 0);
    if (place->part == PART_RANGE)
        job_pack_range(packed, job, tasks);
    else
        pack_fields(packed, &job->base);
    batch_add_record(work->reply,
                     &(struct batch_record){place->part, JOB_HELD, span_of_array(packed)});
}

static int by_place(const void *first, const void *second)
{
    const struct place *a = first;
    const struct place *b = second;
    return a->family != b->family ? ORDER(a->family, b->family) : ORDER(a->part, b->part);
}

void families_write(struct work *work, GArray *places, const struct family_writer *writer)
{
    g_array_sort(places, by_place);
    const struct place *all = (const struct place *)(void *)places->data;
    for (guint first = 0, end = 0; first < places->len; first = end) {
        struct batch_family family = {.id = all[first].family};
        for (; end < places->len && all[end].family == family.id; end++)
            family.digest += writer->digest ? writer->digest(&all[end]) : 0;
        size_t opened = batch_open_family(work->reply, &family);
        for (guint i = first; i < end && writer->write; i++)
            if (i + 1 == end || all[i + 1].part != all[i].part)
                writer->write(work, &all[i], writer->context);
        pack_close(work->reply, opened);
        if (work->reply->len >= PIECE_SIZE)
            work_flush(work);
    }
}

JobsRequest *jobs_request_unpack(const struct work *work)
{
    return source__jobs_request__unpack(NULL, work->request.size, work->request.data);
}

void jobs_request_free(JobsRequest *request)
{
    source__jobs_request__free_unpacked(request, NULL);
}
