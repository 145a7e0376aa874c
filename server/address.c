#include "server/address.h"

#include <glib.h>

char *address_split(const char *text, uint16_t *port)
{
    g_autofree char *url = g_strconcat("tcp://", text, NULL);
    g_autofree char *host = NULL;
    int number;
    if (strpbrk(text, "/?#@") ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, &number, NULL) || number <= 0)
        return NULL;
    if (port)
        *port = (uint16_t)number;
    return g_steal_pointer(&host);
}
