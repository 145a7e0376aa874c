/* Tests the way to Slurm, or to a relay's origin. */
#include "server/access/rights.pb-c.h"
#include "server/access/settings.h"
#include "server/address.h"
#include "server/check.h"
#include "server/source/relay/link.h"
#include "server/source/worker.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_SECONDS 15

struct probe {
    struct event_base *loop;
    GByteArray *reply;
    struct work_report report;
};

static void on_part(void *context, struct span bytes)
{
    g_byte_array_append(((struct probe *)context)->reply, bytes.data, bytes.size);
}

static void on_done(void *context, const struct work_report *report)
{
    struct probe *probe = context;
    probe->report = *report;
    event_base_loopbreak(probe->loop);
}

/* Returns the operation's answer, or NULL after reporting the failure with this advice. */
static void *ask(struct service *service, const struct supervisor *supervisor,
                 enum slurm_daemon daemon, const char *advice)
{
    static const struct worker_events events = {on_part, on_done};
    bool controller = daemon == SLURMCTLD;
    g_autoptr(GByteArray) reply = g_byte_array_new();
    struct probe probe = {service->loop, reply};
    struct worker *worker = worker_new(service, supervisor, daemon);
    worker_run(worker, controller ? "rights" : "accounting_rights", (struct span){0},
               PATIENCE_SECONDS * SECOND, &events, &probe);
    event_base_dispatch(service->loop);
    worker_free(worker);
    if (*probe.report.error) {
        check_report(BROKEN, controller ? "slurmctld" : "slurmdbd", "%s; %s", probe.report.error,
                     advice);
        return NULL;
    }
    return protobuf_c_message_unpack(controller ? &rights__controller__descriptor
                                                : &rights__accounting__descriptor,
                                     NULL, reply->len, reply->data);
}

static const char *describe_privacy(bool private_jobs)
{
    return private_jobs ? "it answers, and keeps jobs private" : "it answers, and shows all jobs";
}

static void check_accounting(struct service *service, const struct supervisor *supervisor)
{
    Rights__Accounting *rules =
        ask(service, supervisor, SLURMDBD, "see that `sacct` works for this account on this host");
    if (!rules)
        return;
    if (rules->privacy_unreported && !access_settings.public_accounting &&
        !access_settings.accounting_coordinators && service->mode == MODE_SITE)
        check_report(DOUBTFUL, "slurmdbd",
                     "it does not report its PrivateData, so its jobs are taken to be private; "
                     "set public-accounting if slurmdbd.conf has no PrivateData=jobs, or else "
                     "accounting-coordinators if it has no DisableCoordDBD");
    else
        check_report(FINE, "slurmdbd", "%s",
                     rules->privacy_unreported ? "it answers"
                                               : describe_privacy(rules->private_jobs));
    rights__accounting__free_unpacked(rules, NULL);
}

void check_slurm(struct service *service)
{
    struct supervisor supervisor;
    g_autoptr(GError) error = NULL;
    if (!supervisor_start(&supervisor, &error)) {
        check_report(BROKEN, "slurmctld", "%s", error->message);
        return;
    }
    service->loop = event_base_new();
    Rights__Controller *rules =
        ask(service, &supervisor, SLURMCTLD,
            "see that `squeue` works for this account on this host, with the same SLURM_CONF");
    if (rules) {
        check_report(FINE, "slurmctld", "%s", describe_privacy(rules->private_jobs));
        if (rules->has_accounting)
            check_accounting(service, &supervisor);
        else
            check_report(FINE, "slurmdbd", "the cluster keeps no accounting");
        rights__controller__free_unpacked(rules, NULL);
    }
    g_clear_pointer(&service->loop, event_base_free);
    supervisor_stop(&supervisor);
}

/* Each of these returns NULL, or why no connection was made. */

static const char *try_address(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return g_strerror(errno);
    struct timeval patience = {PATIENCE_SECONDS, 0};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    int error = connect(fd, address, size) == 0 ? 0 : errno;
    close(fd);
    return error ? g_strerror(error == EINPROGRESS ? ETIMEDOUT : error) : NULL;
}

static const char *try_upstream(const char *upstream)
{
    if (g_str_has_prefix(upstream, "unix:")) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        g_strlcpy(address.sun_path, upstream + strlen("unix:"), sizeof address.sun_path);
        return try_address((struct sockaddr *)&address, sizeof address);
    }
    g_autofree char *host = address_split(upstream, NULL);
    if (!host)
        return "it is neither HOST:PORT nor unix:PATH";
    const char *port = strrchr(upstream, ':') + 1;
    struct addrinfo *found;
    int code = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0)
        return gai_strerror(code);
    const char *failure = "it has no address";
    for (const struct addrinfo *at = found; at && failure; at = at->ai_next)
        failure = try_address(at->ai_addr, at->ai_addrlen);
    freeaddrinfo(found);
    return failure;
}

void check_upstream(struct service *service)
{
    /* Only a link that was started can be freed, and the program is about to end. */
    static struct link *volatile link;
    g_autoptr(GError) error = NULL;
    link = link_new(service, NULL, NULL, &error);
    if (!link)
        check_report(BROKEN, "upstream", "%s; the origin's --issue-cert makes a certificate",
                     error->message);
    const char *failure = try_upstream(service->upstream);
    if (failure)
        check_report(BROKEN, "upstream", "cannot reach %s: %s; start the origin or mend --upstream",
                     service->upstream, failure);
    else
        check_report(FINE, "upstream", "%s takes connections", service->upstream);
}
