/* One job, as `scontrol show job` prints it. */
#include "client/dropin/format.h"
#include "client/dropin/output.h"
#include "client/dropin/owner.h"
#include "client/dropin/scontrol.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Bits of Job.option_flags. */
enum {
    KILL_ON_INVALID_DEPENDENCY = 1 << 0,
    KEEP_ON_INVALID_DEPENDENCY = 1 << 1,
    ENFORCE_GRES_BINDING = 1 << 4,
    SPREAD = 1 << 8,
    DISABLE_GRES_BINDING = 1 << 19,
};

static const char *line_break;
static char cell[CELL_SIZE];

static bool since(int year, int month)
{
    return dropin_release() >= SLURM_RELEASE(year, month);
}

/* A key that starts with a newline starts a line. */
static void put(const char *key, const char *value)
{
    if (*key == '\n') {
        out_text(line_break);
        key++;
    }
    out_text(key);
    out_text(value);
}

static void put_text(const char *key, const char *text)
{
    put(key, text_or(text, "(null)"));
}

static void put_if_set(const char *key, const char *text)
{
    if (text_is_set(text))
        put(key, text);
}

static void put_number(const char *key, int64_t number)
{
    put(key, format_number(cell, number));
}

static void put_number_or(const char *key, uint32_t number, const char *unset)
{
    put(key, number ? format_number(cell, number) : unset);
}

static void put_time(const char *key, int64_t time, const char *unset)
{
    put(key, time ? format_time(cell, time) : unset);
}

static void put_minutes(const char *key, uint32_t minutes, const char *unset)
{
    put(key, minutes ? format_duration(cell, 60L * minutes) : unset);
}

static void put_range(const char *key, uint32_t fewest, uint32_t most)
{
    put_number(key, fewest);
    if (most)
        put_number("-", most > fewest ? most : fewest);
}

static void put_comment(const char *key, const char *text)
{
    put_if_set(key, text);
    if (text_is_set(text) && !since(26, 5))
        out_char(' ');
}

static void print_identity(const struct listed_job *row)
{
    const PB(Job) *job = row->job;

    put_number("JobId=", job->job_id);
    if (job_in_array(job)) {
        put_number(" ArrayJobId=", job->parent_id);
        if (row->tasks)
            put(" ArrayTaskId=", row->tasks);
        else
            put_number(" ArrayTaskId=", job_is_task(job) ? job->index : SLURM_NO_VALUE);
        if (job->array_throttle)
            put_number(" ArrayTaskThrottle=", job->array_throttle);
    } else if (job_is_component(job)) {
        put_number(" HetJobId=", job->parent_id);
        put_number(" HetJobOffset=", job->index);
    }
    put_text(" JobName=", job->name);
    put_if_set("\nHetJobIdSet=", job->het_job_ids);
    put("\nUserId=", job_user(job));
    put_number("(", job->uid);
    put(") GroupId=", owner_group(job->group, job->gid, "nobody"));
    put_number("(", job->gid);
    put(") MCS_label=", text_or(job->mcs_label, "N/A"));
    put_number("\nPriority=", job->priority);
    put_number(" Nice=", job->nice);
    put_text(" Account=", job->account);
    put_text(" QOS=", job->qos);
    /* Where keys are tracked, every job has one. */
    if (text_is_set(job->wckey) && scontrol_tracks_wckeys())
        put_text(" WCKey=", job->wckey);
}

static void print_state(const PB(Job) *job)
{
    put("\nJobState=", job_state(job)->name);
    out_text(" Reason=");
    for (const char *at = job_reason(job); *at; at++)
        out_char(isspace((unsigned char)*at) ? '_' : *at);
    put_if_set(" FailedNode=", job->failed_node);
    put_text(" Dependency=", job->dependency);
    put_number("\nRequeue=", job->requeue);
    put_number(" Restarts=", job->restarts);
    put_number(" BatchFlag=", job->batch_flag);
    put_number(" Reboot=", job->reboot);
    put(" ExitCode=", job_exit_code(cell, job));
}

