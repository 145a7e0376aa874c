/* The least that a gRPC C-core server can do: one thread that sends ready-made bytes over TLS.
 *
 * Usage: bench-floor PORT CERT_PEM KEY_PEM
 *   /floor/Set        makes the request the ready-made bytes, and sends them to every stream
 *   /floor/Get        answers with them
 *   /floor/Watch      sends them, and stays open */
#include "server/rpc/abseil.h"

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <grpc/byte_buffer.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#define CALLS_POSTED 256

enum method {
    SET,
    GET,
    WATCH,
    METHODS,
};

struct call {
    enum method method;
    bool accepted, sending;
    grpc_call *call;
    grpc_metadata_array headers;
    gpr_timespec deadline;
    grpc_byte_buffer *request, *reply;
    int cancelled;
    struct call *next_stream;
};

static grpc_server *server;
static grpc_completion_queue *queue;
static void *methods[METHODS];
static grpc_byte_buffer *ready_made;
static struct call *streams;

static void post(enum method method)
{
    struct call *call = calloc(1, sizeof *call);
    if (!call)
        err(1, "calloc");
    call->method = method;
    grpc_server_request_registered_call(server, methods[method], &call->call, &call->deadline,
                                        &call->headers, &call->request, queue, queue, call);
}

/* Sends `count` of the four operations of a whole answer, from `first` on. */
static void answer(struct call *call, size_t first, size_t count)
{
    call->reply = grpc_byte_buffer_copy(ready_made);
    const grpc_op ops[] = {
        {.op = GRPC_OP_SEND_INITIAL_METADATA},
        {.op = GRPC_OP_SEND_MESSAGE, .data.send_message.send_message = call->reply},
        {.op = GRPC_OP_SEND_STATUS_FROM_SERVER},
        {.op = GRPC_OP_RECV_CLOSE_ON_SERVER, .data.recv_close_on_server = {&call->cancelled}},
    };
    call->sending = true;
    if (grpc_call_start_batch(call->call, ops + first, count, call, NULL) != GRPC_CALL_OK)
        errx(1, "gRPC refused a batch");
}

static void accept_call(struct call *call)
{
    call->accepted = true;
    post(call->method);
    if (call->method == SET && call->request) {
        grpc_byte_buffer_destroy(ready_made);
        ready_made = grpc_byte_buffer_copy(call->request);
        for (struct call *stream = streams; stream; stream = stream->next_stream)
            if (!stream->sending)
                answer(stream, 1, 1);
    }
    grpc_byte_buffer_destroy(call->request);
    if (call->method == WATCH) {
        call->next_stream = streams;
        streams = call;
    }
    answer(call, 0, call->method == WATCH ? 2 : 4);
}

static void sent(struct call *call)
{
    call->sending = false;
    grpc_byte_buffer_destroy(call->reply);
    if (call->method == WATCH)
        return;
    grpc_metadata_array_destroy(&call->headers);
    grpc_call_unref(call->call);
    free(call);
}

static char *read_file(const char *path)
{
    char *text = NULL;
    FILE *file = fopen(path, "re");
    if (!file || getdelim(&text, &(size_t){0}, '\0', file) < 0)
        err(1, "%s", path);
    fclose(file);
    return text;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: bench-floor PORT CERT_PEM KEY_PEM");
    abseil_stop_detecting_deadlocks();
    grpc_init();
    grpc_arg pending[] = {
        {GRPC_ARG_INTEGER, "grpc.server.max_pending_requests", {.integer = 100000}},
        {GRPC_ARG_INTEGER, "grpc.server.max_pending_requests_hard_limit", {.integer = 100000}},
    };
    server = grpc_server_create(&(grpc_channel_args){2, pending}, NULL);
    queue = grpc_completion_queue_create_for_next(NULL);
    grpc_server_register_completion_queue(server, queue, NULL);
    const char *const paths[METHODS] = {"/floor/Set", "/floor/Get", "/floor/Watch"};
    for (int i = 0; i < METHODS; i++)
        methods[i] = grpc_server_register_method(server, paths[i], NULL,
                                                 GRPC_SRM_PAYLOAD_READ_INITIAL_BYTE_BUFFER, 0);
    grpc_ssl_pem_key_cert_pair pair = {read_file(argv[3]), read_file(argv[2])};
    char address[64];
    snprintf(address, sizeof address, "127.0.0.1:%s", argv[1]);
    if (!grpc_server_add_http2_port(server, address,
                                    grpc_ssl_server_credentials_create(NULL, &pair, 1, 0, NULL)))
        errx(1, "cannot listen on %s", address);
    ready_made = grpc_raw_byte_buffer_create(NULL, 0);
    grpc_server_start(server);
    for (int i = 0; i < METHODS * CALLS_POSTED; i++)
        post(i % METHODS);
    for (;;) {
        grpc_event event =
            grpc_completion_queue_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
        struct call *call = event.tag;
        if (call->accepted)
            sent(call);
        else if (event.success)
            accept_call(call);
    }
}
