/* Keys and certificates: reading and writing them, and making keys. Any thread. */
#ifndef SLURM_STATUS_PKI_H
#define SLURM_STATUS_PKI_H

#include <glib.h>
#include <openssl/x509.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)

/* The first certificate or key in PEM text, or NULL. */
X509 *pki_parse_certificate(const char *pem);
EVP_PKEY *pki_parse_key(const char *pem);

/* Free the results with g_free(). */
char *pki_certificate_pem(X509 *certificate);
char *pki_key_pem(EVP_PKEY *key);
char *pki_sha256(X509 *certificate);
char *pki_common_name(X509 *certificate); /* NULL unless there is exactly one, and it is text */

/* In seconds since the epoch. */
int64_t pki_expiry(X509 *certificate);

/* `type` is EVP_PKEY_EC or EVP_PKEY_ED25519. */
EVP_PKEY *pki_new_key(int type);
EVP_PKEY *pki_read_key(const char *path, GError **error);

/* False for a file that cannot be reached, which must not be made anew. */
bool pki_is_missing(const char *path);

/* Reads the key, or where there is no such file makes one that only its owner may read. */
EVP_PKEY *pki_keep_key(const char *path, int type, GError **error);

/* Replaces the file in one step. `mode` applies whatever the umask. */
bool pki_write(const char *path, const char *text, mode_t mode, GError **error);

#endif