static void print_times(const PB(Job) *job)
{
    put("\nRunTime=", format_duration(cell, job_run_time(job)));
    put_minutes(" TimeLimit=", job->time_limit_minutes,
                job->time_unlimited ? "UNLIMITED" : "Partition_Limit");
    put_minutes(" TimeMin=", job->min_time_minutes, "N/A");
    put_time("\nSubmitTime=", job->submit_time, "Unknown");
    put_time(" EligibleTime=", job->eligible_time, "Unknown");
    put_time("\nAccrueTime=", job->accrue_time, "Unknown");
    if (job->resize_time)
        put_time("\nResizeTime=", job->resize_time, NULL);
    put_time("\nStartTime=", job_start(job), "Unknown");
    put_time(" EndTime=", job_is_endless(job) ? 0 : job_end(job), "Unknown");
    put_time(" Deadline=", job->deadline, "N/A");
    if (job->preemptable_time) {
        put_time("\nPreemptEligibleTime=", job->preemptable_time, NULL);
        put_time(" PreemptTime=", job->preempt_time, "None");
    }
    put_time("\nSuspendTime=", job->suspend_time, "None");
    put_number(" SecsPreSuspend=", job->seconds_before_suspend);
    put_time(" LastSchedEval=", job->last_evaluation_time, "Unknown");
    put(" Scheduler=", job->backfilled ? "Backfill" : "Main");
    if (job->backfill_ended_here)
        out_text(":*");
}

static void print_placement(const PB(Job) *job)
{
    put("\nPartition=", job->partition);
    put_text(" AllocNode:Sid=", job->submit_host);
    put_number(":", job->submit_session);
    put_text("\nReqNodeList=", job->required_nodes);
    put_text(" ExcNodeList=", job->excluded_nodes);
    put("\nNodeList=", job->nodes);
    put_if_set(" SchedNodeList=", job->scheduled_nodes);
    put_if_set("\nBatchFeatures=", job->batch_features);
    put_if_set(text_is_set(job->batch_features) ? " BatchHost=" : "\nBatchHost=", job->batch_host);
}

static void print_size(const PB(Job) *job)
{
    put_range("\nNumNodes=", job->node_count, JOB_IS(job, PENDING) ? job->max_nodes : 0);
    put_range(" NumCPUs=", job->cpus, job->max_cpus);
    put_number_or(" NumTasks=", job->task_count, "N/A");
    put_number_or(" CPUs/Task=", job->cpus_per_task, "N/A");
    put_number(" ReqB:S:C:T=", job->boards_per_node);
    put_number(":", job->sockets_per_board);
    put_number_or(":", job->cores_per_socket, "*");
    put_number_or(":", job->threads_per_core, "*");
    if (since(24, 11)) {
        put_text("\nReqTRES=", job->tres_requested);
        put_text("\nAllocTRES=", job->tres_allocated);
    } else {
        put_text("\nTRES=", text_or(job->tres_allocated, job->tres_requested));
    }
    put_number_or("\nSocks/Node=", job->sockets_per_node, "*");
    put_number(" NtasksPerN:B:S:C=", job->tasks_per_node);
    put_number(":", job->tasks_per_board);
    put_number_or(":", job->tasks_per_socket, "*");
    put_number_or(":", job->tasks_per_core, "*");
    if (strchr(job->core_spec, ' '))
        put_number(" ThreadSpec=", strtol(job->core_spec, NULL, 10));
    else
        put(" CoreSpec=", text_or(job->core_spec, "*"));
}

static void print_constraints(const PB(Job) *job)
{
    const char *memory = job->memory_per_cpu ? " MinMemoryCPU=" : " MinMemoryNode=";

    if (since(24, 11) && text_is_set(job->memory_per_tres))
        memory = " MinMemoryTRES=";
    put_number("\nMinCPUsNode=", job->min_cpus_per_node);
    put(memory, format_size(cell, job->memory_mb, 'M', 0));
    put(" MinTmpDiskNode=", format_size(cell, job->tmp_disk_mb, 'M', 0));
    put_text("\nFeatures=", job->features);
    put(" DelayBoot=", format_duration(cell, job->boot_delay_seconds));
    put_if_set("\nPrefer=", job->preferred_features);
    put_if_set("\nReservation=", job->reservation);
    put("\nOverSubscribe=", text_or(job->oversubscribe, "OK"));
    if (since(26, 5))
        put(" Exclusive=", text_or(job->exclusive, "NO"));
    put_number(" Contiguous=", job->contiguous);
    put_text(" Licenses=", job->licenses);
    if (since(26, 5))
        put_text(" LicensesAlloc=", job->licenses_allocated);
    put_text(" Network=", job->network);
}

