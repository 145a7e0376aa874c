#include "server/access/tls.h"

#include "server/access/authority.h"
#include "server/access/host_names.h"
#include "server/access/settings.h"
#include "server/log.h"

#include <errno.h>
#include <openssl/err.h>

#define REREAD_SECONDS 10

struct tls {
    const char *state_dir;
    struct authority authority; /* empty if the server's certificate is given */
    char **hosts;
    char *barren_ca;
    int64_t renew_at;
    unsigned ticks;
    char *last_complaint;
    GHashTable *served; /* digests */

    pthread_mutex_t lock; /* for other threads' reading of what follows */
    struct tls_identity identity;
    unsigned generation;
};

static bool wanted_anyway;

void access_want_tls(void)
{
    wanted_anyway = true;
}

bool tls_wanted(const struct service *service)
{
    return wanted_anyway || service->listen || access_settings.tls_cert || access_settings.tls_key;
}

void tls_identity_clear(struct tls_identity *identity)
{
    g_free(identity->certificate);
    g_free(identity->key);
    g_free(identity->client_ca);
    *identity = (struct tls_identity){0};
}

static X509 *read_certificate(const char *path, char **pem, GError **error)
{
    if (!g_file_get_contents(path, pem, NULL, error))
        return NULL;
    X509 *certificate = pki_parse_certificate(*pem);
    if (!certificate)
        fail(error, "%s holds no certificate in PEM form", path);
    return certificate;
}

bool tls_read_given(struct tls_identity *identity, GError **error)
{
    const struct access_settings *given = &access_settings;
    if (given->tls_client_ca) {
        g_autoptr(X509) ca = read_certificate(given->tls_client_ca, &identity->client_ca, error);
        if (!ca)
            return false;
    }
    if (!given->tls_cert != !given->tls_key)
        return fail(error, "tls-cert and tls-key go together: set both or neither");
    if (!given->tls_cert)
        return true;
    g_autoptr(X509) certificate = read_certificate(given->tls_cert, &identity->certificate, error);
    g_autoptr(EVP_PKEY) key = certificate ? pki_read_key(given->tls_key, error) : NULL;
    if (!key)
        return false;
    if (!X509_check_private_key(certificate, key)) {
        ERR_clear_error();
        return fail(error, "%s is not the key of %s", given->tls_key, given->tls_cert);
    }
    if (pki_expiry(certificate) < time(NULL))
        return fail(error, "the certificate in %s has expired", given->tls_cert);
    identity->key = pki_key_pem(key);
    return true;
}

/* The generated key is never written down: each start makes a new one. */
static bool generate(struct tls *tls, struct tls_identity *identity, GError **error)
{
    if (time(NULL) < tls->renew_at) {
        identity->certificate = g_strdup(tls->identity.certificate);
        identity->key = g_strdup(tls->identity.key);
        return true;
    }
    g_autoptr(GError) unrenewed = NULL;
    if (!authority_renew(&tls->authority, tls->state_dir, &unrenewed))
        log_warning("the CA is near its end: %s", unrenewed->message);
    usec_t lifetime = access_settings.tls_lifetime;
    g_autoptr(EVP_PKEY) key = pki_new_key(EVP_PKEY_EC);
    g_autoptr(X509) certificate =
        authority_sign(&tls->authority, key, "slurm-statusd", tls->hosts, lifetime, error);
    if (!certificate)
        return false;
    identity->certificate = pki_certificate_pem(certificate);
    identity->key = pki_key_pem(key);
    tls->renew_at = time(NULL) + lifetime / SECOND / 2;
    return true;
}

static bool assemble(struct tls *tls, struct tls_identity *identity, GError **error)
{
    if (!tls_read_given(identity, error) ||
        (!identity->certificate && !generate(tls, identity, error)))
        return false;
    if (!identity->client_ca && tls->authority.certificate)
        identity->client_ca = pki_certificate_pem(tls->authority.certificate);
    if (!identity->client_ca) {
        /* Beside a given certificate there is a CA only if --issue-cert has made one. */
        g_autofree char *path = g_build_filename(tls->state_dir, "ca.pem", NULL);
        g_autoptr(X509) ca = read_certificate(path, &identity->client_ca, NULL);
        if (!ca) {
            g_free(identity->client_ca);
            identity->client_ca = g_strdup(tls->barren_ca);
        }
    }
    return true;
}

