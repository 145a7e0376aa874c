#include "server/rpc/refusals.h"

#include "server/rpc/sockets.h"
#include "server/service.h"

#include <fcntl.h>
#include <grpc/support/alloc.h>
#include <sys/socket.h>
#include <unistd.h>

#define MOST_REFUSED 32
#define GRACE (3 * SECOND)

struct refused {
    int fd;
    ino_t inode;
    usec_t until;
    const char *cause;
    char peer[96];
};

static struct refused refused[MOST_REFUSED];
static atomic_uint count; /* changes under the lock */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_open(const struct refused *connection)
{
    return socket_inode(connection->fd) == connection->inode;
}

static void forget(unsigned index)
{
    refused[index] = refused[--count];
}

bool refusals_note(int fd, const char *peer, const char *cause)
{
    if (!cause && count == 0)
        return true;
    pthread_mutex_lock(&lock);
    /* One that had this descriptor, or this address and port, has gone. */
    for (unsigned i = count; i-- > 0;)
        if (refused[i].fd == fd || g_strcmp0(refused[i].peer, peer) == 0)
            forget(i);
    bool explained = cause && count < MOST_REFUSED;
    if (explained) {
        struct refused *added = &refused[count++];
        *added = (struct refused){fd, socket_inode(fd), clock_now() + GRACE, cause};
        g_strlcpy(added->peer, peer ? peer : "", sizeof added->peer);
    }
    pthread_mutex_unlock(&lock);
    return !cause || explained;
}

const char *refusal_of(grpc_call *call)
{
    if (count == 0)
        return NULL;
    char *uri = grpc_call_get_peer(call);
    const char *colon = strchr(uri, ':');
    g_autofree char *peer = colon ? g_uri_unescape_string(colon + 1, NULL) : NULL;
    gpr_free(uri);
    const char *cause = NULL;
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; peer && !cause && i < count; i++)
        if (g_str_equal(refused[i].peer, peer))
            cause = refused[i].cause;
    pthread_mutex_unlock(&lock);
    return cause;
}

/* Through a copy, since gRPC may close the descriptor and reuse its number at any time. */
static void hang_up(const struct refused *connection)
{
    int copy = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    if (socket_inode(copy) == connection->inode)
        shutdown(copy, SHUT_RDWR);
    close(copy);
}

void refusals_hang_up(void)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = count; i-- > 0;) {
        if (!is_open(&refused[i]))
            forget(i);
        else if (clock_now() >= refused[i].until)
            hang_up(&refused[i]);
    }
    pthread_mutex_unlock(&lock);
}