static void print_script(const PB(Job) *job)
{
    put_text("\nCommand=", job->command);
    if (since(26, 5))
        put_text("\nSubmitLine=", job->submit_line);
    put_text("\nWorkDir=", job->work_dir);
    put_comment("\nAdminComment=", job->admin_comment);
    put_comment("\nSystemComment=", job->system_comment);
    put_comment("\nComment=", job->comment);
    put_comment("\nExtra=", job->extra);
    if (!job->batch_flag)
        return;
    put("\nStdErr=", "");
    if (text_is_set(job->stderr_path))
        scontrol_print_file(job, job->stderr_path);
    else if (!since(26, 5))
        scontrol_print_output_file(job);
    put("\nStdIn=", "");
    scontrol_print_file(job, text_or(job->stdin_path, "/dev/null"));
    put("\nStdOut=", "");
    scontrol_print_output_file(job);
}

static void print_flags(uint64_t flags)
{
    const char *between = since(26, 5) ? " " : since(24, 11) ? "," : "";
    const char *before = "\n";

    if (flags & (ENFORCE_GRES_BINDING | DISABLE_GRES_BINDING)) {
        put("\nGresEnforceBind=", flags & ENFORCE_GRES_BINDING ? "Yes" : "No");
        before = between;
    }
    if (flags & (KILL_ON_INVALID_DEPENDENCY | KEEP_ON_INVALID_DEPENDENCY)) {
        put(before, since(26, 5) ? "KillOnInvalidDependent=" : "KillOInInvalidDependent=");
        out_text(flags & KILL_ON_INVALID_DEPENDENCY ? "Yes" : "No");
        before = between;
    }
    if (flags & SPREAD)
        put(before, "SpreadJob=Yes");
}

static void print_mail(const PB(Job) *job)
{
    static const struct {
        int bit;
        const char *name;
    } events[] = {
        {9, "ARRAY_TASKS"},   {10, "INVALID_DEPEND"}, {0, "BEGIN"},      {1, "END"},
        {2, "FAIL"},          {3, "REQUEUE"},         {8, "STAGE_OUT"},  {7, "TIME_LIMIT_50"},
        {6, "TIME_LIMIT_80"}, {5, "TIME_LIMIT_90"},   {4, "TIME_LIMIT"},
    };
    const char *before = " MailType=";

    if (!job->mail_events || !text_is_set(job->mail_user))
        return;
    put("\nMailUser=", job->mail_user);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (job->mail_events & (1U << events[i].bit)) {
            put(before, events[i].name);
            before = ",";
        }
    }
}

static void print_extras(const PB(Job) *job)
{
    if (job->switches) {
        put_number("\nSwitches=", job->switches);
        put("@", format_duration(cell, job->switch_wait_seconds));
    }
    if (!since(24, 11))
        put("\nPower=", "");
    print_flags(job->option_flags);
    put_if_set("\nCpusPerTres=", job->cpus_per_tres);
    put_if_set("\nMemPerTres=", job->memory_per_tres);
    put_if_set("\nTresBind=", job->tres_bind);
    put_if_set("\nTresFreq=", job->tres_frequency);
    put_if_set("\nTresPerJob=", job->tres_per_job);
    put_if_set("\nTresPerNode=", job->tres_per_node);
    put_if_set("\nTresPerSocket=", job->tres_per_socket);
    put_if_set("\nTresPerTask=", job->tres_per_task);
    print_mail(job);
    if (job->tasks_per_tres)
        put_number("\nNtasksPerTRES=", job->tasks_per_tres);
}

void scontrol_print_job(const struct listed_job *row, bool one_line)
{
    const PB(Job) *job = row->job;

    if (job->has_other_options || job->cron || job->segment_size || *job->burst_buffer ||
        *job->burst_buffer_state || *job->container)
        dropin_pass_on("job %s uses a rare option", job->id);
    line_break = one_line ? " " : "\n   ";
    print_identity(row);
    print_state(job);
    print_times(job);
    print_placement(job);
    print_size(job);
    print_constraints(job);
    print_script(job);
    print_extras(job);
    if (!since(26, 5))
        out_text(line_break);
    out_text(one_line ? "\n" : "\n\n");
}
