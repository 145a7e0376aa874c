/* Login names to uids, remembered so that no call waits on the user directory twice. */
#include "server/access/state.h"

#include <errno.h>
#include <pwd.h>

#define FOUND_LIFETIME (300 * SECOND)
#define UNKNOWN_LIFETIME (30 * SECOND)
#define MAX_NAMES 200000
#define MAX_NAME_LENGTH 256

struct name {
    enum user_lookup answer;
    uid_t uid;
    usec_t expires;
    const struct offload *asked_on; /* while a lookup is under way */
};

struct name_lookup {
    struct task task;
    struct access *access;
    enum user_lookup answer;
    uid_t uid;
    char name[];
};

struct name_wait {
    char **names;
    size_t settled; /* so many from the start need no more waiting */
    usec_t deadline;
    void (*then)(void *context);
    void *context;
};

GHashTable *names_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void look_up_name(struct task *task)
{
    struct name_lookup *lookup = (struct name_lookup *)task;
    char buffer[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    int error = getpwnam_r(lookup->name, &entry, buffer, sizeof buffer, &found);
    lookup->uid = found ? found->pw_uid : (uid_t)-1;
    lookup->answer = found                       ? USER_FOUND
                     : !error || error == ENOENT ? USER_UNKNOWN
                                                 : USER_NOT_CACHED;
}

static void adopt_name(struct task *task)
{
    const struct name_lookup *lookup = (struct name_lookup *)task;
    struct access *access = lookup->access;
    pthread_mutex_lock(&access->lock);
    struct name *name = g_hash_table_lookup(access->names, lookup->name);
    if (name) {
        name->asked_on = NULL;
        name->expires = clock_now() + SECOND;
        if (lookup->answer != USER_NOT_CACHED) {
            name->answer = lookup->answer;
            name->uid = lookup->uid;
            name->expires += lookup->answer == USER_FOUND ? FOUND_LIFETIME : UNKNOWN_LIFETIME;
        }
    }
    pthread_mutex_unlock(&access->lock);
    admissions_retry(access);
    names_end_waits(access);
}

static void free_name_lookup(struct task *task)
{
    g_free(task);
}

static gboolean is_expendable(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *context)
{
    const struct name *name = value;
    return !name->asked_on && (name->answer != USER_FOUND || name->expires < clock_now());
}

static struct name *start_lookup(struct access *access, const char *text, struct name *name,
                                 struct offload *pool)
{
    if (!name) {
        if (g_hash_table_size(access->names) >= MAX_NAMES &&
            g_hash_table_foreach_remove(access->names, is_expendable, NULL) < MAX_NAMES / 10)
            g_hash_table_remove_all(access->names);
        name = g_new0(struct name, 1);
        name->answer = USER_NOT_CACHED;
        g_hash_table_insert(access->names, g_strdup(text), name);
    }
    size_t size = strlen(text) + 1;
    struct name_lookup *lookup = g_malloc(sizeof *lookup + size);
    *lookup = (struct name_lookup){{look_up_name, adopt_name, free_name_lookup}, access};
    memcpy(lookup->name, text, size);
    if (offload_submit(pool, &lookup->task))
        name->asked_on = pool;
    return name;
}

enum user_lookup name_resolve(struct access *access, const char *text, struct offload *pool,
                              uid_t *uid)
{
    guint64 number;
    if (g_ascii_isdigit(*text) &&
        g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &number, NULL)) {
        *uid = number;
        return USER_FOUND;
    }
    if (!*text || strnlen(text, MAX_NAME_LENGTH + 1) > MAX_NAME_LENGTH)
        return USER_UNKNOWN;
    struct name *name = g_hash_table_lookup(access->names, text);
    if (!name || name->expires < clock_now()) {
        /* An old uid serves while it is checked again, but the user may be new. */
        if (name && name->answer == USER_UNKNOWN)
            name->answer = USER_NOT_CACHED;
        bool overtakes = pool == access->caller_lookups && name && name->asked_on != pool;
        if (!name || !name->asked_on || overtakes)
            name = start_lookup(access, text, name, pool);
    }
    *uid = name->uid;
    return name->answer;
}

enum user_lookup access_user_id(struct access *access, const char *name, uid_t *uid)
{
    pthread_mutex_lock(&access->lock);
    enum user_lookup answer = name_resolve(access, name, access->name_lookups, uid);
    pthread_mutex_unlock(&access->lock);
    return answer;
}

static bool is_over(struct access *access, struct name_wait *wait)
{
    uid_t uid;
    while (wait->names[wait->settled] &&
           access_user_id(access, wait->names[wait->settled], &uid) != USER_NOT_CACHED)
        wait->settled++;
    return !wait->names[wait->settled] || clock_now() > wait->deadline;
}

static void end_wait(struct name_wait *wait)
{
    wait->then(wait->context);
    g_strfreev(wait->names);
    g_free(wait);
}

void access_look_up_users(struct access *access, char *const *names, size_t count,
                          void (*then)(void *context), void *context)
{
    struct name_wait *wait = g_new(struct name_wait, 1);
    *wait = (struct name_wait){g_new0(char *, count + 1), 0, clock_now() + DIRECTORY_PATIENCE, then,
                               context};
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        uid_t uid;
        if (access_user_id(access, names[i], &uid) == USER_NOT_CACHED)
            wait->names[missing++] = g_strdup(names[i]);
    }
    if (missing > 0)
        g_queue_push_tail(&access->name_waits, wait);
    else
        end_wait(wait);
}

void names_end_waits(struct access *access)
{
    for (unsigned left = access->name_waits.length; left > 0; left--) {
        GList *link = g_queue_pop_head_link(&access->name_waits);
        if (is_over(access, link->data)) {
            end_wait(link->data);
            g_list_free_1(link);
        } else {
            g_queue_push_tail_link(&access->name_waits, link);
        }
    }
}
