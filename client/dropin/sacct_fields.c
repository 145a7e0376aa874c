/* The value of each of sacct's fields. */
#include "client/dropin/sacct.h"

#include "client/dropin/format.h"
#include "client/dropin/owner.h"
#include "client/dropin/tasks.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* A member that jobs and steps both have. */
#define OF_LINE(line, member) ((line)->step ? (line)->step->member : (line)->job->member)

#define TEXT_FIELD(function, value)                                                                \
    static const char *function(const struct sacct_line *line)                                     \
    {                                                                                              \
        return value;                                                                              \
    }
#define NUMBER_FIELD(function, value) TEXT_FIELD(function, format_number(line->cell, value))

/* Whether the release has a behaviour that 22.05 lacks and 24.11 has. */
static bool like_24_11(const char *what)
{
    if (dropin_release() < SLURM_RELEASE(24, 11))
        dropin_need_tested_release(what);
    return dropin_release() >= SLURM_RELEASE(24, 11);
}

static const char *range_id(const struct sacct_line *line)
{
    const PB(AccountedJob) *job = line->job;
    const char *tasks = tasks_abridged(tasks_respelt(job->tasks), job->max_running_tasks);
    if (!*job->tasks || strlen(tasks) > 900)
        dropin_pass_on("an array's list of tasks is empty or very long");
    return dropin_format("%u_[%s]", job->parent_id, tasks);
}

static const char *with_step(const struct sacct_line *line, const char *id)
{
    return line->step ? dropin_format("%s.%s", id, line->step->step) : id;
}

static const char *job_id(const struct sacct_line *line)
{
    bool is_range = line->job->kind == PB_ENUM(JOB_KIND, ARRAY_RANGE);
    return with_step(line, is_range ? range_id(line) : line->job->id);
}

static const char *state(const struct sacct_line *line)
{
    const char *name = OF_LINE(line, state_name), *by = OF_LINE(line, cancelled_by);
    return *by ? dropin_format("%s by %s", name, by) : name;
}

