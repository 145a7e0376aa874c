#include "tests/unit/support/world.h"

#include "cache/pack.h"
#include "cache/planner_state.h"

static void model_job_free(void *data)
{
    struct model_job *job = data;
    taskset_free(job->pending);
    taskset_free(job->done);
    g_free(job);
}

void world_set_ttl(struct world *world, usec_t ttl)
{
    world->planner->settings.ttl = ttl;
}

struct world *world_new(usec_t min_job_age, bool has_accounting, size_t remembered)
{
    struct world *world = g_new0(struct world, 1);
    world->now = 1000000 * SECOND;
    world->cluster.min_job_age = min_job_age;
    world->cluster.has_accounting = has_accounting;
    world->store = store_new(&world->cluster, remembered);
    world->waiting.store = world->store;
    struct planner_settings settings = {.ttl = SECOND, .budget = 0.05};
    world->planner = planner_new(world->store, &world->waiting, &settings, world->now);
    world->inquiry = (struct inquiry){world->store, &world->waiting, world->planner};
    world->jobs = g_ptr_array_new_with_free_func(model_job_free);
    return world;
}

void world_free(struct world *world)
{
    planner_free(world->planner);
    store_free(world->store);
    g_ptr_array_unref(world->jobs);
    g_free(world);
}

struct model_job *world_submit(struct world *world, uint32_t uid)
{
    struct model_job *job = g_new0(struct model_job, 1);
    *job = (struct model_job){world->jobs->len + 1, uid, world->now / SECOND, 0, STATE(PENDING)};
    g_ptr_array_add(world->jobs, job);
    world->now++;
    return job;
}

struct model_job *world_submit_array(struct world *world, const char *tasks)
{
    struct model_job *job = world_submit(world, 1);
    job->pending = taskset_parse(span_of_text(tasks));
    job->done = taskset_new();
    return job;
}

static void add_record(GByteArray *out, const struct model_job *model, uint32_t part)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();
    PB(Job) job = PB_INIT(JOB);
    job.id = "model";
    job.job_id = model->id;
    job.uid = model->uid;
    job.submit_time = model->submitted;
    job.restarts = model->restarts;
    job.state = model->pending && part != PART_RANGE ? STATE(COMPLETED) : model->state;
    job.final = job_state_ended(job.state) && !model->completing;
    job.kind = model->pending ? PB_ENUM(JOB_KIND, ARRAY_TASK) : PB_ENUM(JOB_KIND, SINGLE);
    job.parent_id = model->pending ? model->id : 0;
    if (part == PART_RANGE)
        job_pack_range(packed, &job, model->pending);
    else
        pack_fields(packed, &job.base);
    batch_add_record(out, &(struct batch_record){part, JOB_HELD, span_of_array(packed)});
}

static void add_family(GByteArray *out, const struct model_job *job, bool with_records)
{
    size_t opened = batch_open_family(out, &(struct batch_family){job->id, job->state});
    for (uint32_t task = taskset_next(job->done, 0); with_records && task != TASK_NONE;
         task = taskset_next(job->done, task + 1))
        add_record(out, job, task);
    if (with_records && (!job->pending || taskset_count(job->pending)))
        add_record(out, job, job->pending ? PART_RANGE : 0);
    pack_close(out, opened);
}

static uint32_t add_by_id(struct world *world, GByteArray *out, const GArray *ids, bool purged_too)
{
    uint32_t count = 0;
    for (guint i = 0; i < ids->len; i++) {
        uint32_t id = g_array_index(ids, uint32_t, i);
        const struct model_job *job = id <= world->jobs->len ? world->jobs->pdata[id - 1] : NULL;
        if (job && (purged_too || !job->purged)) {
            add_family(out, job, true);
            count++;
        }
    }
    return count;
}

/* A call reads the model as it begins, and takes a millisecond or more. */
static struct reply_time pass_call(struct world *world)
{
    usec_t began = world->now;
    world->now += MSEC + world->latency;
    return (struct reply_time){began, world->now, world->now / SECOND};
}

static void serve(struct world *world, const struct load *load)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    struct call_report report = {world->controller_down, MAX(load->ids->len, 1)};
    bool scans = load->kind == LOAD_USER || load->kind == LOAD_TABLE || load->kind == LOAD_STATES;
    report.records = add_by_id(world, out, load->ids, false);
    for (guint i = 0; scans && i < world->jobs->len; i++) {
        const struct model_job *job = world->jobs->pdata[i];
        if (!job->purged && (load->kind != LOAD_USER || job->uid == load->uid)) {
            add_family(out, job, load->kind != LOAD_STATES);
            report.records++;
        }
    }
    struct reply_time time = pass_call(world);
    if (scans)
        report.waited = world->scan_time;
    if (report.failed)
        report.records = 0;
    else if (load->kind == LOAD_COUNTER)
        planner_take_counter(world->planner, world->jobs->len + 1, 1, world->has_states);
    else if (load->kind == LOAD_BACKLOG)
        planner_take_backlog(world->planner, world->backlog, time.now);
    else
        planner_take_families(world->planner, span_of_array(out), time);
    g_strlcpy(world->cluster.health[SLURMCTLD].error, report.failed ? "down" : "", sizeof "down");
    world->calls[load->kind] += report.calls;
    world->spent += planner_done(world->planner, &report, time);
}

static void serve_accounting(struct world *world)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    if (!world->backlog)
        add_by_id(world, out, world->inquiry.ids, true);
    struct reply_time time = pass_call(world);
    inquiry_take_families(&world->inquiry, span_of_array(out), time);
    inquiry_done(&world->inquiry, false, time);
    world->accounting_calls++;
}

void world_run(struct world *world, usec_t span)
{
    for (usec_t until = world->now + span; world->now < until;) {
        usec_t wake = until;
        const struct load *load = NULL;
        waiting_review(&world->waiting, world->now);
        if (inquiry_next(&world->inquiry, world->now, &wake))
            serve_accounting(world);
        else if ((load = planner_next(world->planner, world->now, &wake)))
            serve(world, load);
        else if (world->waiting.needs.length)
            world->now = MAX(MIN(wake, world->waiting.next_expiry), world->now + 1);
        else
            world->now = MAX(wake, world->now + 1);
    }
    waiting_review(&world->waiting, world->now);
}

static void on_met(struct need *need G_GNUC_UNUSED)
{
}

void world_ask(struct world *world, struct need *need, const struct job_ref *ref)
{
    *need = (struct need){.viewpoint = {world->now, world->now - SECOND},
                          .deadline = FOREVER,
                          .refs = ref,
                          .ref_count = ref != NULL,
                          .all_jobs = !ref,
                          .met = on_met};
    waiting_add(&world->waiting, need, world->now);
}

struct finding world_get(struct world *world, const char *id)
{
    static struct finding finding;
    struct job_ref ref;
    struct need need;
    assert_null(job_ref_parse(id, &ref));
    for (world_ask(world, &need, &ref); need.link.data;)
        world_run(world, 5 * MSEC);
    finding_clear(&finding);
    look_up(world->store, &ref, &need.viewpoint, &finding);
    return finding;
}

PB(JobState) state_of(const struct finding *finding)
{
    return (PB(JobState))job_peek(finding->packed, JOB_FIELD_STATE);
}
