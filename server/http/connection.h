/* The HTTPS port and its connections: how many there may be, and for how long. */
#ifndef SLURM_STATUS_HTTP_CONNECTION_H
#define SLURM_STATUS_HTTP_CONNECTION_H

#include "server/service.h"

#include <event2/http.h>

struct port;
struct connection;

typedef void request_handler_f(struct evhttp_request *request, void *context);

/* Binds HOST:PORT. Nothing is accepted before port_serve(). */
struct port *port_open(struct service *service, const char *address, unsigned max_connections,
                       GError **error);
void port_serve(struct port *port, request_handler_f *handler, void *context);
void port_close(struct port *port);

struct port_stats {
    unsigned open;
    uint64_t evicted; /* closed to stay within the limit */
};

struct port_stats port_stats(const struct port *port);

/* The connection of a request that has one. Valid until libevent closes it. */
struct connection *connection_of(struct evhttp_request *request);

/* A busy connection carries a call. Only the others time out or make room for new ones. */
void connection_set_busy(struct connection *connection, bool busy);

/* The client's verified certificate as PEM, or NULL. A GRefString that the connection owns. */
char *connection_certificate(struct connection *connection);

/* Bytes that the socket has yet to take. */
size_t connection_backlog(const struct connection *connection);

/* To be called after a reply or an event has been queued. It may drop other connections. */
void connection_queued(struct connection *connection);

#endif
