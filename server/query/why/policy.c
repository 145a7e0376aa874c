/* Causes that lie in the site's rules: partitions, limits, licences and the job's reservation. */
#include "server/query/capacity/limits.h"
#include "server/query/capacity/request.h"
#include "server/query/why/inquiry.h"

static void report_excess(struct inquiry *inquiry, const Facts__Partition *partition, char *setting,
                          char *unit, uint64_t needed, uint64_t limit)
{
    const char *noun = *unit ? unit : "nodes";
    PB(Finding) *finding = add_finding(
        inquiry, CAUSE(PARTITION), "It asks for %s %s, and partition %s has %s=%s.",
        say_number(inquiry, needed), noun, partition->name, setting, say_number(inquiry, limit));
    finding->permanent = true;
    finding->advice = SAY(inquiry, "Ask for %s %s, or use another partition.",
                          needed > limit ? "fewer" : "more", noun);
    ADD_EVIDENCE(inquiry, finding, .name = setting, .unit = unit, .needed = needed, .limit = limit,
                 .scope = SAY(inquiry, "partition %s", partition->name));
}

static void check_partition(struct inquiry *inquiry, const Facts__Partition *partition)
{
    const PB(Job) *job = inquiry->job;
    if (!partition->schedules)
        add_finding(inquiry, CAUSE(PARTITION), "Partition %s is %s, and starts no jobs.",
                    partition->name, partition->state)
            ->advice = "Use another partition, or wait for an administrator to bring it up.";
    /* A QOS or a reservation can lift these limits, so Slurm's verdict counts. */
    if (inquiry->slurm_cause != CAUSE(PARTITION))
        return;
    uint32_t nodes = least_nodes(job);
    if (partition->max_minutes && least_minutes(job) > partition->max_minutes)
        report_excess(inquiry, partition, "MaxTime", "minutes", least_minutes(job),
                      partition->max_minutes);
    if (partition->max_nodes && nodes > partition->max_nodes)
        report_excess(inquiry, partition, "MaxNodes", "", nodes, partition->max_nodes);
    if (job->max_nodes && job->max_nodes < partition->min_nodes)
        report_excess(inquiry, partition, "MinNodes", "", job->max_nodes, partition->min_nodes);
}

/* A job that names several partitions needs only one. Runs `check` on each, keeps those that pass
 * if any does, and keeps the findings otherwise. */
static void narrow_partitions(struct inquiry *inquiry,
                              void (*check)(struct inquiry *, const Facts__Partition *))
{
    PB(ExplainJobResponse) *answer = &inquiry->answer;
    size_t start = answer->n_findings;
    bool all_permanent = true;
    g_autoptr(GPtrArray) passed = g_ptr_array_new();
    for (guint i = 0; i < inquiry->partitions->len; i++) {
        size_t before = answer->n_findings;
        bool permanent = false;
        check(inquiry, inquiry->partitions->pdata[i]);
        if (answer->n_findings == before)
            g_ptr_array_add(passed, inquiry->partitions->pdata[i]);
        for (size_t f = before; f < answer->n_findings; f++)
            permanent |= answer->findings[f]->permanent;
        all_permanent &= permanent;
    }
    if (passed->len) {
        answer->n_findings = start;
        g_ptr_array_set_size(inquiry->partitions, 0);
        g_ptr_array_extend(inquiry->partitions, passed, NULL, NULL);
    }
    size_t kept = start;
    for (size_t f = start; f < answer->n_findings; f++) {
        bool repeated = false;
        for (size_t k = start; k < kept; k++)
            repeated |= strcmp(answer->findings[k]->text, answer->findings[f]->text) == 0;
        answer->findings[f]->permanent &= all_permanent;
        if (!repeated)
            answer->findings[kept++] = answer->findings[f];
    }
    answer->n_findings = kept;
}

void check_partitions(struct inquiry *inquiry)
{
    const Facts__Cluster *cluster = facts_now()->cluster;
    if (inquiry->view->partitions_hidden || (cluster && cluster->partitions_denied)) {
        add_caveat(inquiry, "Partitions are private, so neither they nor nodes were looked at.");
        return;
    }
    g_auto(GStrv) names = g_strsplit(inquiry->job->partition, ",", 0);
    for (char **name = names; *name; name++) {
        const Facts__Partition *partition = facts_partition(*name);
        if (partition)
            g_ptr_array_add(inquiry->partitions, (void *)partition);
    }
    narrow_partitions(inquiry, check_partition);
}

static char *say_holder(struct inquiry *inquiry, const struct bound *bound)
{
    const Facts__Association *association = bound->association;
    if (bound->qos)
        return SAY(inquiry, "QOS %s", bound->qos->name);
    if (*association->user)
        return SAY(inquiry, "user %s in account %s", association->user, association->account);
    return SAY(inquiry, "account %s", association->account);
}

static char *limit_unit(const Facts__Limit *limit)
{
    if (limit->measure == FACTS__MEASURE__WALL_MINUTES ||
        limit->measure == FACTS__MEASURE__TRES_MINUTES)
        return "minutes";
    return strcmp(limit->tres, "mem") == 0 ? "MB" : "";
}

