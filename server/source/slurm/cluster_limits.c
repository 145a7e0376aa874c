/* The `limits` operation: each QOS and association limit that can hold a job back, with its use. */
#include "server/pool.h"
#include "server/source/facts.pb-c.h"
#include "server/source/slurm/operation.h"
#include "server/source/slurm/values.h"

#define MEASURE(name) FACTS__MEASURE__##name
#define PER(name) FACTS__PER__##name

struct reader {
    struct work *work;
    GPtrArray *pool;
    const assoc_mgr_info_msg_t *info;
    /* Those of the QOS or association in hand. */
    Facts__Limit **limits;
    size_t n_limits;
    const slurmdb_qos_usage_t *qos_usage;
};

/* One limit of Slurm's that has a value for each TRES. */
struct tres_limit {
    char *name;
    Facts__Measure measure;
    Facts__Per per;
    const uint64_t *values;
    const uint64_t *used;      /* per GROUP; seconds for TRES_MINUTES */
    const long double *burned; /* instead of `used`: seconds that stay used */
};

static uint64_t use_of(const slurmdb_used_limits_t *used, Facts__Measure measure, uint32_t tres)
{
    if (measure == MEASURE(JOBS))
        return used->jobs;
    if (measure == MEASURE(TRES))
        return used->tres ? used->tres[tres] : 0;
    const uint64_t *seconds = used_run_seconds(used);
    return seconds ? seconds[tres] / 60 : 0;
}

static void add_uses(struct reader *reader, Facts__Limit *limit, uint32_t tres)
{
    struct xlist *list = limit->per == PER(USER) ? reader->qos_usage->user_limit_list
                                                 : reader->qos_usage->acct_limit_list;
    FOR_EACH_IN_LIST (slurmdb_used_limits_t, used, list) {
        uint64_t count = use_of(used, limit->measure, tres);
        if (!count)
            continue;
        Facts__Use *use = pool_message(reader->pool, &facts__use__descriptor);
        POOL_APPEND(reader->pool, limit, uses, use);
        use->uid = used->uid;
        use->account = work_text(reader->work, used->acct);
        use->used = count;
    }
}

static Facts__Limit *add_limit(struct reader *reader, char *name, Facts__Measure measure,
                               Facts__Per per, uint64_t value, uint32_t tres)
{
    Facts__Limit *limit = pool_message(reader->pool, &facts__limit__descriptor);
    POOL_APPEND(reader->pool, reader, limits, limit);
    limit->name = name;
    limit->measure = measure;
    limit->per = per;
    limit->limit = value;
    if (per == PER(USER) || per == PER(ACCOUNT))
        add_uses(reader, limit, tres);
    return limit;
}

static void add_count(struct reader *reader, char *name, Facts__Measure measure, Facts__Per per,
                      uint32_t value, uint64_t used)
{
    if (value >= NO_VAL)
        return;
    Facts__Limit *limit = add_limit(reader, name, measure, per, value, 0);
    limit->used = used;
    limit->cumulative = measure == MEASURE(WALL_MINUTES) && per == PER(GROUP);
}

static void add_tres(struct reader *reader, const struct tres_limit *source)
{
    for (uint32_t i = 0; source->values && i < reader->info->tres_cnt; i++) {
        if (source->values[i] >= NO_VAL64)
            continue;
        Facts__Limit *limit =
            add_limit(reader, source->name, source->measure, source->per, source->values[i], i);
        limit->tres = work_text(reader->work, reader->info->tres_names[i]);
        limit->cumulative = source->burned != NULL;
        if (source->burned)
            limit->used = (uint64_t)(source->burned[i] / 60);
        else if (source->used)
            limit->used = source->used[i] / (source->measure == MEASURE(TRES_MINUTES) ? 60 : 1);
    }
}

static void add_tres_limits(struct reader *reader, const struct tres_limit *limits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_tres(reader, &limits[i]);
}

/* The limits on all jobs together, which a QOS and an association keep under the same names. */
struct group_limits {
    uint32_t jobs, jobs_used, wall_minutes;
    double wall_seconds_used;
    const uint64_t *tres, *tres_used, *run_minutes, *run_seconds_used, *minutes;
    const long double *seconds_used;
};

#define GROUP_LIMITS(record, running)                                                              \
    (&(struct group_limits){(record)->grp_jobs, running, (record)->grp_wall,                       \
                            (record)->usage->grp_used_wall, (record)->grp_tres_ctld,               \
                            (record)->usage->grp_used_tres, (record)->grp_tres_run_mins_ctld,      \
                            (record)->usage->grp_used_tres_run_secs, (record)->grp_tres_mins_ctld, \
                            (record)->usage->usage_tres_raw})

static void add_group_limits(struct reader *reader, const struct group_limits *group)
{
    const struct tres_limit limits[] = {
        {"GrpTRES", MEASURE(TRES), PER(GROUP), group->tres, group->tres_used},
        {"GrpTRESRunMins", MEASURE(TRES_MINUTES), PER(GROUP), group->run_minutes,
         group->run_seconds_used},
        {"GrpTRESMins", MEASURE(TRES_MINUTES), PER(GROUP), group->minutes, NULL,
         group->seconds_used},
    };
    add_count(reader, "GrpJobs", MEASURE(JOBS), PER(GROUP), group->jobs, group->jobs_used);
    add_count(reader, "GrpWall", MEASURE(WALL_MINUTES), PER(GROUP), group->wall_minutes,
              (uint64_t)(group->wall_seconds_used / 60));
    add_tres_limits(reader, limits, G_N_ELEMENTS(limits));
}

