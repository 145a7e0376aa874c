#include "server/rpc/exchange.h"

#include "server/rpc/refusals.h"

#include <grpc/support/alloc.h>
#include <string.h>

/* Listening for a stream's end keeps a batch open, and gRPC built with assertions, as Debian's is,
 * searches all open batches at each completion. So past this many, a stream that sends heartbeats
 * learns of its client's going from the next send. */
#define MOST_LISTENING 1024

enum sending {
    SEND_IDLE,
    SEND_BUSY,
    SEND_AWAITED, /* busy, and the main thread wants to hear when it no longer is */
};

struct exchange {
    struct call call; /* first, so that it leads here */
    const struct door *door;
    struct outbox *outbox;
    void *handle;
    /* One for the query layer, one for each batch under way, one for each posted task. */
    atomic_int references;
    struct tag arrived, received, sent, closed, finished;

    struct errand send;
    GByteArray *unsent;
    bool send_has_headers;

    grpc_call *rpc;
    grpc_call_details details;
    grpc_metadata_array metadata;
    grpc_auth_context *auth;
    grpc_byte_buffer *incoming, *outgoing, *reply;
    _Atomic enum sending sending;
    atomic_bool close_asked; /* gRPC takes that operation once */
    int cancelled;
    bool begun, headers_sent, receive_owed;
    bool released; /* streams only */
};

static atomic_uint open_count, listening;

unsigned exchanges_open(void)
{
    return open_count;
}

static void unref(struct exchange *exchange)
{
    if (--exchange->references > 0)
        return;
    if (exchange->auth)
        grpc_auth_context_release(exchange->auth);
    grpc_byte_buffer_destroy(exchange->incoming);
    grpc_byte_buffer_destroy(exchange->reply);
    if (!exchange->handle)
        grpc_call_details_destroy(&exchange->details);
    grpc_metadata_array_destroy(&exchange->metadata);
    g_free((char *)exchange->call.credentials.authorization);
    g_free((char *)exchange->call.credentials.act_as);
    if (exchange->rpc) {
        grpc_call_unref(exchange->rpc);
        open_count--;
    }
    g_free(exchange);
}

static void start_batch(struct exchange *exchange, const grpc_op *ops, size_t count,
                        struct tag *tag)
{
    exchange->references++;
    if (grpc_call_start_batch(exchange->rpc, ops, count, tag, NULL) != GRPC_CALL_OK)
        tag->done(tag, false);
}

static bool is_stream(const struct exchange *exchange)
{
    return exchange->call.method && exchange->call.method->closed;
}

static void on_finished(struct tag *tag, bool ok G_GNUC_UNUSED)
{
    unref(TAG_OWNER(tag, struct exchange, finished));
}

/* Appends what sends `message`, if any, after the headers. Returns how many operations that is. */
static size_t add_sends(grpc_op *ops, bool with_headers, grpc_byte_buffer *message)
{
    size_t count = 0;
    if (with_headers)
        ops[count++] = (grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA};
    if (message)
        ops[count++] = (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {message}};
    return count;
}

static void finish(struct call *call, enum call_status status, const char *text, GByteArray *reply)
{
    struct exchange *exchange = (struct exchange *)call;
    /* The status would queue behind a message that the client may never read. */
    if (exchange->sending != SEND_IDLE) {
        grpc_call_cancel_with_status(
            exchange->rpc, status ? (grpc_status_code)status : GRPC_STATUS_CANCELLED, text, NULL);
        return;
    }
    grpc_op ops[4];
    grpc_byte_buffer *message = reply ? buffer_of(reply) : NULL;
    grpc_slice details = grpc_slice_from_copied_string(text);
    size_t count = add_sends(ops, !exchange->headers_sent, message);
    ops[count++] =
        (grpc_op){.op = GRPC_OP_SEND_STATUS_FROM_SERVER,
                  .data.send_status_from_server = {.status = (grpc_status_code)status,
                                                   .status_details = *text ? &details : NULL}};
    if (!is_stream(exchange) || !atomic_exchange(&exchange->close_asked, true))
        ops[count++] = (grpc_op){.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                                 .data.recv_close_on_server = {&exchange->cancelled}};
    exchange->reply = message;
    start_batch(exchange, ops, count, &exchange->finished);
    grpc_slice_unref(details);
}

