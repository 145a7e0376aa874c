/* AuthService: tokens for a MUNGE credential, or for a caller who is already known. */
#include "server/access/munged.h"
#include "server/access/state.h"
#include "server/access/tls.h"
#include "slurmstatus/v1/auth.pb-c.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_LIFETIME_SECONDS 3600
#define MUNGE_PATIENCE (5 * SECOND)
#define MAX_CREDENTIAL_LENGTH 1024
#define PAYLOAD_PREFIX "slurm-status-login"

struct login {
    struct task task;
    struct call *call; /* NULL once answered */
    struct event *timeout;
    char *credential, *socket;
    munge_err_t result;
    char *payload; /* NULL unless it is text */
    uid_t uid, restriction;
};

static int64_t default_lifetime(void)
{
    return MIN(DEFAULT_LIFETIME_SECONDS, access_settings.token_lifetime / SECOND);
}

static void get_challenge(struct call *call)
{
    PB(GetChallengeResponse) reply = PB_INIT(GET_CHALLENGE_RESPONSE);
    reply.uid = call->service->uid;
    reply.nonce = call->service->access->nonce;
    call_reply(call, &reply.base);
}

static void decode(struct task *task)
{
    struct login *login = (struct login *)task;
    munge_ctx_t context = munge_context_for(login->socket);
    void *payload = NULL;
    int size = 0;
    login->result = munge_decode(login->credential, context, &payload, &size, &login->uid, NULL);
    login->restriction = MUNGE_UID_ANY;
    munge_ctx_get(context, MUNGE_OPT_UID_RESTRICTION, &login->restriction);
    if (payload && g_utf8_validate(payload, size, NULL))
        login->payload = g_strndup(payload, size);
    free(payload);
    munge_ctx_destroy(context);
}

static enum verdict judge(const struct access *access, const struct login *login,
                          struct refusal *refusal)
{
    if (login->result == EMUNGE_SOCKET || login->result == EMUNGE_TIMEOUT)
        return refuse(refusal, CALL_UNAVAILABLE, "the server cannot reach its munged: %s",
                      munge_strerror(login->result));
    if (login->result != EMUNGE_SUCCESS)
        return refuse(refusal, CALL_UNAUTHENTICATED, "MUNGE refused the credential: %s",
                      munge_strerror(login->result));
    g_auto(GStrv) parts = g_strsplit(login->payload ? login->payload : "", ":", 3);
    if (g_strv_length(parts) != 3 || !g_str_equal(parts[0], PAYLOAD_PREFIX))
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "the MUNGE credential was not made for slurm-statusd");
    if (login->restriction != access->service->uid)
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "the MUNGE credential must be restricted to uid %u", access->service->uid);
    if (!access->tls || !tls_has_served(access->tls, parts[1]))
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "the MUNGE credential was made for a server with another TLS certificate");
    if (!g_str_equal(parts[2], access->nonce))
        return refuse(refusal, CALL_UNAUTHENTICATED,
                      "the MUNGE credential answers the challenge of another server process");
    if (!serves_user(access, login->uid))
        return refuse(refusal, CALL_PERMISSION_DENIED,
                      "this is a personal proxy, which serves only uid %u", access->service->uid);
    return VERDICT_YES;
}

static struct call *take_call(struct login *login)
{
    g_clear_pointer(&login->timeout, event_free);
    return g_steal_pointer(&login->call);
}

static void answer_login(struct task *task)
{
    struct login *login = (struct login *)task;
    struct call *call = take_call(login);
    if (!call)
        return;
    struct access *access = call->service->access;
    struct refusal refusal;
    if (judge(access, login, &refusal) != VERDICT_YES) {
        call_fail(call, refusal.status, "%s", refusal.text);
        return;
    }
    struct claims claims = {login->uid, time(NULL) + default_lifetime()};
    g_autofree char *token = token_sign(access->token_key, &claims);
    g_autofree char *user = g_strdup_printf("%u", login->uid);
    PB(ExchangeMungeResponse) reply = PB_INIT(EXCHANGE_MUNGE_RESPONSE);
    reply.token = token;
    reply.lifetime_seconds = default_lifetime();
    reply.user = user;
    call_reply(call, &reply.base);
}

static void give_up(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short events, void *context)
{
    call_fail(take_call(context), CALL_UNAVAILABLE, "the server's munged does not answer");
}

static void free_login(struct task *task)
{
    struct login *login = (struct login *)task;
    g_free(login->credential);
    g_free(login->socket);
    g_free(login->payload);
    g_free(login);
}

static void exchange_munge(struct call *call)
{
    const PB(ExchangeMungeRequest) *request = (const void *)call->request;
    struct access *access = call->service->access;
    if (call->request_size > MAX_CREDENTIAL_LENGTH) {
        call_fail(call, CALL_UNAUTHENTICATED, "the MUNGE credential is longer than %d bytes",
                  MAX_CREDENTIAL_LENGTH);
        return;
    }
    struct login *login = g_new(struct login, 1);
    *login = (struct login){{decode, answer_login, free_login},
                            call,
                            .credential = g_strdup(request->credential),
                            .socket = g_strdup(access->munge_socket)};
    if (!offload_submit(access->logins, &login->task)) {
        call_fail(call, CALL_UNAVAILABLE, "too many MUNGE logins are waiting");
        return;
    }
    login->timeout = evtimer_new(call->service->loop, give_up, login);
    timer_set(login->timeout, MUNGE_PATIENCE);
}

static void issue_token(struct call *call)
{
    const PB(IssueTokenRequest) *request = (const void *)call->request;
    const struct identity *identity = admission_identity(call);
    int64_t longest = access_settings.token_lifetime / SECOND;
    int64_t lifetime = request->lifetime_seconds ? request->lifetime_seconds : default_lifetime();
    if (lifetime > longest) {
        call_fail(call, CALL_INVALID_ARGUMENT,
                  "the limit token-lifetime allows at most %" PRId64 " seconds", longest);
        return;
    }
    if (identity->role == ROLE_RELAY && !call->credentials.local) {
        call_fail(call, CALL_PERMISSION_DENIED, "a relay's certificate stands for no user");
        return;
    }
    int64_t now = time(NULL);
    struct claims claims = {identity->uid, MIN(now + lifetime, identity->expiry),
                            identity->role == ROLE_UNPRIVILEGED};
    g_autofree char *token = token_sign(call->service->access->token_key, &claims);
    PB(IssueTokenResponse) reply = PB_INIT(ISSUE_TOKEN_RESPONSE);
    reply.token = token;
    reply.lifetime_seconds = MAX(claims.expiry - now, 0);
    reply.user = (char *)call->view->user;
    reply.expire_time = claims.expiry;
    call_reply(call, &reply.base);
}

struct method login_methods[] = {
    {.path = "/slurmstatus.v1.AuthService/GetChallenge",
     .request = &PB_FN(get_challenge_request__descriptor),
     .response = &PB_FN(get_challenge_response__descriptor),
     .anonymous = true,
     .any_thread = true,
     .run = get_challenge},
    {.path = "/slurmstatus.v1.AuthService/ExchangeMunge",
     .request = &PB_FN(exchange_munge_request__descriptor),
     .response = &PB_FN(exchange_munge_response__descriptor),
     .anonymous = true,
     .run = exchange_munge},
    {.path = "/slurmstatus.v1.AuthService/IssueToken",
     .request = &PB_FN(issue_token_request__descriptor),
     .response = &PB_FN(issue_token_response__descriptor),
     .any_thread = true,
     .run = issue_token},
    {0},
};
