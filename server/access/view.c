#include "server/access/view.h"

/* Which of other people's jobs one Slurm daemon shows. */
struct reach {
    bool all;
    GHashTable *accounts; /* sets of names, each NULL if it does not apply */
    GHashTable *labels;
};

struct full_view {
    struct view view;
    atomic_uint references;
    struct reach controller, accounting;
    bool has_accounting;
    GHashTable *unlisted; /* partitions */
};

static const struct full_view *full(const struct view *view)
{
    return (const struct full_view *)view;
}

static bool reaches(const struct reach *reach, const char *account, const char *label)
{
    return reach->all || (reach->accounts && g_hash_table_contains(reach->accounts, account)) ||
           (reach->labels && label && g_hash_table_contains(reach->labels, label));
}

bool view_sees(const struct view *view, const struct job *job)
{
    if (view->sees_all_jobs || job->uid == view->uid)
        return true;
    const struct full_view *self = full(view);
    bool held = job->standing == JOB_HELD || job->standing == JOB_EMPTY;
    return reaches(held || !self->has_accounting ? &self->controller : &self->accounting,
                   job->account, job->mcs_label);
}

bool view_sees_accounted(const struct view *view, uid_t owner, const char *account)
{
    /* Without slurmdbd the controller's rules apply, and the label is not known here. */
    const struct full_view *self = full(view);
    return owner == view->uid ||
           reaches(self->has_accounting ? &self->accounting : &self->controller,
                   account ? account : "", NULL);
}

bool view_lists_partition(const struct view *view, const char *partition)
{
    GHashTable *unlisted = full(view)->unlisted;
    if (!unlisted)
        return true;
    if (!strchr(partition, ','))
        return !g_hash_table_contains(unlisted, partition);
    g_auto(GStrv) names = g_strsplit(partition, ",", -1);
    for (char **name = names; *name; name++)
        if (!g_hash_table_contains(unlisted, *name))
            return true;
    return false;
}

static void add_names(GHashTable **set, char *const *names, size_t count)
{
    if (!*set && count > 0)
        *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(*set, g_strdup(names[i]));
}

static const Rights__User *find_user(const Rights__Controller *rules, uid_t uid)
{
    static const Rights__User ordinary = RIGHTS__USER__INIT;
    for (size_t i = 0; i < rules->n_users; i++)
        if (rules->users[i]->uid == uid)
            return rules->users[i];
    return &ordinary;
}

static void grant_private_jobs(struct full_view *self, Rights__Labels rule,
                               const Rights__User *user, const struct person *person)
{
    struct reach *reach = &self->controller;
    char *unlabelled = "";
    switch (rule) {
    case RIGHTS__LABELS__UNUSED:
        add_names(&reach->accounts, user->coordinates, user->n_coordinates);
        return;
    case RIGHTS__LABELS__ALL_PASS:
        reach->all = true;
        return;
    case RIGHTS__LABELS__BY_USER:
        add_names(&reach->labels, &person->name, person->name ? 1 : 0);
        self->view.provisional |= !person->name;
        break;
    case RIGHTS__LABELS__BY_GROUP:
        add_names(&reach->labels, person->groups,
                  person->groups ? g_strv_length(person->groups) : 0);
        self->view.provisional |= !person->groups;
        break;
    case RIGHTS__LABELS__BY_ACCOUNT:
        add_names(&reach->labels, user->member_of, user->n_member_of);
        break;
    default:
        return;
    }
    add_names(&reach->labels, &unlabelled, 1);
}

/* Leaving a job out of a list is the harmful mistake, so groups that are not known yet pass. */
static bool is_listed(const Rights__Partition *partition, const struct person *person)
{
    if (partition->hidden)
        return false;
    for (size_t i = 0; person->groups && i < partition->n_allowed_groups; i++)
        if (g_strv_contains((const char *const *)person->groups, partition->allowed_groups[i]))
            return true;
    return !person->groups;
}

static void grant_everything(struct full_view *self)
{
    self->view.is_operator = self->controller.all = self->accounting.all = true;
}