static bool update(struct tls *tls, GError **error)
{
    struct tls_identity next = {0};
    bool assembled = assemble(tls, &next, error);
    if (assembled && (g_strcmp0(next.certificate, tls->identity.certificate) != 0 ||
                      g_strcmp0(next.client_ca, tls->identity.client_ca) != 0)) {
        g_autoptr(X509) certificate = pki_parse_certificate(next.certificate);
        g_hash_table_add(tls->served, pki_sha256(certificate));
        pthread_mutex_lock(&tls->lock);
        struct tls_identity old = tls->identity;
        tls->identity = next;
        tls->generation++;
        pthread_mutex_unlock(&tls->lock);
        next = old;
        if (old.certificate)
            log_info("new connections get the new TLS certificates");
    }
    tls_identity_clear(&next);
    return assembled;
}

struct tls *tls_open(const struct service *service, GError **error)
{
    struct tls *tls = g_new0(struct tls, 1);
    pthread_mutex_init(&tls->lock, NULL);
    tls->state_dir = service->state_dir;
    tls->served = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool given = access_settings.tls_cert || access_settings.tls_key;
    if (given)
        tls->barren_ca = authority_barren_pem();
    else
        tls->hosts = host_names(service->listen);
    if ((given || authority_open(&tls->authority, tls->state_dir, error)) && update(tls, error))
        return tls;
    tls_close(tls);
    return NULL;
}

void tls_close(struct tls *tls)
{
    authority_clear(&tls->authority);
    tls_identity_clear(&tls->identity);
    g_hash_table_unref(tls->served);
    g_strfreev(tls->hosts);
    g_free(tls->barren_ca);
    g_free(tls->last_complaint);
    g_free(tls);
}

void tls_refresh(struct tls *tls, bool now)
{
    bool renewal_due = tls->renew_at && time(NULL) >= tls->renew_at;
    if (++tls->ticks % REREAD_SECONDS != 0 && !now && !renewal_due)
        return;
    g_autoptr(GError) error = NULL;
    if (!update(tls, &error) && (now || g_strcmp0(error->message, tls->last_complaint) != 0))
        log_warning("keeping the current TLS certificates: %s", error->message);
    g_free(tls->last_complaint);
    tls->last_complaint = error ? g_strdup(error->message) : NULL;
}

bool tls_copy_identity(struct tls *tls, unsigned *generation, struct tls_identity *identity)
{
    pthread_mutex_lock(&tls->lock);
    bool changed = *generation != tls->generation;
    if (changed) {
        *generation = tls->generation;
        identity->certificate = g_strdup(tls->identity.certificate);
        identity->key = g_strdup(tls->identity.key);
        identity->client_ca = g_strdup(tls->identity.client_ca);
    }
    pthread_mutex_unlock(&tls->lock);
    return changed;
}

bool tls_has_served(const struct tls *tls, const char *sha256)
{
    return g_hash_table_contains(tls->served, sha256);
}

bool tls_issue_certificate(const struct service *service, GError **error)
{
    const struct access_settings *given = &access_settings;
    if (given->tls_client_ca)
        return fail(error, "this daemon trusts only the CA in %s: get the certificate from there",
                    given->tls_client_ca);
    if (g_mkdir_with_parents(service->state_dir, service->mode == MODE_PERSONAL ? 0700 : 0755) != 0)
        return fail(error, "cannot make %s: %s", service->state_dir, g_strerror(errno));
    struct authority authority = {0};
    g_autoptr(EVP_PKEY) key = pki_new_key(EVP_PKEY_EC);
    g_autoptr(X509) certificate = NULL;
    /* Beside a given server certificate, nothing else extends the CA. */
    if (authority_open(&authority, service->state_dir, error) &&
        authority_renew(&authority, service->state_dir, error))
        certificate =
            authority_sign(&authority, key, given->issue_cert, NULL, given->cert_lifetime, error);
    authority_clear(&authority);
    if (!certificate)
        return false;
    g_autofree char *path = g_strconcat(given->cert_out, ".pem", NULL);
    g_autofree char *key_path = g_strconcat(given->cert_out, ".key", NULL);
    g_autofree char *pem = pki_certificate_pem(certificate);
    g_autofree char *key_pem = pki_key_pem(key);
    return pki_write(key_path, key_pem, 0600, error) && pki_write(path, pem, 0644, error);
}
