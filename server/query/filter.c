#include "server/query/filter.h"

#include "cache/order.h"
#include "cache/pack.h"
#include "server/access/access.h"

#include <stdlib.h>
#include <string.h>

#define MOST_VALUES 1000

struct resolving {
    struct call *call; /* NULL once abandoned */
    struct filter *filter;
    void (*then)(struct call *call);
};

static guint hash_caseless(const void *key)
{
    const struct span *text = key;
    guint hash = 0;
    for (size_t i = 0; i < text->size; i++)
        hash = hash * 33 + (text->data[i] | 0x20);
    return hash;
}

static gboolean equal_caseless(const void *a, const void *b)
{
    const struct span *one = a, *other = b;
    return one->size == other->size &&
           g_ascii_strncasecmp((const char *)one->data, (const char *)other->data, one->size) == 0;
}

/* NULL if there are no texts. */
static GHashTable *set_of(struct call *call, char *const *texts, size_t count)
{
    if (!count)
        return NULL;
    GHashTable *set = g_hash_table_new(hash_caseless, equal_caseless);
    struct span *keys = call_alloc(call, count * sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        keys[i] = span_of_text(texts[i]);
        g_hash_table_add(set, &keys[i]);
    }
    call_own(call, set, (GDestroyNotify)g_hash_table_destroy);
    return set;
}

static bool is_among(struct span text, GHashTable *set)
{
    return g_hash_table_contains(set, &text);
}

/* A job may list several partitions. */
static bool any_is_among(const char *list, GHashTable *set)
{
    for (;; list++) {
        size_t length = strcspn(list, ",");
        if (is_among((struct span){(const uint8_t *)list, length}, set))
            return true;
        list += length;
        if (!*list)
            return false;
    }
}

static void add_user(struct filter *filter, uint32_t uid)
{
    if (!filter->view->sees_own_only || uid == filter->view->uid)
        filter->users[filter->user_count++] = uid;
}

static void drop_repeated_users(struct filter *filter)
{
    size_t kept = 0;
    qsort(filter->users, filter->user_count, sizeof *filter->users, compare_u32);
    for (size_t i = 0; i < filter->user_count; i++)
        if (kept == 0 || filter->users[kept - 1] != filter->users[i])
            filter->users[kept++] = filter->users[i];
    filter->user_count = kept;
}

/* Returns the name that could not be resolved, if any. */
static const char *resolve_users(struct call *call, struct filter *filter, enum user_lookup *result)
{
    const PB(JobFilter) *given = &filter->given;
    bool unnamed = !given->n_users && !given->mine;
    filter->user_count = 0;
    filter->any_user = unnamed && !filter->view->sees_own_only;
    if (given->mine || (unnamed && !filter->any_user))
        add_user(filter, filter->view->uid);
    for (size_t i = 0; i < given->n_users; i++) {
        uid_t uid;
        *result = access_user_id(call->service->access, given->users[i], &uid);
        if (*result != USER_FOUND)
            return given->users[i];
        add_user(filter, uid);
    }
    drop_repeated_users(filter);
    return NULL;
}

static void on_looked_up(void *context)
{
    g_autofree struct resolving *resolving = context;
    struct call *call = resolving->call;
    if (!call)
        return;
    enum user_lookup result;
    resolving->filter->resolving = NULL;
    const char *name = resolve_users(call, resolving->filter, &result);
    if (!name)
        resolving->then(call);
    else if (result == USER_UNKNOWN)
        call_fail(call, CALL_INVALID_ARGUMENT, "there is no user '%.64s'", name);
    else
        call_fail(call, CALL_UNAVAILABLE, "the user directory has not answered for '%.64s'", name);
}

void filter_compile(struct call *call, const PB(JobFilter) *given, struct filter *filter,
                    void (*then)(struct call *call))
{
    *filter = (struct filter){.view = call->view};
    if (given)
        filter->given = *given;
    given = &filter->given;
    size_t values =
        given->n_users + given->n_accounts + given->n_partitions + given->n_states + given->n_names;
    if (values > MOST_VALUES) {
        call_fail(call, CALL_RESOURCE_EXHAUSTED,
                  "%zu values are more than the limit of %d in a filter", values, MOST_VALUES);
        return;
    }
    for (size_t i = 0; i < given->n_states; i++) {
        if ((unsigned)given->states[i] > PB_ENUM(JOB_STATE, OUT_OF_MEMORY)) {
            call_fail(call, CALL_INVALID_ARGUMENT, "there is no state %d", given->states[i]);
            return;
        }
        filter->states |= 1U << given->states[i];
    }

    filter->accounts = set_of(call, given->accounts, given->n_accounts);
    filter->partitions = set_of(call, given->partitions, given->n_partitions);
    filter->names = set_of(call, given->names, given->n_names);
    for (size_t i = 0; i < given->n_names; i++)
        filter->name_lengths |= 1ULL << strlen(given->names[i]) % 64;
    filter->users = call_alloc(call, (given->n_users + 1) * sizeof *filter->users);
    enum user_lookup result;
    if (!resolve_users(call, filter, &result)) {
        then(call);
        return;
    }
    filter->resolving = g_new(struct resolving, 1);
    *filter->resolving = (struct resolving){call, filter, then};
    access_await_users(call, given->users, given->n_users, on_looked_up, filter->resolving);
}

void filter_abandon(struct filter *filter)
{
    if (filter->resolving)
        filter->resolving->call = NULL;
}

enum feed_match filter_match(const struct filter *filter, const struct job *job)
{
    const PB(JobFilter) *given = &filter->given;
    if ((!filter->any_user &&
         !bsearch(&job->uid, filter->users, filter->user_count, sizeof job->uid, compare_u32)) ||
        (filter->states && !(filter->states & job->states_seen)) || !view_sees(filter->view, job))
        return FEED_HIDDEN;
    bool described = (!filter->accounts || any_is_among(job->account, filter->accounts)) &&
                     (!filter->names || (filter->name_lengths >> job->name_size % 64 & 1 &&
                                         is_among(job_name(job), filter->names))) &&
                     (filter->partitions ? any_is_among(job->partition, filter->partitions)
                                         : given->all_partitions ||
                                               view_lists_partition(filter->view, job->partition));
    if (!described)
        return job->edited ? FEED_UNMATCHED : FEED_HIDDEN;
    return !filter->states || filter->states >> job->state & 1 ? FEED_MATCHED : FEED_UNMATCHED;
}
