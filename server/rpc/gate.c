#include "server/rpc/gate.h"

#include "server/log.h"
#include "server/module.h"
#include "server/process.h"
#include "server/rpc/connections.h"
#include "server/rpc/refusals.h"

#include <event2/event.h>
#include <netdb.h>

#define COMPLAINT_GAP (10 * SECOND)
#define MOST_CONNECTIONS 10000000
#define MAPPED_IPV4 "::ffff:"

static struct {
    int64_t overall, per_user, per_address;
    struct connections *local, *remote; /* apart, so that the network cannot crowd out the host */
    struct event *tick;
    _Atomic usec_t last_complaint;
} gate = {.overall = 20000, .per_user = 2048, .per_address = 4096};

void gate_complain(const char *from, const char *cause)
{
    usec_t now = clock_now();
    if (now - gate.last_complaint < COMPLAINT_GAP)
        return;
    gate.last_complaint = now;
    log_warning("refusing a connection from %s: %s", from, cause);
}

static const char *cause_to_refuse(struct connections *connections, const char *holder, int fd)
{
    const char *cause = connections_admit(connections, holder, fd);
    if (cause)
        gate_complain(holder ? holder : "root", cause);
    return cause;
}

bool gate_admit_local(int fd, uid_t uid, const char **refusal)
{
    char user[16];
    g_snprintf(user, sizeof user, "uid %u", uid);
    *refusal = cause_to_refuse(gate.local, uid == 0 ? NULL : user, fd);
    return refusals_note(fd, NULL, *refusal);
}

bool gate_admit_remote(int fd)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char numeric[64], port[8], peer[80];
    if (getpeername(fd, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, numeric, sizeof numeric, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    bool mapped = g_str_has_prefix(numeric, MAPPED_IPV4) && strchr(numeric, '.');
    const char *host = mapped ? numeric + strlen(MAPPED_IPV4) : numeric;
    g_snprintf(peer, sizeof peer, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    /* Any user of this host can pick among millions of loopback addresses. */
    const char *holder = g_str_has_prefix(host, "127.") ? "127.0.0.1" : host;
    return refusals_note(fd, peer, cause_to_refuse(gate.remote, holder, fd));
}

static void on_tick(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                    void *context G_GNUC_UNUSED)
{
    refusals_hang_up();
}

/* Lowering the overall limit to `fitted` must not let one holder have it all. */
static int64_t share(int64_t per_holder, int64_t fitted)
{
    bool too_large = fitted < gate.overall && per_holder < gate.overall && per_holder > fitted / 2;
    return too_large ? MAX(fitted / 2, 1) : per_holder;
}

static bool start(struct service *service, GError **error G_GNUC_UNUSED)
{
    int64_t fitted = process_fit_connections("max-connections", gate.overall);
    gate.local = connections_new(fitted, share(gate.per_user, fitted), "max-connections-per-user");
    gate.remote =
        connections_new(fitted, share(gate.per_address, fitted), "max-connections-per-address");
    gate.tick = event_new(service->loop, -1, EV_PERSIST, on_tick, NULL);
    timer_set(gate.tick, SECOND);
    return true;
}

static void stop(struct service *service G_GNUC_UNUSED)
{
    event_free(gate.tick);
}

static const struct setting settings[] = {
    {"max-connections", SETTING_COUNT, &gate.overall, "N",
     "Most connections to the unix socket, and as many to --listen (default: 20000)", 1,
     MOST_CONNECTIONS},
    {"max-connections-per-user", SETTING_COUNT, &gate.per_user, "N",
     "Most to the unix socket for one user (default: 2048)", 1, MOST_CONNECTIONS},
    {"max-connections-per-address", SETTING_COUNT, &gate.per_address, "N",
     "Most to --listen from one address (default: 4096)", 1, MOST_CONNECTIONS},
    {0},
};

/* Any thread that polls for gRPC may accept a connection, a relay's link and gRPC's own included.
 * So this starts before them all, and its counts last as long as the process. */
static const struct module gate_module = {
    .name = "gate", .rank = RANK_SOURCE - 2, .settings = settings, .start = start, .stop = stop};
REGISTER_MODULE(gate_module)
