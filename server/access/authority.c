#include "server/access/authority.h"

#include "server/log.h"

#include <assert.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#define YEAR_SECONDS (365L * 86400)
#define CLOCK_SKEW_SECONDS 3600

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GENERAL_NAMES, GENERAL_NAMES_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509_EXTENSION, X509_EXTENSION_free)

static bool extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    g_autoptr(X509_EXTENSION) extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    return extension && X509_add_ext(certificate, extension, -1);
}

static bool add_hosts(X509 *certificate, char *const *hosts)
{
    g_autoptr(GENERAL_NAMES) names = GENERAL_NAMES_new();
    for (; *hosts; hosts++) {
        int type = g_hostname_is_ip_address(*hosts) ? GEN_IPADD : GEN_DNS;
        GENERAL_NAME *name = a2i_GENERAL_NAME(NULL, NULL, NULL, type, *hosts, 0);
        if (!name)
            return false;
        sk_GENERAL_NAME_push(names, name);
    }
    return X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, 0) == 1;
}

/* An unsigned certificate, or NULL if `name` does not fit in one. */
static X509 *draft_certificate(EVP_PKEY *key, const char *name, long seconds)
{
    g_autoptr(X509) certificate = X509_new();
    g_autoptr(BIGNUM) serial = BN_new();
    bool made = X509_set_version(certificate, 2) &&
                BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate)) &&
                X509_gmtime_adj(X509_getm_notBefore(certificate), -CLOCK_SKEW_SECONDS) &&
                X509_gmtime_adj(X509_getm_notAfter(certificate), seconds) &&
                X509_set_pubkey(certificate, key) &&
                X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                           MBSTRING_UTF8, (const unsigned char *)name, -1, -1, 0) &&
                extend(certificate, certificate, NID_subject_key_identifier, "hash");
    return made ? g_steal_pointer(&certificate) : NULL;
}

static bool fail_to_sign(GError **error, const char *name)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return fail(error, "cannot make a certificate for \"%s\": %s", name,
                reason ? reason : "OpenSSL gave no reason");
}

X509 *authority_sign(const struct authority *authority, EVP_PKEY *key, const char *name,
                     char *const *hosts, usec_t lifetime, GError **error)
{
    X509 *issuer = authority->certificate;
    g_autoptr(X509) certificate = draft_certificate(key, name, lifetime / SECOND);
    if (certificate && X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        extend(certificate, issuer, NID_authority_key_identifier, "keyid") &&
        extend(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
        extend(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
        extend(certificate, issuer, NID_ext_key_usage, hosts ? "serverAuth" : "clientAuth") &&
        (!hosts || add_hosts(certificate, hosts)) &&
        X509_sign(certificate, authority->key, EVP_sha256()))
        return g_steal_pointer(&certificate);
    fail_to_sign(error, name);
    return NULL;
}

static X509 *self_sign(EVP_PKEY *key, const char *name)
{
    g_autoptr(X509) ca = draft_certificate(key, name, 10 * YEAR_SECONDS);
    bool made = ca && X509_set_issuer_name(ca, X509_get_subject_name(ca)) &&
                extend(ca, ca, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                extend(ca, ca, NID_key_usage, "critical,keyCertSign") &&
                X509_sign(ca, key, EVP_sha256());
    return made ? g_steal_pointer(&ca) : NULL;
}

char *authority_barren_pem(void)
{
    g_autoptr(EVP_PKEY) key = pki_new_key(EVP_PKEY_EC);
    g_autoptr(X509) ca = self_sign(key, "slurm-statusd takes no client certificates");
    assert(ca);
    return pki_certificate_pem(ca);
}

bool authority_renew(struct authority *authority, const char *state_dir, GError **error)
{
    X509 *old = authority->certificate;
    if (old && pki_expiry(old) - time(NULL) > 2 * YEAR_SECONDS)
        return true;
    /* Distinct names let a client trust the CAs of several proxies in one file. */
    g_autofree char *name = old ? pki_common_name(old) : NULL;
    if (!name)
        name = g_strdup_printf("slurm-statusd CA %08x", g_random_int());
    g_autoptr(X509) fresh = self_sign(authority->key, name);
    if (!fresh)
        return fail_to_sign(error, name);
    g_autofree char *path = g_build_filename(state_dir, "ca.pem", NULL);
    g_autofree char *pem = pki_certificate_pem(fresh);
    if (!pki_write(path, pem, 0644, error))
        return false;
    log_info("%s the CA in %s: clients need a copy", old ? "renewed" : "made", path);
    X509_free(old);
    authority->certificate = g_steal_pointer(&fresh);
    return true;
}

bool authority_open(struct authority *authority, const char *state_dir, GError **error)
{
    g_autofree char *path = g_build_filename(state_dir, "ca.pem", NULL);
    g_autofree char *key_path = g_build_filename(state_dir, "ca.key", NULL);
    if (pki_is_missing(path)) {
        authority->key = pki_keep_key(key_path, EVP_PKEY_EC, error);
        return authority->key && authority_renew(authority, state_dir, error);
    }
    g_autofree char *pem = NULL;
    if (!g_file_get_contents(path, &pem, NULL, error) ||
        !(authority->key = pki_read_key(key_path, error)))
        return false;
    authority->certificate = pki_parse_certificate(pem);
    if (!authority->certificate || !X509_check_private_key(authority->certificate, authority->key))
        return fail(error,
                    "%s is not the certificate of %s: restore both, or remove both for a "
                    "new CA",
                    path, key_path);
    return true;
}

void authority_clear(struct authority *authority)
{
    g_clear_pointer(&authority->certificate, X509_free);
    g_clear_pointer(&authority->key, EVP_PKEY_free);
}
