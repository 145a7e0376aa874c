/* The gRPC transport: its threads, its TLS port and its unix socket.
 *
 * gRPC cannot say who is at the other end of a unix socket. So connections are accepted here, and
 * each is handed to a gRPC server that is kept for the uid which the kernel reports. */
#include "server/access/access.h"
#include "server/log.h"
#include "server/module.h"
#include "server/process.h"
#include "server/rpc/accept.h"
#include "server/rpc/exchange.h"
#include "server/rpc/gate.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <grpc/grpc_posix.h>
#include <sys/socket.h>
#include <unistd.h>

#define LARGEST_REQUEST (4 << 20)
#define MOST_THREADS 64
#define MOST_DOORS 100000
#define MEMORY_QUOTA ((size_t)4 << 30)

static struct {
    int64_t thread_count;
    struct outbox outboxes[MOST_THREADS];
    GThread *threads[MOST_THREADS];
    grpc_resource_quota *quota;
    GHashTable *doors;          /* by uid */
    GHashTable *refusing_doors; /* by cause */
    struct door *tls;
    unsigned tls_generation;
    GMutex tls_lock;
    int socket;
    struct evconnlistener *listener;
    struct event *resume;
    struct tag shut;
    atomic_uint open_doors;
} rpc;

static struct door *door_new(struct service *service, bool local, uid_t uid)
{
    grpc_arg arguments[] = {
        INT_ARG(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, LARGEST_REQUEST),
        INT_ARG(GRPC_ARG_MAX_CONCURRENT_STREAMS, 20000),
        INT_ARG(GRPC_ARG_ENABLE_CHANNELZ, 0),
        INT_ARG(GRPC_ARG_ALLOW_REUSEPORT, 0),
        /* A compressed request could unpack to far more than the limit. */
        INT_ARG(GRPC_COMPRESSION_CHANNEL_ENABLED_ALGORITHMS_BITSET, 1),
        INT_ARG(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20000),
        INT_ARG(GRPC_ARG_KEEPALIVE_TIME_MS, 120000),
        INT_ARG(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60000),
        INT_ARG(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        INT_ARG(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000),
        INT_ARG("grpc.server.max_pending_requests", 100000),
        INT_ARG("grpc.server.max_pending_requests_hard_limit", 100000),
        {GRPC_ARG_POINTER,
         GRPC_ARG_RESOURCE_QUOTA,
         {.pointer = {rpc.quota, grpc_resource_quota_arg_vtable()}}},
    };
    struct door *door = g_new(struct door, 1);
    *door = (struct door){service, NULL, local, uid};
    door->server =
        grpc_server_create(&(grpc_channel_args){G_N_ELEMENTS(arguments), arguments}, NULL);
    for (int i = 0; i < rpc.thread_count; i++)
        grpc_server_register_completion_queue(door->server, rpc.outboxes[i].queue, NULL);
    return door;
}

static void door_open(struct door *door)
{
    /* Registering a method saves a round through the queue, and costs memory for every door. */
    void *handles[64] = {0};
    for (size_t i = 0; methods()[i]; i++)
        if (methods()[i]->any_thread && !methods()[i]->closed)
            handles[i] = grpc_server_register_method(door->server, methods()[i]->path, NULL,
                                                     GRPC_SRM_PAYLOAD_READ_INITIAL_BYTE_BUFFER, 0);
    grpc_server_start(door->server);
    rpc.open_doors++;
    int ready = door->local ? 1 : 16;
    for (int slot = 0; slot < ready * rpc.thread_count; slot++) {
        struct outbox *outbox = &rpc.outboxes[slot % rpc.thread_count];
        exchange_await(door, outbox, NULL, NULL);
        for (size_t i = 0; methods()[i]; i++)
            if (handles[i])
                exchange_await(door, outbox, methods()[i], handles[i]);
    }
}

static const struct door *local_door(struct service *service, uid_t uid, const char *refusal)
{
    GHashTable *doors = refusal ? rpc.refusing_doors : rpc.doors;
    void *key = refusal ? (void *)refusal : GUINT_TO_POINTER(uid);
    struct door *door = g_hash_table_lookup(doors, key);
    if (!door) {
        door = door_new(service, true, refusal ? (uid_t)-1 : uid);
        door->refusal = refusal;
        door_open(door);
        g_hash_table_insert(doors, key, door);
    }
    return door;
}

static void on_connection(struct evconnlistener *listener G_GNUC_UNUSED, evutil_socket_t fd,
                          struct sockaddr *address G_GNUC_UNUSED, int length G_GNUC_UNUSED,
                          void *context)
{
    struct service *service = context;
    struct ucred peer = {0};
    bool known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    bool crowded = g_hash_table_size(rpc.doors) >= MOST_DOORS &&
                   !g_hash_table_contains(rpc.doors, GUINT_TO_POINTER(peer.uid));
    const char *refusal = NULL;
    if (!known || crowded)
        gate_complain("the unix socket",
                      known ? "the limit of 100000 different users is reached" : g_strerror(errno));
    if (!known || crowded || !gate_admit_local(fd, peer.uid, &refusal)) {
        close(fd);
        return;
    }
    const struct door *door = local_door(service, peer.uid, refusal);
    grpc_server_credentials *plain = grpc_insecure_server_credentials_create();
    grpc_server_add_channel_from_fd(door->server, fd, plain);
    grpc_server_credentials_release(plain);
}

/* Out of descriptors, the socket stays readable: pause rather than spin. */
static void on_accept_error(struct evconnlistener *listener, void *context G_GNUC_UNUSED)
{
    gate_complain("the unix socket", g_strerror(errno));
    evconnlistener_disable(listener);
    timer_set(rpc.resume, 100 * MSEC);
}

static void on_resume(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                      void *context G_GNUC_UNUSED)
{
    evconnlistener_enable(rpc.listener);
}

/* gRPC asks before each handshake, so new certificates apply without touching open streams. */
static grpc_ssl_certificate_config_reload_status
fetch_identity(void *context, grpc_ssl_server_certificate_config **config)
{
    const struct service *service = context;
    struct tls_identity identity;
    g_mutex_lock(&rpc.tls_lock);
    bool changed = access_tls_identity(service->access, &rpc.tls_generation, &identity);
    g_mutex_unlock(&rpc.tls_lock);
    if (!changed)
        return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    grpc_ssl_pem_key_cert_pair pair = {identity.key, identity.certificate};
    *config = grpc_ssl_server_certificate_config_create(identity.client_ca, &pair, 1);
    tls_identity_clear(&identity);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
}

static bool open_port(struct service *service, GError **error)
{
    rpc.tls = door_new(service, false, (uid_t)-1);
    grpc_server_credentials *credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY, fetch_identity, service));
    g_autofree char *address =
        g_strconcat(*service->listen == ':' ? "[::]" : "", service->listen, NULL);
    bool bound = grpc_server_add_http2_port(rpc.tls->server, address, credentials) > 0;
    grpc_server_credentials_release(credentials);
    if (!bound)
        return fail(error,
                    "cannot listen on '%s': give --listen an address of this machine and a free "
                    "port above 1023",
                    service->listen);
    door_open(rpc.tls);
    return true;
}

