#include "server/http/connection.h"

#include "server/address.h"
#include "server/http/tls.h"
#include "server/log.h"
#include "server/process.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define MAX_HEADER_BYTES (64 * 1024)
#define MAX_UNREAD_BYTES (2 * MAX_HEADER_BYTES)
#define MAX_BACKLOG_BYTES (256 * 1024 * 1024)
#define TLS_RECORD_BYTES 16384
#define IDLE_TIMEOUT (60 * SECOND)
#define SWEEP_SECONDS 2

struct port {
    struct service *service;
    int fd; /* until the listener takes it */
    unsigned max_connections;
    struct tls tls;
    struct evhttp *http;
    struct evconnlistener *listener;
    struct event *sweeper;
    GQueue idle, busy; /* `idle` is ordered by `since` */
    uint64_t evicted;
};

struct connection {
    struct port *port;
    struct bufferevent *stream;
    GQueue *queue; /* NULL once it is dropped */
    GList link;
    usec_t since;
    char *certificate;
};

/* libevent 2.1 does not report every closed connection, but it always frees its SSL. */
static int connection_slot = -1;

static void move(struct connection *connection, GQueue *queue)
{
    if (connection->queue)
        g_queue_unlink(connection->queue, &connection->link);
    connection->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &connection->link);
}

static void connection_freed(void *ssl G_GNUC_UNUSED, void *data, CRYPTO_EX_DATA *all G_GNUC_UNUSED,
                             int slot G_GNUC_UNUSED, long number G_GNUC_UNUSED,
                             void *context G_GNUC_UNUSED)
{
    struct connection *connection = data;
    if (!connection)
        return;
    move(connection, NULL);
    g_clear_pointer(&connection->certificate, g_ref_string_release);
    g_free(connection);
}

/* libevent then sees the end of the stream, and frees the connection in its usual way. */
static void drop(struct connection *connection)
{
    move(connection, NULL);
    int fd = bufferevent_getfd(connection->stream);
    /* A reset frees the kernel's buffers too, and reaches a client that is stuck sending. */
    const struct linger reset = {.l_onoff = 1};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    shutdown(fd, SHUT_RDWR);
}

/* libevent goes on reading while it writes a reply, however much arrives. */
static void limit_unread(struct evbuffer *input, const struct evbuffer_cb_info *change,
                         void *connection)
{
    if (change->n_added && evbuffer_get_length(input) > MAX_UNREAD_BYTES)
        drop(connection);
}

static bool over_limit(const struct port *port)
{
    return port_stats(port).open > port->max_connections;
}

/* Evicting the longest idle means that silent connections cannot lock anyone out. */
static void sweep(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct port *port = context;
    usec_t now = clock_now();
    struct connection *oldest;
    while ((oldest = g_queue_peek_head(&port->idle))) {
        if (over_limit(port))
            port->evicted++;
        else if (now - oldest->since < IDLE_TIMEOUT)
            break;
        drop(oldest);
    }
    evconnlistener_enable(port->listener);
}

static struct bufferevent *accept_connection(struct event_base *loop, void *context)
{
    struct port *port = context;
    g_autoptr(GError) error = NULL;
    if (!tls_update(&port->tls, port->service->access, &error))
        log_warning("HTTPS keeps its previous certificate: %s", error->message);

    SSL *ssl = SSL_new(port->tls.context);
    struct bufferevent *stream = bufferevent_openssl_socket_new(
        loop, -1, ssl, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
    /* Given NULL, libevent would serve the connection without TLS. */
    if (!ssl || !stream)
        g_error("out of memory");
    bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);

    struct connection *connection = g_new(struct connection, 1);
    *connection = (struct connection){
        .port = port, .stream = stream, .link.data = connection, .since = clock_now()};
    SSL_set_ex_data(ssl, connection_slot, connection);
    evbuffer_add_cb(bufferevent_get_input(stream), limit_unread, connection);
    move(connection, &port->idle);
    if (over_limit(port)) {
        evconnlistener_disable(port->listener);
        event_active(port->sweeper, EV_TIMEOUT, 0);
    }
    return stream;
}

