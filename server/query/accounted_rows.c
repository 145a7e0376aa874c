#include "server/query/accounted_rows.h"

#include "cache/pack.h"

/* Field numbers of AccountedJob. */
enum {
    FIELD_STATE = 2,
    FIELD_STATE_NAME = 3,
    FIELD_KIND = 4,
    FIELD_JOB_ID = 5,
    FIELD_PARENT_ID = 6,
    FIELD_INDEX = 7,
    FIELD_UID = 18,
    FIELD_ACCOUNT = 21,
    FIELD_SUBMIT_TIME = 25,
    FIELD_END_TIME = 28,
    FIELD_DB_INDEX = 48,
    FIELD_STEPS = 50,
};

/* Of AccountedStep. */
enum {
    FIELD_STEP_START = 11,
    FIELD_STEP_END = 12,
};

static void read_step(struct accounted_row *row, struct span step)
{
    for (struct wire_field field; wire_next(&step, &field);) {
        int64_t time = (int64_t)field.value;
        if (field.number == FIELD_STEP_START)
            row->last_step_start = MAX(row->last_step_start, time);
        if (field.number == FIELD_STEP_END && (!row->first_step_end || time < row->first_step_end))
            row->first_step_end = time;
    }
}

static void read_field(struct accounted_row *row, const struct wire_field *field)
{
    switch (field->number) {
    case FIELD_STATE:
        row->state = field->value;
        break;
    case FIELD_STATE_NAME:
        row->state_name = field->bytes;
        break;
    case FIELD_KIND:
        row->kind = field->value;
        break;
    case FIELD_JOB_ID:
        row->job_id = field->value;
        break;
    case FIELD_PARENT_ID:
        row->parent_id = field->value;
        break;
    case FIELD_INDEX:
        row->index = field->value;
        break;
    case FIELD_UID:
        row->uid = field->value;
        break;
    case FIELD_ACCOUNT:
        row->account = field->bytes;
        break;
    case FIELD_SUBMIT_TIME:
        row->submit_time = field->value;
        break;
    case FIELD_END_TIME:
        row->end_time = field->value;
        break;
    case FIELD_DB_INDEX:
        row->db_index = field->value;
        break;
    case FIELD_STEPS:
        read_step(row, field->bytes);
        break;
    default:
        break;
    }
}

bool accounted_row_next(struct span *rest, struct accounted_row *row)
{
    struct wire_field job, field;
    if (!wire_next(rest, &job))
        return false;
    *row = (struct accounted_row){.packed = job.whole};
    while (wire_next(&job.bytes, &field))
        read_field(row, &field);
    return true;
}

bool accounted_row_is(const struct accounted_row *row, const char *state_name)
{
    return span_equal(row->state_name, span_of_text(state_name));
}

void accounted_rows_ask(struct service *service, const PB(GetAccountingRequest) *request,
                        struct question question, answer_f *then, void *context)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();
    pack_fields(packed, &request->base);
    question.daemon = SLURMDBD;
    question.operation = "accounting_records";
    question.request = span_of_array(packed);
    source_ask(service, &question, then, context);
}
