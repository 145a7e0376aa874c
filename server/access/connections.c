/* Counts connections to the unix socket. gRPC closes them without telling, so one is known to be
 * gone when its descriptor is reused, or is found closed once a limit seems to be reached. */
#include "server/access/state.h"

#include <inttypes.h>
#include <sys/stat.h>

/* A caller who keeps knocking at a limit must not keep the main thread counting. */
#define RECOUNT_PAUSE (100 * MSEC)

static ino_t socket_inode(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static void forget(struct access *access, struct connection *connection)
{
    if (connection->caller)
        caller_take(access, connection->caller, CONNECTIONS, -1, NULL);
    connection->caller = NULL;
}

/* Of one caller, or with NULL of all. */
static void recount(struct access *access, struct caller *caller)
{
    usec_t *next = caller ? &caller->next_recount : &access->next_recount;
    if (clock_now() < *next)
        return;
    unsigned open = 0, closed = 0;
    for (unsigned fd = 0; fd < access->connections->len; fd++) {
        struct connection *connection = &g_array_index(access->connections, struct connection, fd);
        if (!connection->caller || (caller && connection->caller != caller))
            continue;
        if (socket_inode(fd) == connection->inode) {
            open++;
        } else {
            closed++;
            pthread_mutex_lock(&access->lock);
            forget(access, connection);
            pthread_mutex_unlock(&access->lock);
        }
    }
    if (closed * 8 < open)
        *next = clock_now() + RECOUNT_PAUSE;
}

const char *access_admit_connection(struct access *access, uid_t uid, int fd)
{
    static char refusal[96];
    if ((unsigned)fd >= access->connections->len)
        g_array_set_size(access->connections, fd + 1);
    struct connection *connection = &g_array_index(access->connections, struct connection, fd);

    pthread_mutex_lock(&access->lock);
    forget(access, connection);
    struct caller *caller = caller_get(access, uid);
    bool all_full = access->held[CONNECTIONS] >= access_settings.overall[CONNECTIONS];
    bool own_full = uid != 0 && caller->held[CONNECTIONS] >= access_settings.per_user[CONNECTIONS];
    pthread_mutex_unlock(&access->lock);
    if (all_full || own_full)
        recount(access, all_full ? NULL : caller);

    int64_t limit;
    pthread_mutex_lock(&access->lock);
    const char *reached = caller_take(access, caller, CONNECTIONS, 1, &limit);
    pthread_mutex_unlock(&access->lock);
    if (!reached) {
        *connection = (struct connection){caller, socket_inode(fd)};
        return NULL;
    }
    g_snprintf(refusal, sizeof refusal, "the limit %s (%" PRId64 ") is reached", reached, limit);
    return refusal;
}
