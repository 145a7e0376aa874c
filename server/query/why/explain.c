/* The order of the checks, the causes that lie in the job itself, and the final verdict. */
#include "server/query/capacity/queue.h"
#include "server/query/why/inquiry.h"

static bool has_flag(const PB(Job) *job, const char *flag)
{
    for (size_t i = 0; i < job->n_flags; i++)
        if (strcmp(job->flags[i], flag) == 0)
            return true;
    return false;
}

/* Slurm's reason, with its detail. */
static const char *slurm_says(struct inquiry *inquiry)
{
    const PB(Job) *job = inquiry->job;
    if (g_str_has_prefix(job->state_description, job->reason) && *job->state_description)
        return job->state_description;
    if (*job->state_description)
        return SAY(inquiry, "%s: %s", job->reason, job->state_description);
    return *job->reason ? job->reason : "None";
}

static void check_hold(struct inquiry *inquiry)
{
    const PB(Job) *job = inquiry->job;
    /* Slurm also zeroes the priority of a job that it finds no node for. */
    if (job->priority || inquiry->slurm_cause == CAUSE(FEATURES))
        return;
    PB(Finding) *finding;
    const char *who = "Release it";
    if (has_flag(job, "SPECIAL_EXIT") || has_flag(job, "REQUEUE_HOLD")) {
        finding = add_finding(inquiry, CAUSE(HELD), "It was requeued and is held.");
    } else if (strcmp(job->reason, "JobHeldUser") == 0) {
        finding = add_finding(inquiry, CAUSE(HELD), "It is held by its user.");
    } else if (strcmp(job->reason, "JobHeldAdmin") == 0 && !*job->state_description) {
        finding = add_finding(inquiry, CAUSE(HELD), "It is held by an administrator.");
        who = "Ask an administrator to release it";
    } else {
        finding = add_finding(inquiry, CAUSE(HELD), "It is held (%s).", slurm_says(inquiry));
    }
    bool range = job->kind == PB_ENUM(JOB_KIND, ARRAY_RANGE);
    finding->advice = range ? SAY(inquiry, "%s: scontrol release %u", who, job->parent_id)
                            : SAY(inquiry, "%s: scontrol release %s", who, job->id);
}

static void check_begin_time(struct inquiry *inquiry)
{
    const PB(Job) *job = inquiry->job;
    if (job->eligible_time <= inquiry->now)
        return;
    PB(Finding) *finding = add_finding(inquiry, CAUSE(BEGIN_TIME), "It may not begin before %s%s.",
                                       say_time(inquiry, job->eligible_time),
                                       job->restarts ? ", having been requeued" : "");
    finding->clears_time = job->eligible_time;
    finding->advice =
        SAY(inquiry, "To let it start sooner: scontrol update JobId=%u StartTime=now", job->job_id);
}

static void check_throttle(struct inquiry *inquiry)
{
    const PB(Job) *job = inquiry->job;
    uint32_t running = queue_running_tasks(inquiry->record->family);
    if (!job->array_throttle || running < job->array_throttle)
        return;
    PB(Finding) *finding = add_finding(inquiry, CAUSE(ARRAY_THROTTLE),
                                       "Its array is throttled to %u at a time, with %u running.",
                                       job->array_throttle, running);
    ADD_EVIDENCE(inquiry, finding, .name = "ArrayTaskThrottle",
                 .scope = SAY(inquiry, "array %u", job->parent_id), .needed = 1, .used = running,
                 .limit = job->array_throttle);
    finding->advice =
        SAY(inquiry, "To run more at once: scontrol update JobId=%u ArrayTaskThrottle=N",
            job->parent_id);
}

static bool is_about_nodes(PB(Cause) cause)
{
    return cause >= CAUSE(RESERVATION) && cause <= CAUSE(NODES);
}

static bool bears_out_slurm(const struct inquiry *inquiry, PB(Cause) cause)
{
    PB(Cause) slurm = inquiry->slurm_cause;
    if (slurm == CAUSE(PRIORITY) && *inquiry->job->required_nodes && !inquiry->has_room)
        return is_about_nodes(cause);
    if (is_about_nodes(slurm) || slurm == CAUSE(PARTITION))
        return cause == slurm || is_about_nodes(cause);
    return cause == slurm;
}

