#include "server/access/munged.h"

#include "server/access/settings.h"

#include <assert.h>

/* AuthInfo is either a list with socket=PATH in it, or only the path. */
#define AUTH_INFO "(?im)^[ \\t]*AuthInfo[ \\t]*=[ \\t]*\"?(?:[^\\s#]*socket=|(?=/))([^\\s,\"#]+)"

char *munge_socket_path(void)
{
    if (access_settings.munge_socket)
        return g_strdup(access_settings.munge_socket);
    const char *paths[] = {g_getenv("SLURM_CONF"), "/etc/slurm/slurm.conf",
                           "/run/slurm/conf/slurm.conf"};
    g_autofree char *text = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && !text; i++)
        if (paths[i])
            g_file_get_contents(paths[i], &text, NULL, NULL);
    g_autoptr(GRegex) pattern = g_regex_new(AUTH_INFO, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return text && g_regex_match(pattern, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

munge_ctx_t munge_context_for(const char *socket)
{
    munge_ctx_t context = munge_ctx_create();
    assert(context);
    if (socket)
        munge_ctx_set(context, MUNGE_OPT_SOCKET, socket);
    return context;
}
