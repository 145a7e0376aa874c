/* Tests the keys, the certificates and MUNGE. */
#include "server/access/authority.h"
#include "server/access/munged.h"
#include "server/access/settings.h"
#include "server/access/tls.h"
#include "server/access/token_key.h"
#include "server/check.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUBJECT "certificates"
#define DAY_SECONDS 86400
#define NOTICE_DAYS 14

static void check_key_mode(const char *path)
{
    struct stat found;
    if (path && stat(path, &found) == 0 && found.st_mode & S_IROTH)
        check_report(DOUBTFUL, SUBJECT, "any user can read %s; run `chmod o= %s`", path, path);
}

static void check_token_key(const struct service *service)
{
    g_autofree char *path = token_key_path(service);
    if (!access_settings.token_key && access(path, F_OK) != 0)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(EVP_PKEY) key = token_key_open(path, false, &error);
    if (!key)
        check_report(BROKEN, SUBJECT, "%s", error->message);
    check_key_mode(path);
}

static void check_given(const struct service *service, const char *pem)
{
    const char *paths[] = {access_settings.tls_cert, access_settings.tls_key};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (!check_account_may(service, paths[i], R_OK))
            check_report(DOUBTFUL, SUBJECT,
                         "a renewed %s needs a restart, because the service's account cannot read "
                         "it; give it to group %u with mode 0640",
                         paths[i], service->gid);
    check_key_mode(access_settings.tls_key);
    g_autoptr(X509) certificate = pki_parse_certificate(pem);
    int64_t days = (pki_expiry(certificate) - time(NULL)) / DAY_SECONDS;
    check_report(days < NOTICE_DAYS ? DOUBTFUL : FINE, SUBJECT,
                 "%s is valid for %" PRId64 " days%s", paths[0], days,
                 days < NOTICE_DAYS ? "; renew it" : "");
}

static void check_generated(const struct service *service)
{
    g_autofree char *path = g_build_filename(service->state_dir, "ca.pem", NULL);
    g_autofree char *key_path = g_build_filename(service->state_dir, "ca.key", NULL);
    struct authority authority = {0};
    g_autoptr(GError) error = NULL;
    if (access(path, F_OK) != 0)
        check_report(FINE, SUBJECT, "the first start writes %s, which clients need", path);
    else if (authority_open(&authority, service->state_dir, &error))
        check_report(FINE, SUBJECT, "clients need %s", path);
    else
        check_report(BROKEN, SUBJECT, "%s", error->message);
    authority_clear(&authority);
    check_key_mode(key_path);
}

void check_certificates(const struct service *service)
{
    struct tls_identity given = {0};
    g_autoptr(GError) error = NULL;
    check_token_key(service);
    if (!tls_wanted(service))
        check_report(FINE, SUBJECT, "none are needed without --listen or --http");
    else if (!tls_read_given(&given, &error))
        check_report(BROKEN, SUBJECT, "%s; mend it, or unset the tls- settings for generated ones",
                     error->message);
    else if (given.certificate)
        check_given(service, given.certificate);
    else
        check_generated(service);
    tls_identity_clear(&given);
}

void check_munge(const struct service *service)
{
    if (!service->listen) {
        check_report(FINE, "MUNGE", "no logins are needed without --listen");
        return;
    }
    g_autofree char *configured = munge_socket_path();
    munge_ctx_t context = munge_context_for(configured);
    char *credential = NULL;
    munge_err_t result = munge_encode(&credential, context, NULL, 0);
    if (result == EMUNGE_SUCCESS)
        result = munge_decode(credential, context, NULL, NULL, NULL, NULL);
    const char *socket = NULL;
    munge_ctx_get(context, MUNGE_OPT_SOCKET, &socket);
    /* A relay may well serve only tokens and certificates. */
    enum finding failure = service->mode == MODE_RELAY ? DOUBTFUL : BROKEN;
    if (result != EMUNGE_SUCCESS)
        check_report(failure, "MUNGE", "%s; start munged, or name its socket with --munge-socket",
                     munge_ctx_strerror(context));
    else if (!check_account_may(service, socket, W_OK))
        check_report(failure, "MUNGE",
                     "the service's account cannot reach %s; let all users enter its folder",
                     socket);
    else
        check_report(FINE, "MUNGE", "%s answers", socket);
    free(credential);
    munge_ctx_destroy(context);
}
