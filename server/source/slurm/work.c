#include "cache/pack.h"
#include "server/source/frames.h"
#include "server/source/slurm/accounting.h"
#include "server/source/slurm/roles.h"

#include <assert.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define LARGEST_REQUEST (64 << 20)
#define IDLE_MS 3000

static const struct operation *operations[32];

void operation_register(const struct operation *operation)
{
    size_t count = 0;
    while (operations[count])
        count++;
    assert(count + 1 < G_N_ELEMENTS(operations));
    operations[count] = operation;
}

static int64_t microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void send_frame(enum frame_kind kind, const void *body, size_t size)
{
    struct frame_head head = {kind, (uint32_t)size};
    struct iovec pieces[] = {{&head, sizeof head}, {(void *)body, size}};
    if (sendmsg(WORKER_SOCKET_FD, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, 0) !=
        (ssize_t)(sizeof head + size))
        _exit(EXIT_SUCCESS);
}

static void receive(void *into, size_t size)
{
    if (recv(WORKER_SOCKET_FD, into, size, MSG_WAITALL) != (ssize_t)size)
        _exit(EXIT_SUCCESS);
}

void work_flush(struct work *work)
{
    int64_t began = microseconds(CLOCK_MONOTONIC);
    if (work->reply->len)
        send_frame(FRAME_PART, work->reply->data, work->reply->len);
    g_byte_array_set_size(work->reply, 0);
    g_string_chunk_clear(work->strings);
    work->flushing += microseconds(CLOCK_MONOTONIC) - began;
}

void work_reply(struct work *work, const ProtobufCMessage *message)
{
    pack_fields(work->reply, message);
}

char *work_text(struct work *work, const char *text)
{
    if (!text || g_utf8_validate(text, -1, NULL))
        return (char *)(text ? text : "");
    g_autofree char *repaired = g_utf8_make_valid(text, -1);
    return g_string_chunk_insert(work->strings, repaired);
}

char *cluster_name(void)
{
    return slurm_conf.cluster_name;
}

/* Slurm numbers its errors in blocks. These are the ones in which no request is at fault. */
static bool is_outage(int code)
{
    if (code == EINVAL || code == EPERM || code == EACCES || code == ENOTSUP || code == EFBIG)
        return false;
    return code < ESLURM_INVALID_PARTITION_NAME || code == ESLURM_IN_STANDBY_MODE ||
           (code >= SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT - 4 && code <= ESLURM_DB_CONNECTION);
}

static struct work_report run(const char *name, struct span request)
{
    struct work work = {request, g_byte_array_new(), g_string_chunk_new(4096)};
    struct work_report report = {0};
    int64_t idle = microseconds(CLOCK_MONOTONIC) - microseconds(CLOCK_THREAD_CPUTIME_ID);
    int code = ENOTSUP;
    errno = 0;
    for (const struct operation **operation = operations; *operation; operation++)
        if (strcmp((*operation)->name, name) == 0)
            code = (*operation)->run(&work);
    report.waited = microseconds(CLOCK_MONOTONIC) - microseconds(CLOCK_THREAD_CPUTIME_ID) - idle -
                    work.flushing;
    report.calls = code ? MAX(work.calls, 1) : work.calls;
    report.records = work.records;
    report.outage = code && is_outage(code);
    if (code)
        g_strlcpy(report.error, slurm_strerror(code), sizeof report.error);
    else
        work_flush(&work);
    g_byte_array_unref(work.reply);
    g_string_chunk_free(work.strings);
    return report;
}

int work(void)
{
    /* Loads that follow closely reuse their memory, which is given back once they stop. */
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    setsockopt(WORKER_SOCKET_FD, SOL_SOCKET, SO_SNDBUF, &(int){1 << 20}, sizeof(int));
    setenv("SLURM_BITSTR_LEN", "0", 1);
    slurm_init(NULL);
    for (;;) {
        struct frame_head head;
        if (poll(&(struct pollfd){WORKER_SOCKET_FD, POLLIN}, 1, IDLE_MS) == 0)
            malloc_trim(0);
        receive(&head, sizeof head);
        if (head.size == 0 || head.size > LARGEST_REQUEST)
            return EXIT_FAILURE;
        g_autofree char *body = g_malloc0(head.size + 1);
        receive(body, head.size);
        size_t name_size = MIN(strlen(body) + 1, head.size);
        struct work_report report =
            run(body, (struct span){(uint8_t *)body + name_size, head.size - name_size});
        send_frame(FRAME_REPORT, &report, sizeof report);
        accounting_end_transaction(report.outage);
        if (report.records > 50000)
            malloc_trim(0);
    }
}
