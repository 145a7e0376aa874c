#include "server/source/slurm/job_detail.h"

#include "server/source/slurm/values.h"

#include <stdio.h>
#include <string.h>

/* The other flags record the controller's own progress, and change from one load to the next. */
#define OPTION_FLAGS                                                                               \
    (KILL_INV_DEP | NO_KILL_INV_DEP | GRES_ENFORCE_BIND | GRES_DISABLE_BIND | SPREAD_JOB |         \
     USE_MIN_NODES)

#define MAX_TEXT_FIELDS 64

static void keep_original(PB(Job) *job, char *const *field, const char *text)
{
    static PB(OriginalText) originals[MAX_TEXT_FIELDS];
    static PB(OriginalText) *pointers[MAX_TEXT_FIELDS];
    const ProtobufCFieldDescriptor *descriptor = PB_FN(job__descriptor).fields;
    size_t at = job->n_original_text++;

    g_assert(at < MAX_TEXT_FIELDS);
    while (descriptor->offset != (size_t)((const char *)field - (const char *)job))
        descriptor++;
    originals[at] = (PB(OriginalText))PB_INIT(ORIGINAL_TEXT);
    originals[at].field = descriptor->id;
    originals[at].text = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    pointers[at] = &originals[at];
    job->original_text = pointers;
}

static void set_text(struct work *work, PB(Job) *job, char **field, const char *text)
{
    if (!text)
        return;
    *field = work_text(work, text);
    if (!*text || (*field != text && strcmp(*field, text) != 0))
        keep_original(job, field, text);
}

static void fill_text(struct work *work, PB(Job) *job, const slurm_job_info_t *info)
{
#define TEXT(field, value) set_text(work, job, &job->field, value)
    TEXT(name, info->name);
    TEXT(account, info->account);
    TEXT(mcs_label, info->mcs_label);
    TEXT(state_description, info->state_desc);
    TEXT(qos, info->qos);
    TEXT(reservation, info->resv_name);
    TEXT(dependency, info->dependency);
    TEXT(licenses, info->licenses);
    TEXT(features, info->features);
    TEXT(preferred_features, info->prefer);
    TEXT(required_nodes, info->req_nodes);
    TEXT(excluded_nodes, info->exc_nodes);
    TEXT(scheduled_nodes, info->sched_nodes);
    TEXT(tres_requested, info->tres_req_str);
    TEXT(tres_allocated, info->tres_alloc_str);
    TEXT(tres_per_job, info->tres_per_job);
    TEXT(tres_per_node, info->tres_per_node);
    TEXT(tres_per_socket, info->tres_per_socket);
    TEXT(tres_per_task, info->tres_per_task);
    TEXT(cpus_per_tres, info->cpus_per_tres);
    TEXT(memory_per_tres, info->mem_per_tres);
    TEXT(het_job_ids, info->het_job_id_set);
    TEXT(comment, info->comment);
    TEXT(admin_comment, info->admin_comment);
    TEXT(system_comment, info->system_comment);
    TEXT(extra, JOB_SINCE_23_02(info, extra));
    TEXT(wckey, info->wckey);
    TEXT(command, info->command);
    TEXT(submit_line, JOB_SINCE_26_05(info, submit_line));
    TEXT(work_dir, info->work_dir);
    if (g_strcmp0(info->std_in, "/dev/null") != 0)
        TEXT(stdin_path, info->std_in);
    TEXT(stdout_path, info->std_out);
    TEXT(stderr_path, info->std_err);
    TEXT(batch_host, info->batch_host);
    TEXT(batch_features, info->batch_features);
    TEXT(submit_host, info->alloc_node);
    TEXT(network, info->network);
    TEXT(tres_bind, info->tres_bind);
    TEXT(tres_frequency, info->tres_freq);
    TEXT(mail_user, info->mail_user);
    TEXT(burst_buffer, info->burst_buffer);
    TEXT(burst_buffer_state, info->burst_buffer_state);
    TEXT(container, info->container);
    TEXT(failed_node, JOB_SINCE_23_02(info, failed_node));
    TEXT(licenses_allocated, JOB_SINCE_26_05(info, licenses_allocated));
#undef TEXT
}

static void fill_sharing(PB(Job) *job, const slurm_job_info_t *info)
{
    char *oversubscribe = job_oversubscribe(info);

    if (strcmp(oversubscribe, "OK") != 0)
        job->oversubscribe = oversubscribe;
    job->exclusive = job_exclusive(info);
}

