#include "server/http/tls.h"

#include "server/access/access.h"
#include "server/access/pki.h"
#include "server/log.h"

#include <openssl/err.h>
#include <sys/socket.h>

static bool use_identity(SSL_CTX *context, const struct tls_identity *identity)
{
    g_autoptr(BIO) chain = BIO_new_mem_buf(identity->certificate, -1);
    g_autoptr(X509) leaf = PEM_read_bio_X509(chain, NULL, NULL, NULL);
    g_autoptr(EVP_PKEY) key = pki_parse_key(identity->key);
    if (!leaf || !key || !SSL_CTX_use_cert_and_key(context, leaf, key, NULL, 1))
        return false;
    for (X509 *next; (next = PEM_read_bio_X509(chain, NULL, NULL, NULL)); X509_free(next))
        SSL_CTX_add1_chain_cert(context, next);
    return true;
}

/* Naming the authorities keeps a browser from offering its unrelated certificates. */
static void accept_clients_of(SSL_CTX *context, const char *authorities)
{
    g_autoptr(BIO) text = BIO_new_mem_buf(authorities, -1);
    for (X509 *next; (next = PEM_read_bio_X509(text, NULL, NULL, NULL)); X509_free(next)) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), next);
        SSL_CTX_add_client_CA(context, next);
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
}

/* Someone who typed http:// would otherwise see only a reset connection. */
static void explain_plain_http(const SSL *ssl, int where, int result)
{
    static const char reply[] = "HTTP/1.0 400 Bad Request\r\n"
                                "Content-Type: text/plain\r\nContent-Length: 38\r\n\r\n"
                                "This port speaks HTTPS: use https://.\n";
    if (!(where & SSL_CB_EXIT) || result > 0 ||
        ERR_GET_REASON(ERR_peek_error()) != SSL_R_HTTP_REQUEST)
        return;
    /* Closing with the request unread would discard the reply. */
    char request[8192];
    recv(SSL_get_fd(ssl), request, sizeof request, MSG_DONTWAIT);
    send(SSL_get_fd(ssl), reply, sizeof reply - 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static SSL_CTX *context_new(const struct tls_identity *identity)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || !use_identity(context, identity)) {
        SSL_CTX_free(context);
        return NULL;
    }
    if (identity->client_ca)
        accept_clients_of(context, identity->client_ca);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    /* Without resumption, every connection's certificate is verified afresh. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_info_callback(context, explain_plain_http);
    return context;
}

bool tls_update(struct tls *tls, struct access *access, GError **error)
{
    struct tls_identity identity = {0};
    if (!access_tls_identity(access, &tls->generation, &identity))
        return tls->context || fail(error, "http: there is no TLS certificate");
    SSL_CTX *context = context_new(&identity);
    const char *cause = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    tls_identity_clear(&identity);
    if (!context)
        return fail(error, "http: cannot use the TLS certificate: %s", cause ? cause : "bad PEM");
    SSL_CTX_free(tls->context);
    tls->context = context;
    return true;
}

char *tls_peer_pem(const SSL *ssl)
{
    X509 *peer = SSL_get0_peer_certificate(ssl);
    if (!peer || SSL_get_verify_result(ssl) != X509_V_OK)
        return NULL;
    g_autofree char *pem = pki_certificate_pem(peer);
    return g_ref_string_new(pem);
}
