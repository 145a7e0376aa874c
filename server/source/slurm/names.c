/* User and group names, remembered so that a load of many jobs asks the directory once for each. */
#include "server/source/slurm/operation.h"

#include <grp.h>
#include <pwd.h>
#include <time.h>

#define NAME_LASTS 600
#define NUMBER_LASTS 60

struct name {
    const char *text; /* interned, so that it outlasts a renewal */
    time_t expires;
};

static const char *look_up_user(uint32_t uid)
{
    const struct passwd *found = getpwuid(uid);
    return found ? found->pw_name : NULL;
}

static const char *look_up_group(uint32_t gid)
{
    const struct group *found = getgrgid(gid);
    return found ? found->gr_name : NULL;
}

static char *name_of(GHashTable **names, uint32_t id, const char *(*look_up)(uint32_t))
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (!*names)
        *names = g_hash_table_new(NULL, NULL);
    struct name *name = g_hash_table_lookup(*names, GUINT_TO_POINTER(id));
    if (!name) {
        name = g_new0(struct name, 1);
        g_hash_table_insert(*names, GUINT_TO_POINTER(id), name);
    }
    if (!name->text || name->expires <= now.tv_sec) {
        const char *found = look_up(id);
        g_autofree char *text = found ? g_utf8_make_valid(found, -1) : g_strdup_printf("%u", id);
        /* A directory that is down does not rename anyone. */
        if (found || !name->text)
            name->text = g_intern_string(text);
        name->expires = now.tv_sec + (found ? NAME_LASTS : NUMBER_LASTS);
    }
    return (char *)name->text;
}

char *user_name(uint32_t uid)
{
    static GHashTable *users;
    return name_of(&users, uid, look_up_user);
}

char *group_name(uint32_t gid)
{
    static GHashTable *groups;
    return name_of(&groups, gid, look_up_group);
}
