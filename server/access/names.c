/* Login names to uids, remembered so that no call waits on the user directory twice. The names in
 * a caller's requests are looked up one request at a time, so a flood of them holds one thread. */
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
    bool asking;
};

/* Goes through the names until one is not found, or time is up. */
struct name_lookup {
    struct task task;
    struct access *access;
    struct caller *asker; /* NULL unless it is for a request */
    usec_t deadline;
    char **names;
    size_t done;
    struct name results[];
};

struct name_wait {
    char **names;
    bool asked;
    usec_t deadline;
    void (*then)(void *context);
    void *context;
};

static void serve_waits(struct access *access, struct caller *asker);

GHashTable *names_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static struct name ask_directory(const char *text)
{
    char buffer[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    int error = getpwnam_r(text, &entry, buffer, sizeof buffer, &found);
    if (found)
        return (struct name){USER_FOUND, found->pw_uid, clock_now() + FOUND_LIFETIME};
    if (!error || error == ENOENT)
        return (struct name){USER_UNKNOWN, (uid_t)-1, clock_now() + UNKNOWN_LIFETIME};
    return (struct name){USER_NOT_CACHED, (uid_t)-1, clock_now() + SECOND};
}

static void look_up(struct task *task)
{
    struct name_lookup *lookup = (struct name_lookup *)task;
    const struct name *last;
    do {
        lookup->results[lookup->done] = ask_directory(lookup->names[lookup->done]);
        last = &lookup->results[lookup->done++];
    } while (last->answer == USER_FOUND && lookup->names[lookup->done] &&
             clock_now() < lookup->deadline);
}

static gboolean is_expendable(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *context)
{
    const struct name *name = value;
    return !name->asking && (name->answer != USER_FOUND || name->expires < clock_now());
}

static struct name *name_get(struct access *access, const char *text)
{
    struct name *name = g_hash_table_lookup(access->names, text);
    if (name)
        return name;
    if (g_hash_table_size(access->names) >= MAX_NAMES &&
        g_hash_table_foreach_remove(access->names, is_expendable, NULL) < MAX_NAMES / 10)
        g_hash_table_remove_all(access->names);
    name = g_new(struct name, 1);
    *name = (struct name){USER_NOT_CACHED};
    g_hash_table_insert(access->names, g_strdup(text), name);
    return name;
}

static void adopt(struct task *task)
{
    const struct name_lookup *lookup = (struct name_lookup *)task;
    struct access *access = lookup->access;
    pthread_mutex_lock(&access->lock);
    for (size_t i = 0; i < lookup->done; i++) {
        struct name *name = name_get(access, lookup->names[i]);
        struct name result = lookup->results[i];
        bool keeps_old = result.answer == USER_NOT_CACHED && name->answer == USER_FOUND;
        *name = keeps_old ? (struct name){USER_FOUND, name->uid, result.expires} : result;
    }
    pthread_mutex_unlock(&access->lock);
    if (lookup->asker) {
        lookup->asker->looking_up_names = false;
        serve_waits(access, lookup->asker);
    } else {
        admissions_retry(access);
    }
}

static void free_lookup(struct task *task)
{
    g_strfreev(((struct name_lookup *)task)->names);
    g_free(task);
}

static bool start_lookup(struct access *access, struct offload *pool, struct caller *asker,
                         char **names, usec_t deadline)
{
    struct name_lookup *lookup =
        g_malloc(sizeof *lookup + g_strv_length(names) * sizeof *lookup->results);
    *lookup = (struct name_lookup){
        {look_up, adopt, free_lookup}, access, asker, deadline, g_strdupv(names)};
    return offload_submit(pool, &lookup->task);
}

/* An old uid serves while it is checked again on `pool`. With `ask_anew`, so is any other name. */
static enum user_lookup resolve(struct access *access, const char *text, struct offload *pool,
                                bool ask_anew, uid_t *uid)
{
    guint64 number;
    if (g_ascii_isdigit(*text) &&
        g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX - 1, &number, NULL)) {
        *uid = number;
        return USER_FOUND;
    }
    if (!*text || strnlen(text, MAX_NAME_LENGTH + 1) > MAX_NAME_LENGTH)
        return USER_UNKNOWN;
    struct name *name =
        ask_anew ? name_get(access, text) : g_hash_table_lookup(access->names, text);
    if (!name)
        return USER_NOT_CACHED;
    if (name->expires < clock_now()) {
        if (name->answer == USER_UNKNOWN)
            name->answer = USER_NOT_CACHED;
        if (!name->asking && (ask_anew || name->answer == USER_FOUND))
            name->asking = start_lookup(access, pool, NULL, (char *[]){(char *)text, NULL}, 0);
    }
    *uid = name->uid;
    return name->answer;
}

enum user_lookup name_of_caller(struct access *access, const char *name, uid_t *uid)
{
    return resolve(access, name, access->caller_lookups, true, uid);
}

enum user_lookup access_user_id(struct access *access, const char *name, uid_t *uid)
{
    pthread_mutex_lock(&access->lock);
    enum user_lookup answer = resolve(access, name, access->name_lookups, false, uid);
    pthread_mutex_unlock(&access->lock);
    return answer;
}

/* The names that still need the directory, up to the first that is known to be no user's. */
static char **missing_names(struct access *access, char *const *names, size_t count)
{
    char **missing = g_new0(char *, count + 1);
    enum user_lookup answer = USER_FOUND;
    for (size_t i = 0, found = 0; i < count && answer != USER_UNKNOWN; i++)
        if ((answer = access_user_id(access, names[i], &(uid_t){0})) == USER_NOT_CACHED)
            missing[found++] = g_strdup(names[i]);
    return missing;
}

/* Ends the waits that are over, oldest first, and starts the lookup of the next. */
static void serve_waits(struct access *access, struct caller *asker)
{
    for (struct name_wait *wait; (wait = g_queue_peek_head(&asker->name_waits));) {
        bool in_time = clock_now() < wait->deadline;
        if (in_time && !asker->looking_up_names && !wait->asked) {
            g_auto(GStrv) missing = missing_names(access, wait->names, g_strv_length(wait->names));
            wait->asked = true;
            asker->looking_up_names = *missing && start_lookup(access, access->name_lookups, asker,
                                                               missing, wait->deadline);
        }
        if (in_time && asker->looking_up_names)
            return;
        g_queue_pop_head(&asker->name_waits);
        wait->then(wait->context);
        g_strfreev(wait->names);
        g_free(wait);
    }
    g_hash_table_remove(access->name_askers, asker);
}

void access_await_users(const struct call *call, char *const *names, size_t count,
                        void (*then)(void *context), void *context)
{
    struct access *access = call->service->access;
    g_auto(GStrv) missing = missing_names(access, names, count);
    if (!*missing) {
        then(context);
        return;
    }
    pthread_mutex_lock(&access->lock);
    struct caller *asker = caller_get(access, call->view->uid);
    pthread_mutex_unlock(&access->lock);
    struct name_wait *wait = g_new(struct name_wait, 1);
    *wait = (struct name_wait){g_steal_pointer(&missing), false, clock_now() + DIRECTORY_PATIENCE,
                               then, context};
    g_queue_push_tail(&asker->name_waits, wait);
    g_hash_table_add(access->name_askers, asker);
    serve_waits(access, asker);
}

void names_end_waits(struct access *access)
{
    g_autoptr(GList) askers = g_hash_table_get_keys(access->name_askers);
    for (GList *link = askers; link; link = link->next)
        serve_waits(access, link->data);
}
