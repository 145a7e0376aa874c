#include "cache/job.h"

#include "cache/pack.h"

#include <assert.h>

uint32_t job_task_count(const struct job *job)
{
    return job->tasks ? taskset_count(job->tasks) : 1;
}

PB(Job) *job_unpack(const struct job *job)
{
    PB(Job) *message = PB_FN(job__unpack)(NULL, job->size, job->packed);
    assert(message);
    return message;
}

void job_message_free(PB(Job) *message)
{
    if (message)
        PB_FN(job__free_unpacked)(message, NULL);
}

uint64_t job_peek(struct span packed, enum job_field field)
{
    struct wire_field found;
    while (wire_next(&packed, &found) && found.number <= field)
        if (found.number == field)
            return found.value;
    return 0;
}

static char *intern(struct span text)
{
    g_autofree char *copy = text.size ? g_strndup((const char *)text.data, text.size) : NULL;
    return g_ref_string_new_intern(copy ? copy : "");
}

void job_fill(struct job *job, struct span packed)
{
    struct wire_field fields[JOB_FIELD_MCS_LABEL + 1] = {0};
    struct wire_field field;
    job->packed = g_memdup2(packed.data, packed.size);
    job->size = (uint32_t)packed.size;
    job->brief_size = 0;
    struct span rest = job_bytes(job);
    while (wire_next(&rest, &field) && field.number < G_N_ELEMENTS(fields)) {
        fields[field.number] = field;
        if (field.number < JOB_FIRST_DETAIL)
            job->brief_size = (uint32_t)(rest.data - job->packed);
    }
    uint64_t state = fields[JOB_FIELD_STATE].value;
    job->state = state <= PB_ENUM(JOB_STATE, OUT_OF_MEMORY) ? (uint8_t)state : 0;
    job->states_seen |= 1U << job->state;
    job->final = fields[JOB_FIELD_FINAL].value;
    job->kind = (uint8_t)fields[JOB_FIELD_KIND].value;
    job->job_id = (uint32_t)fields[JOB_FIELD_JOB_ID].value;
    job->uid = (uint32_t)fields[JOB_FIELD_UID].value;
    job->priority = (uint32_t)fields[JOB_FIELD_PRIORITY].value;
    job->account = intern(fields[JOB_FIELD_ACCOUNT].bytes);
    job->partition = intern(fields[JOB_FIELD_PARTITION].bytes);
    job->mcs_label = intern(fields[JOB_FIELD_MCS_LABEL].bytes);
    job->reason = intern(fields[JOB_FIELD_REASON].bytes);
    struct span name = fields[JOB_FIELD_NAME].bytes;
    job->name_offset = name.size ? (uint32_t)(name.data - job->packed) : 0;
    job->name_size = (uint32_t)name.size;
    bool range = job->kind == PB_ENUM(JOB_KIND, ARRAY_RANGE);
    job->tasks = range ? taskset_parse(fields[JOB_FIELD_TASKS].bytes) : NULL;
}

void job_clear(struct job *job)
{
    if (!job->account)
        return;
    g_free(job->packed);
    taskset_free(job->tasks);
    g_ref_string_release(job->account);
    g_ref_string_release(job->partition);
    g_ref_string_release(job->mcs_label);
    g_ref_string_release(job->reason);
}

void job_pack_range(GByteArray *out, const PB(Job) *message, const struct taskset *tasks)
{
    g_autofree char *list = taskset_format(tasks);
    g_autofree char *id = g_strdup_printf(*list ? "%u_[%s]" : "%u", message->parent_id, list);
    PB(StateCount) count = PB_INIT(STATE_COUNT);
    PB(StateCount) *counts = &count;
    count.state = message->state;
    count.count = taskset_count(tasks);
    count.final = message->final ? count.count : 0;
    PB(Job) range = *message;
    range.id = id;
    range.kind = PB_ENUM(JOB_KIND, ARRAY_RANGE);
    range.index = 0;
    range.tasks = list;
    range.n_counts = count.count > 0;
    range.counts = &counts;
    pack_fields(out, &range.base);
}
