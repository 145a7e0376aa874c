#include "client/dropin/job_decoder.h"

#include "client/dropin/dropin.h"

#include <string.h>

#define FIELD_NUMBER_LIMIT 256

enum {
    ORIGINAL_FIELD = 1,
    ORIGINAL_TEXT
};

static const ProtobufCFieldDescriptor *field_numbered(uint64_t number)
{
    static const ProtobufCFieldDescriptor *fields[FIELD_NUMBER_LIMIT];

    if (number >= FIELD_NUMBER_LIMIT)
        return NULL;
    if (!fields[number])
        fields[number] = protobuf_c_message_descriptor_get_field(&PB_FN(job__descriptor), number);
    return fields[number];
}

static void *member(struct decoded_job *into, const ProtobufCFieldDescriptor *field)
{
    return (char *)&into->job + field->offset;
}

/* `*spare` has room: the terminator takes less than the field's tag and length did. */
static void set_text(struct decoded_job *into, const ProtobufCFieldDescriptor *field,
                     struct span text, char **spare)
{
    char *copy = *spare;

    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    *spare += text.size + 1;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        *(char **)member(into, field) = copy;
    else if (member(into, field) == &into->job.flags && into->job.n_flags < JOB_FLAGS_MAX)
        into->flags[into->job.n_flags++] = copy;
}

/* The proxy sends these last, so each replaces the repaired text. */
static void set_original(struct decoded_job *into, struct span original, char **spare)
{
    const ProtobufCFieldDescriptor *field = NULL;
    struct span text = {0};

    for (struct wire_field part; wire_next(&original, &part);) {
        if (part.number == ORIGINAL_FIELD)
            field = field_numbered(part.value);
        else if (part.number == ORIGINAL_TEXT)
            text = part.bytes;
    }
    if (field && field->type == PROTOBUF_C_TYPE_STRING)
        set_text(into, field, text, spare);
}

static void set_number(void *place, ProtobufCType type, uint64_t value)
{
    if (type == PROTOBUF_C_TYPE_INT64 || type == PROTOBUF_C_TYPE_UINT64)
        *(uint64_t *)place = value;
    else if (type == PROTOBUF_C_TYPE_SINT32)
        *(uint32_t *)place = (uint32_t)((value >> 1) ^ -(value & 1));
    else
        *(uint32_t *)place = (uint32_t)value;
}

void job_decode(struct decoded_job *into, struct span packed)
{
    static const PB(Job) blank = PB_INIT(JOB);

    if (into->room < packed.size) {
        into->room = packed.size;
        into->text = dropin_resize(into->text, into->room, 1);
    }
    char *spare = into->text;
    into->job = blank;
    into->job.flags = into->flags;
    for (struct wire_field found; wire_next(&packed, &found);) {
        const ProtobufCFieldDescriptor *field = field_numbered(found.number);

        if (!field)
            continue;
        if (field->type == PROTOBUF_C_TYPE_STRING)
            set_text(into, field, found.bytes, &spare);
        else if (member(into, field) == &into->job.original_text)
            set_original(into, found.bytes, &spare);
        else if (field->label != PROTOBUF_C_LABEL_REPEATED)
            set_number(member(into, field), field->type, found.value);
    }
    if (packed.size)
        dropin_pass_on("the proxy sent a malformed job");
}
