/* Operations that load jobs from the controller. Each family in a reply comes from one call. */
#include "server/source/slurm/job_detail.h"
#include "server/source/slurm/records.h"
#include "server/source/slurm/values.h"

#define SHOWN (SHOW_ALL | SHOW_LOCAL)

static struct taskset *tasks_of(bitstr_t *bits)
{
    struct taskset *tasks = taskset_new();
    for (int64_t task = bits ? slurm_bit_size(bits) : 0; task-- > 0;)
        if (slurm_bit_test(bits, task))
            taskset_add(tasks, (uint32_t)task);
    return tasks;
}

/* A range only ever shrinks, so its size stands for its tasks. */
static uint64_t digest(const struct place *place, uint32_t state, bitstr_t *bits)
{
    g_autoptr(TaskSet) tasks = place->part == PART_RANGE ? tasks_of(bits) : NULL;
    uint64_t hash = ((uint64_t)place->part << 32 | reported_state(state)) * 0x9e3779b97f4a7c15 +
                    taskset_count(tasks) + 1;
    return (hash ^ hash >> 31) * 0xbf58476d1ce4e5b9;
}

static uint64_t digest_job(const struct place *place)
{
    const slurm_job_info_t *info = place->record;
    return digest(place, info->job_state, (bitstr_t *)info->array_bitmap);
}

static void write_job(struct work *work, const struct place *place, const void *context)
{
    const job_info_msg_t *reply = context;
    const slurm_job_info_t *info = place->record;
    struct job_scratch scratch;
    PB(Job) job = PB_INIT(JOB);
    job_describe(&job, &scratch, place, info->job_state, info->exit_code, info->derived_ec);
    if (info->state_reason != WAIT_NO_REASON)
        job.reason = (char *)compat_reason_name(info->state_reason);
    job.restarts = info->restart_cnt;
    job.name = work_text(work, info->name);
    job.user = user_name(info->user_id);
    job.uid = info->user_id;
    job.account = work_text(work, info->account);
    job.partition = work_text(work, info->partition);
    job.nodes = work_text(work, info->nodes);
    job.submit_time = info->submit_time;
    /* Until they have happened, these two are forecasts that move with the clock. */
    job.start_time = job.state == PB_ENUM(JOB_STATE, PENDING) ? 0 : info->start_time;
    job.end_time = job_state_ended(job.state) ? info->end_time : 0;
    job.time_limit_minutes = count32(info->time_limit);
    job.priority = info->priority;
    job.mcs_label = work_text(work, info->mcs_label);
    job_detail_fill(work, &job, info, reply->last_update);
    g_autoptr(TaskSet) tasks =
        place->part == PART_RANGE ? tasks_of((bitstr_t *)info->array_bitmap) : NULL;
    record_pack(work, place, &job, tasks);
}

static struct place place_of_job(const slurm_job_info_t *info)
{
    return place_of(info, compat_job_id(info), info->array_job_id, info->array_task_id,
                    info->het_job_id, info->het_job_offset);
}

/* Replies with the jobs, or only those of one family, and frees them. */
static void write_jobs(struct work *work, job_info_msg_t *reply, uint32_t only)
{
    g_autoptr(GArray) places =
        g_array_sized_new(FALSE, FALSE, sizeof(struct place), reply->record_count);
    for (uint32_t i = 0; i < reply->record_count; i++) {
        struct place place = place_of_job(&reply->job_array[i]);
        if (place.job_id && (!only || place.family == only))
            g_array_append_val(places, place);
    }
    families_write(work, places,
                   &(struct family_writer){HAS_STATE_CALL ? digest_job : NULL, write_job, reply});
    work->records += reply->record_count;
    slurm_free_job_info_msg(reply);
}

static int load_all(struct work *work)
{
    job_info_msg_t *reply = NULL;
    work->calls++;
    /* The controller's "no change" misses some changes, so it is never asked for. */
    int code = slurm_failure(slurm_load_jobs(0, &reply, SHOWN));
    if (!code)
        write_jobs(work, reply, 0);
    return code;
}

static int load_user(struct work *work)
{
    g_autoptr(JobsRequest) request = jobs_request_unpack(work);
    job_info_msg_t *reply = NULL;
    if (!request)
        return EINVAL;
    work->calls++;
    int code = slurm_failure(slurm_load_job_user(&reply, request->uid, SHOWN));
    if (!code)
        write_jobs(work, reply, 0);
    return code;
}

/* Loads the family `id`. If that is the number of a task or component instead, sets `*parent`. */
static int load_family(struct work *work, uint32_t id, GHashTable *seen, uint32_t *parent)
{
    job_info_msg_t *reply = NULL;
    if (!g_hash_table_add(seen, GUINT_TO_POINTER(id)))
        return 0;
    work->calls++;
    int code = slurm_failure(compat_load_job(&reply, id, SHOWN));
    if (code)
        return code == ESLURM_INVALID_JOB_ID ? 0 : code;
    for (uint32_t i = 0; i < reply->record_count; i++) {
        struct place place = place_of_job(&reply->job_array[i]);
        g_hash_table_add(seen, GUINT_TO_POINTER(place.job_id));
        if (place.family != id)
            *parent = place.family;
    }
    write_jobs(work, reply, id);
    return 0;
}

static int load_ids(struct work *work)
{
    g_autoptr(JobsRequest) request = jobs_request_unpack(work);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    int code = request ? 0 : EINVAL;
    for (size_t i = 0; !code && i < request->n_ids; i++) {
        uint32_t parent = 0;
        code = load_family(work, request->ids[i], seen, &parent);
        if (!code && parent && parent >= request->known_below)
            code = load_family(work, parent, seen, &parent);
        work_flush(work);
    }
    return code;
}

#if HAS_STATE_CALL
static uint64_t digest_state(const struct place *place)
{
    const job_state_response_job_t *info = place->record;
    return digest(place, info->state, info->array_task_id_bitmap);
}

static int load_states(struct work *work)
{
    job_state_response_msg_t *reply = NULL;
    work->calls++;
    int code = slurm_failure(slurm_load_job_state(0, NULL, &reply));
    if (code || !reply)
        return code ? code : SLURM_UNEXPECTED_MSG_ERROR;
    g_autoptr(GArray) places =
        g_array_sized_new(FALSE, FALSE, sizeof(struct place), reply->jobs_count);
    for (uint32_t i = 0; i < reply->jobs_count; i++) {
        const job_state_response_job_t *info = &reply->jobs[i];
        /* Components are numbered in order from their leader. */
        struct place place = place_of(info, info->job_id, info->array_job_id, info->array_task_id,
                                      info->het_job_id, info->job_id - info->het_job_id);
        g_array_append_val(places, place);
    }
    families_write(work, places, &(struct family_writer){digest_state});
    work->records += reply->jobs_count;
    slurm_free_job_state_response_msg(reply);
    return 0;
}

static const struct operation states_operation = {"states", load_states};
REGISTER_OPERATION(states_operation)
#endif

static const struct operation all_operation = {"jobs", load_all};
static const struct operation user_operation = {"jobs_by_user", load_user};
static const struct operation ids_operation = {"jobs_by_id", load_ids};
REGISTER_OPERATION(all_operation)
REGISTER_OPERATION(user_operation)
REGISTER_OPERATION(ids_operation)
