/* Which jobs squeue shows. */
#include "client/dropin/format.h"
#include "client/dropin/squeue.h"
#include "client/dropin/tasks.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct selection {
    const struct squeue_options *options;
    chosen_f *visit;
    struct node_filter *nodes;
    struct job_ref *refs; /* by id */
    size_t ref_count;
    struct words uids, names, accounts, partitions, qos, reservations, licenses;
    const struct shown_state **states; /* NULL-terminated; NULL for all */
};

static struct words words_of(const char *list, const char *fields)
{
    struct words words = {0};

    if (!list)
        return words;
    words_split(&words, list);
    if (words.count == 0)
        dropin_pass_on("a list is empty");
    job_list_need(fields);
    return words;
}

static struct words uids_of(const char *list)
{
    struct words users = words_of(list, "uid");

    for (size_t i = 0; i < users.count; i++) {
        const char *name = users.items[i];
        const struct passwd *user = word_as_user(name);

        /* Newer releases refuse `nobody`. */
        if (!user || strcmp(user->pw_name, "nobody") == 0)
            dropin_pass_on("`%s` is not an ordinary user", name);
        users.items[i] = dropin_format("%u", user->pw_uid);
    }
    return users;
}

static const struct shown_state **states_of(const char *list)
{
    if (list && strcasecmp(list, "all") == 0)
        return NULL;
    struct words names = words_of(list ? list : "PD,R,S,CG,SO", "");
    const struct shown_state **states = dropin_alloc(names.count + 1, sizeof(void *));
    for (size_t i = 0; i < names.count; i++) {
        states[i] = state_named(names.items[i]);
        if (!states[i])
            dropin_pass_on("`%s` is not a state", names.items[i]);
    }
    return states;
}

static int by_id(const void *left, const void *right)
{
    return COMPARE(((const struct job_ref *)left)->id, ((const struct job_ref *)right)->id);
}

static void read_refs(struct selection *selection, const char *list)
{
    struct words ids = words_of(list, "");
    struct job_ref *refs = dropin_alloc(ids.count, sizeof *refs);

    for (size_t i = 0; i < ids.count; i++) {
        refs[i] = job_list_read_id(ids.items[i]);
        /* squeue reads 12+1 as 12. */
        if (refs[i].form == JOB_REF_COMPONENT)
            refs[i].form = JOB_REF_WHOLE;
    }
    qsort(refs, ids.count, sizeof *refs, by_id);
    for (size_t i = 1; i < ids.count; i++) {
        if (refs[i].id == refs[i - 1].id && refs[i].form != refs[i - 1].form)
            dropin_pass_on("job %u is named both whole and by task", refs[i].id);
    }
    selection->refs = refs;
    selection->ref_count = ids.count;
}

/* The first reference to `id`, or NULL. */
static const struct job_ref *find_ref(const struct selection *selection, uint32_t id)
{
    const struct job_ref *ref = bsearch(&(struct job_ref){.id = id}, selection->refs,
                                        selection->ref_count, sizeof *ref, by_id);

    while (ref && ref > selection->refs && ref[-1].id == id)
        ref--;
    return ref;
}

/* Narrows a range to the tasks that were named. */
static bool matches_ids(const struct selection *selection, struct listed_job *row)
{
    PB(Job) *job = row->job;
    const struct job_ref *own = find_ref(selection, job->job_id);
    const struct job_ref *ref = job->parent_id ? find_ref(selection, job->parent_id) : NULL;
    struct task_set named = {0};

    if ((own && own->form == JOB_REF_WHOLE) || (ref && ref->form == JOB_REF_WHOLE))
        return true;
    for (; ref && ref < selection->refs + selection->ref_count && ref->id == job->parent_id;
         ref++) {
        if (job_is_task(job) && job->index == ref->index)
            return true;
        if (tasks_contain(job->tasks, ref->index))
            task_set_add(&named, ref->index);
    }
    if (named.count == 0)
        return false;
    row->tasks = job->tasks = task_set_format(&named);
    if (!strpbrk(job->tasks, ",-")) {
        job->kind = PB_ENUM(JOB_KIND, ARRAY_TASK);
        job->index = named.tasks[0];
        row->tasks = NULL;
    }
    return true;
}

static bool matches_state(const struct selection *selection, const PB(Job) *job, bool any_flags)
{
    if (!selection->states)
        return true;
    for (const struct shown_state **wanted = selection->states; *wanted; wanted++) {
        if ((*wanted)->flag ? job_has_flag(job, (*wanted)->flag)
                            : job->state == (*wanted)->base && (any_flags || job->n_flags == 0))
            return true;
    }
    return false;
}

static bool matches_word(struct words wanted, const char *text,
                         int (*compare)(const char *, const char *))
{
    for (size_t i = 0; i < wanted.count; i++) {
        if (compare(wanted.items[i], text) == 0)
            return true;
    }
    return wanted.count == 0;
}

/* Whether a comma-separated `list` has a wanted name. A name ends at any of `ends`. */
static bool matches_list(struct words wanted, const char *list, const char *ends)
{
    for (; wanted.count && *list; list += *list == ',') {
        size_t length = strcspn(list, ends);

        for (size_t i = 0; i < wanted.count; i++) {
            if (strncmp(wanted.items[i], list, length) == 0 && !wanted.items[i][length])
                return true;
        }
        list += strcspn(list, ",");
    }
    return wanted.count == 0;
}

