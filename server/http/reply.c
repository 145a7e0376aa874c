#include "server/http/reply.h"

#include "server/http/connection.h"

#include <event2/buffer.h>
#include <stdlib.h>

static const struct {
    const char *name;
    int code;
} statuses[CALL_STATUSES] = {
    [CALL_OK] = {"OK", 200},
    [CALL_CANCELLED] = {"CANCELLED", 499},
    [CALL_INVALID_ARGUMENT] = {"INVALID_ARGUMENT", 400},
    [CALL_NOT_FOUND] = {"NOT_FOUND", 404},
    [CALL_PERMISSION_DENIED] = {"PERMISSION_DENIED", 403},
    [CALL_RESOURCE_EXHAUSTED] = {"RESOURCE_EXHAUSTED", 429},
    [CALL_FAILED_PRECONDITION] = {"FAILED_PRECONDITION", 409},
    [CALL_UNIMPLEMENTED] = {"UNIMPLEMENTED", 501},
    [CALL_INTERNAL] = {"INTERNAL", 500},
    [CALL_UNAVAILABLE] = {"UNAVAILABLE", 503},
    [CALL_UNAUTHENTICATED] = {"UNAUTHENTICATED", 401},
};

const char *status_name(enum call_status status)
{
    return statuses[status].name;
}

static enum call_status known(enum call_status status)
{
    return statuses[status].name ? status : CALL_INTERNAL;
}

void reply_header(struct evhttp_request *request, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

void reply_bytes(struct evhttp_request *request, int code, const char *type, const void *body,
                 size_t size)
{
    struct connection *connection =
        evhttp_request_get_connection(request) ? connection_of(request) : NULL;
    if (type)
        reply_header(request, "Content-Type", type);
    if (size && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
    evhttp_send_reply(request, code, code == 429 ? "Too Many Requests" : NULL, NULL);
    if (connection) {
        connection_set_busy(connection, false);
        connection_queued(connection);
    }
}

void json_error(struct strbuf *out, enum call_status status, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    strbuf_add(out, "{\"error\":{\"code\":");
    pbjson_string(out, status_name(known(status)));
    strbuf_add(out, ",\"message\":");
    pbjson_string(out, valid);
    strbuf_add(out, "}}");
}

void reply_error_as(struct evhttp_request *request, int code, enum call_status status,
                    const char *text)
{
    if (status == CALL_UNAUTHENTICATED)
        reply_header(request, "WWW-Authenticate", "Bearer");
    if (status == CALL_UNAVAILABLE || status == CALL_RESOURCE_EXHAUSTED)
        reply_header(request, "Retry-After", "1");
    struct strbuf body = {0};
    json_error(&body, status, text);
    strbuf_add(&body, "\n");
    reply_bytes(request, code, JSON_TYPE, body.data, body.size);
    free(body.data);
}

void reply_error(struct evhttp_request *request, enum call_status status, const char *text)
{
    reply_error_as(request, statuses[known(status)].code, status, text);
}
