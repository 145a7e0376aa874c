/* gRPC's reflection service, answered from the descriptor set that protoc wrote at build time. */
#include "cache/pack.h"
#include "server/module.h"
#include "server/query/call.h"
#include "server/rpc/reflection.pb-c.h"

static const uint8_t descriptor_set[] = {
#include "descriptor_set.inc"
};

/* Field numbers in descriptor.proto. Every kind of definition has its name first. */
enum {
    NAME = 1,
    FILE_PACKAGE = 2,
    FILE_MESSAGE = 4,
    FILE_ENUM = 5,
    FILE_SERVICE = 6
};

static char *text_field(struct span message, uint32_t number)
{
    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number == number)
            return g_strndup((const char *)field.bytes.data, field.bytes.size);
    return g_strdup("");
}

/* Adds the full names of the file's top-level definitions, from field `first` to FILE_SERVICE. */
static void add_definitions(GPtrArray *names, struct span file, uint32_t first)
{
    g_autofree char *package = text_field(file, FILE_PACKAGE);
    for (struct wire_field field; wire_next(&file, &field);) {
        if (field.number < first || field.number > FILE_SERVICE)
            continue;
        g_autofree char *name = text_field(field.bytes, NAME);
        g_ptr_array_add(names, g_strconcat(package, ".", name, NULL));
    }
}

static bool answers(struct span file, const Reflection__Request *request)
{
    g_autofree char *file_name = text_field(file, NAME);
    if (request->question_case == REFLECTION__REQUEST__QUESTION_FILE_BY_FILENAME)
        return strcmp(file_name, request->file_by_filename) == 0;
    if (request->question_case != REFLECTION__REQUEST__QUESTION_FILE_CONTAINING_SYMBOL)
        return false;
    const char *symbol = request->file_containing_symbol;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    add_definitions(names, file, FILE_MESSAGE);
    for (guint i = 0; i < names->len; i++) {
        size_t length = strlen(names->pdata[i]);
        if (strncmp(symbol, names->pdata[i], length) == 0 && strchr(".", symbol[length]))
            return true;
    }
    return false;
}

enum {
    RESPONSE_REQUEST = 2,
    RESPONSE_FILES = 4,
    RESPONSE_SERVICES = 6,
    RESPONSE_FAILURE = 7
};

static void add_services(GByteArray *out)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    struct span files = {descriptor_set, sizeof descriptor_set};
    for (struct wire_field file; wire_next(&files, &file);)
        add_definitions(names, file.bytes, FILE_SERVICE);
    size_t opened = pack_open(out, RESPONSE_SERVICES);
    for (guint i = 0; i < names->len; i++) {
        Reflection__Service service = REFLECTION__SERVICE__INIT;
        service.name = names->pdata[i];
        pack_message(out, 1, &service.base);
    }
    pack_close(out, opened);
}

/* Clients ask for the file's imports by name in turn. */
static void add_file(GByteArray *out, const Reflection__Request *request)
{
    struct span files = {descriptor_set, sizeof descriptor_set};
    for (struct wire_field file; wire_next(&files, &file);) {
        if (answers(file.bytes, request)) {
            pack_bytes(out, RESPONSE_FILES, file.whole);
            return;
        }
    }
    Reflection__Failure failure = REFLECTION__FAILURE__INIT;
    failure.code = CALL_NOT_FOUND;
    failure.message = "this proxy has no such file or symbol";
    pack_message(out, RESPONSE_FAILURE, &failure.base);
}

static void on_received(struct call *call, const ProtobufCMessage *message)
{
    const Reflection__Request *request = (const Reflection__Request *)message;
    GByteArray *out = g_byte_array_new();
    pack_message(out, RESPONSE_REQUEST, message);
    if (request->question_case == REFLECTION__REQUEST__QUESTION_LIST_SERVICES)
        add_services(out);
    else
        add_file(out, request);
    call_send_packed(call, out);
}

static void run(struct call *call)
{
    on_received(call, call->request);
}

static void on_closed(struct call *call G_GNUC_UNUSED)
{
}

#define REFLECTION_METHOD(version)                                                                 \
    .path = "/grpc.reflection." version ".ServerReflection/ServerReflectionInfo",                  \
    .request = &reflection__request__descriptor, .response = &reflection__response__descriptor,    \
    .anonymous = true, .run = run, .closed = on_closed, .received = on_received

static struct method reflection_methods[] = {
    {REFLECTION_METHOD("v1")},
    {REFLECTION_METHOD("v1alpha")},
    {0},
};

static const struct module reflection_module = {
    .name = "reflection", .rank = RANK_QUERY, .methods = reflection_methods};
REGISTER_MODULE(reflection_module)
