/* slurm-statusd-hook [--socket PATH] [PROGRAM [ARGUMENT]...]
 *
 * For JobCompType=jobcomp/script: tells the proxy that a job has ended, then runs the site's own
 * PROGRAM, if any. It never waits for the proxy and never fails because of it. */
#include "server/paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void send_hint(const char *socket_path)
{
    const char *job = getenv("JOBID");
    const char *array = getenv("ARRAYJOBID");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char hint[32];
    int fd = job ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;
    if (fd < 0)
        return;
    snprintf(address.sun_path, sizeof address.sun_path, "%s" HOOK_SUFFIX, socket_path);
    snprintf(hint, sizeof hint, "%s %s", job, array ? array : "0");
    sendto(fd, hint, strlen(hint), MSG_DONTWAIT, (const struct sockaddr *)&address, sizeof address);
}

int main(int argc, char **argv)
{
    const char *socket_path = SITE_SOCKET;
    char **program = argv + 1;
    if (argc > 2 && strcmp(argv[1], "--socket") == 0) {
        socket_path = argv[2];
        program += 2;
    }
    send_hint(socket_path);
    if (!*program)
        return EXIT_SUCCESS;
    execv(*program, program);
    perror(*program);
    return EXIT_FAILURE;
}
