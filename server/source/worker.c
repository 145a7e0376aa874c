#include "server/source/worker.h"

#include "server/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct worker {
    struct service *service;
    const struct supervisor *supervisor;
    enum slurm_daemon daemon;
    int socket; /* -1 until one is needed */
    bool retired;
    struct event *readable, *writable, *timer;
    struct evbuffer *output;
    /* The frame being read. Its body is read in one piece, to be used where it lies. */
    struct frame_head head;
    uint8_t *body;
    size_t filled;

    const struct worker_events *events; /* NULL while idle */
    void *context;
    usec_t timeout;
    int failure; /* errno, if no worker could be started */
};

static void disconnect(struct worker *worker)
{
    if (worker->socket < 0)
        return;
    event_free(worker->readable);
    event_free(worker->writable);
    close(worker->socket);
    worker->socket = -1;
    evbuffer_drain(worker->output, SIZE_MAX);
    g_clear_pointer(&worker->body, g_free);
    worker->filled = 0;
}

static void finish(struct worker *worker, const struct work_report *report)
{
    const struct worker_events *events = g_steal_pointer(&worker->events);
    evtimer_del(worker->timer);
    if (events)
        events->done(worker->context, report);
}

G_GNUC_PRINTF(2, 3) static void abandon(struct worker *worker, const char *format, ...)
{
    struct work_report report = {.outage = true, .calls = 1};
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(report.error, sizeof report.error, format, arguments);
    va_end(arguments);
    disconnect(worker);
    finish(worker, &report);
}

static void take_frame(struct worker *worker)
{
    g_autofree uint8_t *body = g_steal_pointer(&worker->body);
    worker->filled = 0;
    if (worker->head.kind == FRAME_REPORT && worker->head.size == sizeof(struct work_report)) {
        finish(worker, (const struct work_report *)(void *)body);
    } else if (worker->events) {
        timer_set(worker->timer, worker->timeout);
        worker->events->part(worker->context, (struct span){body, worker->head.size});
    }
}

static void on_readable(evutil_socket_t fd, short what G_GNUC_UNUSED, void *context)
{
    struct worker *worker = context;
    for (;;) {
        uint8_t *into = worker->body ? worker->body : (uint8_t *)&worker->head;
        size_t size = worker->body ? worker->head.size : sizeof worker->head;
        ssize_t got = read(fd, into + worker->filled, size - worker->filled);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (got <= 0) {
            abandon(worker,
                    "libslurm ended its process: the connection broke or slurm.conf is bad");
            return;
        }
        worker->filled += (size_t)got;
        if (worker->filled < size)
            return;
        if (worker->body) {
            /* One frame a turn, so that clients are served between the parts of a large reply. */
            take_frame(worker);
            return;
        }
        worker->body = g_malloc(worker->head.size);
        worker->filled = 0;
    }
}

static void on_writable(evutil_socket_t fd, short what G_GNUC_UNUSED, void *context)
{
    struct worker *worker = context;
    bool broken = evbuffer_write(worker->output, fd) < 0 && errno != EAGAIN;
    if (!broken && evbuffer_get_length(worker->output))
        event_add(worker->writable, NULL);
}

static void on_timeout(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *context)
{
    struct worker *worker = context;
    if (worker->socket < 0)
        abandon(worker, "cannot start a worker: %s", g_strerror(worker->failure));
    else
        abandon(worker, "Socket timed out on send/recv operation");
}

struct worker *worker_new(struct service *service, const struct supervisor *supervisor,
                          enum slurm_daemon daemon)
{
    struct worker *worker = g_new0(struct worker, 1);
    worker->service = service;
    worker->supervisor = supervisor;
    worker->daemon = daemon;
    worker->socket = -1;
    worker->output = evbuffer_new();
    worker->timer = evtimer_new(service->loop, on_timeout, worker);
    return worker;
}

void worker_free(struct worker *worker)
{
    disconnect(worker);
    evbuffer_free(worker->output);
    event_free(worker->timer);
    g_free(worker);
}

bool worker_is_busy(const struct worker *worker)
{
    return worker->events != NULL;
}

void worker_retire(struct worker *worker)
{
    worker->retired = true;
}

static bool connect_worker(struct worker *worker)
{
    int fd = worker->socket = supervisor_new_worker(worker->supervisor, worker->daemon);
    worker->failure = errno;
    if (fd < 0 && (errno == EPIPE || errno == ECONNRESET)) {
        /* Its rights cannot be regained from here. A service manager starts both again. */
        log_error("the workers' supervisor has died");
        _Exit(EXIT_FAILURE);
    }
    if (fd < 0)
        return false;
    struct event_base *loop = worker->service->loop;
    evutil_make_socket_nonblocking(fd);
    worker->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, worker);
    worker->writable = event_new(loop, fd, EV_WRITE, on_writable, worker);
    event_add(worker->readable, NULL);
    return true;
}

void worker_run(struct worker *worker, const char *operation, struct span request, usec_t timeout,
                const struct worker_events *events, void *context)
{
    if (worker->retired)
        disconnect(worker);
    worker->retired = false;
    worker->events = events;
    worker->context = context;
    worker->timeout = timeout;
    if (worker->socket < 0 && !connect_worker(worker)) {
        timer_set(worker->timer, 0);
        return;
    }
    struct frame_head head = {FRAME_REQUEST, (uint32_t)(strlen(operation) + 1 + request.size)};
    evbuffer_add(worker->output, &head, sizeof head);
    evbuffer_add(worker->output, operation, strlen(operation) + 1);
    if (request.size)
        evbuffer_add(worker->output, request.data, request.size);
    timer_set(worker->timer, timeout);
    on_writable(worker->socket, 0, worker);
}
