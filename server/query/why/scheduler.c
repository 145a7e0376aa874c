/* The job's place in line, and the backfill settings that bear on it. */
#include "cache/order.h"
#include "server/query/capacity/queue.h"
#include "server/query/capacity/request.h"
#include "server/query/why/inquiry.h"

#define NAMED_AHEAD 5

/* Slurm's defaults. */
#define BF_WINDOW 1440
#define BF_RESOLUTION 60
#define BF_MAX_JOB_TEST 500
#define BF_MAX_JOB_ARRAY_RESV 20

/* How jobs of some partitions stand to the job. */
struct standing {
    int tier;   /* above, level with or below its own: 1, 0 or -1 */
    bool rival; /* they could take its nodes */
    bool same;
};

struct line {
    struct inquiry *inquiry;
    GHashTable *standings; /* by interned list of partitions */
    bool *own_nodes;
    uint32_t tier;
    uint64_t array_tests;
    /* What backfill would test before this job. */
    uint64_t tests, user_tests, partition_tests;
    const struct member *first[NAMED_AHEAD];
    size_t first_count;
};

static uint64_t parameter(const char *name, uint64_t fallback)
{
    return parameter_value(facts_now()->cluster->scheduler_parameters, name, fallback);
}

static const struct standing *standing_of(struct line *line, const char *partitions)
{
    struct standing *standing = g_hash_table_lookup(line->standings, partitions);
    if (standing)
        return standing;
    standing = POOL_ARRAY(line->inquiry->pool, struct standing, 1);
    g_hash_table_insert(line->standings, (void *)partitions, standing);
    g_auto(GStrv) own = g_strsplit(line->inquiry->job->partition, ",", 0);
    g_auto(GStrv) names = g_strsplit(partitions, ",", 0);
    standing->tier = line->own_nodes ? -1 : 0;
    for (char **name = names; *name; name++) {
        standing->same |= g_strv_contains((const char *const *)own, *name);
        const Facts__Partition *partition = line->own_nodes ? facts_partition(*name) : NULL;
        if (!partition)
            continue;
        int tier = ORDER(partition->tier, line->tier);
        standing->tier = MAX(standing->tier, tier);
        for (size_t n = 0; n < partition->n_nodes && !standing->rival; n++)
            standing->rival = line->own_nodes[partition->nodes[n]];
    }
    standing->rival |= standing->same;
    return standing;
}

static bool precedes(const struct member *one, const struct member *other)
{
    return one->priority != other->priority ? one->priority > other->priority
                                            : one->job_id < other->job_id;
}

static void keep_if_first(struct line *line, const struct member *member)
{
    if (line->first_count == NAMED_AHEAD && !precedes(member, line->first[NAMED_AHEAD - 1]))
        return;
    size_t at = line->first_count < NAMED_AHEAD ? line->first_count++ : NAMED_AHEAD - 1;
    for (; at > 0 && precedes(member, line->first[at - 1]); at--)
        line->first[at] = line->first[at - 1];
    line->first[at] = member;
}

static void count_cohort(struct line *line, const struct cohort *cohort)
{
    struct inquiry *inquiry = line->inquiry;
    const struct job *sample = cohort_member(cohort, 0)->job;
    if (!cause_is_capacity(cohort->cause) || !view_sees(inquiry->view, sample))
        return;
    const struct standing *standing = standing_of(line, cohort->partition);
    const struct member own = {.priority = inquiry->job->priority, .job_id = inquiry->job->job_id};
    bool one_job = inquiry->record->kind == PB_ENUM(JOB_KIND, HET_COMPONENT);
    uint64_t tests = 0;
    uint64_t may_start =
        cohort->throttled ? less_or_zero(cohort->throttle, queue_running_tasks(cohort->throttled))
                          : UINT64_MAX;
    for (guint i = 0; standing->tier >= 0 && may_start && i < cohort->members->len; i++) {
        const struct member *member = cohort_member(cohort, i);
        if (member->job == inquiry->record ||
            (one_job && member->job->family == inquiry->record->family) ||
            member->eligible_time > inquiry->now ||
            (standing->tier == 0 && !precedes(member, &own)))
            continue;
        uint64_t tasks = MIN(member->tasks, may_start);
        may_start -= tasks;
        tests += MIN(tasks, line->array_tests);
        if (standing->rival) {
            inquiry->answer.jobs_ahead += tasks;
            keep_if_first(line, member);
        }
    }
    line->tests += tests;
    line->user_tests += sample->uid == inquiry->job->uid ? tests : 0;
    line->partition_tests += standing->same ? tests : 0;
}

static void report_ahead(const struct line *line)
{
    struct inquiry *inquiry = line->inquiry;
    PB(ExplainJobResponse) *answer = &inquiry->answer;
    for (size_t i = 0; i < line->first_count; i++) {
        PB(Job) *job = job_unpack(line->first[i]->job);
        PB(JobAhead) *ahead = pool_message(inquiry->pool, &PB_FN(job_ahead__descriptor));
        POOL_APPEND(inquiry->pool, answer, first_ahead, ahead);
        ahead->id = SAY(inquiry, "%s", job->id);
        ahead->user = SAY(inquiry, "%s", job->user);
        ahead->reason = SAY(inquiry, "%s", job->reason);
        ahead->priority = job->priority;
        job_message_free(job);
    }
    /* Slurm says Resources of the job at the head of its line. */
    if (!answer->jobs_ahead || (inquiry->slurm_cause == CAUSE(NODES) && !inquiry->has_room))
        return;
    bool crowded = answer->nodes_considered && !inquiry->has_room;
    PB(Finding) *finding = add_finding(inquiry, CAUSE(PRIORITY), "%s %s ahead of it in priority%s.",
                                       say_number(inquiry, answer->jobs_ahead),
                                       answer->jobs_ahead == 1 ? "job is" : "jobs are",
                                       crowded ? ", and the nodes have no room for it now" : "");
    if (facts_now()->cluster && facts_now()->cluster->backfills)
        finding->advice = "A shorter time limit or a smaller request may let backfill start it "
                          "in a gap before them.";
}