static void report_limit(struct inquiry *inquiry, const struct bound *bound)
{
    const Facts__Limit *limit = bound->limit;
    PB(Cause) cause = bound->qos ? CAUSE(QOS_LIMIT) : CAUSE(ASSOCIATION_LIMIT);
    char *holder = say_holder(inquiry, bound);
    char *name = *limit->tres ? SAY(inquiry, "%s %s", limit->name, limit->tres) : limit->name;
    char *unit = limit_unit(limit);
    const char *rule = SAY(inquiry, "The limit %s of %s is %s%s%s", name, holder,
                           say_number(inquiry, limit->limit), *unit ? " " : "", unit);
    const char *needed = say_number(inquiry, bound->needed);
    PB(Finding) *finding;
    if (limit->per == FACTS__PER__JOB || (bound->needed > limit->limit && !limit->cumulative)) {
        finding = add_finding(inquiry, cause, "%s, and the job asks for %s.", rule, needed);
        finding->advice = "Ask for what the limit allows, or use another QOS or account.";
        /* An administrator can exempt a job, so Slurm's verdict counts. */
        finding->permanent = inquiry->slurm_cause == CAUSE(QOS_LIMIT) ||
                             inquiry->slurm_cause == CAUSE(ASSOCIATION_LIMIT);
    } else {
        finding = add_finding(inquiry, cause, "%s, with %s in use, and the job needs %s more.",
                              rule, say_number(inquiry, bound->used), needed);
        finding->advice = limit->cumulative
                              ? "The allowance is spent: it must decay, be reset or be raised."
                              : "It can start when other jobs under this limit end.";
    }
    ADD_EVIDENCE(inquiry, finding, .name = name, .scope = holder, .unit = unit,
                 .needed = bound->needed, .used = bound->used, .limit = limit->limit);
}

static void check_limits_in(struct inquiry *inquiry, const Facts__Partition *partition)
{
    bool blamed = inquiry->slurm_cause == CAUSE(QOS_LIMIT) ||
                  inquiry->slurm_cause == CAUSE(ASSOCIATION_LIMIT);
    g_autoptr(GArray) bounds = limits_on(inquiry->job, partition, inquiry->view);
    for (guint i = 0; i < bounds->len; i++) {
        const struct bound *bound = &g_array_index(bounds, struct bound, i);
        bool would_overrun = bound->limit->cumulative && strstr(inquiry->job->reason, "Minutes") &&
                             bound->used + bound->needed > bound->limit->limit;
        if (!bound_room(bound, 0) || (blamed && would_overrun))
            report_limit(inquiry, bound);
    }
}

void check_limits(struct inquiry *inquiry)
{
    if (!facts_now()->limits)
        return;
    if (inquiry->view->usage_hidden)
        add_caveat(inquiry, "Use is private, so limits shared with others were not looked at.");
    if (inquiry->partitions->len)
        narrow_partitions(inquiry, check_limits_in);
    else
        check_limits_in(inquiry, NULL);
}

void check_licenses(struct inquiry *inquiry)
{
    /* Where any one of several will do, Slurm's reason is all there is to go by. */
    if (strchr(inquiry->job->licenses, '|'))
        return;
    struct counted wanted;
    for (const char *at = inquiry->job->licenses; counted_next(&at, &wanted);) {
        const Facts__License *license = facts_license(wanted.name);
        if (!license)
            continue;
        uint64_t reserved = *inquiry->job->reservation ? 0 : license->reserved;
        bool blamed = inquiry->slurm_cause == CAUSE(LICENSES);
        uint64_t taken = MIN(license->used + (blamed ? reserved : 0), license->total);
        if (taken + wanted.count <= license->total)
            continue;
        PB(Finding) *finding = add_finding(
            inquiry, CAUSE(LICENSES), "It needs %s of licence %s, and %s of %u are in use%s.",
            say_number(inquiry, wanted.count), license->name, say_number(inquiry, taken),
            license->total, taken > license->used ? " or reserved" : "");
        finding->permanent = wanted.count > license->total;
        finding->advice = finding->permanent ? "Ask for fewer licences."
                                             : "It can start when jobs that hold the licence end.";
        ADD_EVIDENCE(inquiry, finding, .name = license->name, .scope = "licence",
                     .needed = wanted.count, .used = taken, .limit = license->total);
    }
}

void check_reservation(struct inquiry *inquiry)
{
    const Facts__Reservation *reservation = own_reservation(inquiry);
    if (!reservation || reservation->flexible || reservation->start_time <= inquiry->now)
        return;
    PB(Finding) *finding =
        add_finding(inquiry, CAUSE(RESERVATION), "Its reservation %s begins at %s.",
                    reservation->name, say_time(inquiry, reservation->start_time));
    finding->clears_time = reservation->start_time;
    finding->advice = "To run sooner, submit it without the reservation.";
}

const Facts__Reservation *own_reservation(const struct inquiry *inquiry)
{
    if (inquiry->view->reservations_hidden && inquiry->view->uid != inquiry->job->uid)
        return NULL;
    return facts_reservation(inquiry->job->reservation);
}
