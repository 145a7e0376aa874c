#include "server/account.h"

#include "server/log.h"
#include "server/paths.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#define IDS_PER_RANGE 10

/* Whoever shares the service's uid can read its journal, replace its keys and see every job, so a
 * shared account such as `nobody` will not do. Debian and systemd hand out neither of these ranges.
 * The low one comes first because a container may map only 65,536 ids. */
static bool choose_unused_id(struct service *service)
{
    static const uid_t ranges[] = {65520, 2100000000};
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        for (uid_t id = ranges[i]; id < ranges[i] + IDS_PER_RANGE; id++)
            if (!getpwuid(id) && !getgrgid(id)) {
                service->uid = id;
                service->gid = id;
                return true;
            }
    return false;
}

bool account_choose(struct service *service, const char *name, GError **error)
{
    const struct passwd *account = getpwnam(name ? name : SITE_ACCOUNT);
    if (!account)
        return (!name && choose_unused_id(service)) ||
               fail(error, "there is no account '%s' to run as; create it or give --user",
                    name ? name : SITE_ACCOUNT);
    service->uid = account->pw_uid;
    service->gid = account->pw_gid;
    return true;
}

bool account_become(const struct service *service, GError **error)
{
    const struct passwd *account = getpwuid(service->uid);
    g_autofree char *name = account ? g_strdup(account->pw_name) : NULL;
    if ((name ? initgroups(name, service->gid) : setgroups(0, NULL)) != 0 ||
        setgid(service->gid) != 0 || setuid(service->uid) != 0)
        return fail(error, "cannot become uid %u: %s", service->uid, g_strerror(errno));
    return true;
}