static void add_note(struct inquiry *inquiry, char *setting, uint64_t value, uint64_t suggested,
                     char *text)
{
    PB(SchedulerNote) *note = pool_message(inquiry->pool, &PB_FN(scheduler_note__descriptor));
    POOL_APPEND(inquiry->pool, &inquiry->answer, scheduler_notes, note);
    note->setting = setting;
    note->value = value;
    note->suggested = suggested;
    note->text = text;
}

static void check_depth(struct inquiry *inquiry, char *setting, uint64_t fallback, uint64_t ahead,
                        const char *whose)
{
    uint64_t depth = parameter(setting, fallback);
    if (depth && ahead >= depth)
        add_note(inquiry, setting, depth, ahead + 1,
                 SAY(inquiry,
                     "%s is %s, and this job is number %s %s, so backfill does not reach it: it "
                     "gets no estimate and cannot start early in a gap.",
                     setting, say_number(inquiry, depth), say_number(inquiry, ahead + 1), whose));
}

/* The longest that the job's partitions allow; where that has no bound, the longest in use. */
static uint64_t longest_minutes(struct line *line)
{
    struct inquiry *inquiry = line->inquiry;
    uint64_t longest = inquiry->job->time_limit_minutes;
    for (guint i = 0; i < inquiry->partitions->len; i++)
        longest = MAX(longest, ((Facts__Partition *)inquiry->partitions->pdata[i])->max_minutes);
    const GPtrArray *running = queue_running();
    for (guint i = 0; i < running->len; i++) {
        const struct cohort *cohort = running->pdata[i];
        for (guint m = 0; m < cohort->members->len; m++) {
            const struct member *member = cohort_member(cohort, m);
            if (member->time_limit_minutes > longest && view_sees(inquiry->view, member->job) &&
                standing_of(line, member->job->partition)->rival)
                longest = member->time_limit_minutes;
        }
    }
    return longest;
}

static void check_window(struct line *line)
{
    struct inquiry *inquiry = line->inquiry;
    uint64_t window = parameter("bf_window", BF_WINDOW);
    uint64_t longest = longest_minutes(line);
    if (longest <= window)
        return;
    add_note(inquiry, "bf_window", window, longest,
             SAY(inquiry,
                 "bf_window is %s minutes, shorter than the longest time limit of %s, so backfill "
                 "cannot plan that far and smaller jobs can keep passing a large one. It should be "
                 "at least %s.",
                 say_number(inquiry, window), say_number(inquiry, longest),
                 say_number(inquiry, longest)));
    uint64_t resolution = parameter("bf_resolution", BF_RESOLUTION);
    uint64_t coarser = MIN(divide_up(longest * BF_RESOLUTION, BF_WINDOW), 3600);
    if (resolution < coarser)
        add_note(inquiry, "bf_resolution", resolution, coarser,
                 SAY(inquiry,
                     "With that window, raise bf_resolution from %s to about %s seconds to keep "
                     "backfill's work the same.",
                     say_number(inquiry, resolution), say_number(inquiry, coarser)));
}

/* Whether nothing but nodes and other jobs is known to be in the job's way. */
static bool is_in_line(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->answer.n_findings; i++)
        if (inquiry->answer.findings[i]->cause < CAUSE(RESERVATION) ||
            inquiry->answer.findings[i]->permanent)
            return false;
    return cause_is_capacity(inquiry->slurm_cause);
}

void check_scheduler(struct inquiry *inquiry)
{
    if (!is_in_line(inquiry))
        return;
    const Facts__Cluster *cluster = facts_now()->cluster;
    g_autoptr(GHashTable) standings = g_hash_table_new(NULL, NULL);
    struct line line = {.inquiry = inquiry, .standings = standings};
    if (cluster && inquiry->partitions->len) {
        line.own_nodes = POOL_ARRAY(inquiry->pool, bool, cluster->n_nodes + 1);
        for (guint i = 0; i < inquiry->partitions->len; i++) {
            const Facts__Partition *partition = inquiry->partitions->pdata[i];
            line.tier = MAX(line.tier, partition->tier);
            for (size_t n = 0; n < partition->n_nodes; n++)
                line.own_nodes[partition->nodes[n]] = true;
        }
    }
    if (cluster)
        line.array_tests = MAX(parameter("bf_max_job_array_resv", BF_MAX_JOB_ARRAY_RESV), 1);
    const GPtrArray *pending = queue_pending();
    for (guint i = 0; i < pending->len; i++)
        count_cohort(&line, pending->pdata[i]);
    report_ahead(&line);
    if (!cluster || !cluster->backfills)
        return;
    check_depth(inquiry, "bf_max_job_user", 0, line.user_tests, "among its user's");
    check_depth(inquiry, "bf_max_job_part", 0, line.partition_tests, "in its partition");
    check_depth(inquiry, "bf_max_job_test", BF_MAX_JOB_TEST, line.tests, "in the queue");
    check_window(&line);
}
