#include "proto/json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char hex[] = "0123456789abcdef";
static const struct json_fields default_fields = {{(UINT64_C(1) << 40) - 1}};

static void grow(struct json *out, size_t more)
{
    out->capacity = (out->size + more) * 2 + 1024;
    char *data = realloc(out->data, out->capacity);
    if (!data)
        abort();
    out->data = data;
}

static inline char *reserve(struct json *out, size_t more)
{
    if (!out->data || out->capacity - out->size < more)
        grow(out, more);
    return out->data + out->size;
}

static inline void put(struct json *out, const char *text, size_t size)
{
    memcpy(reserve(out, size), text, size);
    out->size += size;
}

static inline void put_char(struct json *out, char c)
{
    put(out, &c, 1);
}

void json_raw(struct json *out, const char *text)
{
    put(out, text, strlen(text));
}

void json_string(struct json *out, const char *text)
{
    const unsigned char *from = (const unsigned char *)(text ? text : "");
    char *to = reserve(out, strlen((const char *)from) * 6 + 2);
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

static void put_unsigned(struct json *out, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = (char)('0' + value % 10);
    while (value /= 10);
    put(out, digits + first, sizeof digits - first);
}

void json_integer(struct json *out, int64_t value)
{
    if (value < 0)
        put_char(out, '-');
    put_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_real(struct json *out, double value, int digits)
{
    if (isfinite(value))
        out->size += (size_t)snprintf(reserve(out, 32), 32, "%.*g", digits, value);
    else
        json_raw(out, "null");
}

static void put_bytes(struct json *out, const ProtobufCBinaryData *bytes)
{
    put_char(out, '"');
    for (size_t i = 0; i < bytes->len; i++) {
        put_char(out, hex[bytes->data[i] >> 4]);
        put_char(out, hex[bytes->data[i] & 15]);
    }
    put_char(out, '"');
}

/* buf's rules make an enum's first value PREFIX_UNSPECIFIED. */
static size_t prefix_length(const ProtobufCEnumDescriptor *type)
{
    const char *last = strrchr(type->values[0].name, '_');
    return last ? (size_t)(last + 1 - type->values[0].name) : 0;
}

const char *json_enum_name(const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *found = protobuf_c_enum_descriptor_get_value(type, value);
    return found && value ? found->name + prefix_length(type) : "UNKNOWN";
}

int json_enum_value(const ProtobufCEnumDescriptor *type, const char *name)
{
    for (unsigned i = 1; i < type->n_values; i++)
        if (strcasecmp(type->values[i].name + prefix_length(type), name) == 0)
            return type->values[i].value;
    return -1;
}

static void choose(struct json_fields *fields, uint32_t number)
{
    if (number / 64 < sizeof fields->chosen / sizeof *fields->chosen)
        fields->chosen[number / 64] |= UINT64_C(1) << number % 64;
}

static bool is_chosen(const struct json_fields *fields, uint32_t number)
{
    return number / 64 < sizeof fields->chosen / sizeof *fields->chosen &&
           fields->chosen[number / 64] >> number % 64 & 1;
}

const char *json_fields_choose(struct json_fields *fields, char *const *names, size_t count)
{
    const struct json_fields id_state_final = {{1 << 1 | 1 << 2 | 1 << 3}};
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
static size_t put_value(struct json *out, const ProtobufCFieldDescriptor *field, const void *at,
                        const struct json_fields *fields)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        json_integer(out, *(const int32_t *)at);
        return sizeof(int32_t);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        put_unsigned(out, *(const uint32_t *)at);
        return sizeof(uint32_t);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        json_integer(out, *(const int64_t *)at);
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        put_unsigned(out, *(const uint64_t *)at);
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_FLOAT:
        put_real(out, *(const float *)at, 7);
        return sizeof(float);
    case PROTOBUF_C_TYPE_DOUBLE:
        put_real(out, *(const double *)at, 15);
        return sizeof(double);
    case PROTOBUF_C_TYPE_BOOL:
        json_raw(out, *(const protobuf_c_boolean *)at ? "true" : "false");
        return sizeof(protobuf_c_boolean);
    case PROTOBUF_C_TYPE_ENUM:
        json_string(out, json_enum_name(field->descriptor, *(const int *)at));
        return sizeof(int);
    case PROTOBUF_C_TYPE_STRING:
        json_string(out, *(char *const *)at);
        return sizeof(char *);
    case PROTOBUF_C_TYPE_BYTES:
        put_bytes(out, at);
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_MESSAGE:
        json_message(out, *(void *const *)at, fields);
        return sizeof(void *);
    }
    abort();
}

static void put_field(struct json *out, const char *message, const ProtobufCFieldDescriptor *field,
                      const struct json_fields *fields)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        put_value(out, field, message + field->offset, fields);
        return;
    }
    size_t count = *(const size_t *)(message + field->quantifier_offset);
    const char *item = *(char *const *)(message + field->offset);
    put_char(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            put_char(out, ',');
        item += put_value(out, field, item, fields);
    }
    put_char(out, ']');
}

void json_field(struct json *out, const void *message, const ProtobufCFieldDescriptor *field)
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

static void put_result(struct json *out, const PB(JobResult) *result,
                       const struct json_fields *fields)
{
    if (result->job) {
        json_members(out, result->job, fields);
    } else {
        json_raw(out, "\"id\":");
        json_string(out, result->key);
        json_raw(out, ",\"state\":\"UNKNOWN\",\"final\":false");
    }
    json_raw(out, ",\"key\":");
    json_string(out, result->key);
    json_raw(out, ",\"outcome\":");
    json_string(out, json_enum_name(&PB_FN(outcome__descriptor), result->outcome));
    if (result->message && *result->message) {
        json_raw(out, ",\"message\":");
        json_string(out, result->message);
    }
    if (result->matched)
        json_raw(out, ",\"matched\":true");
    for (size_t i = 0; i < result->n_parts; i++) {
        json_raw(out, i ? "," : ",\"parts\":[");
        json_message(out, result->parts[i], fields);
    }
    if (result->n_parts)
        put_char(out, ']');
}

void json_members(struct json *out, const void *message, const struct json_fields *fields)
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
        put(out, &",\""[first], 2 - first);
        json_raw(out, field->name);
        put(out, "\":", 2);
        put_field(out, message, field, fields);
        first = false;
    }
}

void json_message(struct json *out, const void *message, const struct json_fields *fields)
{
    if (!message) {
        json_raw(out, "null");
        return;
    }
    put_char(out, '{');
    json_members(out, message, fields);
    put_char(out, '}');
}
