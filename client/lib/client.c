/* Opening and closing a client, and choosing the proxy for a cluster. */
#include "client/lib/client.h"

#include <assert.h>
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "slurmstatus/v1/jobs.pb-c.h"
#include "slurmstatus/v1/status.pb-c.h"

int64_t ss_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int ss_fail(struct slurmstatus_error *error, enum slurmstatus_code code, const char *format, ...)
{
    /* An argument may be the message that this one replaces. */
    struct slurmstatus_error made = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    *error = made;
    return -1;
}

int ss_out_of_memory(struct slurmstatus_error *error)
{
    return ss_fail(error, SLURMSTATUS_INTERNAL, "out of memory");
}

static bool add_address(struct ss_route *route, const char *format, const char *text)
{
    char **grown = reallocarray(route->addresses, route->address_count + 1, sizeof *grown);
    if (!grown)
        return false;
    route->addresses = grown;
    if (asprintf(&grown[route->address_count], format, text) < 0)
        return false;
    route->address_count++;
    return true;
}

static bool add_default_sockets(struct ss_route *route)
{
    const char *runtime = ss_env("XDG_RUNTIME_DIR");
    char uid[16];
    snprintf(uid, sizeof uid, "%u", geteuid());
    route->is_discovered = true;
    /* A batch job may lack the variable of the login that started the proxy, or the reverse. */
    return add_address(route, "%s", "unix:/run/slurm-status/statusd.sock") &&
           (!runtime || add_address(route, "unix:%s/slurm-status/statusd.sock", runtime)) &&
           add_address(route, "unix:/tmp/slurm-status-%s/statusd.sock", uid);
}

static bool is_address(const char *text)
{
    if (strncmp(text, "unix:", 5) == 0)
        return text[5];
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || strpbrk(text, "/ \t") || !isdigit((unsigned char)colon[1]))
        return false;
    char *end;
    unsigned long port = strtoul(colon + 1, &end, 10);
    return !*end && port > 0 && port <= UINT16_MAX;
}

static int add_addresses(struct ss_route *route, const char *list, struct slurmstatus_error *error)
{
    char *copy = strdup(list);
    int result = copy ? 0 : ss_out_of_memory(error);
    for (char *rest = copy, *item; result == 0 && (item = strsep(&rest, ","));) {
        item = ss_trim(item);
        if (!*item && (rest || route->address_count))
            continue;
        if (!is_address(item))
            result = ss_fail(error, SLURMSTATUS_INVALID,
                             "'%s' is not an address: write unix:PATH or HOST:PORT", item);
        else if (!add_address(route, "%s", item))
            result = ss_out_of_memory(error);
    }
    free(copy);
    return result;
}

static int add_routes(struct slurmstatus *client, struct slurmstatus_error *error)
{
    struct ss_route **link = &client->routes;
    for (const struct ss_site *site = client->site; site; site = site->next) {
        struct ss_route *route = *link = calloc(1, sizeof *route);
        if (!route)
            return ss_out_of_memory(error);
        link = &route->next;
        bool is_default = site == client->site;
        const struct ss_site *holder = site->cert || site->key ? site : client->site;
        *route = (struct ss_route){
            .client = client,
            .site = site,
            .socket = -1,
            .ca = client->ca ? client->ca : client->site->ca,
            .cert = client->cert ? client->cert : holder->cert,
            .key = client->key ? client->key : holder->key,
        };
        if (!is_default && site->ca)
            route->ca = site->ca;
        const char *address = is_default && client->address ? client->address : site->address;
        if (address && add_addresses(route, address, error) < 0)
            return -1;
        if (!address && !add_default_sockets(route))
            return ss_out_of_memory(error);
    }
    return 0;
}

static bool copy_setting(char **to, const char *given, const char *variable)
{
    if (!given || !*given)
        given = variable ? ss_env(variable) : NULL;
    if (!given)
        return true;
    *to = strdup(given);
    if (*to) {
        const char *trimmed = ss_trim(*to);
        memmove(*to, trimmed, strlen(trimmed) + 1);
    }
    return *to;
}

static bool fits_in_header(const char *text)
{
    for (; text && *text; text++)
        if (*text <= ' ' || *text > '~')
            return false;
    return true;
}

static int configure(struct slurmstatus *client, const struct slurmstatus_options *options,
                     struct slurmstatus_error *error)
{
    if (!copy_setting(&client->address, options->address, "SLURM_STATUS_ADDRESS") ||
        !copy_setting(&client->ca, options->ca, "SLURM_STATUS_CA") ||
        !copy_setting(&client->cert, options->cert, "SLURM_STATUS_CERT") ||
        !copy_setting(&client->key, options->key, "SLURM_STATUS_KEY") ||
        !copy_setting(&client->token, options->token, "SLURM_STATUS_TOKEN") ||
        !copy_setting(&client->cluster, options->cluster, NULL) ||
        !copy_setting(&client->user, options->user, NULL))
        return ss_out_of_memory(error);
    if (!fits_in_header(client->token))
        return ss_fail(error, SLURMSTATUS_INVALID,
                       "the token has stray characters: set SLURM_STATUS_TOKEN to exactly what "
                       "`statusctl token` prints");
    if (!fits_in_header(client->user))
        return ss_fail(error, SLURMSTATUS_INVALID, "a user name is ASCII without spaces");
    client->site = ss_site_read(error);
    return client->site ? add_routes(client, error) : -1;
}

struct slurmstatus *slurmstatus_open(const struct slurmstatus_options *options,
                                     struct slurmstatus_error *error)
{
    const struct slurmstatus_options defaults = {0};
    struct slurmstatus *client = calloc(1, sizeof *client);
    if (!client) {
        ss_out_of_memory(error);
    } else if (configure(client, options ? options : &defaults, error) < 0) {
        slurmstatus_close(client);
        client = NULL;
    }
    return client;
}

void slurmstatus_close(struct slurmstatus *client)
{
    if (!client)
        return;
    for (struct ss_route *route = client->routes, *next; route; route = next) {
        next = route->next;
        ss_disconnect(route);
        for (size_t i = 0; i < route->address_count; i++)
            free(route->addresses[i]);
        free(route->addresses);
        free(route->cluster);
        free(route);
    }
    if (client->queue) {
        grpc_completion_queue_shutdown(client->queue);
        grpc_completion_queue_destroy(client->queue);
        grpc_shutdown();
    }
    ss_site_free(client->site);
    free(client->address);
    free(client->cluster);
    free(client->ca);
    free(client->cert);
    free(client->key);
    free(client->token);
    free(client->user);
    free(client);
}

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
    if (!client->address && first->site->cluster) {
        if (strcasecmp(first->site->cluster, cluster) == 0)
            return first;
    } else {
        if (!first->cluster && learn_cluster(first, deadline, error) < 0)
            return NULL;
        if (strcasecmp(first->cluster, cluster) == 0)
            return first;
    }
    ss_fail(error, SLURMSTATUS_NOT_SERVED,
            "no proxy is known for cluster '%s': add a [%s] section with its address to %s",
            cluster, cluster, SS_SITE_FILE);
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
