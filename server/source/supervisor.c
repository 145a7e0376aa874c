#include "server/source/supervisor.h"

#include "server/log.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool spawn(char *role, int socket_fd, pid_t *pid, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return false;
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *path = g_canonicalize_filename("../libexec/slurm-statusd-worker", folder);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (socket_fd >= 0)
        posix_spawn_file_actions_adddup2(&actions, socket_fd, WORKER_SOCKET_FD);
    int code = posix_spawn(pid, path, &actions, NULL, (char *[]){path, role, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code == 0 ||
           fail(error, "cannot run %s: %s; install it, or give --upstream to be a relay", path,
                g_strerror(code));
}

bool supervisor_start(struct supervisor *supervisor, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail(error, "cannot make a socket pair: %s", g_strerror(errno));
    bool started = spawn("supervise", ends[1], &supervisor->pid, error);
    close(ends[1]);
    supervisor->socket = ends[0];
    return started;
}

void supervisor_stop(struct supervisor *supervisor)
{
    close(supervisor->socket);
    waitpid(supervisor->pid, NULL, 0);
}

int supervisor_new_worker(const struct supervisor *supervisor, enum slurm_daemon daemon)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    uint8_t slot = daemon;
    union {
        char bytes[CMSG_SPACE(sizeof(int))];
        struct cmsghdr head;
    } control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&slot, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    control.head.cmsg_level = SOL_SOCKET;
    control.head.cmsg_type = SCM_RIGHTS;
    control.head.cmsg_len = CMSG_LEN(sizeof(int));
    memcpy(CMSG_DATA(&control.head), &ends[1], sizeof(int));
    int failure = sendmsg(supervisor->socket, &message, MSG_DONTWAIT) == 1 ? 0 : errno;
    close(ends[1]);
    if (!failure)
        return ends[0];
    close(ends[0]);
    errno = failure;
    return -1;
}

enum standing supervisor_standing(void)
{
    pid_t pid;
    int status;
    if (!spawn("standing", -1, &pid, NULL) || waitpid(pid, &status, 0) < 0 || !WIFEXITED(status))
        return STANDING_UNKNOWN;
    int code = WEXITSTATUS(status);
    return code == STANDING_PRIVILEGED || code == STANDING_ORDINARY ? code : STANDING_UNKNOWN;
}
