/* What is known of each caller: name, groups, views, and how much they hold. */
#include "server/access/state.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>

/* Memberships are read this many times less often than Slurm's rules. */
#define LOOKUP_INTERVALS 5

static void forget_views(struct caller *caller)
{
    for (int role = 0; role < ROLES; role++)
        g_clear_pointer(&caller->views[role], view_unref);
}

static void clear_person(struct person *person)
{
    g_free(person->name);
    g_strfreev(person->groups);
}

static void free_caller(void *item)
{
    struct caller *caller = item;
    forget_views(caller);
    clear_person(&caller->person);
    g_free(caller);
}

GHashTable *callers_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_caller);
}

struct caller *caller_get(struct access *access, uid_t uid)
{
    struct caller *caller = g_hash_table_lookup(access->callers, GUINT_TO_POINTER(uid));
    if (!caller) {
        caller = g_new0(struct caller, 1);
        caller->person.uid = uid;
        g_hash_table_insert(access->callers, GUINT_TO_POINTER(uid), caller);
    }
    return caller;
}

struct person_lookup {
    struct task task;
    struct access *access;
    struct person person; /* has no name after a failure */
};

static char *group_label(gid_t gid)
{
    for (size_t size = 16384;; size *= 4) {
        g_autofree char *buffer = g_malloc(size);
        struct group entry;
        struct group *found = NULL;
        if (getgrgid_r(gid, &entry, buffer, size, &found) != ERANGE)
            return found ? g_strdup(found->gr_name) : g_strdup_printf("%u", gid);
    }
}

static char **group_labels(const struct passwd *user)
{
    int count = 64;
    g_autofree gid_t *gids = NULL;
    do
        gids = g_renew(gid_t, gids, count);
    while (getgrouplist(user->pw_name, user->pw_gid, gids, &count) < 0);
    char **labels = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++)
        labels[i] = group_label(gids[i]);
    return labels;
}

static void look_up_person(struct task *task)
{
    struct person *person = &((struct person_lookup *)task)->person;
    char buffer[16384];
    struct passwd entry;
    struct passwd *found = NULL;
    int error = getpwuid_r(person->uid, &entry, buffer, sizeof buffer, &found);
    if (found) {
        person->name = g_utf8_make_valid(found->pw_name, -1);
        person->groups = group_labels(found);
    } else if (error == 0 || error == ENOENT) {
        person->name = g_strdup_printf("%u", person->uid);
        person->groups = g_new0(char *, 1);
    }
}

static void adopt_person(struct task *task)
{
    struct person_lookup *lookup = (struct person_lookup *)task;
    struct access *access = lookup->access;
    pthread_mutex_lock(&access->lock);
    struct caller *caller = caller_get(access, lookup->person.uid);
    caller->looking_up = false;
    if (lookup->person.name) {
        struct person old = caller->person;
        caller->person = lookup->person;
        lookup->person = old;
        forget_views(caller);
    }
    pthread_mutex_unlock(&access->lock);
    admissions_retry(access);
}

static void free_person_lookup(struct task *task)
{
    clear_person(&((struct person_lookup *)task)->person);
    g_free(task);
}

const struct view *caller_view(struct access *access, struct caller *caller, enum role role)
{
    usec_t now = clock_now();
    usec_t interval = caller->person.name ? LOOKUP_INTERVALS * access_settings.rights_interval
                                          : 2 * DIRECTORY_PATIENCE;
    if (!caller->looking_up && (!caller->looked_up || now - caller->looked_up > interval)) {
        struct person_lookup *lookup = g_new(struct person_lookup, 1);
        *lookup = (struct person_lookup){
            {look_up_person, adopt_person, free_person_lookup}, access, {caller->person.uid}};
        caller->looked_up = now;
        caller->looking_up = offload_submit(access->caller_lookups, &lookup->task);
    }
    if (!caller->views[role])
        caller->views[role] = view_new(&access->rules, &caller->person, role);
    return caller->views[role];
}

const struct view *access_public_view(struct access *access)
{
    const struct person stranger = {(uid_t)-1, "", (char *[]){NULL}};
    if (access->rules.controller && !access->public_view)
        access->public_view = view_new(&access->rules, &stranger, ROLE_UNPRIVILEGED);
    return access->public_view;
}

void callers_forget_views(struct access *access)
{
    g_clear_pointer(&access->public_view, view_unref);
    GHashTableIter at;
    g_hash_table_iter_init(&at, access->callers);
    for (void *caller; g_hash_table_iter_next(&at, NULL, &caller);)
        forget_views(caller);
}

void callers_look_up_again(struct access *access)
{
    GHashTableIter at;
    g_hash_table_iter_init(&at, access->callers);
    for (void *caller; g_hash_table_iter_next(&at, NULL, &caller);)
        ((struct caller *)caller)->looked_up = 0;
}

const char *caller_take(struct access *access, struct caller *caller, enum resource resource,
                        int64_t amount, int64_t *limit)
{
    static const char *const names[RESOURCES][2] = {
        [STREAMS] = {"max-streams", "max-streams-per-user"},
        [CALLS] = {"max-calls", "max-calls-per-user"},
        [REQUEST_BYTES] = {"max-request-bytes", "max-request-bytes-per-user"},
    };
    if (amount > 0) {
        *limit = access_settings.per_user[resource];
        if (caller->person.uid != 0 && caller->held[resource] + amount > *limit)
            return names[resource][1];
        *limit = access_settings.overall[resource];
        if (access->held[resource] + amount > *limit)
            return names[resource][0];
    }
    caller->held[resource] += amount;
    access->held[resource] += amount;
    return NULL;
}

size_t access_top_callers(struct access *access, struct caller_tally *tallies, size_t room)
{
    size_t count = 0;
    pthread_mutex_lock(&access->lock);
    GHashTableIter at;
    g_hash_table_iter_init(&at, access->callers);
    for (void *item; g_hash_table_iter_next(&at, NULL, &item);) {
        const struct caller *caller = item;
        size_t place = count;
        while (place > 0 && tallies[place - 1].requests < caller->requests)
            place--;
        if (place == room || caller->requests == 0)
            continue;
        count = MIN(count + 1, room);
        struct caller_tally *tally = &tallies[place];
        memmove(tally + 1, tally, (count - 1 - place) * sizeof *tally);
        *tally = (struct caller_tally){"", caller->requests, caller->held[STREAMS]};
        const char *name = caller->person.name;
        if (!name || g_strlcpy(tally->user, name, sizeof tally->user) >= sizeof tally->user)
            g_snprintf(tally->user, sizeof tally->user, "%u", caller->person.uid);
    }
    pthread_mutex_unlock(&access->lock);
    return count;
}
