/* gRPC's C core takes no TLS connection from outside, and has no hook that can refuse one: when a
 * socket mutator fails, the port stops listening. So this accept4() stands in front of libc's. */
#include "server/rpc/accept.h"

#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>
#include <unistd.h>

static __typeof__(accept4) *next_accept;
static uint16_t screened_port;
static bool (*screen)(int fd);

__attribute__((constructor)) static void find_next_accept(void)
{
    next_accept = (__typeof__(accept4) *)dlsym(RTLD_NEXT, "accept4");
}

void accept_screen(uint16_t port, bool (*admit)(int fd))
{
    screened_port = port;
    screen = admit;
}

static bool is_screened(int listener)
{
    _Static_assert(offsetof(struct sockaddr_in, sin_port) ==
                       offsetof(struct sockaddr_in6, sin6_port),
                   "one structure serves both families");
    struct sockaddr_in6 own = {0};
    return screen && getsockname(listener, (void *)&own, &(socklen_t){sizeof own}) == 0 &&
           (own.sin6_family == AF_INET || own.sin6_family == AF_INET6) &&
           ntohs(own.sin6_port) == screened_port;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int accept4(int listener, __SOCKADDR_ARG peer, socklen_t *size, int flags)
{
    if (!is_screened(listener))
        return next_accept(listener, peer, size, flags);
    int fd;
    while ((fd = next_accept(listener, peer, size, flags)) >= 0 && !screen(fd))
        close(fd);
    /* At any other error, such as a lack of descriptors, gRPC 1.51 stops listening for good. */
    if (fd < 0 && errno != EINTR)
        errno = EAGAIN;
    return fd;
}