static void add_job_limits(struct reader *reader, uint32_t wall_minutes, const uint64_t *tres,
                           const uint64_t *tres_per_node, const uint64_t *tres_minutes)
{
    const struct tres_limit limits[] = {
        {"MaxTRESPerJob", MEASURE(TRES), PER(JOB), tres},
        {"MaxTRESPerNode", MEASURE(TRES_PER_NODE), PER(JOB), tres_per_node},
        {"MaxTRESMinsPerJob", MEASURE(TRES_MINUTES), PER(JOB), tres_minutes},
    };
    add_count(reader, "MaxWall", MEASURE(WALL_MINUTES), PER(JOB), wall_minutes, 0);
    add_tres_limits(reader, limits, G_N_ELEMENTS(limits));
}

static void describe_qos(struct reader *reader, const slurmdb_qos_rec_t *record, Facts__Qos *qos)
{
    const struct tres_limit limits[] = {
        {"MaxTRESPerUser", MEASURE(TRES), PER(USER), record->max_tres_pu_ctld},
        {"MaxTRESPerAccount", MEASURE(TRES), PER(ACCOUNT), record->max_tres_pa_ctld},
        {"MaxTRESRunMinsPerUser", MEASURE(TRES_MINUTES), PER(USER),
         record->max_tres_run_mins_pu_ctld},
        {"MaxTRESRunMinsPerAccount", MEASURE(TRES_MINUTES), PER(ACCOUNT),
         record->max_tres_run_mins_pa_ctld},
        {"MinTRESPerJob", MEASURE(TRES_AT_LEAST), PER(JOB), record->min_tres_pj_ctld},
    };
    reader->qos_usage = record->usage;
    reader->n_limits = 0;
    add_group_limits(reader, GROUP_LIMITS(record, record->usage->grp_used_jobs));
    add_count(reader, "MaxJobsPerUser", MEASURE(JOBS), PER(USER), record->max_jobs_pu, 0);
    add_count(reader, "MaxJobsPerAccount", MEASURE(JOBS), PER(ACCOUNT), record->max_jobs_pa, 0);
    add_tres_limits(reader, limits, G_N_ELEMENTS(limits));
    add_job_limits(reader, record->max_wall_pj, record->max_tres_pj_ctld, record->max_tres_pn_ctld,
                   record->max_tres_mins_pj_ctld);
    qos->name = work_text(reader->work, record->name);
    qos->overrides_partition_qos = (record->flags & QOS_FLAG_OVER_PART_QOS) != 0;
    qos->limits = reader->limits;
    qos->n_limits = reader->n_limits;
}

static void describe_association(struct reader *reader, const slurmdb_assoc_rec_t *record,
                                 Facts__Association *association)
{
    uint32_t running = record->usage->used_jobs;
    reader->n_limits = 0;
    add_group_limits(reader, GROUP_LIMITS(record, running));
    /* An account's Max limits bind only as the defaults that its users have inherited. */
    if (record->user) {
        add_count(reader, "MaxJobs", MEASURE(JOBS), PER(GROUP), record->max_jobs, running);
        add_job_limits(reader, record->max_wall_pj, record->max_tres_ctld, record->max_tres_pn_ctld,
                       record->max_tres_mins_ctld);
    }
    association->id = record->id;
    association->parent_id = record->parent_id;
    association->account = work_text(reader->work, record->acct);
    association->user = work_text(reader->work, record->user);
    association->uid = record->uid;
    association->limits = reader->limits;
    association->n_limits = reader->n_limits;
}

static void read_qos(struct reader *reader, Facts__Limits *limits)
{
    FOR_EACH_IN_LIST (slurmdb_qos_rec_t, record, reader->info->qos_list) {
        if (!record->usage)
            continue;
        Facts__Qos *qos = pool_message(reader->pool, &facts__qos__descriptor);
        describe_qos(reader, record, POOL_APPEND(reader->pool, limits, qos, qos));
    }
}

static void read_associations(struct reader *reader, Facts__Limits *limits)
{
    FOR_EACH_IN_LIST (slurmdb_assoc_rec_t, record, reader->info->assoc_list) {
        if (!record->usage)
            continue;
        Facts__Association *association =
            pool_message(reader->pool, &facts__association__descriptor);
        POOL_APPEND(reader->pool, limits, associations, association);
        describe_association(reader, record, association);
    }
}

static int read_limits(struct work *work)
{
    assoc_mgr_info_request_msg_t request = {
        .flags = ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_QOS,
    };
    assoc_mgr_info_msg_t *info = NULL;
    work->calls++;
    int error = slurm_failure(slurm_load_assoc_mgr_info(&request, &info));
    if (error || !info)
        return error;
    g_autoptr(GPtrArray) pool = pool_new();
    struct reader reader = {.work = work, .pool = pool, .info = info};
    Facts__Limits limits = FACTS__LIMITS__INIT;
    read_qos(&reader, &limits);
    read_associations(&reader, &limits);
    work->records += limits.n_qos + limits.n_associations;
    work_reply(work, &limits.base);
    slurm_free_assoc_mgr_info_msg(info);
    return 0;
}

static const struct operation limits_operation = {"limits", read_limits};
REGISTER_OPERATION(limits_operation)