static void receive(struct exchange *exchange)
{
    grpc_op op = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&exchange->incoming}};
    start_batch(exchange, &op, 1, &exchange->received);
}

static bool writable(struct call *call)
{
    struct exchange *exchange = (struct exchange *)call;
    enum sending found = SEND_BUSY;
    return !atomic_compare_exchange_strong(&exchange->sending, &found, SEND_AWAITED) &&
           found == SEND_IDLE;
}

/* The next message is read only once the last was answered, so a client cannot pile replies up. */
static void receive_when_idle(struct exchange *exchange)
{
    if (!exchange->receive_owed || exchange->call.ended || !exchange->call.running ||
        !writable(&exchange->call))
        return;
    exchange->receive_owed = false;
    receive(exchange);
}

static void tell_writable(void *context)
{
    struct exchange *exchange = context;
    if (!exchange->released) {
        receive_when_idle(exchange);
        call_became_writable(&exchange->call);
    }
    unref(exchange);
}

static void listen_for_close(struct exchange *exchange)
{
    grpc_op op = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                  .data.recv_close_on_server = {&exchange->cancelled}};
    if (atomic_exchange(&exchange->close_asked, true))
        return;
    listening++;
    start_batch(exchange, &op, 1, &exchange->closed);
}

static void on_sent(struct tag *tag, bool ok)
{
    struct exchange *exchange = TAG_OWNER(tag, struct exchange, sent);
    g_clear_pointer(&exchange->outgoing, grpc_byte_buffer_destroy);
    /* After a failure it stays busy until the call's closing is noticed. */
    if (!ok)
        listen_for_close(exchange);
    if (ok && atomic_exchange(&exchange->sending, SEND_IDLE) == SEND_AWAITED)
        service_post(exchange->call.service, tell_writable, exchange);
    else
        unref(exchange);
}

static void start_send(struct errand *errand)
{
    struct exchange *exchange = TAG_OWNER(errand, struct exchange, send);
    grpc_op ops[2];
    exchange->outgoing = buffer_of(g_steal_pointer(&exchange->unsent));
    start_batch(exchange, ops, add_sends(ops, exchange->send_has_headers, exchange->outgoing),
                &exchange->sent);
    unref(exchange);
}

static void send_message(struct call *call, GByteArray *bytes)
{
    struct exchange *exchange = (struct exchange *)call;
    exchange->unsent = bytes;
    exchange->sending = exchange->receive_owed ? SEND_AWAITED : SEND_BUSY;
    exchange->send_has_headers = !exchange->headers_sent;
    exchange->headers_sent = true;
    exchange->send = (struct errand){.call = exchange->rpc, .run = start_send};
    exchange->references++;
    outbox_add(exchange->outbox, &exchange->send);
}

static void release(struct call *call)
{
    struct exchange *exchange = (struct exchange *)call;
    if (is_stream(exchange))
        exchange->released = true;
    unref(exchange);
}

static const struct transport transport = {send_message, writable, finish, release};

static void tell_closed(void *context)
{
    struct exchange *exchange = context;
    if (!exchange->released)
        call_hung_up(&exchange->call);
    unref(exchange);
}

static void on_closed(struct tag *tag, bool ok G_GNUC_UNUSED)
{
    struct exchange *exchange = TAG_OWNER(tag, struct exchange, closed);
    listening--;
    service_post(exchange->call.service, tell_closed, exchange);
}

static void begin(struct exchange *exchange)
{
    grpc_slice request = buffer_flatten(g_steal_pointer(&exchange->incoming));
    exchange->begun = true;
    exchange->references++;
    if (is_stream(exchange) && (!exchange->call.method->heartbeats || listening < MOST_LISTENING))
        listen_for_close(exchange);
    call_begin(&exchange->call, span_of_slice(&request));
    grpc_slice_unref(request);
}

static void take_stream_message(void *context)
{
    struct exchange *exchange = context;
    struct call *call = &exchange->call;
    exchange->receive_owed = call->method->received != NULL;
    if (!exchange->begun) {
        begin(exchange);
    } else if (!exchange->released && !exchange->incoming) {
        call_fail(call, CALL_OK, "%s", "");
    } else if (!exchange->released) {
        grpc_slice message = buffer_flatten(g_steal_pointer(&exchange->incoming));
        call_received(call, span_of_slice(&message));
        grpc_slice_unref(message);
    }
    receive_when_idle(exchange);
    unref(exchange);
}

