/* The transport: one HTTP request as a call, answered with JSON or with server-sent events. */
#ifndef SLURM_STATUS_HTTP_EXCHANGE_H
#define SLURM_STATUS_HTTP_EXCHANGE_H

#include "server/query/call.h"

#include <event2/http.h>

/* Runs `method` on the request's query string, and ends the request. With a `raw_type`, the
 * method's reply is no message but the body itself, of that content type. */
void exchange_begin(struct service *service, struct evhttp_request *request, struct method *method,
                    const char *raw_type);

#endif
