#include "server/query/render.h"

#include "cache/pack.h"
#include "server/access/access.h"

enum {
    RESULT_KEY = 1,
    RESULT_OUTCOME,
    RESULT_JOB,
    RESULT_MESSAGE,
    RESULT_PARTS,
    RESULT_MATCHED
};

#define FIELD_LIMIT 256

static void choose(struct style *style, uint32_t number)
{
    style->chosen[number / 64] |= 1ULL << number % 64;
    style->last_chosen = MAX(style->last_chosen, number);
}

static bool is_chosen(const struct style *style, uint32_t number)
{
    if (style->fields != FIELDS_CHOSEN)
        return style->fields == FIELDS_ALL || number < JOB_FIRST_DETAIL;
    return number < FIELD_LIMIT && style->chosen[number / 64] >> number % 64 & 1;
}

bool style_parse(struct call *call, char *const *fields, size_t count, struct style *style)
{
    *style = (struct style){.fields = count ? FIELDS_CHOSEN : FIELDS_DEFAULT, .view = call->view};
    choose(style, JOB_FIELD_ID);
    choose(style, JOB_FIELD_STATE);
    choose(style, JOB_FIELD_FINAL);
    for (size_t i = 0; i < count; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(&PB_FN(job__descriptor), fields[i]);
        if (field && field->id < FIELD_LIMIT) {
            choose(style, field->id);
        } else if (strcmp(fields[i], "*") == 0) {
            style->fields = FIELDS_ALL;
        } else {
            call_fail(call, CALL_INVALID_ARGUMENT,
                      "a job has no field '%.64s'; ask for '*' to see them all", fields[i]);
            return false;
        }
    }
    return true;
}

static bool describes_range(uint32_t number)
{
    return number == JOB_FIELD_ID || number == JOB_FIELD_KIND || number == JOB_FIELD_JOB_ID ||
           number == JOB_FIELD_TASKS || number == JOB_FIELD_COUNTS;
}

/* With `task`, `packed` is a range and is rewritten as that one task of it. */
static void render_fields(GByteArray *out, uint32_t number, struct span packed, uint32_t brief_size,
                          const struct style *style, const struct job_ref *task)
{
    if (style->fields == FIELDS_DEFAULT)
        packed.size = brief_size;
    if (style->fields != FIELDS_CHOSEN && !task) {
        pack_bytes(out, number, packed);
        return;
    }
    char id[24];
    size_t opened = pack_open(out, number);
    uint8_t *at = pack_reserve(out, packed.size + sizeof id + 3 * (size_t)PACK_HEAD_MAX);
    if (task) {
        g_snprintf(id, sizeof id, "%u_%u", task->id, task->index);
        at = put_bytes(at, JOB_FIELD_ID, span_of_text(id));
        if (is_chosen(style, JOB_FIELD_KIND))
            at = put_head(at, JOB_FIELD_KIND, WIRE_VARINT, PB_ENUM(JOB_KIND, ARRAY_TASK));
        if (is_chosen(style, JOB_FIELD_INDEX))
            at = put_head(at, JOB_FIELD_INDEX, WIRE_VARINT, task->index);
    }
    uint32_t last = style->fields == FIELDS_CHOSEN ? style->last_chosen : UINT32_MAX;
    for (struct wire_field field; wire_next(&packed, &field) && field.number <= last;)
        if (is_chosen(style, field.number) && !(task && describes_range(field.number)))
            at = mempcpy(at, field.whole.data, field.whole.size);
    pack_commit(out, at);
    pack_close(out, opened);
}

void render_job(GByteArray *out, uint32_t field, const struct job *job, const struct style *style)
{
    render_fields(out, field, job_bytes(job), job->brief_size, style, NULL);
}

