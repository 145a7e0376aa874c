/* Opens a client from its options, the environment and the site file, and closes it. */
#include "client/lib/client.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