static void fill_resources(PB(Job) *job, const slurm_job_info_t *info)
{
    static char core_spec[sizeof "65535 Threads"];

    job->cpus = count32(info->num_cpus);
    job->max_cpus = count32(info->max_cpus);
    job->node_count = count32(info->num_nodes);
    job->max_nodes = count32(info->max_nodes);
    job->task_count = count32(info->num_tasks);
    job->cpus_per_task = count16(info->cpus_per_task);
    job->min_cpus_per_node = count16(info->pn_min_cpus);
    if (info->pn_min_memory < NO_VAL64) {
        job->memory_mb = info->pn_min_memory & ~MEM_PER_CPU;
        job->memory_per_cpu = (info->pn_min_memory & MEM_PER_CPU) != 0;
    }
    job->tmp_disk_mb = count32(info->pn_min_tmp_disk);
    job->contiguous = count16(info->contiguous) != 0;
    job->boards_per_node = count16(info->boards_per_node);
    job->sockets_per_board = count16(info->sockets_per_board);
    job->sockets_per_node = count16(info->sockets_per_node);
    job->cores_per_socket = count16(info->cores_per_socket);
    job->threads_per_core = count16(info->threads_per_core);
    job->tasks_per_node = count16(info->ntasks_per_node);
    job->tasks_per_board = count16(info->ntasks_per_board);
    job->tasks_per_socket = count16(info->ntasks_per_socket);
    job->tasks_per_core = count16(info->ntasks_per_core);
    job->tasks_per_tres = count16(info->ntasks_per_tres);
    job->switches = count32(info->req_switch);
    job->switch_wait_seconds = count32(info->wait4switch);
    job->segment_size = count16(JOB_SINCE_26_05(info, segment_size));
    if (info->core_spec != NO_VAL16) {
        snprintf(core_spec, sizeof core_spec, "%d%s", info->core_spec & ~CORE_SPEC_THREAD,
                 info->core_spec & CORE_SPEC_THREAD ? " Threads" : "");
        job->core_spec = core_spec;
    }
}

static void fill_times(PB(Job) *job, const slurm_job_info_t *info, time_t loaded)
{
    /* Slurm raises a past estimate to its own clock, which may tick while it packs the reply. */
    bool pending = (info->job_state & JOB_STATE_BASE) == JOB_PENDING;
    job->start_overdue = pending && info->start_time && info->start_time <= loaded + 1 &&
                         info->start_time >= loaded && info->start_time != info->eligible_time;
    if (!job->start_overdue) {
        job->expected_start_time = job->start_time ? 0 : info->start_time;
        job->expected_end_time = job->end_time ? 0 : info->end_time;
    }
    job->eligible_time = info->eligible_time;
    job->accrue_time = info->accrue_time;
    job->deadline = info->deadline;
    job->suspend_time = info->suspend_time;
    job->seconds_before_suspend = info->pre_sus_time;
    job->resize_time = info->resize_time;
    job->preempt_time = info->preempt_time;
    job->preemptable_time = info->preemptable_time;
    job->last_evaluation_time = info->last_sched_eval;
    job->backfilled = (info->bitflags & BACKFILL_SCHED) != 0;
    job->backfill_ended_here = (info->bitflags & BACKFILL_LAST) != 0;
    job->time_unlimited = info->time_limit == INFINITE;
    job->min_time_minutes = count32(info->time_min);
    job->boot_delay_seconds = count32(info->delay_boot);
}

static bool has_other_options(const slurm_job_info_t *info)
{
    const char *texts[] = {
        info->cluster_features,
        info->fed_origin_str,
        info->selinux_context,
        JOB_SINCE_23_02(info, container_id),
        JOB_SINCE_23_02(info, job_size_str),
        JOB_SINCE_24_11(info, resv_ports),
    };
    const uint64_t numbers[] = {
        count32(info->cpu_freq_min),
        count32(info->cpu_freq_max),
        count32(info->cpu_freq_gov),
        info->bitflags & GRES_SHARING_FLAGS,
        JOB_POWER_FLAGS(info),
        count16(JOB_SINCE_24_11(info, oom_kill_step)),
        count16(JOB_SINCE_26_05(info, mem_update_margin)),
    };
    bool any = false;

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        any |= texts[i] != NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        any |= numbers[i] != 0;
    return any;
}

void job_detail_fill(struct work *work, PB(Job) *job, const slurm_job_info_t *info, time_t loaded)
{
    fill_text(work, job, info);
    fill_sharing(job, info);
    fill_resources(job, info);
    fill_times(job, info, loaded);
    job->array_throttle = count32(info->array_max_tasks);
    job->nice = (int32_t)((int64_t)info->nice - NICE_OFFSET);
    job->gid = info->group_id;
    job->group = group_name(info->group_id);
    job->batch_flag = info->batch_flag;
    job->submit_session = info->alloc_sid;
    job->requeue = count16(info->requeue) != 0;
    job->reboot = info->reboot != 0;
    job->wait_status = info->exit_code;
    job->association_id = info->assoc_id;
    job->mail_events = info->mail_type;
    job->option_flags = info->bitflags & OPTION_FLAGS;
    job->cron = (info->bitflags & CRON_JOB) != 0;
    job->sluid = JOB_SINCE_26_05(info, step_id.sluid);
    job->has_other_options = has_other_options(info);
}