static void apply_rules(struct full_view *self, const struct rules *rules,
                        const struct person *person, enum role role)
{
    struct view *view = &self->view;
    const Rights__Controller *controller = rules->controller;
    if (!controller) {
        view->provisional = view->nodes_hidden = view->partitions_hidden = true;
        view->reservations_hidden = view->usage_hidden = true;
        return;
    }
    const Rights__User *user = find_user(controller, person->uid);
    if (role == ROLE_USER && (user->is_operator || person->uid == controller->slurm_uid)) {
        grant_everything(self);
        return;
    }
    view->nodes_hidden = controller->private_nodes;
    view->partitions_hidden = controller->private_partitions;
    view->reservations_hidden = controller->private_reservations;
    view->usage_hidden = controller->private_usage;
    for (size_t i = 0; i < controller->n_partitions; i++)
        if (!is_listed(controller->partitions[i], person))
            add_names(&self->unlisted, &controller->partitions[i]->name, 1);

    if (controller->private_jobs)
        grant_private_jobs(self, controller->labels, user, person);
    else
        self->controller.all = true;

    self->has_accounting = controller->has_accounting;
    if (!self->has_accounting)
        self->accounting.all = self->controller.all;
    else if (!rules->accounting)
        view->provisional = true;
    else if (!rules->accounting->private_jobs)
        self->accounting.all = true;
    else if (!rules->accounting->coordinators_disabled)
        add_names(&self->accounting.accounts, user->coordinates, user->n_coordinates);
}

static uint64_t digest(const char *text)
{
    g_autofree char *hex = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    hex[16] = '\0';
    return g_ascii_strtoull(hex, NULL, 16);
}

/* A sum, so that the order of names does not matter. */
static uint64_t digest_set(const char *kind, GHashTable *set)
{
    if (!set)
        return 0;
    uint64_t sum = 0;
    GHashTableIter at;
    g_hash_table_iter_init(&at, set);
    for (void *name; g_hash_table_iter_next(&at, &name, NULL);) {
        g_autofree char *text = g_strconcat(kind, name, NULL);
        sum += digest(text);
    }
    return sum;
}

static uint64_t fingerprint(const struct full_view *self)
{
    const struct view *view = &self->view;
    g_autofree char *flags =
        g_strdup_printf("%u %d%d%d%d%d%d%d%d", view->uid, view->is_operator, view->provisional,
                        view->nodes_hidden, view->partitions_hidden, view->reservations_hidden,
                        view->usage_hidden, self->controller.all, self->accounting.all);
    return digest(flags) + digest_set("account ", self->controller.accounts) +
           digest_set("label ", self->controller.labels) +
           digest_set("accounted ", self->accounting.accounts) +
           digest_set("partition ", self->unlisted);
}

static bool is_empty(const struct reach *reach)
{
    return !reach->all && !reach->accounts && !reach->labels;
}

bool view_is_fixed(uid_t uid, enum role role)
{
    return role == ROLE_RELAY || role == ROLE_OWNER || (role == ROLE_USER && uid == 0);
}

const struct view *view_new(const struct rules *rules, const struct person *person, enum role role)
{
    struct full_view *self = g_new0(struct full_view, 1);
    struct view *view = &self->view;
    atomic_init(&self->references, 1);
    view->uid = person->uid;
    view->user = person->name ? g_strdup(person->name) : g_strdup_printf("%u", person->uid);
    view->may_relay = role == ROLE_RELAY;
    if (!view_is_fixed(person->uid, role))
        apply_rules(self, rules, person, role);
    else if (role != ROLE_OWNER)
        grant_everything(self);
    view->sees_all_jobs = self->controller.all && self->accounting.all;
    view->sees_all_held = self->controller.all;
    view->sees_own_only = is_empty(&self->controller) && is_empty(&self->accounting);
    view->fingerprint = fingerprint(self);
    return view;
}

const struct view *view_ref(const struct view *view)
{
    atomic_fetch_add(&((struct full_view *)view)->references, 1);
    return view;
}

void view_unref(const struct view *view)
{
    struct full_view *self = (struct full_view *)view;
    if (!self || atomic_fetch_sub(&self->references, 1) > 1)
        return;
    g_clear_pointer(&self->controller.accounts, g_hash_table_unref);
    g_clear_pointer(&self->controller.labels, g_hash_table_unref);
    g_clear_pointer(&self->accounting.accounts, g_hash_table_unref);
    g_clear_pointer(&self->unlisted, g_hash_table_unref);
    g_free((char *)view->user);
    g_free(self);
}