static bool matches_fields(const struct selection *selection, const PB(Job) *job)
{
    char cell[CELL_SIZE];

    if (selection->licenses.count && strpbrk(job->licenses, "|;*"))
        dropin_pass_on("job %s has an unusual list of licences", job->id);
    return (!selection->uids.count ||
            matches_word(selection->uids, format_number(cell, job->uid), strcmp)) &&
           matches_word(selection->names, job->name, strcasecmp) &&
           matches_word(selection->accounts, job->account, strcasecmp) &&
           matches_word(selection->qos, job->qos, strcasecmp) &&
           matches_word(selection->reservations, job->reservation, strcmp) &&
           matches_list(selection->partitions, job->partition, ",") &&
           matches_list(selection->licenses, job->licenses, ",:");
}

/* Takes into a pending range the tasks that left it but wait as it does, and clears their rows. */
static void fold_tasks(struct listed_job *range, struct listed_job *first, struct listed_job *end)
{
    const PB(Job) *waiting = range->job;
    struct task_set tasks = {0};

    for (struct listed_job *row = first; row < end; row++) {
        if (row->job && job_is_task(row->job) && JOB_IS(row->job, PENDING) &&
            strcmp(row->job->partition, waiting->partition) == 0 &&
            strcmp(row->job->reason, waiting->reason) == 0) {
            task_set_add(&tasks, row->job->index);
            row->job = NULL;
        }
    }
    if (tasks.count == 0)
        return;
    task_set_add_list(&tasks, waiting->tasks);
    char *text = task_set_format(&tasks);
    text[strnlen(text, tasks_length_limit())] = '\0';
    range->tasks = text;
}

/* Slurm's state-only call knows no times, partitions or reasons, and spells out tasks with no step
 * or throttle. */
static void keep_only_state(struct listed_job *row)
{
    struct task_set tasks = {0};

    row->job->start_time = row->job->expected_start_time = 0;
    row->job->start_overdue = false;
    row->job->partition = row->job->reason = "";
    if (row->tasks) {
        task_set_add_list(&tasks, row->job->tasks);
        row->tasks = task_set_format(&tasks);
    }
}

static bool matches(const struct selection *selection, struct listed_job *row)
{
    /* Nodes come first, since a job that fails another test still shows that they exist. */
    return (!selection->nodes || node_filter_matches(selection->nodes, row->job->nodes)) &&
           matches_state(selection, row->job, !selection->options->states) &&
           matches_fields(selection, row->job) &&
           (!selection->ref_count || matches_ids(selection, row));
}

static void choose_from(struct job_family family, void *context)
{
    const struct selection *selection = context;
    struct listed_job *end = family.items + family.count;

    for (struct listed_job *row = family.items; row < end; row++) {
        if (!matches(selection, row))
            row->job = NULL;
        else if (selection->options->only_state)
            keep_only_state(row);
    }
    for (struct listed_job *row = family.items; row < end; row++) {
        if (row->job && row->tasks && JOB_IS(row->job, PENDING) && !selection->options->each_task)
            fold_tasks(row, family.items, end);
    }
    for (const struct listed_job *row = family.items; row < end; row++) {
        if (row->job)
            selection->visit(row, selection->options);
    }
}

/* Other bytes may not be UTF-8, which the proxy has then repaired in what it compares. */
static bool words_are_ascii(struct words words)
{
    for (size_t i = 0; i < words.count; i++) {
        if (!word_is_ascii(words.items[i]))
            return false;
    }
    return true;
}

/* The proxy narrows the list by what it indexes. States and partitions stay here, since an array's
 * other tasks decide where a task stands in the controller's order. */
static void fetch(struct selection *selection, bool all_partitions)
{
    PB(ListJobsRequest) request = PB_INIT(LIST_JOBS_REQUEST);
    PB(JobFilter) filter = PB_INIT(JOB_FILTER);

    request.job_ids = dropin_alloc(selection->ref_count, sizeof *request.job_ids);
    for (size_t i = 0; i < selection->ref_count; i++) {
        if (i == 0 || selection->refs[i].id != selection->refs[i - 1].id)
            request.job_ids[request.n_job_ids++] = selection->refs[i].id;
    }
    if (selection->ref_count == 0) {
        filter.users = selection->uids.items;
        filter.n_users = selection->uids.count;
        filter.names = selection->names.items;
        filter.n_names = words_are_ascii(selection->names) ? selection->names.count : 0;
        filter.accounts = selection->accounts.items;
        filter.n_accounts = words_are_ascii(selection->accounts) ? selection->accounts.count : 0;

        filter.all_partitions = all_partitions;
        request.filter = &filter;
    }
    job_list_fetch(&request, selection->ref_count == 1, choose_from, selection);
}

void squeue_select(const struct squeue_options *options, chosen_f *visit)
{
    struct selection selection = {
        .options = options,
        .visit = visit,
        .nodes = options->nodes ? node_filter_new(options->nodes) : NULL,
        .uids = uids_of(options->users),
        .names = words_of(options->names, "name"),
        .accounts = words_of(options->accounts, "account"),
        .partitions = words_of(options->partitions, "partition"),
        .qos = words_of(options->qos, "qos"),
        .reservations = words_of(options->reservations, "reservation"),
        .licenses = words_of(options->licenses, "licenses"),
        .states = states_of(options->states),
    };

    read_refs(&selection, options->jobs);
    if (!options->each_task)
        job_list_need("partition,reason");
    fetch(&selection, options->all_partitions || options->only_state);
    if (selection.nodes)
        node_filter_check(selection.nodes);
}
