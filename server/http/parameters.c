#include "server/http/parameters.h"

#include "cache/pack.h"
#include "proto/json.h"
#include "server/log.h"

#include <string.h>

/* A field of the request, or of a message in it. */
struct target {
    const ProtobufCFieldDescriptor *outer, *field;
};

/* Each nested message is gathered and packed once: merging its parts would take square time. */
struct builder {
    const ProtobufCMessageDescriptor *request;
    GByteArray *packed;
    GByteArray **nested; /* by the index of the request's field */
};

static const ProtobufCFieldDescriptor *find_scalar(const ProtobufCMessageDescriptor *message,
                                                   const char *name)
{
    size_t length = strlen(name);
    for (unsigned i = 0; i < message->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->fields[i];
        if (field->type == PROTOBUF_C_TYPE_MESSAGE || strncmp(field->name, name, length) != 0)
            continue;
        const char *rest = field->name + length;
        if (!*rest || (field->label == PROTOBUF_C_LABEL_REPEATED && strcmp(rest, "s") == 0))
            return field;
    }
    return NULL;
}

static struct target find_target(const ProtobufCMessageDescriptor *request, const char *name)
{
    struct target target = {.field = find_scalar(request, name)};
    for (unsigned i = 0; !target.field && i < request->n_fields; i++) {
        const ProtobufCFieldDescriptor *outer = &request->fields[i];
        if (outer->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        size_t length = strlen(outer->name);
        bool prefixed = strncmp(name, outer->name, length) == 0 && name[length] == '_';
        target.outer = outer;
        target.field = find_scalar(outer->descriptor, prefixed ? name + length + 1 : name);
    }
    return target;
}

static bool parse_enum(const ProtobufCEnumDescriptor *type, const char *text, uint64_t *value,
                       GError **error)
{
    int found = pb_enum_value(type, text);
    if (found > 0) {
        *value = found;
        return true;
    }
    g_autoptr(GString) choices = g_string_new(NULL);
    for (unsigned i = 1; i < type->n_values; i++)
        g_string_append_printf(choices, "%s%s", i > 1 ? ", " : "",
                               pb_enum_name(type, type->values[i].value));
    return fail(error, "'%.64s' is not one of %s", text, choices->str);
}

static bool parse_switch(const char *text, uint64_t *value, GError **error)
{
    *value = !*text || g_ascii_strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
    return *value || g_ascii_strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0 ||
           fail(error, "'%.64s' is not true or false", text);
}

static bool parse_number(const char *text, uint64_t max, uint64_t *value, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 0, max, &number, NULL))
        return fail(error, "'%.64s' is not a whole number from 0 to %" G_GUINT64_FORMAT, text, max);
    *value = number;
    return true;
}

static bool parse_varint(const ProtobufCFieldDescriptor *field, const char *text, uint64_t *value,
                         GError **error)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return parse_switch(text, value, error);
    case PROTOBUF_C_TYPE_ENUM:
        return parse_enum(field->descriptor, text, value, error);
    case PROTOBUF_C_TYPE_INT32:
        return parse_number(text, INT32_MAX, value, error);
    case PROTOBUF_C_TYPE_UINT32:
        return parse_number(text, UINT32_MAX, value, error);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        return parse_number(text, INT64_MAX, value, error);
    default:
        return fail(error, "it can only be set over gRPC");
    }
}

static bool put_value(GByteArray *packed, const ProtobufCFieldDescriptor *field, const char *text,
                      GError **error)
{
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        pack_bytes(packed, field->id, span_of_text(text));
        return true;
    }
    uint64_t value = 0;
    if (!parse_varint(field, text, &value, error))
        return false;
    pack_commit(packed,
                put_head(pack_reserve(packed, PACK_HEAD_MAX), field->id, WIRE_VARINT, value));
    return true;
}

/* Cuts `text` at its first comma outside brackets, as in `7_[1,3],8`, and returns what follows. */
static char *cut_item(char *text)
{
    bool bracketed = false;
    for (char *at = text; *at; at++) {
        if (*at == '[' || *at == ']') {
            bracketed = *at == '[';
        } else if (*at == ',' && !bracketed) {
            *at = '\0';
            return at + 1;
        }
    }
    return NULL;
}

static bool put_values(GByteArray *packed, const ProtobufCFieldDescriptor *field, char *text,
                       GError **error)
{
    /* A job's name may hold commas. */
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED && strcmp(field->name, "names") != 0;
    /* An id has no spaces, so one that arrives with a space was typed as `123+1`. */
    if (strcmp(field->name, "ids") == 0 || strcmp(field->name, "id") == 0) {
        for (char *at = text; (at = strchr(at, ' ')); at++)
            if (at > text && g_ascii_isdigit(at[-1]) && g_ascii_isdigit(at[1]))
                *at = '+';
    }
    for (char *next; text; text = next) {
        next = is_list ? cut_item(text) : NULL;
        if (!put_value(packed, field, is_list ? g_strstrip(text) : text, error))
            return false;
    }
    return true;
}

static bool add(struct builder *builder, const char *name, char *value, GError **error)
{
    if (strcmp(name, "token") == 0 || strcmp(name, "access_token") == 0)
        return fail(error, "a token goes in the Authorization header, never in a URL");
    struct target target = find_target(builder->request, name);
    if (!target.field)
        return fail(error, "unknown parameter '%.64s'; /openapi.json lists them", name);
    GByteArray *packed = builder->packed;
    if (target.outer) {
        GByteArray **nested = &builder->nested[target.outer - builder->request->fields];
        packed = *nested = *nested ? *nested : g_byte_array_new();
    }
    if (put_values(packed, target.field, value, error))
        return true;
    g_prefix_error(error, "%s: ", name);
    return false;
}

static bool add_all(struct builder *builder, const char *query, GError **error)
{
    g_autofree char *copy = g_strdelimit(g_strdup(query), "+", ' ');
    char *rest = copy;
    for (char *pair; (pair = strsep(&rest, "&"));) {
        if (!*pair)
            continue;
        g_autofree char *name = g_uri_unescape_string(strsep(&pair, "="), NULL);
        g_autofree char *value = g_uri_unescape_string(pair ? pair : "", NULL);
        if (!name || !value || !g_utf8_validate(name, -1, NULL) ||
            !g_utf8_validate(value, -1, NULL))
            return fail(error, "the query string is not percent-encoded UTF-8; write %% as %%25");
        if (!add(builder, name, value, error))
            return false;
    }
    return true;
}

bool parameters_pack(const ProtobufCMessageDescriptor *request, const char *query,
                     GByteArray *packed, GError **error)
{
    if (!query)
        return true;
    g_autofree GByteArray **nested = g_new0(GByteArray *, request->n_fields);
    bool valid = add_all(&(struct builder){request, packed, nested}, query, error);
    for (unsigned i = 0; i < request->n_fields; i++) {
        if (nested[i]) {
            pack_bytes(packed, request->fields[i].id, span_of_array(nested[i]));
            g_byte_array_unref(nested[i]);
        }
    }
    return valid;
}