/* What Slurm's reason says by itself, for when the facts are hidden or do not show it. */
static void report_slurm_reason(struct inquiry *inquiry)
{
    static const struct {
        const char *reason; /* or NULL for any with this cause */
        PB(Cause) cause;
        bool permanent;
        const char *text;
    } meanings[] = {
        {"InvalidAccount", CAUSE(ASSOCIATION_LIMIT), true, "Its account is no longer valid"},
        {"InvalidQOS", CAUSE(QOS_LIMIT), true, "Its QOS is no longer valid for it"},
        {"AccountNotAllowed", CAUSE(PARTITION), true, "Its partition does not allow its account"},
        {"QOSNotAllowed", CAUSE(PARTITION), true, "Its partition does not allow its QOS"},
        {"ReservationDeleted", CAUSE(RESERVATION), true, "Its reservation was deleted"},
        {"DependencyNeverSatisfied", CAUSE(DEPENDENCY), true, "A dependency can never be met"},
        {"PartitionTimeLimit", CAUSE(PARTITION), true, "Its time limit is above its partition's"},
        {NULL, CAUSE(FEATURES), true, "No set of nodes meets its constraints"},
        {NULL, CAUSE(DEPENDENCY), false, "It depends on other jobs"},
        {NULL, CAUSE(BEGIN_TIME), false, "It has been waiting for its begin time"},
        {NULL, CAUSE(ARRAY_THROTTLE), false, "Its array has been at its throttle"},
        {NULL, CAUSE(LICENSES), false, "It waits for licences"},
        {NULL, CAUSE(PARTITION), false, "Its partition does not allow it to start"},
        {NULL, CAUSE(QOS_LIMIT), false, "A limit of its QOS holds it back"},
        {NULL, CAUSE(ASSOCIATION_LIMIT), false, "A limit of its association holds it back"},
        {NULL, CAUSE(RESERVATION), false, "It waits for its reservation"},
        {NULL, CAUSE(NODES_UNAVAILABLE), false, "Nodes that it needs are not available"},
        {NULL, CAUSE(PRIORITY), false, "Jobs with a higher priority come first"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        if (meanings[i].reason ? strcmp(meanings[i].reason, inquiry->job->reason) != 0
                               : meanings[i].cause != inquiry->slurm_cause)
            continue;
        PB(Finding) *finding = add_finding(inquiry, meanings[i].cause, "%s (Slurm says %s).",
                                           meanings[i].text, slurm_says(inquiry));
        finding->permanent = meanings[i].permanent;
        if (finding->permanent)
            finding->advice = "Change the job with scontrol update, or cancel it and submit again.";
        return;
    }
    if (inquiry->slurm_cause == CAUSE(UNKNOWN))
        add_finding(inquiry, CAUSE(UNKNOWN), "The cause is not known, beyond that Slurm says %s.",
                    slurm_says(inquiry));
}

static void report_no_cause(struct inquiry *inquiry)
{
    if (has_flag(inquiry->job, "COMPLETING"))
        add_finding(inquiry, CAUSE(SCHEDULER), "Its last run is still being cleaned up.");
    else if (inquiry->slurm_cause == CAUSE(SCHEDULER))
        add_finding(inquiry, CAUSE(SCHEDULER), "The scheduler has not yet given a reason%s.",
                    inquiry->has_room ? ", and nodes have room for it" : "");
    else
        add_finding(inquiry, CAUSE(UNKNOWN), "The cause is not known: Slurm says %s%s.",
                    slurm_says(inquiry),
                    inquiry->has_room ? ", yet nodes appear to have room for it" : "");
}

static int rank(const struct inquiry *inquiry, const PB(Finding) *finding)
{
    if (finding->permanent)
        return 0;
    if (finding->cause == CAUSE(HELD))
        return 1;
    /* Slurm says Priority of jobs that it has not looked at, so anything definite comes first. */
    if (finding->cause < CAUSE(RESERVATION) && inquiry->slurm_cause == CAUSE(PRIORITY))
        return 2;
    return bears_out_slurm(inquiry, finding->cause) ? 3 : 4;
}

static gint compare_findings(gconstpointer a, gconstpointer b, gpointer inquiry)
{
    return rank(inquiry, *(PB(Finding) *const *)a) - rank(inquiry, *(PB(Finding) *const *)b);
}

static void put_main_cause_first(struct inquiry *inquiry)
{
    PB(ExplainJobResponse) *answer = &inquiry->answer;
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < answer->n_findings; i++)
        g_ptr_array_add(sorted, answer->findings[i]);
    g_ptr_array_sort_with_data(sorted, compare_findings, inquiry);
    for (size_t i = 0; i < answer->n_findings; i++)
        answer->findings[i] = sorted->pdata[i];
}

