/* Whole replies. Each of these functions ends the request, whose client may have gone. */
#ifndef SLURM_STATUS_HTTP_REPLY_H
#define SLURM_STATUS_HTTP_REPLY_H

#include "proto/json.h"
#include "server/query/call.h"

#include <event2/http.h>

#define JSON_TYPE "application/json"
#define TEXT_TYPE "text/plain; charset=utf-8"

void reply_bytes(struct evhttp_request *request, int code, const char *type, const void *body,
                 size_t size);

/* Sends json_error() with the HTTP code that goes with `status`; or with another. */
void reply_error(struct evhttp_request *request, enum call_status status, const char *text);
void reply_error_as(struct evhttp_request *request, int code, enum call_status status,
                    const char *text);

/* The rest send nothing. */

void reply_header(struct evhttp_request *request, const char *name, const char *value);

/* Appends {"error":{"code":"NOT_FOUND","message":"..."}}. `text` may be any bytes, or NULL. */
void json_error(struct strbuf *out, enum call_status status, const char *text);

/* Such as "NOT_FOUND". NULL for a number that is no call_status. */
const char *status_name(enum call_status status);

#endif
