#include "server/http/exchange.h"

#include "cache/pack.h"
#include "server/http/connection.h"
#include "server/http/parameters.h"
#include "server/http/reply.h"

#include <event2/buffer.h>
#include <stdlib.h>

#define CALL_TIMEOUT (30 * SECOND)
/* Past this a stream takes no more messages, so it holds at most this and one message. */
#define STREAM_BACKLOG_BYTES (32 * 1024)

struct exchange {
    struct call call;
    struct evhttp_request *request; /* NULL once it has ended or the client has gone */
    const char *raw_type;
    /* A stream's call may outlive the request and the connection that these came from. */
    char *authorization, *act_as, *certificate;
    bool streaming; /* the headers of an event stream have been sent */
    bool blocked;
};

static struct exchange *exchange_of(struct call *call)
{
    return (struct exchange *)call;
}

static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessageDescriptor *type,
                                                   const char *name)
{
    return protobuf_c_message_descriptor_get_field_by_name(type, name);
}

/* Appends a reply with the Job fields that the request chose. */
static void append_message(struct strbuf *out, const struct call *call,
                           const ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *choice = field_named(call->method->request, "fields");
    size_t count = choice ? G_STRUCT_MEMBER(size_t, call->request, choice->quantifier_offset) : 0;
    struct pbjson_fields fields;
    if (count)
        pbjson_fields_choose(&fields, G_STRUCT_MEMBER(char **, call->request, choice->offset),
                             count);
    pbjson_message(out, message, count ? &fields : NULL);
}

static ProtobufCMessage *unpack(const struct call *call, const GByteArray *packed)
{
    ProtobufCMessage *message =
        protobuf_c_message_unpack(call->method->response, NULL, packed->len, packed->data);
    g_assert(message);
    return message;
}

static void stream_closed(struct evhttp_connection *connection G_GNUC_UNUSED, void *context)
{
    struct exchange *exchange = context;
    /* libevent frees a request that is still attached, and leaves a detached one to us. */
    if (!evhttp_request_get_connection(exchange->request))
        evhttp_request_free(exchange->request);
    exchange->request = NULL;
    call_hung_up(&exchange->call);
}

static void stream_drained(struct evhttp_connection *connection G_GNUC_UNUSED, void *context)
{
    struct exchange *exchange = context;
    if (exchange->blocked) {
        exchange->blocked = false;
        call_became_writable(&exchange->call);
    }
}

/* Headers wait for the first message, so that a refusal still gets its HTTP code. */
static void start_stream(struct exchange *exchange)
{
    struct evhttp_request *request = exchange->request;
    reply_header(request, "Content-Type", "text/event-stream");
    reply_header(request, "Connection", "close");
    reply_header(request, "X-Accel-Buffering", "no"); /* for nginx in front */
    evhttp_connection_set_closecb(evhttp_request_get_connection(request), stream_closed, exchange);
    evhttp_send_reply_start(request, 200, NULL);
    exchange->streaming = true;
}

/* Takes `event`, whose last line is yet to be ended. */
static void send_event(struct exchange *exchange, struct strbuf *event)
{
    strbuf_add(event, "\n\n");
    struct evbuffer *chunk = evhttp_request_get_output_buffer(exchange->request);
    evbuffer_add(chunk, event->data, event->size);
    free(event->data);
    evhttp_send_reply_chunk_with_cb(exchange->request, chunk, stream_drained, exchange);
    connection_queued(connection_of(exchange->request));
}

/* An event is named after the member of the message's oneof that is set. */
static const char *event_name(const ProtobufCMessage *message)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
            G_STRUCT_MEMBER(uint32_t, message, field->quantifier_offset) == field->id)
            return field->name;
    }
    return "message";
}

static void exchange_send(struct call *call, GByteArray *packed)
{
    struct exchange *exchange = exchange_of(call);
    g_autoptr(GByteArray) taken = packed;
    if (!exchange->request)
        return;
    if (!exchange->streaming)
        start_stream(exchange);

    ProtobufCMessage *message = unpack(call, taken);
    const ProtobufCFieldDescriptor *field = field_named(message->descriptor, "cursor");
    const char *cursor = field ? G_STRUCT_MEMBER(char *, message, field->offset) : "";
    struct strbuf event = {0};
    strbuf_add(&event, "event: ");
    strbuf_add(&event, event_name(message));
    if (*cursor && !strpbrk(cursor, "\r\n")) {
        strbuf_add(&event, "\nid: ");
        strbuf_add(&event, cursor);
    }
    strbuf_add(&event, "\ndata: ");
    append_message(&event, call, message);
    protobuf_c_message_free_unpacked(message, NULL);
    send_event(exchange, &event);
}

