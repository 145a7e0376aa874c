/* Chooses the proxy for a cluster. */
#include <assert.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "client/lib/client.h"
#include "slurmstatus/v1/jobs.pb-c.h"
#include "slurmstatus/v1/status.pb-c.h"

const char *ss_route_address(const struct ss_route *route)
{
    return route->addresses[route->current];
}

static int ask_cluster(struct ss_route *route, int64_t deadline, struct slurmstatus_error *error)
{
    PB(GetStatusRequest) request = PB_INIT(GET_STATUS_REQUEST);
    PB(GetStatusResponse) *status =
        ss_call(route, SS_METHOD("StatusService", "GetStatus"), &request,
                &PB_FN(get_status_response__descriptor), deadline, error);
    if (!status)
        return -1;
    if (*status->cluster)
        route->cluster = strdup(status->cluster);
    ss_free(status);
    return 0;
}

/* An idle proxy may not have called its controller yet; a list makes it. */
static int learn_cluster(struct ss_route *route, int64_t deadline, struct slurmstatus_error *error)
{
    if (ask_cluster(route, deadline, error) < 0)
        return -1;
    if (route->cluster)
        return 0;
    PB(ListJobsRequest) request = PB_INIT(LIST_JOBS_REQUEST);
    request.page_size = 1;
    void *page = ss_call(route, SS_METHOD("JobService", "ListJobs"), &request,
                         &PB_FN(list_jobs_response__descriptor), deadline, error);
    ss_free(page);
    if (!page || ask_cluster(route, deadline, error) < 0)
        return -1;
    if (!route->cluster)
        return ss_fail(error, SLURMSTATUS_UNAVAILABLE, "the proxy does not know its cluster yet");
    return 0;
}

static struct ss_route *route_by_name(struct slurmstatus *client, const char *cluster,
                                      int64_t deadline, struct slurmstatus_error *error)
{
    struct ss_route *first = client->routes;
    for (struct ss_route *route = first->next; route; route = route->next)
        if (strcasecmp(route->site->cluster, cluster) == 0)
            return route;
    /* A given address replaces the site's default one, and may lead anywhere. */
    bool is_named = !client->address && first->site->cluster;
    if (!is_named && !first->cluster && learn_cluster(first, deadline, error) < 0)
        return NULL;
    const char *served = is_named ? first->site->cluster : first->cluster;
    if (strcasecmp(served, cluster) == 0)
        return first;
    ss_fail(error, SLURMSTATUS_NOT_SERVED,
            "no proxy is known for cluster '%s', and the default one serves '%s': add a [%s] "
            "section with its address to %s",
            cluster, served, cluster, ss_site_path());
    return NULL;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat one, other;
    return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

struct ss_route *ss_route_like_slurm(struct slurmstatus *client, const char *cluster,
                                     int64_t deadline, struct slurmstatus_error *error)
{
    struct ss_route *first = client->routes;
    assert(first);
    if (cluster || client->cluster)
        return route_by_name(client, cluster ? cluster : client->cluster, deadline, error);
    const char *conf = ss_env("SLURM_CONF");
    if (!conf && !client->address && first->site->cluster)
        return route_by_name(client, first->site->cluster, deadline, error);
    if (!conf)
        return first;
    for (struct ss_route *route = client->address ? first->next : first; route; route = route->next)
        if (route->site->slurm_conf && is_same_file(route->site->slurm_conf, conf))
            return route;
    char name[256];
    if (ss_slurm_conf_value(conf, "ClusterName", name, sizeof name))
        return route_by_name(client, name, deadline, error);
    ss_fail(error, SLURMSTATUS_NOT_SERVED,
            "cannot read a ClusterName from SLURM_CONF (%s): mend or unset it", conf);
    return NULL;
}

struct ss_route *ss_route(struct slurmstatus *client, const char *cluster, int64_t deadline,
                          struct slurmstatus_error *error)
{
    if (!cluster && !client->cluster && client->address)
        return client->routes;
    return ss_route_like_slurm(client, cluster, deadline, error);
}