static void render_finding(GByteArray *out, struct span key, const struct finding *finding,
                           const struct style *style, const struct job_ref *ref)
{
    pack_bytes(out, RESULT_KEY, key);
    pack_number(out, RESULT_OUTCOME, finding->outcome);
    if (finding->packed.size)
        render_fields(out, RESULT_JOB, finding->packed, finding->brief_size, style,
                      finding->in_range ? ref : NULL);
    if (finding->message)
        pack_bytes(out, RESULT_MESSAGE, span_of_text(finding->message));
}

/* A record under its own name, which for a range stays the same as tasks leave it. */
static void render_record(GByteArray *out, const struct finding *finding, const struct style *style)
{
    static const char *const range_names[] = {"", "cancelled", "lost"};
    const struct job *job = finding->job;
    char name[32];
    struct span packed = job_bytes(job);
    struct wire_field id = {0};
    if (job->part < PART_RANGE) {
        wire_next(&packed, &id);
    } else {
        g_snprintf(name, sizeof name, "%u_[%s]", job->family->id,
                   range_names[MIN(job->part, PART_LOST) - PART_RANGE]);
        id.bytes = span_of_text(name);
    }
    render_finding(out, id.bytes, finding, style, NULL);
}

void render_match(GByteArray *out, uint32_t field, const struct finding *finding,
                  const struct style *style)
{
    size_t opened = pack_open(out, field);
    render_record(out, finding, style);
    pack_number(out, RESULT_MATCHED, true);
    pack_close(out, opened);
}

static void render_parts(GByteArray *out, const struct finding *whole, uint64_t after,
                         const struct style *style)
{
    for (uint32_t i = 0; i < whole->family->count; i++) {
        const struct job *job = whole->family->jobs[i];
        bool shared = summary_share(job, whole->chosen) > 0;
        if (job->revision <= after || !(shared || (after && job->tasks)) ||
            !view_sees(style->view, job))
            continue;
        struct finding part = {0};
        finding_of_record(job, &part);
        if (!shared)
            part.outcome = PB_ENUM(OUTCOME, REMOVED);
        size_t opened = pack_open(out, RESULT_PARTS);
        render_record(out, &part, style);
        pack_close(out, opened);
    }
}

static void render_invalid(GByteArray *out, const struct ids *ids, size_t index,
                           const struct cluster *cluster)
{
    g_autofree char *key = g_utf8_make_valid(ids->texts[index], -1);
    g_autofree char *problem = ids_problem(ids, index, cluster);
    struct finding invalid = {.outcome = PB_ENUM(OUTCOME, INVALID), .message = problem};
    render_finding(out, span_of_text(key), &invalid, &(struct style){0}, NULL);
}

/* Nearly every answer is one whole record, and is written with a single check for room. */
static void render_plain(GByteArray *out, uint32_t field, struct span key, struct span job)
{
    size_t size = 1 + varint_size(key.size) + key.size + 2 + 1 + varint_size(job.size) + job.size;
    uint8_t *at = put_head(pack_reserve(out, PACK_HEAD_MAX + size), field, WIRE_BYTES, size);
    at = put_bytes(at, RESULT_KEY, key);
    at = put_head(at, RESULT_OUTCOME, WIRE_VARINT, PB_ENUM(OUTCOME, FOUND));
    pack_commit(out, put_bytes(at, RESULT_JOB, job));
}

void render_result(GByteArray *out, uint32_t field, const struct ids *ids, size_t index,
                   const struct finding *finding, uint64_t parts_after, const struct style *style,
                   const struct cluster *cluster)
{
    struct span key = span_of_text(ids->texts[index]);
    if (finding && !finding->message && !finding->summary && !finding->in_range &&
        finding->packed.size && style->fields == FIELDS_DEFAULT) {
        render_plain(out, field, key, (struct span){finding->packed.data, finding->brief_size});
        return;
    }
    size_t opened = pack_open(out, field);
    if (finding)
        render_finding(out, key, finding, style, &ids->refs[index]);
    else
        render_invalid(out, ids, index, cluster);
    if (finding && finding->summary && style->with_parts)
        render_parts(out, finding, parts_after, style);
    pack_close(out, opened);
}