static bool exchange_writable(struct call *call)
{
    struct exchange *exchange = exchange_of(call);
    if (!exchange->request)
        return false;
    if (!exchange->streaming ||
        connection_backlog(connection_of(exchange->request)) < STREAM_BACKLOG_BYTES)
        return true;
    exchange->blocked = true;
    return false;
}

static void end_stream(struct exchange *exchange, enum call_status status, const char *text)
{
    if (status != CALL_OK) {
        struct strbuf event = {0};
        strbuf_add(&event, "event: error\ndata: ");
        json_error(&event, status, text);
        send_event(exchange, &event);
    }
    connection_set_busy(connection_of(exchange->request), false);
    evhttp_connection_set_closecb(evhttp_request_get_connection(exchange->request), NULL, NULL);
    evhttp_send_reply_end(exchange->request);
}

static void send_reply(struct exchange *exchange, const GByteArray *packed)
{
    if (exchange->raw_type) {
        reply_bytes(exchange->request, 200, exchange->raw_type, packed->data, packed->len);
        return;
    }
    ProtobufCMessage *message = unpack(&exchange->call, packed);
    struct strbuf body = {0};
    append_message(&body, &exchange->call, message);
    strbuf_add(&body, "\n");
    protobuf_c_message_free_unpacked(message, NULL);
    reply_bytes(exchange->request, 200, JSON_TYPE, body.data, body.size);
    free(body.data);
}

static void exchange_finish(struct call *call, enum call_status status, const char *text,
                            GByteArray *reply)
{
    struct exchange *exchange = exchange_of(call);
    g_autoptr(GByteArray) taken = reply;
    if (!exchange->request)
        return;
    if (exchange->streaming)
        end_stream(exchange, status, text);
    else if (status != CALL_OK)
        reply_error(exchange->request, status, text);
    else if (taken)
        send_reply(exchange, taken);
    else
        reply_bytes(exchange->request, 204, NULL, NULL, 0);
    exchange->request = NULL;
}

static void exchange_release(struct call *call)
{
    struct exchange *exchange = exchange_of(call);
    g_free(exchange->authorization);
    g_free(exchange->act_as);
    g_clear_pointer(&exchange->certificate, g_ref_string_release);
    g_free(exchange);
}

static const struct transport transport = {
    .send = exchange_send,
    .writable = exchange_writable,
    .finish = exchange_finish,
    .release = exchange_release,
};

static bool pack_request(struct evhttp_request *request, const struct method *method,
                         GByteArray *packed, GError **error)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    if (!parameters_pack(method->request, query, packed, error))
        return false;
    const char *last_event =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Last-Event-ID");
    const ProtobufCFieldDescriptor *cursor =
        last_event ? field_named(method->request, "cursor") : NULL;
    if (cursor)
        pack_bytes(packed, cursor->id, span_of_text(last_event));
    return true;
}

void exchange_begin(struct service *service, struct evhttp_request *request, struct method *method,
                    const char *raw_type)
{
    g_autoptr(GByteArray) packed = g_byte_array_sized_new(64);
    g_autoptr(GError) error = NULL;
    if (!pack_request(request, method, packed, &error)) {
        reply_error(request, CALL_INVALID_ARGUMENT, error->message);
        return;
    }
    struct connection *connection = connection_of(request);
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    char *certificate = connection_certificate(connection);
    struct exchange *exchange = g_new(struct exchange, 1);
    *exchange = (struct exchange){
        .call.service = service,
        .call.transport = &transport,
        .call.method = method,
        .call.deadline = method->closed ? FOREVER : clock_now() + CALL_TIMEOUT,
        .request = request,
        .raw_type = raw_type,
        .authorization = g_strdup(evhttp_find_header(headers, "Authorization")),
        .act_as = g_strdup(evhttp_find_header(headers, "Slurm-Status-User")),
        .certificate = certificate ? g_ref_string_acquire(certificate) : NULL,
    };
    exchange->call.credentials = (struct credentials){.authorization = exchange->authorization,
                                                      .act_as = exchange->act_as,
                                                      .certificate = exchange->certificate};
    connection_set_busy(connection, true);
    call_begin(&exchange->call, span_of_array(packed));
}
