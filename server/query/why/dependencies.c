/* Follows a job's dependencies to the jobs that wait for no other. */
#include "server/query/why/inquiry.h"

#define MAX_FOLLOWED 5000 /* jobs unpacked for one answer */
#define MAX_SEARCHES 4    /* for a singleton's namesake, each through the whole queue */
#define MAX_LINKS 40      /* shown, and as many again that are roots or have failed */

/* A job whose dependencies are being gone through. */
struct step {
    const struct job *record;
    PB(Job) *job;
    char *rest;
    bool any_suffices;
    uint32_t open, doomed; /* of the dependencies so far */
};

struct walk {
    struct inquiry *inquiry;
    GArray *path;       /* of struct step */
    GHashTable *doomed; /* every record that was followed; the value is set if it can never start */
    PB(DependencyLink) *first, *root, *failure;
    uint32_t direct, searches;
    bool cut_short;
};

struct namesake_search {
    const struct job *of, *found;
};

static bool find_namesake(const struct job *job, void *context)
{
    struct namesake_search *search = context;
    const struct job *of = search->of;
    if (job->uid != of->uid || job->name_size != of->name_size || job == of || job->final ||
        (job->state == PB_ENUM(JOB_STATE, PENDING) && job->job_id > of->job_id) ||
        memcmp(job_name(job).data, job_name(of).data, of->name_size) != 0)
        return true;
    search->found = job;
    return false;
}

static const struct job *find_target(struct walk *walk, const struct step *step,
                                     const PB(DependencyLink) *link)
{
    const struct job *target = NULL;
    struct job_ref ref;
    if (strcmp(link->type, "singleton") == 0) {
        struct namesake_search search = {.of = step->record};
        if (walk->searches++ < MAX_SEARCHES)
            store_each_held(walk->inquiry->store, find_namesake, &search);
        target = search.found;
    } else if (!job_ref_parse(link->on, &ref)) {
        target = store_find(walk->inquiry->store, &ref);
    }
    return target && view_sees(walk->inquiry->view, target) ? target : NULL;
}

static PB(DependencyLink) *read_link(struct walk *walk, struct step *step)
{
    struct inquiry *inquiry = walk->inquiry;
    struct dependency dependency = dependency_parse(strsep(&step->rest, ",?"));
    PB(DependencyLink) *link = pool_message(inquiry->pool, &PB_FN(dependency_link__descriptor));
    link->id = SAY(inquiry, "%s", step->job->id);
    link->depth = walk->path->len;
    link->type = dependency.type;
    link->on = dependency.on;
    link->failed = dependency.failed;
    return link;
}

static void enter(struct walk *walk, const struct job *record, PB(Job) *job)
{
    struct step step = {
        .record = record,
        .job = job,
        .rest = SAY(walk->inquiry, "%s", job->dependency),
        .any_suffices = strchr(job->dependency, '?') != NULL,
    };
    g_array_append_val(walk->path, step);
    g_hash_table_insert(walk->doomed, (void *)record, NULL);
}

static void record_link(struct walk *walk, PB(DependencyLink) *link)
{
    PB(ExplainJobResponse) *answer = &walk->inquiry->answer;
    walk->direct += link->depth == 1;
    if (!walk->first)
        walk->first = link;
    if (!walk->root && link->root && !link->failed)
        walk->root = link;
    if (!walk->failure && link->failed)
        walk->failure = link;
    if (answer->n_dependencies < (link->root || link->failed ? 2 * MAX_LINKS : MAX_LINKS))
        POOL_APPEND(walk->inquiry->pool, answer, dependencies, link);
    else
        walk->cut_short = true;
}

