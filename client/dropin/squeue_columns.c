/* The columns that squeue can print. */
#include "client/dropin/format.h"
#include "client/dropin/squeue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Without SLURM_BITSTR_LEN, squeue cuts an id here whatever the width. */
#define ID_LENGTH_MAX 31

/* Defines the text of a cell. `from` is its source, and `cell` is there to hold it. */
#define CELL(name)                                                                                 \
    static const char *name(__attribute__((unused)) char *cell,                                    \
                            __attribute__((unused)) struct cell_source *from)

#define TEXT (*(char *const *)from->value)
#define NUMBER (*(const uint32_t *)from->value)

static const char *duration(char *cell, struct cell_source *from, int64_t seconds)
{
    from->may_overflow = true;
    return format_short_duration(cell, seconds);
}

/* Cells that show one field */

CELL(plain)
{
    return TEXT;
}
CELL(or_null)
{
    return text_or(TEXT, NULL);
}
CELL(or_na)
{
    return text_or(TEXT, "N/A");
}
CELL(host_list)
{
    from->may_overflow = true;
    return TEXT;
}
CELL(host_list_or_null)
{
    from->may_overflow = true;
    return or_null(cell, from);
}
CELL(number)
{
    return format_number(cell, NUMBER);
}
CELL(number_or_na)
{
    return NUMBER ? format_number(cell, NUMBER) : "N/A";
}
CELL(number_or_raw)
{
    return format_number(cell, NUMBER ? NUMBER : SLURM_NO_VALUE);
}
CELL(seconds)
{
    return format_short_duration(cell, NUMBER);
}
CELL(minutes)
{
    return format_short_duration(cell, 60L * NUMBER);
}

static const char *time_or_na(char *cell, int64_t time)
{
    return time ? format_time(cell, time) : "N/A";
}

CELL(moment)
{
    return time_or_na(cell, *(const int64_t *)from->value);
}

CELL(small_number)
{
    /* squeue would go over to K. */
    if (NUMBER >= 1024)
        dropin_pass_on("job %s has an unusually large count", from->job->id);
    return format_number(cell, NUMBER);
}

CELL(number_or_star)
{
    return NUMBER ? small_number(cell, from) : "*";
}

/* Identity */

CELL(full_id)
{
    const PB(Job) *job = from->job;

    if (from->row->tasks && getenv("SLURM_BITSTR_LEN")) {
        from->may_overflow = true;
        return dropin_format("%u_[%s]", job->parent_id, from->row->tasks);
    }
    if (from->row->tasks) {
        snprintf(cell, CELL_SIZE, "%u_[%.*s]", job->parent_id, ID_LENGTH_MAX, from->row->tasks);
        cell[ID_LENGTH_MAX] = '\0';
        return cell;
    }
    if (!job_is_task(job) && !job_is_component(job))
        return format_number(cell, job->job_id);
    char *end = cell + strlen(format_number(cell, job->parent_id));
    *end = job_is_task(job) ? '_' : '+';
    format_number(end + 1, job->index);
    return cell;
}

CELL(array_id)
{
    return format_number(cell, job_in_array(from->job) ? from->job->parent_id : from->job->job_id);
}

CELL(array_tasks)
{
    if (from->row->tasks)
        return from->row->tasks;
    return job_is_task(from->job) ? format_number(cell, from->job->index) : "N/A";
}

CELL(if_component)
{
    return job_is_component(from->job) ? number(cell, from) : "N/A";
}
CELL(user)
{
    return job_user(from->job);
}
CELL(sluid)
{
    return job_sluid(cell, from->job);
}
CELL(cluster)
{
    return dropin_cluster()->name;
}

/* State */

CELL(state_name)
{
    return job_state(from->job)->name;
}
CELL(state_code)
{
    return job_state(from->job)->code;
}
CELL(reason)
{
    return job_reason(from->job);
}
CELL(batch_host)
{
    return text_or(from->job->batch_flag ? TEXT : from->job->submit_host, "n/a");
}

CELL(reason_or_nodes)
{
    const PB(Job) *job = from->job;
    const char *why = job_reason(job);

    if (job_has_flag(job, "COMPLETING") ||
        !(JOB_IS(job, PENDING) || JOB_IS(job, FAILED) || JOB_IS(job, TIMEOUT) ||
          JOB_IS(job, DEADLINE) || JOB_IS(job, OUT_OF_MEMORY) || job_has_flag(job, "STAGE_OUT")))
        return host_list(cell, from);
    if (strlen(why) + sizeof "()" > CELL_SIZE)
        return dropin_format("(%s)", why);
    stpcpy(stpcpy(stpcpy(cell, "("), why), ")");
    return cell;
}

