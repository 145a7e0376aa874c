/* Starts, reloads and stops the parts of access control. */
#include "server/access/munged.h"
#include "server/access/state.h"
#include "server/access/tls.h"
#include "server/access/token_key.h"
#include "server/log.h"

#include <event2/event.h>
#include <openssl/rand.h>

#define EXIT_USAGE 2

static int run_command(struct service *service)
{
    if (!access_settings.issue_cert && !access_settings.cert_out)
        return -1;
    if (!access_settings.issue_cert || !access_settings.cert_out) {
        log_error("--issue-cert NAME and --cert-out PREFIX go together");
        return EXIT_USAGE;
    }
    g_autoptr(GError) error = NULL;
    if (tls_issue_certificate(service, &error))
        return EXIT_SUCCESS;
    log_error("%s", error->message);
    return EXIT_FAILURE;
}

static bool open_token_key(struct access *access, GError **error)
{
    g_autofree char *path = token_key_path(access->service);
    access->token_key = token_key_open(path, !access_settings.token_key, error);
    if (!access->token_key)
        return false;
    uint8_t public[32];
    size_t size = sizeof public;
    EVP_PKEY_get_raw_public_key(access->token_key, public, &size);
    access->public_token_key = g_bytes_new(public, size);
    return true;
}

static bool prepare(struct service *service, GError **error)
{
    struct access *access = service->access = g_new0(struct access, 1);
    access->service = service;
    pthread_mutex_init(&access->lock, NULL);
    access->callers = callers_new();
    access->names = names_new();
    access->name_askers = g_hash_table_new(NULL, NULL);
    access->tokens = proofs_new();
    access->certificates = proofs_new();
    access->munge_socket = munge_socket_path();

    uint8_t nonce[sizeof access->nonce / 2];
    if (RAND_bytes(nonce, sizeof nonce) != 1)
        return fail(error, "OpenSSL has no source of random numbers");
    for (size_t i = 0; i < sizeof nonce; i++)
        g_snprintf(access->nonce + 2 * i, 3, "%02x", nonce[i]);
    return open_token_key(access, error) &&
           (!tls_wanted(service) || (access->tls = tls_open(service, error)));
}

static void on_tick(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short events, void *context)
{
    struct access *access = context;
    feeds_refresh(access, false);
    admissions_review(access);
    names_end_waits(access);
    if (access->tls)
        tls_refresh(access->tls, false);
}

static void on_retry(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short events, void *context)
{
    feeds_refresh(context, false);
    admissions_retry(context);
}

static bool start(struct service *service, G_GNUC_UNUSED GError **error)
{
    struct access *access = service->access;
    access->caller_lookups = offload_open(service->loop, 16, 50000);
    access->name_lookups = offload_open(service->loop, 16, 50000);
    access->logins = offload_open(service->loop, 4, 10000);
    feeds_start(access);
    access->tick = event_new(service->loop, -1, EV_PERSIST, on_tick, access);
    event_add(access->tick, &(struct timeval){1, 0});
    /* The first rules are asked for from the loop, once the source has started. */
    access->retry = evtimer_new(service->loop, on_retry, access);
    timer_set(access->retry, 0);
    return true;
}

static void reload(struct service *service)
{
    struct access *access = service->access;
    if (access->tls)
        tls_refresh(access->tls, true);
    pthread_mutex_lock(&access->lock);
    callers_look_up_again(access);
    pthread_mutex_unlock(&access->lock);
    feeds_refresh(access, true);
}

static void stop(struct service *service)
{
    struct access *access = g_steal_pointer(&service->access);
    if (!access)
        return;
    g_clear_pointer(&access->tick, event_free);
    g_clear_pointer(&access->retry, event_free);
    offload_close(access->caller_lookups);
    offload_close(access->name_lookups);
    offload_close(access->logins);
    feeds_stop(access);
    g_clear_pointer(&access->tls, tls_close);
    g_clear_pointer(&access->public_token_key, g_bytes_unref);
    EVP_PKEY_free(access->token_key);
    g_hash_table_unref(access->callers);
    g_hash_table_unref(access->names);
    g_hash_table_unref(access->name_askers);
    g_hash_table_unref(access->tokens);
    g_hash_table_unref(access->certificates);
    g_free(access->munge_socket);
    g_free(access);
}

bool access_tls_identity(struct access *access, unsigned *generation, struct tls_identity *identity)
{
    return access->tls && tls_copy_identity(access->tls, generation, identity);
}

GBytes *access_token_key(struct access *access)
{
    return access->public_token_key;
}

static const struct module access_module = {
    .name = "access",
    .rank = RANK_ACCESS,
    .settings = access_setting_table,
    .methods = login_methods,
    .command = run_command,
    .prepare = prepare,
    .start = start,
    .reload = reload,
    .stop = stop,
};
REGISTER_MODULE(access_module)
