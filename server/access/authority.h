/* The generated CA, and the certificates that it signs. */
#ifndef SLURM_STATUS_AUTHORITY_H
#define SLURM_STATUS_AUTHORITY_H

#include "cache/clock.h"
#include "server/access/pki.h"

/* A CA whose key is thrown away, for TLS libraries that cannot be told to trust nobody. */
char *authority_barren_pem(void);

/* The CA that lives in the state folder, as ca.pem and ca.key. */
struct authority {
    X509 *certificate;
    EVP_PKEY *key;
};

/* Reads it, making it first if need be. Clear it afterwards, even on failure. */
bool authority_open(struct authority *authority, const char *state_dir, GError **error);
void authority_clear(struct authority *authority);

/* Extends a CA that is near its end. The key stays, so all that it signed stays valid. */
bool authority_renew(struct authority *authority, const char *state_dir, GError **error);

/* A server's certificate for `hosts` (NULL-terminated), or with NULL a client's. Neither can be
 * used as the other. */
X509 *authority_sign(const struct authority *authority, EVP_PKEY *key, const char *name,
                     char *const *hosts, usec_t lifetime, GError **error);

#endif
