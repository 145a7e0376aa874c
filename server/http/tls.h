/* OpenSSL's view of the daemon's TLS identity. */
#ifndef SLURM_STATUS_HTTP_TLS_H
#define SLURM_STATUS_HTTP_TLS_H

#include "server/service.h"

#include <openssl/ssl.h>

struct tls {
    SSL_CTX *context;
    unsigned generation;
};

/* Replaces `context` if the identity has changed. A failure keeps the previous one. */
bool tls_update(struct tls *tls, struct access *access, GError **error);

/* The verified client certificate as PEM in a new GRefString, or NULL. */
char *tls_peer_pem(const SSL *ssl);

#endif