static void follow_next(struct walk *walk, struct step *step)
{
    PB(DependencyLink) *link = read_link(walk, step);
    bool singleton = !*link->on;
    const struct job *target = find_target(walk, step, link);
    bool in_budget = g_hash_table_size(walk->doomed) < MAX_FOLLOWED;
    void *doomed = NULL;
    bool followed = target && g_hash_table_lookup_extended(walk->doomed, target, NULL, &doomed);
    PB(Job) *job = NULL;
    if (target) {
        link->state = target->state;
        if (target->state == PB_ENUM(JOB_STATE, PENDING))
            link->reason = target->reason;
        if (singleton)
            link->on = SAY(walk->inquiry, "%u", target->job_id);
        if (!followed && in_budget && !link->failed && link->state == PB_ENUM(JOB_STATE, PENDING))
            job = job_unpack(target);
    }
    bool goes_on = job && *job->dependency;
    link->root = !goes_on && !followed && in_budget;
    walk->cut_short |= !in_budget;
    record_link(walk, link);

    /* A job that never starts stays pending, so whatever waits for it waits for ever too. */
    step->open++;
    step->doomed += link->failed || doomed;
    if (goes_on)
        enter(walk, target, job);
    else if (job)
        job_message_free(job);
}

/* Returns whether the job that it leaves can never start. */
static bool leave(struct walk *walk)
{
    struct step step = g_array_index(walk->path, struct step, walk->path->len - 1);
    g_array_set_size(walk->path, walk->path->len - 1);
    bool doomed = step.any_suffices ? step.doomed == step.open : step.doomed > 0;
    doomed |= strcmp(step.job->reason, "DependencyNeverSatisfied") == 0;
    if (doomed)
        g_hash_table_insert(walk->doomed, (void *)step.record, walk);
    if (walk->path->len) {
        g_array_index(walk->path, struct step, walk->path->len - 1).doomed += doomed;
        job_message_free(step.job);
    }
    return doomed;
}

static const char *say_target(struct inquiry *inquiry, const PB(DependencyLink) *link)
{
    if (!*link->on)
        return "an earlier job of the same name";
    if (!link->state)
        return SAY(inquiry, "job %s", link->on);
    const char *reason = *link->reason ? SAY(inquiry, " (%s)", link->reason) : "";
    return SAY(inquiry, "job %s, which is %s%s", link->on, say_state(link->state), reason);
}

static void report_failure(struct walk *walk)
{
    struct inquiry *inquiry = walk->inquiry;
    const PB(DependencyLink) *link = walk->failure ? walk->failure : walk->first;
    const char *whose = link->depth == 1
                            ? "Its dependency"
                            : SAY(inquiry, "It waits behind job %s, whose dependency", link->id);
    PB(Finding) *finding = add_finding(inquiry, CAUSE(DEPENDENCY), "%s cannot be met: %s on %s.",
                                       whose, link->type, say_target(inquiry, link));
    finding->permanent = true;
    finding->advice = SAY(inquiry,
                          "Cancel and submit again, or drop the dependency: scontrol update "
                          "JobId=%s Dependency=",
                          link->id);
}

static void report_wait(struct walk *walk)
{
    struct inquiry *inquiry = walk->inquiry;
    const PB(DependencyLink) *first = walk->first, *root = walk->root;
    const char *others =
        walk->direct > 1 ? SAY(inquiry, "; it has %u unmet dependencies in all", walk->direct) : "";
    const char *beyond = root && root != first && root->depth > 1
                             ? SAY(inquiry, "; at the root is %s", say_target(inquiry, root))
                             : "";
    PB(Finding) *finding = add_finding(inquiry, CAUSE(DEPENDENCY), "It depends (%s) on %s%s%s.",
                                       first->type, say_target(inquiry, first), others, beyond);
    if (root && root->state == PB_ENUM(JOB_STATE, PENDING))
        finding->advice = SAY(inquiry, "See why that job waits: statusctl why %s", root->on);
}

void check_dependencies(struct inquiry *inquiry)
{
    if (!*inquiry->job->dependency)
        return;
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(struct step));
    g_autoptr(GHashTable) followed = g_hash_table_new(NULL, NULL);
    struct walk walk = {.inquiry = inquiry, .path = path, .doomed = followed};
    bool doomed = false;
    enter(&walk, inquiry->record, inquiry->job);
    while (path->len) {
        struct step *step = &g_array_index(path, struct step, path->len - 1);
        if (step->rest)
            follow_next(&walk, step);
        else
            doomed = leave(&walk);
    }
    if (!walk.first)
        return;
    if (doomed)
        report_failure(&walk);
    else
        report_wait(&walk);
    if (walk.cut_short)
        add_caveat(inquiry, "It has more dependencies than are listed.");
}
