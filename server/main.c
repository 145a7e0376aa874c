#include "server/log.h"
#include "server/process.h"
#include "server/query/call.h"
#include "server/settings.h"
#include "server/source/source.h"

#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#define SHUTDOWN_PATIENCE (5 * SECOND)

static void on_signal(evutil_socket_t number, short what G_GNUC_UNUSED, void *context)
{
    struct service *service = context;
    if (number != SIGHUP) {
        event_base_loopbreak(service->loop);
        return;
    }
    log_info("reloading");
    for (const struct module *const *module = modules(); *module; module++)
        if ((*module)->reload)
            (*module)->reload(service);
}

static bool start(struct service *service, GError **error)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    if (!process_make_folders(service, error))
        return false;
    for (const struct module *const *module = modules(); *module; module++)
        if ((*module)->prepare && !(*module)->prepare(service, error))
            return false;
    if (!process_drop_privileges(service, error))
        return false;
    for (const struct module *const *module = modules(); *module; module++)
        if ((*module)->start && !(*module)->start(service, error))
            return false;
    return true;
}

static void end_stream(struct call *call, void *context G_GNUC_UNUSED)
{
    call_fail(call, CALL_UNAVAILABLE, "the proxy is shutting down");
}

static void stop(struct service *service)
{
    log_info("stopping");
    process_notify("STOPPING=1");
    service->stopping = true;
    calls_each_stream(end_stream, NULL);
    source_shut_down(service);
    for (usec_t until = clock_now() + SHUTDOWN_PATIENCE; calls_active() && clock_now() < until;) {
        event_base_loopexit(service->loop, &(struct timeval){0, 5 * MSEC});
        event_base_dispatch(service->loop);
    }
    if (calls_active()) {
        log_warning("%u calls did not end in time", calls_active());
        _Exit(EXIT_SUCCESS);
    }
    event_base_loop(service->loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
    const struct module *const *module = modules();
    while (*module)
        module++;
    while (module-- != modules())
        if ((*module)->stop)
            (*module)->stop(service);
}

/* Nothing is torn down after a failed start, so threads may still be running. */
G_GNUC_NORETURN static void give_up(const GError *error)
{
    log_error("%s", error->message);
    _Exit(EXIT_FAILURE);
}

static void serve(struct service *service)
{
    static const char *const modes[] = {"site-wide", "personal", "relay"};
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    struct event *signals[G_N_ELEMENTS(numbers)];
    GError *error = NULL;
    service_init(service);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        signals[i] = evsignal_new(service->loop, numbers[i], on_signal, service);
        evsignal_add(signals[i], NULL);
    }
    if (!start(service, &error))
        give_up(error);
    log_info("version " SLURM_STATUS_VERSION " (%s) is listening on unix:%s%s%s",
             modes[service->mode], service->socket_path, service->listen ? " and " : "",
             service->listen ? service->listen : "");
    process_notify("READY=1");
    event_base_dispatch(service->loop);
    stop(service);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        event_free(signals[i]);
    service_clear(service);
}

int main(int argc, char **argv)
{
    static struct service service;
    GError *error = NULL;
    signal(SIGPIPE, SIG_IGN);
    int code = settings_read(argc, argv);
    if (code < 0 && !process_configure(&service, &error))
        give_up(error);
    for (const struct module *const *module = modules(); *module && code < 0; module++)
        if ((*module)->command)
            code = (*module)->command(&service);
    if (code >= 0)
        return code;
    serve(&service);
    return EXIT_SUCCESS;
}
