#include "server/source/hints.h"

#include "server/paths.h"
#include "server/process.h"
#include "server/source/source.h"

#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

struct hints {
    struct service *service;
    struct planner *planner;
    char *path;
    struct event *readable;
};

bool hint_read(const char *text, struct hint *hint)
{
    g_auto(GStrv) words = g_strsplit(text, " ", 2);
    guint64 job, array;
    if (!words[0] || !words[1] ||
        !g_ascii_string_to_unsigned(words[0], 10, 1, UINT32_MAX, &job, NULL))
        return false;
    bool in_array = g_ascii_string_to_unsigned(words[1], 10, 0, UINT32_MAX, &array, NULL);
    *hint = (struct hint){(uint32_t)job, in_array ? (uint32_t)array : 0};
    return true;
}

static void on_readable(evutil_socket_t fd, short what G_GNUC_UNUSED, void *context)
{
    struct hints *hints = context;
    char text[32] = "";
    /* Room for the credentials alone, so the kernel drops any descriptor sent along. */
    union {
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
        struct cmsghdr head;
    } control = {{0}};
    struct msghdr message = {.msg_iov = &(struct iovec){text, sizeof text - 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(fd, &message, MSG_CMSG_CLOEXEC) <= 0 || control.head.cmsg_type != SCM_CREDENTIALS)
        return;
    struct ucred sender;
    memcpy(&sender, CMSG_DATA(&control.head), sizeof sender);
    if (sender.uid != 0 && sender.uid != hints->service->cluster.slurm_uid)
        return;
    struct hint hint;
    if (!hint_read(text, &hint))
        return;
    planner_hint(hints->planner, hint.job, hint.array, clock_now());
    source_wake(hints->service);
}

struct hints *hints_open(struct service *service, struct planner *planner, GError **error)
{
    g_autofree char *path = g_strconcat(service->socket_path, HOOK_SUFFIX, NULL);
    int fd = process_bind(path, SOCK_DGRAM, error);
    if (fd < 0)
        return NULL;
    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    struct hints *hints = g_new0(struct hints, 1);
    *hints = (struct hints){service, planner, g_steal_pointer(&path)};
    hints->readable = event_new(service->loop, fd, EV_READ | EV_PERSIST, on_readable, hints);
    event_add(hints->readable, NULL);
    return hints;
}

void hints_close(struct hints *hints)
{
    int fd = event_get_fd(hints->readable);
    event_free(hints->readable);
    close(fd);
    unlink(hints->path);
    g_free(hints->path);
    g_free(hints);
}