/* Takes over one reference. */
static void take_message(struct exchange *exchange)
{
    if (!exchange->begun && !exchange->incoming) {
        finish(&exchange->call, CALL_INVALID_ARGUMENT, "the call has no request", NULL);
    } else if (is_stream(exchange)) {
        service_post(exchange->call.service, take_stream_message, exchange);
        return;
    } else {
        begin(exchange);
    }
    unref(exchange);
}

static void on_received(struct tag *tag, bool ok G_GNUC_UNUSED)
{
    take_message(TAG_OWNER(tag, struct exchange, received));
}

static void take_header(const grpc_metadata *header, const char *name, const char **value)
{
    struct span bytes = span_of_slice(&header->value);
    if (!*value && grpc_slice_str_cmp(header->key, name) == 0)
        *value = g_strndup((const char *)bytes.data, bytes.size);
}

static void read_credentials(struct exchange *exchange)
{
    struct credentials *credentials = &exchange->call.credentials;
    credentials->local = exchange->door->local;
    credentials->peer_uid = exchange->door->uid;
    for (size_t i = 0; i < exchange->metadata.count; i++) {
        take_header(&exchange->metadata.metadata[i], "authorization", &credentials->authorization);
        take_header(&exchange->metadata.metadata[i], "slurm-status-user", &credentials->act_as);
    }
    exchange->auth = credentials->local ? NULL : grpc_call_auth_context(exchange->rpc);
    if (!exchange->auth)
        return;
    grpc_auth_property_iterator each =
        grpc_auth_context_find_properties_by_name(exchange->auth, GRPC_X509_PEM_CERT_PROPERTY_NAME);
    const grpc_auth_property *pem = grpc_auth_property_iterator_next(&each);
    credentials->certificate = pem ? pem->value : NULL;
}

static usec_t deadline_of(gpr_timespec deadline)
{
    const int64_t far_seconds = 1000000000;
    if (deadline.tv_sec == INT64_MAX)
        return FOREVER;
    gpr_timespec left = gpr_convert_clock_type(deadline, GPR_TIMESPAN);
    return clock_now() + CLAMP(left.tv_sec, -1, far_seconds) * SECOND + left.tv_nsec / 1000;
}

static void on_arrived(struct tag *tag, bool ok)
{
    struct exchange *exchange = TAG_OWNER(tag, struct exchange, arrived);
    struct call *call = &exchange->call;
    open_count += exchange->rpc != NULL;
    if (!ok) {
        unref(exchange);
        return;
    }
    exchange_await(exchange->door, exchange->outbox, call->method, exchange->handle);
    const char *refusal =
        exchange->door->local ? exchange->door->refusal : refusal_of(exchange->rpc);
    if (refusal) {
        finish(call, CALL_RESOURCE_EXHAUSTED, refusal, NULL);
        unref(exchange);
        return;
    }
    call->deadline = deadline_of(exchange->details.deadline);
    read_credentials(exchange);
    if (exchange->handle) {
        take_message(exchange);
        return;
    }
    char *path = grpc_slice_to_c_string(exchange->details.method);
    call->method = method_find(path);
    gpr_free(path);
    if (call->method)
        receive(exchange);
    else
        finish(call, CALL_UNIMPLEMENTED, "this proxy has no such method", NULL);
    unref(exchange);
}

void exchange_await(const struct door *door, struct outbox *outbox, struct method *method,
                    void *handle)
{
    grpc_completion_queue *queue = outbox->queue;
    struct exchange *exchange = g_new(struct exchange, 1);
    *exchange = (struct exchange){
        .call = {.service = door->service, .transport = &transport, .method = method},
        .door = door,
        .outbox = outbox,
        .handle = handle,
        .references = 1,
        .arrived = {on_arrived},
        .received = {on_received},
        .sent = {on_sent},
        .closed = {on_closed},
        .finished = {on_finished},
    };
    if (!handle)
        grpc_call_details_init(&exchange->details);
    grpc_call_error error =
        handle ? grpc_server_request_registered_call(
                     door->server, handle, &exchange->rpc, &exchange->details.deadline,
                     &exchange->metadata, &exchange->incoming, queue, queue, &exchange->arrived)
               : grpc_server_request_call(door->server, &exchange->rpc, &exchange->details,
                                          &exchange->metadata, queue, queue, &exchange->arrived);
    if (error != GRPC_CALL_OK)
        unref(exchange);
}
