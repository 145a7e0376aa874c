/* Connections to a proxy: a unix socket that the library opens itself, or TLS. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <grpc/grpc_posix.h>
#include <grpc/grpc_security.h>
#include <grpc/support/log.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

#include "client/lib/client.h"

#define CONNECT_TIMEOUT_MS 5000
#define INTEGER_ARG(name, number)                                                                  \
    {                                                                                              \
        .type = GRPC_ARG_INTEGER, .key = (char *)(name), .value.integer = (number)                 \
    }

static grpc_arg settings[] = {
    INTEGER_ARG(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1),
    INTEGER_ARG(GRPC_ARG_ENABLE_CHANNELZ, 0),
    INTEGER_ARG(GRPC_ARG_ENABLE_RETRIES, 0),
    INTEGER_ARG(GRPC_ARG_HTTP2_BDP_PROBE, 0),
    INTEGER_ARG(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20),
    /* Clusters set https_proxy for the way out, which does not lead here. */
    INTEGER_ARG(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
    /* Despite its name, this bounds one attempt to connect. */
    INTEGER_ARG(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, CONNECT_TIMEOUT_MS),
    /* A new channel must not inherit the back-off of the one that it replaces. */
    INTEGER_ARG(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
};
static const grpc_channel_args channel_args = {sizeof settings / sizeof *settings, settings};

static void start_grpc(struct slurmstatus *client)
{
    if (client->queue)
        return;
#ifdef GRPC_HAS_LOG_LEVEL
    /* Failures are reported to the caller; gRPC would print them as well. */
    if (!ss_env("GRPC_VERBOSITY"))
        gpr_set_log_verbosity((gpr_log_severity)(GPR_LOG_SEVERITY_ERROR + 1));
#endif
    grpc_init();
    client->queue = grpc_completion_queue_create_for_next(NULL);
}

/* Anyone can make a socket under /tmp, and answer that every job has ended. */
static bool is_trusted(uid_t server, const char *path)
{
    if (server == 0 || server == geteuid())
        return true;
    const char site_folder[] = "/run/slurm-status/";
    if (strncmp(path, site_folder, strlen(site_folder)) != 0)
        return false;
    /* Only root can have given that folder away. */
    struct stat folder;
    if (stat(site_folder, &folder) == 0 && folder.st_uid == server)
        return true;
    struct passwd entry, *account = NULL;
    char buffer[4096];
    getpwnam_r("slurm-status", &entry, buffer, sizeof buffer, &account);
    return account && account->pw_uid == server;
}

static int open_socket(const struct ss_route *route, const char *path,
                       struct slurmstatus_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return ss_fail_to_reach(route, "the path is too long for a socket", error);
    memcpy(address.sun_path, path, strlen(path));
    const struct timeval patience = {.tv_sec = CONNECT_TIMEOUT_MS / 1000};
    struct ucred server;
    socklen_t size = sizeof server;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &size) < 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        ss_fail_to_reach(route, strerror(errno), error);
    else if (route->is_discovered && !is_trusted(server.uid, path))
        ss_fail(error, SLURMSTATUS_UNREACHABLE,
                "%s is served by uid %u, which is not root, the service's account or you; "
                "set SLURM_STATUS_ADDRESS to a proxy that you trust",
                path, server.uid);
    else
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

/* gRPC starts only once there is a server, so that finding none costs nothing. */
static int connect_socket(struct ss_route *route, const char *path, struct slurmstatus_error *error)
{
    int fd = open_socket(route, path, error);
    if (fd < 0)
        return -1;
    route->socket = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (route->socket < 0) {
        ss_fail_to_reach(route, strerror(errno), error);
        close(fd);
        return -1;
    }
    start_grpc(route->client);
    grpc_channel_credentials *credentials = grpc_insecure_credentials_create();
    route->channel = grpc_channel_create_from_fd("localhost", fd, credentials, &channel_args);
    grpc_channel_credentials_release(credentials);
    return 0;
}

static int read_pem(const char *path, const char *variable, char **text,
                    struct slurmstatus_error *error)
{
    if (!path)
        return 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return ss_fail(error, SLURMSTATUS_INVALID, "cannot read %s: %m; check %s or the site file",
                       path, variable);
    size_t capacity = 0;
    bool is_pem = getdelim(text, &capacity, '\0', file) > 0 && strstr(*text, "-----BEGIN ");
    fclose(file);
    if (!is_pem)
        return ss_fail(error, SLURMSTATUS_INVALID,
                       "%s is not a PEM file; check %s or the site file", path, variable);
    return 0;
}

/* The files are read for each connection, which picks up a renewed certificate. */
static int connect_tls(struct ss_route *route, struct slurmstatus_error *error)
{
    if (!route->cert != !route->key)
        return ss_fail(error, SLURMSTATUS_INVALID,
                       "a client certificate needs both SLURM_STATUS_CERT and SLURM_STATUS_KEY");
    char *ca = NULL, *cert = NULL, *key = NULL;
    int result = -1;
    if (read_pem(route->ca, "SLURM_STATUS_CA", &ca, error) == 0 &&
        read_pem(route->cert, "SLURM_STATUS_CERT", &cert, error) == 0 &&
        read_pem(route->key, "SLURM_STATUS_KEY", &key, error) == 0) {
        start_grpc(route->client);
        grpc_ssl_pem_key_cert_pair pair = {.private_key = key, .cert_chain = cert};
        grpc_channel_credentials *credentials =
            grpc_ssl_credentials_create(ca, cert ? &pair : NULL, NULL, NULL);
        char target[512];
        snprintf(target, sizeof target, "dns:///%s", ss_route_address(route));
        route->channel = grpc_channel_create(target, credentials, &channel_args);
        grpc_channel_credentials_release(credentials);
        result = 0;
    }
    if (key)
        explicit_bzero(key, strlen(key));
    free(ca);
    free(cert);
    free(key);
    return result;
}

int ss_connect(struct ss_route *route, struct slurmstatus_error *error)
{
    const char *address = ss_route_address(route);
    if (strncmp(address, "unix:", 5) == 0)
        return connect_socket(route, address + 5, error);
    return connect_tls(route, error);
}

void ss_disconnect(struct ss_route *route)
{
    if (route->channel)
        grpc_channel_destroy(route->channel);
    if (route->socket >= 0)
        close(route->socket);
    free(route->login_token);
    route->channel = NULL;
    route->socket = -1;
    route->login_token = NULL;
}

void ss_move_on(struct ss_route *route)
{
    ss_disconnect(route);
    route->current = (route->current + 1) % route->address_count;
}

bool ss_is_connected(const struct ss_route *route)
{
    if (!route->channel)
        return false;
    if (route->socket < 0)
        return grpc_channel_check_connectivity_state(route->channel, 0) == GRPC_CHANNEL_READY;
    struct pollfd hangup = {.fd = route->socket, .events = POLLRDHUP};
    return poll(&hangup, 1, 0) == 0;
}

int ss_fail_to_reach(const struct ss_route *route, const char *cause,
                     struct slurmstatus_error *error)
{
    const char *remedy = "start slurm-statusd, or set SLURM_STATUS_ADDRESS to one that runs";
    const char *last = strstr(cause, "last error: ");
    if (last)
        cause = last + strlen("last error: ");
    if (strncmp(cause, "UNKNOWN: ", 9) == 0)
        cause += 9;
    if (strstr(cause, "not in peer certificate") || strstr(cause, "Hostname Verification")) {
        remedy = "use a host name that the proxy's certificate has";
    } else if (strcasestr(cause, "handshake failed")) {
        cause = "the TLS handshake failed, as it does when the CA is wrong";
        remedy = "set SLURM_STATUS_CA to the proxy's ca.pem";
    } else if (route->cert && strncmp(ss_route_address(route), "unix:", 5) != 0 &&
               !strcasestr(cause, "connection refused")) {
        remedy = "check the address, and that the proxy's CA issued SLURM_STATUS_CERT for that key";
    }
    return ss_fail(error, SLURMSTATUS_UNREACHABLE, "cannot reach the proxy at %s: %s; %s",
                   ss_route_address(route), cause, remedy);
}
