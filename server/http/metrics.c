#include "server/http/metrics.h"

#include "cache/store.h"
#include "server/access/access.h"
#include "server/http/exchange.h"
#include "server/http/exposition.h"
#include "server/http/queue_metrics.h"
#include "server/http/reply.h"
#include "slurmstatus/v1/status.pb-c.h"

#include <stdio.h>

static const struct port *served_port;

static double seconds(usec_t span)
{
    return (double)span / SECOND;
}

static void expose_daemon(struct exposition *out, const struct service *service)
{
    static const char *const modes[] = {
        [MODE_SITE] = "site", [MODE_PERSONAL] = "personal", [MODE_RELAY] = "relay"};
    expose_family(out, "info", "gauge", "What this proxy is. Always 1.");
    expose(out, 1, "version", SLURM_STATUS_VERSION, "mode", modes[service->mode], "cluster",
           service->cluster.name, NULL);
    expose_single(out, "uptime_seconds", seconds(clock_now() - service->started),
                  "Time since the proxy started.");
    expose_single(out, "streams", calls_open_streams(), "Open streams, gRPC and HTTP.");

    struct port_stats connections = port_stats(served_port);
    expose_single(out, "http_connections", connections.open, "Open HTTPS connections.");
    expose_single(out, "http_evictions_total", connections.evicted,
                  "HTTPS connections that were closed to stay within a limit.");
}

static void expose_sources(struct exposition *out, const struct service *service)
{
    const struct cluster *cluster = &service->cluster;
    int sources = cluster->has_accounting ? SLURM_DAEMONS : SLURMCTLD + 1;

    expose_family(out, "source_up", "gauge", "Whether the last call to a Slurm daemon succeeded.");
    for (int i = 0; i < sources; i++)
        expose(out, !awaits_controller(service) && !cluster->health[i].error[0], "source",
               slurm_daemon_name(i), NULL);
    expose_family(out, "source_calls_total", "counter", "Calls made to a Slurm daemon.");
    for (int i = 0; i < sources; i++)
        expose(out, cluster->health[i].calls, "source", slurm_daemon_name(i), NULL);
    expose_family(out, "source_failures_total", "counter", "Calls to a Slurm daemon that failed.");
    for (int i = 0; i < sources; i++)
        expose(out, cluster->health[i].failures, "source", slurm_daemon_name(i), NULL);

    expose_single(out, "controller_cpu_seconds_total", seconds(cluster->controller_cpu),
                  "The controller CPU that the proxy's calls are estimated to have cost.");
    expose_single(out, "budget_ratio", service->budget,
                  "The share of one controller core that the proxy may use.");
    expose_single(out, "ttl_seconds", seconds(service->ttl),
                  "How old an answer may be by default.");
    expose_single(out, "min_job_age_seconds", seconds(cluster->min_job_age),
                  "How long the controller keeps a finished job. 0 means for ever.");
    usec_t verified = store_verified(service->store);
    if (verified)
        expose_single(out, "data_age_seconds", seconds(clock_now() - verified),
                      "Time since Slurm last confirmed the whole queue.");
}

static const char *method_name(const struct method *method)
{
    return strrchr(method->path, '/') + 1;
}

static void expose_latency(struct exposition *out, const struct method *method)
{
    const char *name = method_name(method);
    uint64_t count = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        count += method->stats.latency[i];
        char bound[32] = "+Inf";
        if (i < LATENCY_BUCKETS - 1)
            snprintf(bound, sizeof bound, "%.6f", seconds((usec_t)16 << i));
        expose_part(out, "_bucket", count, "method", name, "le", bound, NULL);
    }
    expose_part(out, "_sum", seconds(method->stats.latency_sum), "method", name, NULL);
    expose_part(out, "_count", count, "method", name, NULL);
}

static void expose_requests(struct exposition *out)
{
    expose_family(out, "requests_total", "counter", "Requests received, gRPC and HTTP.");
    for (struct method *const *method = methods(); *method; method++)
        expose(out, (*method)->stats.started, "method", method_name(*method), NULL);

    expose_family(out, "responses_total", "counter", "Requests and streams ended, by status.");
    uint64_t totals[CALL_STATUSES] = {0};
    for (struct method *const *method = methods(); *method; method++) {
        for (int status = 0; status < CALL_STATUSES; status++) {
            uint64_t count = (*method)->stats.ended[status];
            totals[status] += count;
            if (count && status_name(status))
                expose(out, count, "method", method_name(*method), "code", status_name(status),
                       NULL);
        }
    }
    /* These exist from the start, so that a rate sees the first refusal. */
    expose_family(out, "refusals_total", "counter", "Requests that were turned away.");
    expose(out, totals[CALL_UNAUTHENTICATED], "reason", "unauthenticated", NULL);
    expose(out, totals[CALL_PERMISSION_DENIED], "reason", "denied", NULL);
    expose(out, totals[CALL_RESOURCE_EXHAUSTED], "reason", "limit", NULL);
    expose(out, totals[CALL_UNAVAILABLE], "reason", "unavailable", NULL);

    expose_family(out, "request_duration_seconds", "histogram",
                  "Time from a request's arrival to its answer. Streams are left out.");
    for (struct method *const *method = methods(); *method; method++)
        if (!(*method)->closed)
            expose_latency(out, *method);
}

static void run_scrape(struct call *call)
{
    struct service *service = call->service;
    struct exposition out = {.text = g_string_new(NULL)};
    expose_daemon(&out, service);
    expose_sources(&out, service);
    expose_requests(&out);
    expose_queue(&out, service, call->view ? call->view : access_public_view(service->access));
    size_t size = out.text->len;
    call_reply_packed(call, g_byte_array_new_take((uint8_t *)g_string_free(out.text, FALSE), size));
}

void metrics_serve(struct service *service, const struct port *port, struct evhttp_request *request)
{
    /* Methods, to be admitted like any call, but not registered: gRPC does not offer them. */
    static struct method identified = {
        .path = "/metrics", .request = &PB_FN(get_status_request__descriptor), .run = run_scrape};
    static struct method anonymous = {.path = "/metrics",
                                      .request = &PB_FN(get_status_request__descriptor),
                                      .run = run_scrape,
                                      .anonymous = true};
    bool has_credential =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization") ||
        connection_certificate(connection_of(request));
    served_port = port;
    exchange_begin(service, request, has_credential ? &identified : &anonymous,
                   "text/plain; version=0.0.4; charset=utf-8");
}
