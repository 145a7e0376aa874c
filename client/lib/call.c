/* Calls and streams on the gRPC C core. All of a client's share one completion queue, whose tags
 * are the flags that say that a batch is under way. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc_security.h>
#include <grpc/support/time.h>

#include "client/lib/client.h"

struct ss_stream {
    struct ss_route *route;
    const ProtobufCMessageDescriptor *reply;
    grpc_call *call;
    bool sending, reading, running;
    grpc_metadata identity[2];
    grpc_byte_buffer *request, *message;
    grpc_metadata_array headers, trailers;
    grpc_status_code status;
    grpc_slice details;
};

int64_t ss_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static gpr_timespec grpc_time(int64_t deadline)
{
    if (deadline == SS_NEVER)
        return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                        gpr_time_from_millis(deadline - ss_now(), GPR_TIMESPAN));
}

bool ss_poll(struct slurmstatus *client, int64_t deadline)
{
    if (!client->queue) {
        gpr_sleep_until(grpc_time(deadline));
        return false;
    }
    grpc_event event = grpc_completion_queue_next(client->queue, grpc_time(deadline), NULL);
    if (event.type != GRPC_OP_COMPLETE)
        return false;
    *(bool *)event.tag = false;
    client->completions++;
    return true;
}

static bool await(struct ss_stream *stream, const bool *busy, int64_t deadline)
{
    while (*busy)
        if (!ss_poll(stream->route->client, deadline))
            return false;
    return true;
}

static void start_batch(struct ss_stream *stream, const grpc_op *ops, size_t count, bool *busy)
{
    *busy = true;
    grpc_call_error refused = grpc_call_start_batch(stream->call, ops, count, busy, NULL);
    assert(refused == GRPC_CALL_OK);
}

static grpc_metadata header(const char *key, const char *prefix, const char *text)
{
    grpc_slice value = grpc_slice_malloc(strlen(prefix) + strlen(text));
    mempcpy(mempcpy(GRPC_SLICE_START_PTR(value), prefix, strlen(prefix)), text, strlen(text));
    return (grpc_metadata){.key = grpc_slice_from_static_string(key), .value = value};
}

static size_t identify(const struct ss_route *route, grpc_metadata identity[2])
{
    const struct slurmstatus *client = route->client;
    const char *token = client->token ? client->token : route->login_token;
    size_t count = 0;
    if (token && route->socket < 0)
        identity[count++] = header("authorization", "Bearer ", token);
    if (client->user)
        identity[count++] = header("slurm-status-user", "", client->user);
    return count;
}

static grpc_byte_buffer *pack(const ProtobufCMessage *message)
{
    grpc_slice bytes = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(bytes));
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&bytes, 1);
    grpc_slice_unref(bytes);
    return buffer;
}

static void start_reading(struct ss_stream *stream)
{
    grpc_op read = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message.recv_message = &stream->message};
    start_batch(stream, &read, 1, &stream->reading);
}

struct ss_stream *ss_stream_start(struct ss_route *route, const char *method, const void *request,
                                  const ProtobufCMessageDescriptor *reply, int64_t deadline,
                                  struct slurmstatus_error *error)
{
    struct ss_stream *stream = calloc(1, sizeof *stream);
    if (!stream) {
        ss_out_of_memory(error);
        return NULL;
    }
    stream->route = route;
    stream->reply = reply;
    stream->request = pack(request);
    grpc_slice path = grpc_slice_from_copied_string(method);
    stream->call =
        grpc_channel_create_call(route->channel, NULL, GRPC_PROPAGATE_DEFAULTS,
                                 route->client->queue, path, NULL, grpc_time(deadline), NULL);
    grpc_slice_unref(path);
    const grpc_op send[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA,
         .data.send_initial_metadata = {identify(route, stream->identity), stream->identity}},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = stream->request},
        {.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT},
        {.op = GRPC_OP_RECV_INITIAL_METADATA,
         .data.recv_initial_metadata.recv_initial_metadata = &stream->headers},
    };
    const grpc_op finish = {
        .op = GRPC_OP_RECV_STATUS_ON_CLIENT,
        .data.recv_status_on_client = {&stream->trailers, &stream->status, &stream->details},
    };
    start_batch(stream, send, sizeof send / sizeof *send, &stream->sending);
    start_reading(stream);
    start_batch(stream, &finish, 1, &stream->running);
    return stream;
}

void ss_stream_close(struct ss_stream *stream)
{
    if (!stream)
        return;
    if (stream->running)
        grpc_call_cancel(stream->call, NULL);
    await(stream, &stream->sending, SS_NEVER);
    await(stream, &stream->reading, SS_NEVER);
    await(stream, &stream->running, SS_NEVER);
    grpc_byte_buffer_destroy(stream->request);
    grpc_byte_buffer_destroy(stream->message);
    grpc_metadata_array_destroy(&stream->headers);
    grpc_metadata_array_destroy(&stream->trailers);
    grpc_slice_unref(stream->details);
    grpc_call_unref(stream->call);
    grpc_slice_unref(stream->identity[0].value);
    grpc_slice_unref(stream->identity[1].value);
    free(stream);
}

static enum slurmstatus_code code_of(grpc_status_code status)
{
    switch (status) {
    case GRPC_STATUS_OK:
        return SLURMSTATUS_OK;
    case GRPC_STATUS_INVALID_ARGUMENT:
    case GRPC_STATUS_OUT_OF_RANGE:
        return SLURMSTATUS_INVALID;
    case GRPC_STATUS_UNAVAILABLE:
    case GRPC_STATUS_ABORTED:
    case GRPC_STATUS_CANCELLED:
        return SLURMSTATUS_UNAVAILABLE;
    case GRPC_STATUS_DEADLINE_EXCEEDED:
        return SLURMSTATUS_TIMEOUT;
    case GRPC_STATUS_UNAUTHENTICATED:
    case GRPC_STATUS_PERMISSION_DENIED:
        return SLURMSTATUS_DENIED;
    case GRPC_STATUS_RESOURCE_EXHAUSTED:
        return SLURMSTATUS_LIMIT;
    case GRPC_STATUS_UNIMPLEMENTED:
    case GRPC_STATUS_FAILED_PRECONDITION:
        return SLURMSTATUS_UNSUPPORTED;
    case GRPC_STATUS_NOT_FOUND:
        return SLURMSTATUS_NOT_FOUND;
    default:
        return SLURMSTATUS_INTERNAL;
    }
}

static void fail_late(const struct ss_route *route, struct slurmstatus_error *error)
{
    ss_fail(error, SLURMSTATUS_TIMEOUT, "timed out waiting for the proxy at %s",
            ss_route_address(route));
}

static void explain_end(const struct ss_stream *stream, struct slurmstatus_error *error)
{
    enum slurmstatus_code code = code_of(stream->status);
    ss_fail(error, code, "%.*s", (int)GRPC_SLICE_LENGTH(stream->details),
            (const char *)GRPC_SLICE_START_PTR(stream->details));
    if (code == SLURMSTATUS_TIMEOUT)
        fail_late(stream->route, error);
    else if ((code == SLURMSTATUS_UNAVAILABLE || code == SLURMSTATUS_INTERNAL) &&
             !ss_is_connected(stream->route))
        ss_fail_to_reach(stream->route, error->message, error);
    else if (code && !*error->message)
        ss_fail(error, code, "the proxy refused the call with gRPC status %d", stream->status);
}

static void *take_message(struct ss_stream *stream, struct slurmstatus_error *error)
{
    void *message = NULL;
    grpc_byte_buffer_reader reader;
    if (grpc_byte_buffer_reader_init(&reader, stream->message)) {
        grpc_slice bytes = grpc_byte_buffer_reader_readall(&reader);
        message = ss_unpack(stream->reply, GRPC_SLICE_START_PTR(bytes), GRPC_SLICE_LENGTH(bytes));
        grpc_slice_unref(bytes);
        grpc_byte_buffer_reader_destroy(&reader);
    }
    grpc_byte_buffer_destroy(stream->message);
    stream->message = NULL;
    if (!message)
        ss_fail(error, SLURMSTATUS_INTERNAL, "cannot unpack the proxy's %s", stream->reply->name);
    return message;
}

void *ss_stream_next(struct ss_stream *stream, int64_t deadline, struct slurmstatus_error *error)
{
    if (!await(stream, &stream->reading, deadline) ||
        (!stream->message && !await(stream, &stream->running, deadline))) {
        fail_late(stream->route, error);
        return NULL;
    }
    if (!stream->message) {
        explain_end(stream, error);
        return NULL;
    }
    void *message = take_message(stream, error);
    start_reading(stream);
    return message;
}

static char *server_certificate(grpc_call *call)
{
    grpc_auth_context *context = grpc_call_auth_context(call);
    if (!context)
        return NULL;
    grpc_auth_property_iterator found =
        grpc_auth_context_find_properties_by_name(context, GRPC_X509_PEM_CERT_PROPERTY_NAME);
    const grpc_auth_property *pem = grpc_auth_property_iterator_next(&found);
    char *copy = pem ? strndup(pem->value, pem->value_length) : NULL;
    grpc_auth_context_release(context);
    return copy;
}

void *ss_call_once(struct ss_route *route, const char *method, const void *request,
                   const ProtobufCMessageDescriptor *reply, int64_t deadline, char **certificate,
                   struct slurmstatus_error *error)
{
    struct ss_stream *stream = ss_stream_start(route, method, request, reply, deadline, error);
    if (!stream)
        return NULL;
    await(stream, &stream->reading, SS_NEVER);
    await(stream, &stream->running, SS_NEVER);
    void *message = NULL;
    if (stream->status != GRPC_STATUS_OK)
        explain_end(stream, error);
    else if (!stream->message)
        ss_fail(error, SLURMSTATUS_INTERNAL, "the proxy sent no answer to %s", method);
    else
        message = take_message(stream, error);
    if (message && certificate)
        *certificate = server_certificate(stream->call);
    ss_stream_close(stream);
    return message;
}
