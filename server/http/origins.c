#include "server/http/origins.h"

#include "server/http/reply.h"
#include "server/log.h"

static char *normal_form(const char *text)
{
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_NONE, NULL);
    if (!uri || !g_uri_get_host(uri) || !*g_uri_get_host(uri) || strpbrk(text, "*@?# ") ||
        strlen(g_uri_get_path(uri)) > 1)
        return NULL;
    const char *scheme = g_uri_get_scheme(uri);
    bool secure = strcmp(scheme, "https") == 0;
    if (!secure && strcmp(scheme, "http") != 0)
        return NULL;
    int port = g_uri_get_port(uri) == (secure ? 443 : 80) ? -1 : g_uri_get_port(uri);
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(uri), -1);
    return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, host, port, "", NULL, NULL);
}

bool origins_normalise(char **origins, GError **error)
{
    for (char **origin = origins; origin && *origin; origin++) {
        g_autofree char *normal = normal_form(*origin);
        if (!normal)
            return fail(error,
                        "http-origins: '%s' is not an origin such as https://portal.example.org, "
                        "with no path or wildcard",
                        *origin);
        *origin = (char *)g_intern_string(normal);
    }
    return true;
}

void origins_allow(char *const *origins, struct evhttp_request *request)
{
    if (!origins)
        return;
    reply_header(request, "Vary", "Origin");
    const char *origin = evhttp_find_header(evhttp_request_get_input_headers(request), "Origin");
    if (!origin || !g_strv_contains((const char *const *)origins, origin))
        return;
    /* Never Allow-Credentials: a page must hold a token, not borrow the browser's certificate. */
    reply_header(request, "Access-Control-Allow-Origin", origin);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_OPTIONS) {
        reply_header(request, "Access-Control-Allow-Headers", "Authorization, Last-Event-ID");
        reply_header(request, "Access-Control-Max-Age", "600");
    }
}
