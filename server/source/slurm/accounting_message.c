#include "server/source/slurm/accounting_message.h"

#include "proto/job_id.h"
#include "server/pool.h"
#include "server/source/slurm/resource_list.h"
#include "server/source/slurm/values.h"
#include "slurmstatus/v1/accounting.pb-c.h"

#include <pwd.h>

/* Slurm gives these resources the same numbers everywhere. */
#define RESOURCE_MEMORY 2
#define RESOURCE_VIRTUAL_MEMORY 7

#define USEC_PER_SEC UINT64_C(1000000)

/* Names by number. Slurm never gives a number to something else, so they are kept for good. */
static GHashTable *resource_names, *qos_names;

/* What one message borrows until it is packed. */
struct builder {
    struct work *work;
    GPtrArray *pool;
    bool repaired;
};

static char *text(struct builder *builder, const char *raw)
{
    builder->repaired |= raw && !g_utf8_validate(raw, -1, NULL);
    return work_text(builder->work, raw);
}

static bool find_resource(const char *list, unsigned wanted, uint64_t *found)
{
    unsigned number;
    uint64_t count;
    while (next_resource(&list, &number, &count)) {
        if (number == wanted && count < NO_VAL64) {
            *found = count;
            return true;
        }
    }
    return false;
}

static bool note_unknown(GHashTable *names, unsigned number)
{
    if (g_hash_table_contains(names, GUINT_TO_POINTER(number)))
        return false;
    g_hash_table_insert(names, GUINT_TO_POINTER(number), NULL);
    return true;
}

static bool note_unknown_resources(const char *list)
{
    bool any = false;
    unsigned number;
    uint64_t count;
    while (next_resource(&list, &number, &count))
        any |= note_unknown(resource_names, number);
    return any;
}

static int load_resource_names(struct work *work)
{
    work->calls++;
    struct xlist *list =
        slurmdb_tres_get(accounting_connection(), &(slurmdb_tres_cond_t){.with_deleted = 1});
    if (!list)
        return slurm_failure(SLURM_ERROR);
    FOR_EACH_IN_LIST (slurmdb_tres_rec_t, resource, list) {
        const char *name = resource->name && *resource->name ? resource->name : NULL;
        g_hash_table_insert(resource_names, GUINT_TO_POINTER(resource->id),
                            g_strjoin("/", resource->type, name, NULL));
    }
    slurm_list_destroy(list);
    return 0;
}

static int load_qos_names(struct work *work)
{
    slurmdb_qos_cond_t condition = {0};
    QOS_WITH_DELETED(&condition);
    work->calls++;
    struct xlist *list = slurmdb_qos_get(accounting_connection(), &condition);
    if (!list)
        return slurm_failure(SLURM_ERROR);
    FOR_EACH_IN_LIST (slurmdb_qos_rec_t, qos, list)
        g_hash_table_insert(qos_names, GUINT_TO_POINTER(qos->id), g_strdup(qos->name));
    slurm_list_destroy(list);
    return 0;
}

