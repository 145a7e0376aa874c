#include "client/dropin/proxy.h"

#include "slurmstatus/v1/config.pb-c.h"
#include "slurmstatus/v1/jobs.pb-c.h"
#include "slurmstatus/v1/status.pb-c.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Output is compared with these releases and with 24.11. */
#define OLDEST_RELEASE SLURM_RELEASE(22, 5)
#define NEWEST_RELEASE SLURM_RELEASE(26, 5)

/* A proxy gives its status from memory, so one that takes longer is as good as unreachable. */
#define STATUS_TIMEOUT_MS 5000
#define CALL_TIMEOUT_MS 30000

/* Tools take this to mean "ask again", where most other errors mean that the job is gone. */
#define SLURM_TIMED_OUT "Socket timed out on send/recv operation"

static struct ss_route *route;
static struct dropin_cluster cluster;

static _Noreturn void give_up(const struct slurmstatus_error *error)
{
    if (error->code == SLURMSTATUS_DENIED || error->code == SLURMSTATUS_LIMIT)
        dropin_fail("%s: error: %s\n", program_invocation_short_name, error->message);
    dropin_pass_on("%s", error->message);
}

void *dropin_call(const char *path, const ProtobufCMessage *request,
                  const ProtobufCMessageDescriptor *response, const char **outage)
{
    static struct slurmstatus_error error;
    void *reply = ss_call(route, path, request, response, ss_now() + CALL_TIMEOUT_MS, &error);

    if (!reply && error.code != SLURMSTATUS_UNAVAILABLE)
        give_up(&error);
    *outage = reply ? NULL : error.message;
    return reply;
}

static void read_status(void)
{
    PB(GetStatusRequest) request = PB_INIT(GET_STATUS_REQUEST);
    struct slurmstatus_error error;
    const PB(GetStatusResponse) *status =
        ss_call(route, SS_METHOD("StatusService", "GetStatus"), &request,
                &PB_FN(get_status_response__descriptor), ss_now() + STATUS_TIMEOUT_MS, &error);
    char *month;

    if (!status)
        give_up(&error);
    if (status->n_sources < 2)
        dropin_pass_on("the proxy does not name its sources");
    long year = strtol(status->slurm_version, &month, 10);
    cluster = (struct dropin_cluster){
        .name = status->cluster,
        .release = *month ? (int)SLURM_RELEASE(year, strtol(month + 1, NULL, 10)) : 0,
        .has_accounting = status->sources[1]->configured,
        .federated = status->federated,
        .personal = strcmp(status->mode, "personal") == 0,
        .controller_error = status->sources[0]->error,
        .accounting_error = status->sources[1]->error,
    };
}

/* An idle personal proxy has not called its controller yet. A listing makes it. */
static void wake_proxy(void)
{
    PB(ListJobsRequest) request = PB_INIT(LIST_JOBS_REQUEST);
    const char *outage;

    request.page_size = 1;
    dropin_call(SS_METHOD("JobService", "ListJobs"), &request.base,
                &PB_FN(list_jobs_response__descriptor), &outage);
}

const char *dropin_controller_error(const char *outage)
{
    static const char *const slurm_errors[] = {
        "Unable to contact slurm controller (connect failure)",
        "Unable to contact slurm controller (send failure)",
        "Unable to contact slurm controller (receive failure)",
        "Unable to contact slurm controller (shutdown failure)",
    };

    for (size_t i = 0; i < COUNT_OF(slurm_errors); i++) {
        if (strstr(outage, slurm_errors[i]) || strstr(cluster.controller_error, slurm_errors[i]))
            return slurm_errors[i];
    }
    return SLURM_TIMED_OUT;
}

static void check_only_cluster(void)
{
    PB(ListClustersRequest) request = PB_INIT(LIST_CLUSTERS_REQUEST);
    const char *outage;
    const PB(ListClustersResponse) *known =
        dropin_call(SS_METHOD("ConfigService", "ListClusters"), &request.base,
                    &PB_FN(list_clusters_response__descriptor), &outage);

    if (!known)
        dropin_pass_on("cannot tell which clusters `all` means: %s", outage);
    if (known->n_names != 1)
        dropin_pass_on("`all` means %zu clusters", known->n_names);
}

const struct dropin_cluster *dropin_connect(const char *clusters)
{
    bool all = clusters && strcmp(clusters, "all") == 0;
    struct slurmstatus_error error;

    if (clusters && (!*clusters || strchr(clusters, ',')))
        dropin_pass_on("`%s` is not one cluster", clusters);
    struct slurmstatus *client = slurmstatus_open(NULL, &error);
    if (client)
        route = ss_route_like_slurm(client, all ? NULL : clusters, ss_now() + STATUS_TIMEOUT_MS,
                                    &error);
    if (!route)
        give_up(&error);
    read_status();
    if (!cluster.release && cluster.personal) {
        wake_proxy();
        read_status();
    }
    if (!cluster.release)
        dropin_pass_on("the proxy has not yet reached Slurm");
    if (cluster.release < OLDEST_RELEASE || cluster.release > NEWEST_RELEASE)
        dropin_need_tested_release("the output");
    if (clusters && !cluster.has_accounting)
        dropin_pass_on("choosing a cluster needs accounting");
    if (all)
        check_only_cluster();
    return &cluster;
}

int dropin_release(void)
{
    return cluster.release;
}

const struct dropin_cluster *dropin_cluster(void)
{
    return &cluster;
}

void dropin_need_tested_release(const char *what)
{
    if (cluster.release != OLDEST_RELEASE && cluster.release != SLURM_RELEASE(24, 11) &&
        cluster.release != NEWEST_RELEASE)
        dropin_pass_on("%s is not known for Slurm %d.%02d", what, cluster.release / 100,
                       cluster.release % 100);
}
