/* From what a transport knows of a caller to a uid and a role. */
#include "server/access/pki.h"
#include "server/access/state.h"

#define MAX_PROOFS 100000
#define HASHED_TAIL 72

enum holder {
    HOLDER_USER,
    HOLDER_RELAY,
    HOLDER_PORTAL,
    HOLDER_OPERATOR_PORTAL,
};

/* What a token or a certificate was found to say. */
struct proof {
    struct claims claims; /* of a certificate, only the expiry */
    enum holder holder;
    char name[]; /* of a certificate */
};

/* Both kinds of text end with a signature, which tells them apart well enough. */
static guint hash_tail(const void *key)
{
    size_t length = strlen(key);
    return g_str_hash((const char *)key + (length > HASHED_TAIL ? length - HASHED_TAIL : 0));
}

GHashTable *proofs_new(void)
{
    return g_hash_table_new_full(hash_tail, g_str_equal, g_free, g_free);
}

static void remember(GHashTable *proofs, const char *text, struct proof *proof)
{
    if (g_hash_table_size(proofs) >= MAX_PROOFS)
        g_hash_table_remove_all(proofs);
    g_hash_table_insert(proofs, g_strdup(text), proof);
}

enum verdict refuse(struct refusal *refusal, enum call_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    refusal->status = status;
    g_vsnprintf(refusal->text, sizeof refusal->text, format, arguments);
    va_end(arguments);
    return VERDICT_NO;
}

static const struct proof *check_token(struct access *access, const char *token)
{
    struct proof *proof = g_hash_table_lookup(access->tokens, token);
    if (proof)
        return proof;
    g_autoptr(EVP_PKEY) origin_key = access->origin_key;
    if (origin_key)
        EVP_PKEY_up_ref(origin_key);
    struct claims claims;
    pthread_mutex_unlock(&access->lock);
    bool own = token_verify(access->token_key, token, &claims);
    bool origins = !own && origin_key && token_verify(origin_key, token, &claims);
    pthread_mutex_lock(&access->lock);
    if (!own && !(origins && origin_key == access->origin_key))
        return NULL;
    proof = g_new0(struct proof, 1);
    proof->claims = claims;
    remember(access->tokens, token, proof);
    return proof;
}

static enum verdict identify_token(struct access *access, const char *header,
                                   struct identity *identity, struct refusal *refusal)
{
    static const char scheme[] = "Bearer ";
    if (g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "the authorization header must be \"Bearer TOKEN\"");
    const char *token = header + strlen(scheme);
    bool key_awaited = feed_is_awaited(access, FEED_ORIGIN_KEY);
    const struct proof *proof = check_token(access, token + strspn(token, " "));
    if (!proof) {
        if (access->service->mode == MODE_RELAY && !access->origin_key)
            refuse(refusal, CALL_UNAVAILABLE,
                   "cannot check the token: this relay has not reached its origin yet");
        else
            refuse(refusal, CALL_UNAUTHENTICATED,
                   "the token is damaged or was not issued by this server");
        return key_awaited ? VERDICT_LATER : VERDICT_NO;
    }
    const struct claims *claims = &proof->claims;
    if (time(NULL) >= claims->expiry)
        return refuse(refusal, CALL_UNAUTHENTICATED, "the token has expired");
    *identity = (struct identity){claims->uid, claims->unprivileged ? ROLE_UNPRIVILEGED : ROLE_USER,
                                  claims->expiry};
    return VERDICT_YES;
}

static bool is_enrolled(char **names, const char *name)
{
    return names && g_strv_contains((const char *const *)names, name);
}

static struct proof *read_certificate(const char *pem)
{
    g_autoptr(X509) certificate = pki_parse_certificate(pem);
    g_autofree char *name = certificate ? pki_common_name(certificate) : NULL;
    if (!name)
        return NULL;
    size_t size = strlen(name) + 1;
    struct proof *proof = g_malloc0(sizeof *proof + size);
    memcpy(proof->name, name, size);
    proof->claims.expiry = pki_expiry(certificate);
    if (is_enrolled(access_settings.relays, name))
        proof->holder = HOLDER_RELAY;
    else if (is_enrolled(access_settings.operator_portals, name))
        proof->holder = HOLDER_OPERATOR_PORTAL;
    else if (is_enrolled(access_settings.portals, name))
        proof->holder = HOLDER_PORTAL;
    return proof;
}

