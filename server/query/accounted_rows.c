#include "server/query/accounted_rows.h"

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
};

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
    return row->state_name.size == strlen(state_name) &&
           memcmp(row->state_name.data, state_name, row->state_name.size) == 0;
}

void accounted_rows_ask(struct service *service, const PB(GetAccountingRequest) *request,
                        struct question question, answer_f *then, void *context)
{
    g_autofree uint8_t *packed = g_malloc(protobuf_c_message_get_packed_size(&request->base) + 1);
    question.daemon = SLURMDBD;
    question.operation = "accounting_records";
    question.request = (struct span){packed, protobuf_c_message_pack(&request->base, packed)};
    source_ask(service, &question, then, context);
}