CELL(priority_fraction)
{
    snprintf(cell, CELL_SIZE, "%.14f", (double)NUMBER / UINT32_MAX);
    return cell;
}

CELL(niceness)
{
    return format_number(cell, from->job->nice);
}

CELL(exit_code)
{
    if (dropin_release() == SLURM_RELEASE(22, 5))
        return number(cell, from);
    if (dropin_release() < SLURM_RELEASE(24, 11))
        dropin_need_tested_release("exit_code");
    return job_exit_code(cell, from->job);
}

/* Times */

CELL(start)
{
    return time_or_na(cell, job_start(from->job));
}
CELL(finish)
{
    return job_is_endless(from->job) ? "NONE" : time_or_na(cell, job_end(from->job));
}
CELL(time_used)
{
    return duration(cell, from, job_run_time(from->job));
}

static const char *limit_less(char *cell, struct cell_source *from, int64_t used)
{
    const PB(Job) *job = from->job;

    if (!job->time_limit_minutes)
        return job->time_unlimited ? "UNLIMITED" : "NOT_SET";
    return duration(cell, from, 60L * job->time_limit_minutes - used);
}

CELL(time_limit)
{
    return limit_less(cell, from, 0);
}
CELL(time_left)
{
    return limit_less(cell, from, job_run_time(from->job));
}

CELL(time_pending)
{
    const PB(Job) *job = from->job;
    int64_t until = JOB_IS(job, PENDING) ? present_moment() : job->start_time;

    return format_number(cell, until - job->submit_time);
}

/* Resources */

static const char *megabytes(char *cell, struct cell_source *from, uint64_t amount)
{
    return format_size(cell, amount, 'M', from->options->no_convert ? 'M' : 0);
}

CELL(memory)
{
    return megabytes(cell, from, from->job->memory_mb);
}
CELL(disk)
{
    return megabytes(cell, from, NUMBER);
}
CELL(most_cpus)
{
    return format_number(cell, NUMBER ? NUMBER : from->job->cpus);
}
CELL(most_nodes)
{
    return format_number(cell, NUMBER ? NUMBER : from->job->node_count);
}
CELL(oversubscribe)
{
    return text_or(TEXT, "OK");
}
CELL(exclusive)
{
    return text_or(TEXT, "NO");
}
CELL(tres)
{
    return text_or(TEXT, text_or(from->job->tres_requested, "N/A"));
}

CELL(shape)
{
    const uint32_t *counts[] = {&from->job->sockets_per_node, &from->job->cores_per_socket,
                                &from->job->threads_per_core};
    struct cell_source part = *from;
    char digits[CELL_SIZE];
    char *at = cell;

    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        part.value = counts[i];
        at = stpcpy(stpcpy(at, i ? ":" : ""), number_or_star(digits, &part));
    }
    return cell;
}

/* Files */

CELL(standard_input)
{
    return text_or(TEXT, from->job->batch_flag ? "/dev/null" : NULL);
}

CELL(standard_output)
{
    const PB(Job) *job = from->job;
    const char *pattern = job_in_array(job) ? "slurm-%A_%a.out" : "slurm-%j.out";

    if (text_is_set(job->stdout_path))
        return job->stdout_path;
    dropin_need_tested_release("a job's default output file");
    if (dropin_release() == SLURM_RELEASE(22, 5))
        return dropin_format("%s/slurm-%u.out", job->work_dir, job->job_id);
    if (!job->batch_flag)
        return NULL;
    return dropin_release() < SLURM_RELEASE(26, 5) ? dropin_format("%s/%s", job->work_dir, pattern)
                                                   : pattern;
}

CELL(standard_error)
{
    dropin_need_tested_release("StdErr");
    if (dropin_release() > SLURM_RELEASE(22, 5))
        return or_null(cell, from);
    if (!from->job->batch_flag)
        return "N/A";
    return text_is_set(TEXT) ? TEXT : standard_output(cell, from);
}

#define V26_05 SLURM_RELEASE(26, 5)
#define LIMIT_FIELDS "time_limit_minutes,time_unlimited"

