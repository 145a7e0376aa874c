/* Calls that connect and sign in as needed, and try a route's addresses in turn. */
#include <string.h>

#include "client/lib/client.h"

static int prepare(struct ss_route *route, int64_t deadline, struct slurmstatus_error *error)
{
    if (!route->channel && ss_connect(route, error) < 0)
        return -1;
    if (ss_uses_login(route) && !route->login_token)
        return ss_login(route, deadline, error);
    return 0;
}

/* Of several failures, the first is the one to show, unless it was only that nothing listens. */
static void note_failure(struct slurmstatus_error *shown, const struct slurmstatus_error *failure)
{
    bool says_more =
        failure->code != SLURMSTATUS_UNREACHABLE ||
        (strstr(failure->message, "served by uid") && shown->code == SLURMSTATUS_UNREACHABLE);
    if (shown->code == SLURMSTATUS_OK || says_more)
        *shown = *failure;
}

void *ss_call(struct ss_route *route, const char *method, const void *request,
              const ProtobufCMessageDescriptor *reply, int64_t deadline,
              struct slurmstatus_error *error)
{
    struct slurmstatus_error failure;
    error->code = SLURMSTATUS_OK;
    for (size_t untried = route->address_count; untried;) {
        bool is_reused = route->channel;
        if (prepare(route, deadline, &failure) == 0) {
            void *message = ss_call_once(route, method, request, reply, deadline, NULL, &failure);
            if (message)
                return message;
        }
        /* A connection or a credential from an earlier call may have lapsed since. */
        if (is_reused && (failure.code == SLURMSTATUS_UNREACHABLE ||
                          (failure.code == SLURMSTATUS_DENIED && route->socket < 0))) {
            ss_disconnect(route);
            continue;
        }
        note_failure(error, &failure);
        /* Another relay may be able to tell; a personal proxy would only add load. */
        bool ask_another = failure.code == SLURMSTATUS_UNAVAILABLE && route->address_count > 1 &&
                           !route->is_discovered;
        if (failure.code != SLURMSTATUS_UNREACHABLE && !ask_another)
            break;
        ss_move_on(route);
        untried--;
    }
    return NULL;
}

struct ss_stream *ss_stream_open(struct ss_route *route, const char *method, const void *request,
                                 const ProtobufCMessageDescriptor *reply, int64_t deadline,
                                 struct slurmstatus_error *error)
{
    if (!ss_is_connected(route))
        ss_disconnect(route);
    error->code = SLURMSTATUS_OK;
    for (size_t untried = route->address_count; untried; untried--) {
        struct slurmstatus_error failure;
        if (prepare(route, deadline, &failure) == 0)
            return ss_stream_start(route, method, request, reply, SS_NEVER, error);
        note_failure(error, &failure);
        if (failure.code != SLURMSTATUS_UNREACHABLE)
            break;
        ss_move_on(route);
    }
    return NULL;
}