static const struct proof *check_certificate(struct access *access, const char *pem)
{
    struct proof *proof = g_hash_table_lookup(access->certificates, pem);
    if (proof)
        return proof;
    pthread_mutex_unlock(&access->lock);
    proof = read_certificate(pem);
    pthread_mutex_lock(&access->lock);
    if (proof)
        remember(access->certificates, pem, proof);
    return proof;
}

static enum verdict refuse_acting(struct refusal *refusal)
{
    return refuse(refusal, CALL_PERMISSION_DENIED,
                  "only a certificate that is listed in `portals` may send slurm-status-user");
}

static enum verdict identify_certificate(struct access *access, const struct credentials *given,
                                         struct identity *identity, struct refusal *refusal)
{
    const struct proof *proof = check_certificate(access, given->certificate);
    if (!proof)
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "the client certificate must have one common name: the user's");
    if (time(NULL) >= proof->claims.expiry)
        return refuse(refusal, CALL_UNAUTHENTICATED, "the client certificate has expired");
    bool is_portal = proof->holder == HOLDER_PORTAL || proof->holder == HOLDER_OPERATOR_PORTAL;
    if (given->act_as && !is_portal)
        return refuse_acting(refusal);
    if (is_portal && !given->act_as)
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "a portal must name its user in the slurm-status-user header");
    identity->expiry = proof->claims.expiry;
    if (proof->holder == HOLDER_RELAY) {
        identity->uid = access->service->uid;
        identity->role = ROLE_RELAY;
        return VERDICT_YES;
    }
    identity->role = proof->holder == HOLDER_PORTAL ? ROLE_UNPRIVILEGED : ROLE_USER;
    const char *name = is_portal ? given->act_as : proof->name;
    switch (name_of_caller(access, name, &identity->uid)) {
    case USER_FOUND:
        return VERDICT_YES;
    case USER_UNKNOWN:
        return refuse(refusal, CALL_UNAUTHENTICATED, "\"%.64s\" is not a user here%s", name,
                      is_portal ? "" : ", nor listed in `relays` or `portals`");
    default:
        refuse(refusal, CALL_UNAVAILABLE, "the user directory does not answer");
        return VERDICT_LATER;
    }
}

bool serves_user(const struct access *access, uid_t uid)
{
    return access->service->mode != MODE_PERSONAL || uid == access->service->uid;
}

/* A token comes first, so that whoever sends one gets that user's view and no more. */
static enum verdict identify_any(struct access *access, const struct credentials *given,
                                 struct identity *identity, struct refusal *refusal)
{
    if (given->certificate && !given->authorization)
        return identify_certificate(access, given, identity, refusal);
    if (given->act_as)
        return refuse_acting(refusal);
    if (given->authorization)
        return identify_token(access, given->authorization, identity, refusal);
    if (!given->local)
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "no credential: log in with MUNGE, or send a token or a client certificate");
    bool trusted = given->peer_uid == 0 || given->peer_uid == access->service->uid;
    *identity = (struct identity){given->peer_uid, trusted ? ROLE_RELAY : ROLE_USER, INT64_MAX};
    return VERDICT_YES;
}

enum verdict identify(struct access *access, const struct credentials *credentials,
                      struct identity *identity, struct refusal *refusal)
{
    enum verdict verdict = identify_any(access, credentials, identity, refusal);
    if (verdict != VERDICT_YES || access->service->mode != MODE_PERSONAL)
        return verdict;
    if (!serves_user(access, identity->uid))
        return refuse(refusal, CALL_PERMISSION_DENIED,
                      "this is a personal proxy, which serves only uid %u", access->service->uid);
    identity->role = ROLE_OWNER;
    return VERDICT_YES;
}