int accounted_names_load(struct work *work, struct xlist *jobs)
{
    if (!resource_names) {
        resource_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        qos_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    bool new_resource = false, new_qos = false;
    FOR_EACH_IN_LIST (slurmdb_job_rec_t, job, jobs) {
        new_resource |= note_unknown_resources(job->tres_req_str);
        new_resource |= note_unknown_resources(job->tres_alloc_str);
        new_qos |= note_unknown(qos_names, job->qosid);
    }

    int error = new_resource ? load_resource_names(work) : 0;
    if (!error && new_qos)
        error = load_qos_names(work);
    if (error) {
        g_hash_table_remove_all(resource_names);
        g_hash_table_remove_all(qos_names);
    }
    return error;
}

static PB(TrackedResource) **resources(struct builder *builder, const char *list, size_t *size)
{
    GPtrArray *all = g_ptr_array_new();
    unsigned number;
    uint64_t count;
    while (next_resource(&list, &number, &count)) {
        char *name = g_hash_table_lookup(resource_names, GUINT_TO_POINTER(number));
        if (!name || count == NO_VAL64 || count == INFINITE64)
            continue;
        PB(TrackedResource) *resource =
            pool_message(builder->pool, &PB_FN(tracked_resource__descriptor));
        resource->name = text(builder, name);
        resource->count = count;
        g_ptr_array_add(all, resource);
    }
    *size = all->len;
    return pool_keep(builder->pool, g_ptr_array_free(all, FALSE));
}

static PB(JobState) base_state(uint32_t state)
{
    bool only_a_flag = state && (state & JOB_STATE_BASE) == JOB_PENDING;
    if (only_a_flag || (state & JOB_STATE_BASE) > JOB_OOM)
        return PB_ENUM(JOB_STATE, UNSPECIFIED);
    return PB_ENUM(JOB_STATE, PENDING) + (state & JOB_STATE_BASE);
}

static char *canceller(struct builder *builder, uint32_t state, uint32_t uid)
{
    if ((state & JOB_STATE_BASE) != JOB_CANCELLED || uid == INFINITE)
        return "";
    return pool_keep(builder->pool, g_strdup_printf("%u", uid));
}

static char *step_name(struct builder *builder, const slurm_step_id_t *id)
{
    GString *name = g_string_new(NULL);
    if (id->step_id == SLURM_BATCH_SCRIPT)
        g_string_append(name, "batch");
    else if (id->step_id == SLURM_EXTERN_CONT)
        g_string_append(name, "extern");
    else if (id->step_id == SLURM_INTERACTIVE_STEP)
        g_string_append(name, "interactive");
    else if (id->step_id == SLURM_PENDING_STEP)
        g_string_append(name, "TBD");
    else
        g_string_append_printf(name, "%u", id->step_id);
    if (id->step_het_comp != NO_VAL)
        g_string_append_printf(name, "+%u", id->step_het_comp);
    return pool_keep(builder->pool, g_string_free(name, FALSE));
}

static PB(Usage) *step_usage(struct builder *builder, const slurmdb_step_rec_t *step)
{
    const char *peak = step->stats.tres_usage_in_max, *mean = step->stats.tres_usage_in_ave;
    PB(Usage) *usage = pool_message(builder->pool, &PB_FN(usage__descriptor));
    usage->measured = find_resource(peak, RESOURCE_MEMORY, &usage->max_rss_bytes);
    find_resource(peak, RESOURCE_VIRTUAL_MEMORY, &usage->max_vm_bytes);
    find_resource(mean, RESOURCE_MEMORY, &usage->average_rss_bytes);
    find_resource(mean, RESOURCE_VIRTUAL_MEMORY, &usage->average_vm_bytes);
    usage->user_cpu_us = step->user_cpu_sec * USEC_PER_SEC + step->user_cpu_usec;
    usage->system_cpu_us = step->sys_cpu_sec * USEC_PER_SEC + step->sys_cpu_usec;
    return usage;
}

static PB(AccountedStep) *describe_step(struct builder *builder, const slurmdb_step_rec_t *record)
{
    PB(AccountedStep) *step = pool_message(builder->pool, &PB_FN(accounted_step__descriptor));
    step->step = step_name(builder, &record->step_id);
    step->state = base_state(record->state);
    step->state_name = text(builder, slurm_job_state_string(record->state));
    step->name = text(builder, record->stepname);
    step->wait_status = split_status(record->exitcode, &step->exit_code, &step->signal);
    step->cancelled_by = canceller(builder, record->state, record->requid);
    step->nodes = text(builder, record->nodes);
    step->node_count = record->nnodes;
    step->task_count = record->ntasks;
    step->start_time = time_if_set(record->start);
    step->end_time = time_if_set(record->end);
    step->elapsed_seconds = record->elapsed;
    step->suspended_seconds = record->suspended;
    step->time_limit_minutes = count32(STEP_TIME_LIMIT(record));
    step->allocated = resources(builder, record->tres_alloc_str, &step->n_allocated);
    step->usage = step_usage(builder, record);
    step->submit_line = text(builder, record->submit_line);
    return step;
}

static void describe_steps(struct builder *builder, struct xlist *steps, PB(AccountedJob) *job)
{
    if (!steps || slurm_list_is_empty(steps))
        return;
    job->steps = pool_keep(builder->pool, g_new(PB(AccountedStep) *, slurm_list_count(steps)));
    PB(Usage) *total = job->usage = pool_message(builder->pool, &PB_FN(usage__descriptor));
    FOR_EACH_IN_LIST (slurmdb_step_rec_t, record, steps) {
        const PB(AccountedStep) *step = job->steps[job->n_steps++] = describe_step(builder, record);
        total->measured |= step->usage->measured;
        total->max_rss_bytes = MAX(total->max_rss_bytes, step->usage->max_rss_bytes);
        total->max_vm_bytes = MAX(total->max_vm_bytes, step->usage->max_vm_bytes);
        total->user_cpu_us += step->usage->user_cpu_us;
        total->system_cpu_us += step->usage->system_cpu_us;
    }
}

struct taskset *taskset_of_mask(const char *mask)
{
    struct taskset *tasks = taskset_new();
    const char *digits = mask && g_str_has_prefix(mask, "0x") ? mask + strlen("0x") : "";
    size_t count = strlen(digits);
    for (uint32_t task = 0; task < count * 4 && task <= JOB_TASK_MAX; task++) {
        if (MAX(g_ascii_xdigit_value(digits[count - 1 - task / 4]), 0) >> task % 4 & 1)
            taskset_add(tasks, task);
    }
    return tasks;
}

static void describe_identity(struct builder *builder, const slurmdb_job_rec_t *record,
                              PB(AccountedJob) *job)
{
    job->job_id = record->jobid;
    job->task_count = 1;
    job->max_running_tasks = record->array_max_tasks;
    if (record->array_task_str && g_str_has_prefix(record->array_task_str, "0x")) {
        job->kind = PB_ENUM(JOB_KIND, ARRAY_RANGE);
        job->parent_id = record->array_job_id;
        g_autoptr(TaskSet) tasks = taskset_of_mask(record->array_task_str);
        job->tasks = pool_keep(builder->pool, taskset_format(tasks));
        job->task_count = taskset_count(tasks);
        job->id = g_strdup_printf("%u_[%s]", job->parent_id, job->tasks);
    } else if (record->array_task_id != NO_VAL) {
        job->kind = PB_ENUM(JOB_KIND, ARRAY_TASK);
        job->parent_id = record->array_job_id;
        job->index = record->array_task_id;
        job->id = g_strdup_printf("%u_%u", job->parent_id, job->index);
    } else if (record->het_job_id) {
        job->kind = PB_ENUM(JOB_KIND, HET_COMPONENT);
        job->parent_id = record->het_job_id;
        job->index = record->het_job_offset;
        job->id = g_strdup_printf("%u+%u", job->parent_id, job->index);
    } else {
        job->kind = PB_ENUM(JOB_KIND, SINGLE);
        job->id = g_strdup_printf("%u", job->job_id);
    }
    pool_keep(builder->pool, job->id);
}

static void describe_course(struct builder *builder, const slurmdb_job_rec_t *record,
                            PB(AccountedJob) *job)
{
    job->state = base_state(record->state);
    job->state_name = text(builder, slurm_job_state_string(record->state));
    if (record->state_reason_prev != WAIT_NO_REASON)
        job->reason = text(builder, compat_reason_name(record->state_reason_prev));
    job->wait_status = split_status(record->exitcode, &job->exit_code, &job->signal);
    job->derived_wait_status =
        split_status(record->derived_ec, &job->derived_exit_code, &job->derived_signal);
    job->cancelled_by = canceller(builder, record->state, record->requid);
    job->submit_time = time_if_set(record->submit);
    job->eligible_time = time_if_set(record->eligible);
    job->start_time = time_if_set(record->start);
    job->never_started = record->start == NO_VAL;
    job->end_time = time_if_set(record->end);
    job->elapsed_seconds = record->elapsed;
    job->suspended_seconds = record->suspended;
}

uint32_t accounted_owner(const slurmdb_job_rec_t *record)
{
    if (record->uid != 0 || !record->user || strcmp(record->user, "root") == 0)
        return record->uid;
    const struct passwd *entry = getpwnam(record->user);
    return entry ? entry->pw_uid : 0;
}

static void describe_request(struct builder *builder, const slurmdb_job_rec_t *record,
                             PB(AccountedJob) *job)
{
    job->name = text(builder, record->jobname);
    job->user = text(builder, record->user ? record->user : user_name(record->uid));
    job->uid = accounted_owner(record);
    job->group = text(builder, group_name(record->gid));
    job->gid = record->gid;
    job->account = text(builder, record->account);
    job->partition = text(builder, record->partition);
    job->qos = text(builder, g_hash_table_lookup(qos_names, GUINT_TO_POINTER(record->qosid)));
    if (g_strcmp0(record->nodes, "None assigned") != 0)
        job->nodes = text(builder, record->nodes);
    job->time_limit_minutes = count32(record->timelimit);
    job->partition_time_limit = record->timelimit == NO_VAL;
    job->requested = resources(builder, record->tres_req_str, &job->n_requested);
    job->allocated = resources(builder, record->tres_alloc_str, &job->n_allocated);
    job->node_count = record->alloc_nodes;
    job->requested_cpus = record->req_cpus;
    job->priority = record->priority;
    job->comment = text(builder, record->derived_es);
    job->admin_comment = text(builder, record->admin_comment);
    job->system_comment = text(builder, record->system_comment);
    job->constraints = text(builder, record->constraints);
    job->work_dir = text(builder, record->work_dir);
    job->submit_line = text(builder, record->submit_line);
    job->reservation = text(builder, record->resv_name);
    job->wckey = text(builder, record->wckey);
    job->mcs_label = text(builder, record->mcs_label);
    job->association_id = record->associd;
    job->db_index = record->db_index;
}

void accounted_job_write(struct work *work, const slurmdb_job_rec_t *record, time_t read_time)
{
    g_autoptr(GPtrArray) pool = pool_new();
    struct builder builder = {.work = work, .pool = pool};
    PB(AccountedJob) job = PB_INIT(ACCOUNTED_JOB);
    describe_identity(&builder, record, &job);
    describe_course(&builder, record, &job);
    describe_request(&builder, record, &job);
    describe_steps(&builder, record->steps, &job);
    job.read_time = read_time;
    job.text_repaired = builder.repaired;

    /* Packed messages merge when joined, so each job can go out alone. */
    PB(AccountedJob) *only = &job;
    PB(GetAccountingResponse) part = PB_INIT(GET_ACCOUNTING_RESPONSE);
    part.jobs = &only;
    part.n_jobs = 1;
    work_reply(work, &part.base);
}