static const char *format_status(const struct sacct_line *line, int status, bool is_derived)
{
    int code = WIFSIGNALED(status) ? 0 : WEXITSTATUS(status);
    if (code >= 128 && !is_derived) {
        if (dropin_release() > SLURM_RELEASE(24, 11))
            dropin_need_tested_release("an exit code above 127");
        code -= dropin_release() < SLURM_RELEASE(26, 5) ? 128 : 0;
    }
    snprintf(line->cell, CELL_SIZE, "%d:%d", code, WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    return line->cell;
}

static int64_t find_count(PB(TrackedResource) *const *resources, size_t size, const char *name)
{
    for (size_t i = 0; i < size; i++) {
        if (strcmp(resources[i]->name, name) == 0)
            return (int64_t)resources[i]->count;
    }
    return 0;
}

static int64_t allocated(const struct sacct_line *line, const char *name)
{
    return find_count(OF_LINE(line, allocated), OF_LINE(line, n_allocated), name);
}

static int64_t requested(const struct sacct_line *line, const char *name)
{
    if (line->step)
        return allocated(line, name);
    return find_count(line->job->requested, line->job->n_requested, name);
}

static int64_t cpus(const struct sacct_line *line)
{
    int64_t count = allocated(line, "cpu");
    if (count)
        return count;
    if (line->step)
        return find_count(line->job->allocated, line->job->n_allocated, "cpu");
    return like_24_11("the CPUs of a waiting job") ? 0 : requested(line, "cpu");
}

static int64_t given_nodes(const struct sacct_line *line)
{
    return OF_LINE(line, node_count) ? OF_LINE(line, node_count) : allocated(line, "node");
}

static int64_t nodes(const struct sacct_line *line)
{
    int64_t count = given_nodes(line);
    return count ? count : requested(line, "node");
}

/* Slurm would print a large count of nodes with a unit. */
static const char *format_nodes(const struct sacct_line *line, int64_t count)
{
    if (count >= 1024 || line->options->unit)
        dropin_pass_on("a count of nodes might be given a unit");
    return format_number(line->cell, count);
}

static int64_t elapsed(const struct sacct_line *line)
{
    bool runs = OF_LINE(line, state) == PB_ENUM(JOB_STATE, RUNNING) && !OF_LINE(line, end_time);
    int64_t since = line->now - line->job->read_time;
    return OF_LINE(line, elapsed_seconds) + (runs && since > 0 ? since : 0);
}

static const char *format_memory(const struct sacct_line *line, uint64_t count, char unit)
{
    char wanted = line->options->unit;
    if (!wanted && line->options->no_convert)
        wanted = unit;
    return format_size(line->cell, count, unit, wanted);
}

static const PB(Usage) *usage(const struct sacct_line *line)
{
    static const PB(Usage) none = PB_INIT(USAGE);
    const PB(Usage) *used = OF_LINE(line, usage);
    return used ? used : &none;
}

static const char *format_used(const struct sacct_line *line, uint64_t bytes)
{
    return line->step && usage(line)->measured ? format_memory(line, bytes, ' ') : "";
}

static const char *requested_memory(const struct sacct_line *line)
{
    int64_t megabytes = requested(line, "mem");
    if (!megabytes)
        dropin_pass_on("a job has no record of the memory that it asked for");
    return format_memory(line, megabytes, 'M');
}

static const char *format_cpu_time(const struct sacct_line *line, uint64_t microseconds)
{
    unsigned milliseconds = microseconds / 1000 % 1000;
    int64_t seconds = (int64_t)(microseconds / 1000000);
    if (seconds >= 3600 || milliseconds == 0)
        return format_duration(line->cell, seconds);
    snprintf(line->cell, CELL_SIZE, "%02d:%02d.%03u", (int)seconds / 60, (int)seconds % 60,
             milliseconds);
    return line->cell;
}

static const char *format_resources(const struct sacct_line *line,
                                    PB(TrackedResource) *const *resources, size_t size)
{
    char **items = dropin_alloc(size + 1, sizeof *items);
    for (size_t i = 0; i < size; i++) {
        const char *name = resources[i]->name;
        if (strcmp(name, "mem") == 0)
            items[i] = dropin_format("mem=%s", format_memory(line, resources[i]->count, 'M'));
        else if (strstr(name, "mem") || strncmp(name, "bb/", 3) == 0 ||
                 strncmp(name, "fs/", 3) == 0)
            dropin_pass_on("the resource %s has a unit of its own", name);
        else
            items[i] = dropin_format("%s=%" PRIu64, name, resources[i]->count);
    }
    words_sort((struct words){items, size});
    const char *list = "";
    for (size_t i = 0; i < size; i++)
        list = i ? dropin_format("%s,%s", list, items[i]) : items[i];
    return list;
}

/* When a job's end reaches slurmdbd before its start, its record lacks what was asked for. */
static const PB(AccountedJob) *whole_record(const struct sacct_line *line)
{
    if (!line->job->n_requested)
        dropin_pass_on("the record of job %s is incomplete", line->job->id);
    return line->job;
}

static const char *time_limit_as(const struct sacct_line *line, bool raw)
{
    uint32_t minutes = OF_LINE(line, time_limit_minutes);
    if (minutes && raw)
        return format_number(line->cell, minutes);
    if (minutes)
        return format_duration(line->cell, minutes * INT64_C(60));
    if (line->step)
        return "";
    return whole_record(line)->partition_time_limit ? "Partition_Limit" : "UNLIMITED";
}

static const char *start(const struct sacct_line *line)
{
    if (!line->step && line->job->never_started)
        return "None";
    return format_time(line->cell, OF_LINE(line, start_time));
}

/* A step is submitted and eligible when it starts. */
static const char *format_job_time(const struct sacct_line *line, int64_t time)
{
    return format_time(line->cell, line->step ? line->step->start_time : time);
}

static const char *cluster(const struct sacct_line *line __attribute__((unused)))
{
    return dropin_cluster()->name;
}

TEXT_FIELD(account, line->job->account)
TEXT_FIELD(admin_comment, line->job->admin_comment)
NUMBER_FIELD(allocated_cpus, cpus(line))
TEXT_FIELD(allocated_nodes, format_nodes(line, given_nodes(line)))
TEXT_FIELD(allocated_resources,
           format_resources(line, OF_LINE(line, allocated), OF_LINE(line, n_allocated)))
NUMBER_FIELD(association, line->job->association_id)
TEXT_FIELD(average_rss, format_used(line, usage(line)->average_rss_bytes))
TEXT_FIELD(average_vm, format_used(line, usage(line)->average_vm_bytes))
TEXT_FIELD(comment, line->job->comment)
TEXT_FIELD(constraints, line->job->constraints)
TEXT_FIELD(cpu_time, format_duration(line->cell, elapsed(line) * allocated(line, "cpu")))
NUMBER_FIELD(cpu_seconds, elapsed(line) * allocated(line, "cpu"))
TEXT_FIELD(db_index, dropin_format("%" PRIu64, line->job->db_index))
TEXT_FIELD(derived_exit_code, format_status(line, (int)line->job->derived_wait_status, true))
TEXT_FIELD(elapsed_time, format_duration(line->cell, elapsed(line)))
NUMBER_FIELD(elapsed_seconds, elapsed(line))
TEXT_FIELD(eligible, format_job_time(line, line->job->eligible_time))
TEXT_FIELD(end, format_time(line->cell, OF_LINE(line, end_time)))
TEXT_FIELD(exit_code, format_status(line, (int)OF_LINE(line, wait_status), false))
NUMBER_FIELD(gid, line->job->gid)
TEXT_FIELD(group, owner_group(line->job->group, line->job->gid, ""))
TEXT_FIELD(raw_job_id, with_step(line, format_number(line->cell, line->job->job_id)))
TEXT_FIELD(job_name, OF_LINE(line, name))
TEXT_FIELD(max_rss, format_used(line, usage(line)->max_rss_bytes))
TEXT_FIELD(max_vm, format_used(line, usage(line)->max_vm_bytes))
TEXT_FIELD(mcs_label, line->job->mcs_label)
TEXT_FIELD(node_count, format_nodes(line, nodes(line)))
TEXT_FIELD(node_list, *OF_LINE(line, nodes) ? OF_LINE(line, nodes) : "None assigned")
TEXT_FIELD(task_count, line->step ? format_number(line->cell, line->step->task_count) : "")
TEXT_FIELD(partition, line->job->partition)
NUMBER_FIELD(priority, line->job->priority)
TEXT_FIELD(qos, line->job->qos)
TEXT_FIELD(reason, *line->job->reason ? line->job->reason : "None")
NUMBER_FIELD(requested_cpus, line->step ? cpus(line) : line->job->requested_cpus)
TEXT_FIELD(requested_nodes, format_nodes(line, requested(line, "node")))
TEXT_FIELD(requested_resources,
           format_resources(line, line->job->requested, line->job->n_requested))
TEXT_FIELD(reservation, line->job->reservation)
TEXT_FIELD(submit, format_job_time(line, line->job->submit_time))
TEXT_FIELD(submit_line, OF_LINE(line, submit_line))
TEXT_FIELD(suspended, format_duration(line->cell, OF_LINE(line, suspended_seconds)))
TEXT_FIELD(system_comment, line->job->system_comment)
TEXT_FIELD(system_cpu, format_cpu_time(line, usage(line)->system_cpu_us))
TEXT_FIELD(time_limit, time_limit_as(line, false))
TEXT_FIELD(raw_time_limit, time_limit_as(line, true))
TEXT_FIELD(total_cpu, format_cpu_time(line, usage(line)->user_cpu_us + usage(line)->system_cpu_us))
NUMBER_FIELD(uid, whole_record(line)->uid)
TEXT_FIELD(user, owner_user(line->job->user, line->job->uid, ""))
TEXT_FIELD(user_cpu, format_cpu_time(line, usage(line)->user_cpu_us))
TEXT_FIELD(wckey, line->job->wckey)
TEXT_FIELD(work_dir, line->job->work_dir)

static const struct sacct_field fields[] = {
    {"Account", 10, SACCT_CUT, account},
    {"AdminComment", 15, SACCT_CUT, admin_comment, true},
    {"AllocCPUS", 10, SACCT_SPILL, allocated_cpus},
    {"AllocNodes", 10, SACCT_CUT, allocated_nodes},
    {"AllocTRES", 10, SACCT_CUT, allocated_resources},
    {"AssocID", 7, SACCT_SPILL, association},
    {"AveRSS", 10, SACCT_CUT, average_rss},
    {"AveVMSize", 10, SACCT_CUT, average_vm},
    {"Cluster", 10, SACCT_CUT, cluster},
    {"Comment", 14, SACCT_CUT, comment, true},
    {"Constraints", 19, SACCT_CUT, constraints, true},
    {"CPUTime", 10, SACCT_SPILL, cpu_time},
    {"CPUTimeRAW", 10, SACCT_SPILL, cpu_seconds},
    {"DBIndex", -10, SACCT_SPILL, db_index},
    {"DerivedExitCode", 15, SACCT_CUT, derived_exit_code, true},
    {"Elapsed", 10, SACCT_SPILL, elapsed_time},
    {"ElapsedRaw", 10, SACCT_SPILL, elapsed_seconds},
    {"Eligible", 19, SACCT_DATE, eligible},
    {"End", 19, SACCT_DATE, end},
    {"ExitCode", 8, SACCT_CUT, exit_code},
    {"GID", 6, SACCT_SPILL, gid, true},
    {"Group", 9, SACCT_CUT, group, true},
    {"JobID", -12, SACCT_CUT, job_id},
    {"JobIDRaw", -12, SACCT_CUT, raw_job_id},
    {"JobName", 10, SACCT_CUT, job_name},
    {"MaxRSS", 10, SACCT_CUT, max_rss},
    {"MaxVMSize", 10, SACCT_CUT, max_vm},
    {"McsLabel", 12, SACCT_CUT, mcs_label, true},
    {"NCPUS", 10, SACCT_SPILL, allocated_cpus},
    {"NNodes", 8, SACCT_CUT, node_count},
    {"NodeList", 15, SACCT_CUT, node_list},
    {"NTasks", 8, SACCT_SPILL, task_count},
    {"Partition", 10, SACCT_CUT, partition, true},
    {"Priority", 10, SACCT_SPILL, priority, true},
    {"QOS", 10, SACCT_CUT, qos, true},
    {"Reason", 22, SACCT_CUT, reason, true},
    {"ReqCPUS", 8, SACCT_SPILL, requested_cpus},
    {"ReqMem", 10, SACCT_CUT, requested_memory, true},
    {"ReqNodes", 8, SACCT_CUT, requested_nodes},
    {"ReqTRES", 10, SACCT_CUT, requested_resources, true},
    {"Reservation", 20, SACCT_CUT, reservation, true},
    {"Start", 19, SACCT_DATE, start},
    {"State", 10, SACCT_CUT, state},
    {"Submit", 19, SACCT_DATE, submit},
    {"SubmitLine", 20, SACCT_CUT, submit_line},
    {"Suspended", 10, SACCT_SPILL, suspended},
    {"SystemComment", 15, SACCT_CUT, system_comment, true},
    {"SystemCPU", 10, SACCT_CUT, system_cpu},
    {"Timelimit", 10, SACCT_CUT, time_limit},
    {"TimelimitRaw", 10, SACCT_CUT, raw_time_limit},
    {"TotalCPU", 10, SACCT_CUT, total_cpu},
    {"UID", 6, SACCT_SPILL, uid, true},
    {"User", 9, SACCT_CUT, user, true},
    {"UserCPU", 10, SACCT_CUT, user_cpu},
    {"WCKey", 10, SACCT_CUT, wckey, true},
    {"WorkDir", 20, SACCT_CUT, work_dir, true},
};

static bool is_named(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && strncasecmp(name, text, length) == 0;
}

/* Slurm takes any prefix, for the first of its fields that has it. These are the usual ones. */
static const char *const abbreviations[][2] = {
    {"alloc", "AllocCPUS"}, {"alloccpu", "AllocCPUS"}, {"exit", "ExitCode"},  {"job", "JobID"},
    {"maxvm", "MaxVMSize"}, {"ncpu", "NCPUS"},         {"nnode", "NNodes"},   {"node", "NodeList"},
    {"ntask", "NTasks"},    {"part", "Partition"},     {"time", "Timelimit"},
};

const struct sacct_field *sacct_field_named(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(abbreviations); i++) {
        if (is_named(abbreviations[i][0], name, length)) {
            name = abbreviations[i][1];
            length = strlen(name);
        }
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (is_named(fields[i].name, name, length))
            return &fields[i];
    }
    return NULL;
}

int sacct_field_width(const struct sacct_field *field)
{
    if (field->value == db_index && like_24_11("the width of DBIndex"))
        return -21;
    return field->width;
}
