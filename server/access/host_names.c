#include "server/access/host_names.h"

#include "server/access/settings.h"
#include "server/address.h"

#include <ifaddrs.h>
#include <netdb.h>

static void add_host(GPtrArray *hosts, const char *name, size_t length)
{
    char *host = g_ascii_strdown(name, length);
    if (*host && !g_ptr_array_find_with_equal_func(hosts, host, g_str_equal, NULL))
        g_ptr_array_add(hosts, host);
    else
        g_free(host);
}

static void add_interface_addresses(GPtrArray *hosts)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return;
    for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
        char address[NI_MAXHOST];
        int family = at->ifa_addr ? at->ifa_addr->sa_family : AF_UNSPEC;
        socklen_t size =
            family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
        if ((family == AF_INET || family == AF_INET6) &&
            getnameinfo(at->ifa_addr, size, address, sizeof address, NULL, 0, NI_NUMERICHOST) == 0)
            add_host(hosts, address, strcspn(address, "%"));
    }
    freeifaddrs(interfaces);
}

char **host_names(const char *listen)
{
    GPtrArray *hosts = g_ptr_array_new();
    const char *own = g_get_host_name();
    const char *always[] = {own, "localhost", "127.0.0.1", "::1"};
    for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
        add_host(hosts, always[i], strlen(always[i]));
    add_host(hosts, own, strcspn(own, "."));
    for (char **name = access_settings.tls_names; name && *name; name++)
        add_host(hosts, *name, strlen(*name));

    g_autofree char *listened = listen ? address_split(listen, NULL) : NULL;
    const char *bound = listened ? listened : "";
    if (bound[strspn(bound, "0.:*")])
        add_host(hosts, bound, strlen(bound));
    else
        add_interface_addresses(hosts);
    struct addrinfo *found;
    if (!g_str_has_prefix(bound, "127.") &&
        getaddrinfo(own, NULL, &(struct addrinfo){.ai_flags = AI_CANONNAME}, &found) == 0) {
        if (found->ai_canonname)
            add_host(hosts, found->ai_canonname, strlen(found->ai_canonname));
        freeaddrinfo(found);
    }
    g_ptr_array_add(hosts, NULL);
    return (char **)g_ptr_array_free(hosts, FALSE);
}