static const struct column columns[] = {
    {"Account", 'a', "ACCOUNT", or_null, "account"},
    {"AccrueTime", 0, "ACCRUE_TIME", moment, "accrue_time"},
    {"admin_comment", 0, "ADMIN_COMMENT", or_null, "admin_comment"},
    {"AllocNodes", 0, "ALLOC_NODES", or_null, "submit_host"},
    {"AllocSID", 0, "ALLOC_SID", number, "submit_session"},
    {"ArrayJobID", 'F', "ARRAY_JOB_ID", array_id, ""},
    {"ArrayTaskID", 'K', "ARRAY_TASK_ID", array_tasks, ""},
    {"AssocID", 0, "ASSOC_ID", number, "association_id"},
    {"BatchFlag", 0, "BATCH_FLAG", number, "batch_flag"},
    {"BatchHost", 'B', "EXEC_HOST", batch_host, "batch_host,batch_flag,submit_host"},
    {"BoardsPerNode", 0, "BOARDS_PER_NODE", number, "boards_per_node"},
    {"BurstBuffer", 0, "BURST_BUFFER", or_null, "burst_buffer"},
    {"BurstBufferState", 0, "BURST_BUFFER_STATE", or_null, "burst_buffer_state"},
    {"Cluster", 0, "CLUSTER", cluster, ""},
    {"Command", 'o', "COMMAND", or_null, "command"},
    {"Comment", 'k', "COMMENT", or_null, "comment"},
    {"Container", 0, "CONTAINER", or_null, "container"},
    {"Contiguous", 'O', "CONTIGUOUS", number, "contiguous"},
    {"Cores", 'I', "CORES_PER_SOCKET", number_or_star, "cores_per_socket"},
    {"CoreSpec", 'X', "CORE_SPEC", or_na, "core_spec"},
    {"cpus-per-task", 0, "CPUS_PER_TASK", number, "cpus_per_task"},
    {"cpus-per-tres", 0, "CPUS_PER_TRES", or_na, "cpus_per_tres"},
    {"Deadline", 0, "DEADLINE", moment, "deadline"},
    {"DelayBoot", 0, "DELAY_BOOT", seconds, "boot_delay_seconds"},
    {"Dependency", 'E', "DEPENDENCY", or_null, "dependency"},
    {"EligibleTime", 0, "ELIGIBLE_TIME", moment, "eligible_time"},
    {"EndTime", 'e', "END_TIME", finish, END_FIELDS},
    {"Exclusive", 0, "EXCLUSIVE", exclusive, "exclusive", V26_05},
    {"ExcNodes", 'x', "EXC_NODES", host_list, "excluded_nodes"},
    {"exit_code", 0, "EXIT_CODE", exit_code, "wait_status"},
    {"Feature", 'f', "FEATURES", or_null, "features"},
    {"gres", 0, "TRES_PER_NODE", or_na, "tres_per_node"},
    {"GroupID", 'G', "GROUP", number, "gid"},
    {"GroupName", 'g', "GROUP", plain, "group"},
    {"HetJobID", 0, "HET_JOB_ID", if_component, "parent_id"},
    {"HetJobIDSet", 0, "HET_JOB_ID_SET", or_na, "het_job_ids"},
    {"HetJobOffset", 0, "HET_JOB_OFFSET", if_component, "index"},
    {"JobArrayID", 'i', "JOBID", full_id, ""},
    {"JobID", 'A', "JOBID", number, "job_id"},
    {"LastSchedEval", 0, "LAST_SCHED_EVAL", moment, "last_evaluation_time"},
    {"Licenses", 'W', "LICENSES", or_null, "licenses"},
    {"LicensesAlloc", 0, "LICENSES_ALLOC", or_null, "licenses_allocated", V26_05},
    {"MaxCPUs", 0, "MAX_CPUS", most_cpus, "max_cpus,cpus"},
    {"MaxNodes", 0, "MAX_NODES", most_nodes, "max_nodes,node_count"},
    {"MCSLabel", 0, "MCSLABEL", or_null, "mcs_label"},
    {"mem-per-tres", 0, "MEM_PER_TRES", or_na, "memory_per_tres"},
    {"MinCpus", 'c', "MIN_CPUS", small_number, "min_cpus_per_node"},
    {"MinMemory", 'm', "MIN_MEMORY", memory, "memory_mb"},
    {"MinTime", 0, "TIME_MIN", minutes, "min_time_minutes"},
    {"MinTmpDisk", 'd', "MIN_TMP_DISK", disk, "tmp_disk_mb"},
    {"Name", 'j', "NAME", or_null, "name"},
    {"Network", 0, "NETWORK", or_null, "network"},
    {"Nice", 'y', "NICE", niceness, "nice"},
    {"NodeList", 'N', "NODELIST", host_list, "nodes"},
    {"NTPerBoard", 0, "NTASKS_PER_BOARD", number, "tasks_per_board"},
    {"NTPerCore", 0, "NTASKS_PER_CORE", number_or_na, "tasks_per_core"},
    {"NTPerNode", 0, "NTASKS_PER_NODE", number, "tasks_per_node"},
    {"NTPerSocket", 0, "NTASKS_PER_SOCKET", number_or_na, "tasks_per_socket"},
    {"NumCPUs", 'C', "CPUS", number, "cpus"},
    {"NumNodes", 'D', "NODES", number, "node_count"},
    {"NumTasks", 0, "TASKS", number_or_raw, "task_count"},
    {"OverSubscribe", 'h', "OVER_SUBSCRIBE", oversubscribe, "oversubscribe"},
    {"Partition", 'P', "PARTITION", plain, "partition"},
    {"PendingTime", 0, "PENDING_TIME", time_pending, "submit_time,start_time"},
    {"PreemptTime", 0, "PREEMPT_TIME", moment, "preempt_time"},
    {"Prefer", 0, "PREFER", or_null, "preferred_features"},
    {"Priority", 'p', "PRIORITY", priority_fraction, "priority"},
    {"PriorityLong", 'Q', "PRIORITY", number, "priority"},
    {"QOS", 'q', "QOS", or_null, "qos"},
    {"Reason", 'r', "REASON", reason, REASON_FIELDS},
    {"ReasonList", 'R', "NODELIST(REASON)", reason_or_nodes, "nodes," REASON_FIELDS},
    {"Reboot", 0, "REBOOT", number, "reboot"},
    {"ReqNodes", 'n', "REQ_NODES", host_list, "required_nodes"},
    {"ReqSwitch", 0, "REQ_SWITCH", number, "switches"},
    {"Requeue", 0, "REQUEUE", number, "requeue"},
    {"Reservation", 'v', "RESERVATION", or_null, "reservation"},
    {"RestartCnt", 0, "RESTART_COUNT", number, "restarts"},
    {"SchedNodes", 'Y', "SCHEDNODES", host_list_or_null, "scheduled_nodes"},
    {"SCT", 'z', "S:C:T", shape, "sockets_per_node,cores_per_socket,threads_per_core"},
    {"Sluid", 's', "SLUID", sluid, "sluid", V26_05},
    {"Sockets", 'H', "SOCKETS_PER_NODE", number_or_star, "sockets_per_node"},
    {"SPerBoard", 0, "SOCKETS_PER_BOARD", number, "sockets_per_board"},
    {"StartTime", 'S', "START_TIME", start, START_FIELDS},
    {"State", 'T', "STATE", state_name, ""},
    {"StateCompact", 't', "ST", state_code, ""},
    {"StdErr", 0, "STDERR", standard_error, "stderr_path,stdout_path,work_dir,batch_flag"},
    {"StdIn", 0, "STDIN", standard_input, "stdin_path,batch_flag"},
    {"StdOut", 0, "STDOUT", standard_output, "stdout_path,work_dir,batch_flag"},
    {"SubmitTime", 'V', "SUBMIT_TIME", moment, "submit_time"},
    {"system_comment", 0, "SYSTEM_COMMENT", or_null, "system_comment"},
    {"Threads", 'J', "THREADS_PER_CORE", number_or_star, "threads_per_core"},
    {"TimeLeft", 'L', "TIME_LEFT", time_left, LIMIT_FIELDS "," RUN_TIME_FIELDS},
    {"TimeLimit", 'l', "TIME_LIMIT", time_limit, LIMIT_FIELDS},
    {"TimeUsed", 'M', "TIME", time_used, RUN_TIME_FIELDS},
    {"tres", 0, "TRES_ALLOC", tres, "tres_allocated,tres_requested"},
    {"tres-alloc", 0, "TRES_ALLOC", tres, "tres_allocated,tres_requested"},
    {"tres-bind", 0, "TRES_BIND", or_na, "tres_bind"},
    {"tres-freq", 0, "TRES_FREQ", or_na, "tres_frequency"},
    {"tres-per-job", 0, "TRES_PER_JOB", or_na, "tres_per_job"},
    {"tres-per-node", 'b', "TRES_PER_NODE", or_na, "tres_per_node"},
    {"tres-per-socket", 0, "TRES_PER_SOCKET", or_na, "tres_per_socket"},
    {"tres-per-task", 0, "TRES_PER_TASK", or_na, "tres_per_task"},
    {"UserID", 'U', "UID", number, "uid"},
    {"UserName", 'u', "USER", user, USER_FIELDS},
    {"Wait4Switch", 0, "WAIT4SWITCH", seconds, "switch_wait_seconds"},
    {"WCKey", 'w', "WCKEY", or_null, "wckey"},
    {"WorkDir", 'Z', "WORK_DIR", or_null, "work_dir"},
};

const struct column *column_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (strcasecmp(columns[i].name, name) == 0)
            return &columns[i];
    }
    return NULL;
}

const struct column *column_with_letter(char letter)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        if (columns[i].letter == letter)
            return &columns[i];
    }
    return NULL;
}
