/* The module behind --http: its settings, and which path leads where. */
#include "server/access/access.h"
#include "server/http/assets.h"
#include "server/http/connection.h"
#include "server/http/exchange.h"
#include "server/http/metrics.h"
#include "server/http/origins.h"
#include "server/http/queue_metrics.h"
#include "server/http/reply.h"
#include "server/log.h"
#include "server/module.h"

#define METHOD(service, name) "/slurmstatus.v1." service "Service/" name

static const struct route {
    const char *path;
    const char *parameter; /* the route is for queries that have this one */
    const char *method;
} routes[] = {
    {"/v1/jobs", "id", METHOD("Job", "GetJobs")},
    {"/v1/jobs", "ids", METHOD("Job", "GetJobs")},
    {"/v1/jobs", NULL, METHOD("Job", "ListJobs")},
    {"/v1/watch", NULL, METHOD("Job", "WatchJobs")},
    {"/v1/why", NULL, METHOD("Why", "ExplainJob")},
    {"/v1/demand", NULL, METHOD("Demand", "GetDemand")},
    {"/v1/demand/watch", NULL, METHOD("Demand", "WatchDemand")},
    {"/v1/history", NULL, METHOD("History", "GetHistory")},
    {"/v1/accounting", NULL, METHOD("Accounting", "GetAccounting")},
    {"/v1/status", NULL, METHOD("Status", "GetStatus")},
};

static char *address, *public_url, **origins;
static int64_t max_connections = 4096;
static char *page_url;
static struct port *port;

static bool has_parameter(const char *query, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = query; at; at = strchr(at, '&')) {
        at += *at == '&';
        if (strncmp(at, name, length) == 0 && strchr("=&", at[length]))
            return true;
    }
    return false;
}

static const struct route *find_route(const char *path, const char *query)
{
    for (const struct route *route = routes; route < routes + G_N_ELEMENTS(routes); route++)
        if (strcmp(route->path, path) == 0 &&
            (!route->parameter || has_parameter(query, route->parameter)))
            return route;
    return NULL;
}

static void serve_query(struct service *service, struct evhttp_request *request,
                        const struct route *route)
{
    struct method *method = method_find(route->method);
    g_assert(method);
    if (method->closed && evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
        reply_error_as(request, 405, CALL_UNIMPLEMENTED, "an event stream needs GET");
    else
        exchange_begin(service, request, method, NULL);
}

static void serve_asset(struct evhttp_request *request, const char *path)
{
    const struct asset *asset = assets;
    while (asset->path && strcmp(asset->path, path) != 0)
        asset++;
    if (!asset->path) {
        reply_error(request, CALL_NOT_FOUND, "no such path; /openapi.json lists them");
        return;
    }
    reply_header(request, "Content-Security-Policy",
                 "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                 "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                 "require-trusted-types-for 'script'");
    reply_header(request, "Referrer-Policy", "no-referrer");
    reply_bytes(request, 200, asset->type, asset->bytes, asset->size);
}

static void reply_text(struct evhttp_request *request, int code, const char *text)
{
    reply_bytes(request, code, TEXT_TYPE, text, strlen(text));
}

/* A proxy stays ready through an outage of Slurm: stale answers are better than none. */
static void serve_readiness(const struct service *service, struct evhttp_request *request)
{
    if (service->stopping)
        reply_text(request, 503, "stopping\n");
    else if (awaits_controller(service))
        reply_text(request, 503, "waiting for the controller's first answer\n");
    else
        reply_text(request, 200, "ready\n");
}

static void serve(struct evhttp_request *request, void *context)
{
    struct service *service = context;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri) ? evhttp_uri_get_path(uri) : "";
    const struct route *route = find_route(path, evhttp_uri_get_query(uri));
    enum evhttp_cmd_type verb = evhttp_request_get_command(request);

    reply_header(request, "Cache-Control", "no-store");
    reply_header(request, "X-Content-Type-Options", "nosniff");
    origins_allow(origins, request);
    if (verb != EVHTTP_REQ_GET && verb != EVHTTP_REQ_HEAD) {
        reply_header(request, "Allow", "GET, HEAD, OPTIONS");
        if (verb == EVHTTP_REQ_OPTIONS) {
            reply_bytes(request, 204, NULL, NULL, 0);
        } else {
            reply_header(request, "Connection", "close"); /* its body may be unread */
            reply_error_as(request, 405, CALL_UNIMPLEMENTED, "this service only reads: use GET");
        }
    } else if (route) {
        serve_query(service, request, route);
    } else if (strcmp(path, "/metrics") == 0) {
        metrics_serve(service, port, request);
    } else if (strcmp(path, "/healthz") == 0) {
        reply_text(request, 200, "ok\n");
    } else if (strcmp(path, "/readyz") == 0) {
        serve_readiness(service, request);
    } else {
        serve_asset(request, path);
    }
}

static char *default_page_url(void)
{
    const char *number = strrchr(address, ':');
    bool any_host = number == address || g_str_has_prefix(address, "0.0.0.0:") ||
                    g_str_has_prefix(address, "[::]:");
    return g_strconcat("https://", any_host ? g_get_host_name() : address, any_host ? number : "",
                       "/", NULL);
}

static int http_command(struct service *service G_GNUC_UNUSED)
{
    if (address)
        access_want_tls();
    return -1;
}

static bool http_prepare(struct service *service, GError **error)
{
    if (!address)
        return true;
    if (public_url && (!g_str_has_prefix(public_url, "https://") || strpbrk(public_url, "?# ") ||
                       !g_uri_is_valid(public_url, G_URI_FLAGS_NONE, NULL)))
        return fail(error, "http-url: '%s' is not a URL such as https://status.example.org/",
                    public_url);
    if (!origins_normalise(origins, error))
        return false;
    port = port_open(service, address, max_connections, error);
    if (!port)
        return false;
    page_url = public_url
                   ? g_strconcat(public_url, g_str_has_suffix(public_url, "/") ? "" : "/", NULL)
                   : default_page_url();
    service->page_url = page_url;
    return true;
}

static bool http_start(struct service *service, GError **error G_GNUC_UNUSED)
{
    if (port) {
        port_serve(port, serve, service);
        log_info("serving the page, JSON and metrics at %s", page_url);
    }
    return true;
}

static void http_stop(struct service *service)
{
    service->page_url = NULL;
    g_clear_pointer(&page_url, g_free);
    g_clear_pointer(&port, port_close);
    queue_metrics_clear();
}

static const struct setting settings[] = {
    {"http", SETTING_TEXT, &address, "HOST:PORT", "serve the page, JSON and metrics over HTTPS"},
    {"http-url", SETTING_TEXT, &public_url, "URL", "where browsers reach the page, for links"},
    {"http-origins", SETTING_LIST, &origins, "ORIGIN,...", "other sites whose pages may call it"},
    {"http-connections", SETTING_COUNT, &max_connections, "N", "the most HTTPS connections", 1,
     1000000},
    {0},
};

static const struct module http_module = {
    .name = "http",
    .rank = RANK_TRANSPORT,
    .settings = settings,
    .command = http_command,
    .prepare = http_prepare,
    .start = http_start,
    .stop = http_stop,
};
REGISTER_MODULE(http_module)