static bool prepare(struct service *service, GError **error)
{
    if (service->listen)
        accept_screen(service->listen_port, gate_admit_remote);
    rpc.socket = process_bind(service->socket_path, SOCK_STREAM, error);
    return rpc.socket >= 0;
}

static bool start(struct service *service, GError **error)
{
    if (!rpc.thread_count)
        rpc.thread_count = CLAMP(g_get_num_processors() / 2, 1, 8);
    rpc.quota = grpc_resource_quota_create("slurm-statusd");
    grpc_resource_quota_resize(rpc.quota, MEMORY_QUOTA);
    rpc.doors = g_hash_table_new(NULL, NULL);
    rpc.refusing_doors = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < rpc.thread_count; i++) {
        outbox_init(&rpc.outboxes[i]);
        rpc.threads[i] = g_thread_new("rpc", queue_serve, rpc.outboxes[i].queue);
    }
    if (service->listen && !open_port(service, error))
        return false;
    rpc.listener =
        evconnlistener_new(service->loop, on_connection, service,
                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, SOMAXCONN, rpc.socket);
    if (!rpc.listener)
        return fail(error, "cannot listen on %s: %s", service->socket_path, g_strerror(errno));
    evconnlistener_set_error_cb(rpc.listener, on_accept_error);
    rpc.resume = evtimer_new(service->loop, on_resume, NULL);
    return true;
}

static void on_shut(struct tag *tag G_GNUC_UNUSED, bool ok G_GNUC_UNUSED)
{
    rpc.open_doors--;
}

static void await_closing(struct service *service, usec_t patience)
{
    for (usec_t until = clock_now() + patience;
         (rpc.open_doors || exchanges_open()) && clock_now() < until;) {
        service_run_posted(service);
        g_usleep(MSEC);
    }
}

static void stop(struct service *service)
{
    evconnlistener_free(rpc.listener);
    event_free(rpc.resume);
    unlink(service->socket_path);
    GList *doors = g_list_concat(g_hash_table_get_values(rpc.doors),
                                 g_hash_table_get_values(rpc.refusing_doors));
    if (rpc.tls)
        doors = g_list_prepend(doors, rpc.tls);
    rpc.shut.done = on_shut;
    for (GList *link = doors; link; link = link->next)
        grpc_server_shutdown_and_notify(((struct door *)link->data)->server, rpc.outboxes[0].queue,
                                        &rpc.shut);
    /* Clients get a moment to read their last status before their connections are cut. */
    await_closing(service, 300 * MSEC);
    for (GList *link = doors; link; link = link->next)
        grpc_server_cancel_all_calls(((struct door *)link->data)->server);
    await_closing(service, 60 * SECOND);
    for (int i = 0; i < rpc.thread_count; i++) {
        grpc_completion_queue_shutdown(rpc.outboxes[i].queue);
        g_thread_join(rpc.threads[i]);
    }
    for (GList *link = doors; link; link = link->next)
        grpc_server_destroy(((struct door *)link->data)->server);
    for (int i = 0; i < rpc.thread_count; i++)
        grpc_completion_queue_destroy(rpc.outboxes[i].queue);
    g_list_free_full(doors, g_free);
    g_hash_table_destroy(rpc.doors);
    g_hash_table_destroy(rpc.refusing_doors);
    grpc_resource_quota_unref(rpc.quota);
}

static const struct setting settings[] = {
    {"threads", SETTING_COUNT, &rpc.thread_count, "COUNT",
     "Threads that serve gRPC (default: half the cores, at most 8)", 1, MOST_THREADS},
    {0},
};

static const struct module rpc_module = {.name = "rpc",
                                         .rank = RANK_TRANSPORT,
                                         .settings = settings,
                                         .prepare = prepare,
                                         .start = start,
                                         .stop = stop};
REGISTER_MODULE(rpc_module)
