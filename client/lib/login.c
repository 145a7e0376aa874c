/* Proves the user's identity over TLS with MUNGE. The credential names the server's certificate
 * and a nonce, and only the server's uid can decode it, so it is of no use anywhere else. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <munge.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include "client/lib/client.h"
#include "slurmstatus/v1/auth.pb-c.h"

#define OTHER_IDENTITIES "set SLURM_STATUS_TOKEN (see `statusctl token`) or a client certificate"
#define CREDENTIAL_TTL_SECONDS 60

/* libmunge is loaded on first use: laptops and containers lack it. */
#define MUNGE(library, function) ((__typeof__(&function))dlsym(library, #function))

bool ss_uses_login(const struct ss_route *route)
{
    return route->socket < 0 && !route->client->token && !route->cert;
}

/* NULL for MUNGE's default. */
static const char *munge_socket(char buffer[PATH_MAX])
{
    const char *chosen = ss_env("SLURM_STATUS_MUNGE_SOCKET");
    if (chosen)
        return chosen;
    const char *conf = ss_env("SLURM_CONF");
    if (!ss_slurm_conf_value(conf ? conf : "/etc/slurm/slurm.conf", "AuthInfo", buffer, PATH_MAX))
        return NULL;
    for (char *option; (option = strsep(&buffer, ","));) {
        if (strncmp(option, "socket=", 7) == 0)
            return option + 7;
        if (*option == '/')
            return option;
    }
    return NULL;
}

static char *encode(const char *payload, uid_t reader, struct slurmstatus_error *error)
{
    void *library = dlopen("libmunge.so.2", RTLD_NOW | RTLD_NODELETE);
    if (!library) {
        ss_fail(error, SLURMSTATUS_DENIED, "MUNGE is not installed here; " OTHER_IDENTITIES);
        return NULL;
    }
    char buffer[PATH_MAX];
    const char *socket = munge_socket(buffer);
    char *credential = NULL;
    munge_ctx_t context = MUNGE(library, munge_ctx_create)();
    __auto_type set = MUNGE(library, munge_ctx_set);
    if (!context)
        ss_out_of_memory(error);
    else if ((socket && set(context, MUNGE_OPT_SOCKET, socket)) ||
             set(context, MUNGE_OPT_UID_RESTRICTION, reader) ||
             set(context, MUNGE_OPT_TTL, CREDENTIAL_TTL_SECONDS) ||
             MUNGE(library, munge_encode)(&credential, context, payload, (int)strlen(payload)))
        ss_fail(error, SLURMSTATUS_UNAVAILABLE,
                "cannot sign in through MUNGE: %s; start munged, or " OTHER_IDENTITIES,
                MUNGE(library, munge_ctx_strerror)(context));
    MUNGE(library, munge_ctx_destroy)(context);
    dlclose(library);
    return credential;
}

static bool fingerprint(const char *pem, char hex[2 * SHA256_DIGEST_LENGTH + 1])
{
    BIO *text = pem ? BIO_new_mem_buf(pem, -1) : NULL;
    X509 *certificate = text ? PEM_read_bio_X509(text, NULL, NULL, NULL) : NULL;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    bool done = certificate && X509_digest(certificate, EVP_sha256(), digest, NULL);
    for (size_t i = 0; done && i < sizeof digest; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    X509_free(certificate);
    BIO_free(text);
    return done;
}

static char *answer_challenge(struct ss_route *route, int64_t deadline,
                              struct slurmstatus_error *error)
{
    PB(GetChallengeRequest) request = PB_INIT(GET_CHALLENGE_REQUEST);
    char *certificate = NULL;
    PB(GetChallengeResponse) *challenge =
        ss_call_once(route, SS_METHOD("AuthService", "GetChallenge"), &request,
                     &PB_FN(get_challenge_response__descriptor), deadline, &certificate, error);
    if (!challenge)
        return NULL;
    char hex[2 * SHA256_DIGEST_LENGTH + 1];
    char *credential = NULL;
    if (fingerprint(certificate, hex)) {
        char payload[1024];
        snprintf(payload, sizeof payload, "slurm-status-login:%s:%s", hex, challenge->nonce);
        credential = encode(payload, challenge->uid, error);
    } else {
        ss_fail(error, SLURMSTATUS_INTERNAL, "cannot read the proxy's certificate");
    }
    free(certificate);
    ss_free(challenge);
    return credential;
}

static int exchange(struct ss_route *route, int64_t deadline, struct slurmstatus_error *error)
{
    PB(ExchangeMungeRequest) request = PB_INIT(EXCHANGE_MUNGE_REQUEST);
    request.credential = answer_challenge(route, deadline, error);
    if (!request.credential)
        return -1;
    PB(ExchangeMungeResponse) *reply =
        ss_call_once(route, SS_METHOD("AuthService", "ExchangeMunge"), &request,
                     &PB_FN(exchange_munge_response__descriptor), deadline, NULL, error);
    free(request.credential);
    if (!reply)
        return -1;
    route->login_token = strndup(reply->token, strspn(reply->token, "0123456789._~+/=-"
                                                                    "abcdefghijklmnopqrstuvwxyz"
                                                                    "ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
    ss_free(reply);
    return route->login_token ? 0 : ss_out_of_memory(error);
}

int ss_login(struct ss_route *route, int64_t deadline, struct slurmstatus_error *error)
{
    if (exchange(route, deadline, error) == 0)
        return 0;
    if (error->code != SLURMSTATUS_DENIED)
        return -1;
    /* The server may have restarted, or renewed its certificate, in the middle. */
    ss_disconnect(route);
    return ss_connect(route, error) < 0 ? -1 : exchange(route, deadline, error);
}