/* Without a pause, running out of descriptors would spin the loop. The next sweep resumes. */
static void accept_failed(struct evconnlistener *listener, void *context G_GNUC_UNUSED)
{
    log_warning("cannot accept an HTTPS connection: %s", g_strerror(errno));
    evconnlistener_disable(listener);
}

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    /* Connections inherit these. The timeout ends a stream whose reader is gone or stuck. */
    const int on = 1;
    const unsigned timeout_ms = IDLE_TIMEOUT / MSEC;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms);
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static bool bind_port(struct port *port, const char *address, GError **error)
{
    uint16_t number;
    g_autofree char *host = address_split(address, &number);
    if (!host)
        return fail(error, "http: '%s' is not HOST:PORT, such as 0.0.0.0:7480", address);

    g_autofree char *digits = g_strdup_printf("%d", number);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    struct addrinfo *found;
    int status = getaddrinfo(*host ? host : NULL, digits, &hints, &found);
    if (status)
        return fail(error, "http: cannot resolve '%s': %s", host, gai_strerror(status));
    port->fd = listen_at(found);
    int cause = errno;
    freeaddrinfo(found);
    return port->fd >= 0 ||
           fail(error, "http: cannot listen on %s: %s", address, g_strerror(cause));
}

struct port *port_open(struct service *service, const char *address, unsigned max_connections,
                       GError **error)
{
    struct port *port = g_new(struct port, 1);
    *port = (struct port){.service = service,
                          .fd = -1,
                          .max_connections =
                              process_fit_connections("http-connections", max_connections)};
    if (bind_port(port, address, error) && tls_update(&port->tls, service->access, error))
        return port;
    port_close(port);
    return NULL;
}

void port_serve(struct port *port, request_handler_f *handler, void *context)
{
    struct event_base *loop = port->service->loop;
    connection_slot = SSL_get_ex_new_index(0, NULL, NULL, NULL, connection_freed);
    port->http = evhttp_new(loop);
    evhttp_set_max_headers_size(port->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(port->http, 1024); /* no route reads one */
    evhttp_set_allowed_methods(port->http, UINT16_MAX);
    evhttp_set_default_content_type(port->http, NULL);
    evhttp_set_bevcb(port->http, accept_connection, port);
    evhttp_set_gencb(port->http, handler, context);

    port->listener = evconnlistener_new(loop, NULL, NULL,
                                        LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, port->fd);
    port->fd = -1;
    evconnlistener_set_error_cb(port->listener, accept_failed);
    evhttp_bind_listener(port->http, port->listener);
    port->sweeper = event_new(loop, -1, EV_PERSIST, sweep, port);
    event_add(port->sweeper, &(struct timeval){.tv_sec = SWEEP_SECONDS});
}

void port_close(struct port *port)
{
    if (port->http) {
        event_free(port->sweeper);
        evhttp_free(port->http);
    }
    /* libevent frees the connections later, from the loop or with it. */
    while (port->idle.head)
        move(port->idle.head->data, NULL);
    while (port->busy.head)
        move(port->busy.head->data, NULL);
    if (port->fd >= 0)
        close(port->fd);
    SSL_CTX_free(port->tls.context);
    g_free(port);
}

struct port_stats port_stats(const struct port *port)
{
    return (struct port_stats){port->idle.length + port->busy.length, port->evicted};
}

struct connection *connection_of(struct evhttp_request *request)
{
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    return SSL_get_ex_data(bufferevent_openssl_get_ssl(stream), connection_slot);
}

void connection_set_busy(struct connection *connection, bool busy)
{
    if (!connection->queue)
        return;
    connection->since = clock_now();
    move(connection, busy ? &connection->port->busy : &connection->port->idle);
}

char *connection_certificate(struct connection *connection)
{
    if (!connection->certificate)
        connection->certificate = tls_peer_pem(bufferevent_openssl_get_ssl(connection->stream));
    return connection->certificate;
}

size_t connection_backlog(const struct connection *connection)
{
    return evbuffer_get_length(bufferevent_get_output(connection->stream));
}

/* Many large replies that nobody reads would fill the memory. The oldest give way. */
static void limit_backlogs(struct port *port)
{
    size_t total = 0;
    for (GList *link = port->idle.tail; link;) {
        struct connection *connection = link->data;
        link = link->prev;
        size_t backlog = connection_backlog(connection);
        if (backlog && total > MAX_BACKLOG_BYTES) {
            port->evicted++;
            drop(connection);
        }
        total += backlog;
    }
}

void connection_queued(struct connection *connection)
{
    /* In one piece, a short reply leaves as one TLS record in one system call. */
    if (connection_backlog(connection) <= TLS_RECORD_BYTES)
        evbuffer_pullup(bufferevent_get_output(connection->stream), -1);
    else if (connection_backlog(connection) > MAX_BACKLOG_BYTES / connection->port->max_connections)
        limit_backlogs(connection->port);
}
