#include "proto/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char hex[] = "0123456789abcdef";
static const struct pbjson_fields default_fields = {{(UINT64_C(1) << 40) - 1}};

void pbjson_string(struct strbuf *out, const char *text)
{
    const unsigned char *from = (const unsigned char *)(text ? text : "");
    char *to = strbuf_reserve(out, strlen((const char *)from) * 6 + 2);
    *to++ = '"';
    for (; *from; from++) {
        /* U+0080 to U+009F are controls too: some terminals obey them. */
        bool high_control = *from == 0xc2 && from[1] >= 0x80 && from[1] <= 0x9f;
        if (*from < 0x20 || *from == 0x7f || high_control) {
            from += high_control;
            to = mempcpy(to, "\\u00", 4);
            *to++ = hex[*from >> 4];
            *to++ = hex[*from & 15];
            continue;
        }
        if (*from == '"' || *from == '\\')
            *to++ = '\\';
        *to++ = (char)*from;
    }
    *to++ = '"';
    out->size = (size_t)(to - out->data);
}

static void put_real(struct strbuf *out, double value, int digits)
{
    if (isfinite(value))
        out->size += (size_t)snprintf(strbuf_reserve(out, 32), 32, "%.*g", digits, value);
    else
        strbuf_add(out, "null");
}

static void put_bytes(struct strbuf *out, const ProtobufCBinaryData *bytes)
{
    strbuf_add_char(out, '"');
    for (size_t i = 0; i < bytes->len; i++) {
        strbuf_add_char(out, hex[bytes->data[i] >> 4]);
        strbuf_add_char(out, hex[bytes->data[i] & 15]);
    }
    strbuf_add_char(out, '"');
}

static void choose(struct pbjson_fields *fields, uint32_t number)
{
    if (number / 64 < sizeof fields->chosen / sizeof *fields->chosen)
        fields->chosen[number / 64] |= UINT64_C(1) << number % 64;
}

static bool is_chosen(const struct pbjson_fields *fields, uint32_t number)
{
    return number / 64 < sizeof fields->chosen / sizeof *fields->chosen &&
           fields->chosen[number / 64] >> number % 64 & 1;
}

const char *pbjson_fields_choose(struct pbjson_fields *fields, char *const *names, size_t count)
{
    const struct pbjson_fields id_state_final = {{1 << 1 | 1 << 2 | 1 << 3}};
    *fields = count ? id_state_final : default_fields;
    for (size_t i = 0; i < count; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field_by_name(&PB_FN(job__descriptor), names[i]);
        if (field)
            choose(fields, field->id);
        else if (strcmp(names[i], "*") == 0)
            memset(fields, 0xff, sizeof *fields);
        else
            return names[i];
    }
    return NULL;
}

/* Writes the value at `at`, and returns its size in memory. */
static size_t put_value(struct strbuf *out, const ProtobufCFieldDescriptor *field, const void *at,
                        const struct pbjson_fields *fields)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        strbuf_add_integer(out, *(const int32_t *)at);
        return sizeof(int32_t);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        strbuf_add_unsigned(out, *(const uint32_t *)at);
        return sizeof(uint32_t);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        strbuf_add_integer(out, *(const int64_t *)at);
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        strbuf_add_unsigned(out, *(const uint64_t *)at);
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_FLOAT:
        put_real(out, *(const float *)at, 7);
        return sizeof(float);
    case PROTOBUF_C_TYPE_DOUBLE:
        put_real(out, *(const double *)at, 15);
        return sizeof(double);
    case PROTOBUF_C_TYPE_BOOL:
        strbuf_add(out, *(const protobuf_c_boolean *)at ? "true" : "false");
        return sizeof(protobuf_c_boolean);
    case PROTOBUF_C_TYPE_ENUM:
        pbjson_string(out, pb_enum_name(field->descriptor, *(const int *)at));
        return sizeof(int);
    case PROTOBUF_C_TYPE_STRING:
        pbjson_string(out, *(char *const *)at);
        return sizeof(char *);
    case PROTOBUF_C_TYPE_BYTES:
        put_bytes(out, at);
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_MESSAGE:
        pbjson_message(out, *(void *const *)at, fields);
        return sizeof(void *);
    }
    abort();
}

static void put_field(struct strbuf *out, const char *message,
                      const ProtobufCFieldDescriptor *field, const struct pbjson_fields *fields)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        put_value(out, field, message + field->offset, fields);
        return;
    }
    size_t count = *(const size_t *)(message + field->quantifier_offset);
    const char *item = *(char *const *)(message + field->offset);
    strbuf_add_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            strbuf_add_char(out, ',');
        item += put_value(out, field, item, fields);
    }
    strbuf_add_char(out, ']');
}

void pbjson_field(struct strbuf *out, const void *message, const ProtobufCFieldDescriptor *field)
{
    put_field(out, message, field, NULL);
}

static bool is_set(const char *message, const ProtobufCFieldDescriptor *field)
{
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)(message + field->quantifier_offset) == field->id;
    return field->type != PROTOBUF_C_TYPE_MESSAGE || field->label == PROTOBUF_C_LABEL_REPEATED ||
           *(void *const *)(message + field->offset);
}

static void put_result(struct strbuf *out, const PB(JobResult) *result,
                       const struct pbjson_fields *fields)
{
    if (result->job) {
        pbjson_members(out, result->job, fields);
    } else {
        strbuf_add(out, "\"id\":");
        pbjson_string(out, result->key);
        strbuf_add(out, ",\"state\":\"UNKNOWN\",\"final\":false");
    }
    strbuf_add(out, ",\"key\":");
    pbjson_string(out, result->key);
    strbuf_add(out, ",\"outcome\":");
    pbjson_string(out, pb_enum_name(&PB_FN(outcome__descriptor), result->outcome));
    if (result->message && *result->message) {
        strbuf_add(out, ",\"message\":");
        pbjson_string(out, result->message);
    }
    if (result->matched)
        strbuf_add(out, ",\"matched\":true");
    for (size_t i = 0; i < result->n_parts; i++) {
        strbuf_add(out, i ? "," : ",\"parts\":[");
        pbjson_message(out, result->parts[i], fields);
    }
    if (result->n_parts)
        strbuf_add_char(out, ']');
}

void pbjson_members(struct strbuf *out, const void *message, const struct pbjson_fields *fields)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)message)->descriptor;
    if (type == &PB_FN(job_result__descriptor)) {
        put_result(out, message, fields);
        return;
    }
    bool is_job = type == &PB_FN(job__descriptor);
    bool first = true;
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        if ((is_job && !is_chosen(fields ? fields : &default_fields, field->id)) ||
            !is_set(message, field))
            continue;
        strbuf_add_bytes(out, &",\""[first], 2 - first);
        strbuf_add(out, field->name);
        strbuf_add_bytes(out, "\":", 2);
        put_field(out, message, field, fields);
        first = false;
    }
}

void pbjson_message(struct strbuf *out, const void *message, const struct pbjson_fields *fields)
{
    if (!message) {
        strbuf_add(out, "null");
        return;
    }
    strbuf_add_char(out, '{');
    pbjson_members(out, message, fields);
    strbuf_add_char(out, '}');
}