static void note_missing_facts(struct inquiry *inquiry)
{
    const struct facts *facts = facts_now();
    if (*facts->error)
        add_caveat(inquiry,
                   SAY(inquiry, "Nodes and limits could not be read just now: %s.", facts->error));
    else if (!facts_complete())
        add_caveat(inquiry, "Nodes and limits have not been read yet. Ask again shortly.");
    if (!inquiry->view->sees_all_jobs)
        add_caveat(inquiry, "Only the jobs that this proxy shows you are counted.");
}

static void explain_pending(struct inquiry *inquiry)
{
    PB(ExplainJobResponse) *answer = &inquiry->answer;
    note_missing_facts(inquiry);
    check_hold(inquiry);
    check_dependencies(inquiry);
    check_begin_time(inquiry);
    check_throttle(inquiry);
    check_partitions(inquiry);
    check_limits(inquiry);
    check_licenses(inquiry);
    check_reservation(inquiry);
    check_nodes(inquiry);
    check_scheduler(inquiry);

    bool borne_out = false;
    for (size_t i = 0; i < answer->n_findings; i++)
        borne_out |= bears_out_slurm(inquiry, answer->findings[i]->cause);
    /* These are what Slurm says of any job that it could not start. */
    bool vague = cause_is_capacity(inquiry->slurm_cause) || !inquiry->job->priority;
    if (!borne_out && !(vague && answer->n_findings))
        report_slurm_reason(inquiry);
    if (!answer->n_findings)
        report_no_cause(inquiry);
    put_main_cause_first(inquiry);

    answer->never_starts = answer->findings[0]->permanent;
    /* Where the scheduler has made no estimate, Slurm fills in the begin time. */
    if (inquiry->job->expected_start_time > MAX(inquiry->job->eligible_time, inquiry->now) &&
        inquiry->job->eligible_time && !answer->never_starts)
        answer->estimated_start_time = inquiry->job->expected_start_time;
}

void explain(struct inquiry *inquiry)
{
    const PB(Job) *job = inquiry->job;
    PB(ExplainJobResponse) *answer = &inquiry->answer;
    inquiry->slurm_cause = reason_cause(job->reason);
    answer->id = job->id;
    answer->state = job->state;
    answer->reason = job->reason;
    answer->priority = job->priority;
    if (inquiry->record->standing == JOB_VANISHED || inquiry->record->standing == JOB_LOST) {
        answer->state = PB_ENUM(JOB_STATE, UNSPECIFIED);
        add_finding(inquiry, CAUSE(NOT_WAITING), "It is not waiting: it has left the queue.");
    } else if (job->state == PB_ENUM(JOB_STATE, PENDING)) {
        explain_pending(inquiry);
    } else {
        add_finding(inquiry, CAUSE(NOT_WAITING), "It is not waiting: its state is %s%s.",
                    say_state(job->state),
                    has_flag(job, "CONFIGURING") ? ", and its nodes are being made ready" : "");
    }
    answer->cause = answer->findings[0]->cause;
    answer->summary = answer->never_starts ? SAY(inquiry, "%s It can never start as it is.",
                                                 answer->findings[0]->text)
                                           : answer->findings[0]->text;
}
