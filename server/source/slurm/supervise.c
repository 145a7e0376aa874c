#include "cache/cluster.h"
#include "server/source/frames.h"
#include "server/source/slurm/roles.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void end_worker(pid_t pid)
{
    if (pid > 0 && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
}

/* The program is loaded anew, so that a worker picks up an upgraded libslurm. */
static pid_t start_worker(char *path, enum slurm_daemon daemon, int socket_fd)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(socket_fd, WORKER_SOCKET_FD);
    execv(path, (char *[]){path, (char *)slurm_daemon_name(daemon), NULL});
    perror(path);
    _exit(1);
}

/* Returns the descriptor, or -1 once the daemon has gone or says anything else. */
static int receive_order(uint8_t *daemon)
{
    union {
        char bytes[CMSG_SPACE(sizeof(int))];
        struct cmsghdr head;
    } control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){daemon, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int fd = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(WORKER_SOCKET_FD, &message, MSG_CMSG_CLOEXEC)) == 1 &&
        control.head.cmsg_type == SCM_RIGHTS && *daemon < SLURM_DAEMONS)
        memcpy(&fd, CMSG_DATA(&control.head), sizeof fd);
    return fd;
}

int supervise(char *path)
{
    pid_t workers[SLURM_DAEMONS] = {0};
    uint8_t daemon = 0;
    for (int fd; (fd = receive_order(&daemon)) >= 0; close(fd)) {
        end_worker(workers[daemon]);
        workers[daemon] = start_worker(path, daemon, fd);
    }
    for (int i = 0; i < SLURM_DAEMONS; i++)
        end_worker(workers[i]);
    return 0;
}
