#include "server/query/capacity/queue.h"

#include "cache/store.h"
#include "server/module.h"

#include <string.h>

/* Every field that pending jobs must share. The rest differ from job to job, or do not matter. */
static const char *const shared_names[] = {
    "reason",
    "uid",
    "account",
    "partition",
    "mcs_label",
    "time_limit_minutes",
    "qos",
    "min_time_minutes",
    "reservation",
    "licenses",
    "features",
    "required_nodes",
    "cpus",
    "node_count",
    "max_nodes",
    "task_count",
    "memory_mb",
    "min_cpus_per_node",
    "memory_per_cpu",
    "tres_requested",
    "tres_per_job",
    "tres_per_node",
    "tres_per_socket",
    "tres_per_task",
    "cpus_per_tres",
    "memory_per_tres",
    "exclusive",
    "array_throttle",
    "association_id",
    "sockets_per_node",
    "tasks_per_node",
};

#define FIELD_NUMBERS 256

/* A full load at this age costs the controller under 2% of a core. */
#define AGE_PER_JOB ((usec_t)500)

static struct {
    bool shared[FIELD_NUMBERS];
    uint32_t nodes, time_limit, dependency, eligible_time, array_throttle;
} numbers;

struct group {
    struct cohort cohort;
    GPtrArray *list; /* `pending` or `running` */
    guint place;     /* in it */
    guint hash;
    uint8_t key[];
};

/* Where a record is filed. A forgotten record is known only by a copy, hence the name. */
struct filing {
    const struct family *family;
    struct group *group;
    uint32_t part;
    uint32_t place;
};

static GHashTable *filings, *groups, *running_tasks;
static GPtrArray *pending, *running;
static GByteArray *scratch;

static guint hash_filing(const void *key)
{
    const struct filing *filing = key;
    return (guint)((uintptr_t)filing->family >> 4) * 31 + filing->part;
}

static gboolean same_filing(const void *a, const void *b)
{
    const struct filing *one = a, *other = b;
    return one->family == other->family && one->part == other->part;
}

static guint hash_group(const void *group)
{
    return ((const struct group *)group)->hash;
}

static gboolean same_group(const void *a, const void *b)
{
    const struct group *one = a, *other = b;
    return one->list == other->list && one->cohort.cause == other->cohort.cause &&
           one->cohort.throttled == other->cohort.throttled &&
           one->cohort.fields.size == other->cohort.fields.size &&
           memcmp(one->cohort.fields.data, other->cohort.fields.data, one->cohort.fields.size) == 0;
}

static void free_group(void *data)
{
    struct group *group = data;
    g_array_unref(group->cohort.members);
    g_ref_string_release((char *)group->cohort.partition);
    g_free(group);
}

static struct filing *find_filing(const struct job *job)
{
    return g_hash_table_lookup(filings, &(struct filing){.family = job->family, .part = job->part});
}

static void count_running(const struct family *family, int change)
{
    uint32_t *count = g_hash_table_lookup(running_tasks, family);
    if (!count)
        g_hash_table_insert(running_tasks, (void *)family, count = g_new0(uint32_t, 1));
    if (!(*count += change))
        g_hash_table_remove(running_tasks, family);
}

static void unfile(const struct job *job)
{
    struct filing *filing = find_filing(job);
    if (!filing)
        return;
    struct group *group = filing->group;
    GArray *members = group->cohort.members;
    group->cohort.tasks -= cohort_member(&group->cohort, filing->place)->tasks;
    g_array_remove_index_fast(members, filing->place);
    if (filing->place < members->len)
        find_filing(cohort_member(&group->cohort, filing->place)->job)->place = filing->place;
    if (group->list == running)
        count_running(job->family, -1);
    g_hash_table_remove(filings, filing);
    if (members->len)
        return;
    g_ptr_array_remove_index_fast(group->list, group->place);
    if (group->place < group->list->len)
        ((struct group *)group->list->pdata[group->place])->place = group->place;
    g_hash_table_remove(groups, group);
}

static void read_pending(const struct job *job, struct group *like, struct member *member)
{
    like->cohort.cause = reason_cause(job->reason);
    struct span rest = {job->packed, job->size};
    for (struct wire_field field; wire_next(&rest, &field);) {
        if (field.number < FIELD_NUMBERS && numbers.shared[field.number])
            g_byte_array_append(scratch, field.whole.data, field.whole.size);
        if (field.number == numbers.eligible_time)
            member->eligible_time = MIN(field.value, UINT32_MAX);
        else if (field.number == numbers.array_throttle)
            like->cohort.throttle = field.value;
        else if (field.number == numbers.dependency)
            like->cohort.cause = CAUSE(DEPENDENCY);
    }
    like->cohort.throttled = like->cohort.throttle ? job->family : NULL;
    if (!job->priority)
        like->cohort.cause = CAUSE(HELD);
}

/* The key of running jobs is their host list, as a C string. */
static void read_running(const struct job *job, struct member *member)
{
    struct span rest = {job->packed, job->brief_size};
    for (struct wire_field field; wire_next(&rest, &field);)
        if (field.number == numbers.nodes)
            g_byte_array_append(scratch, field.bytes.data, field.bytes.size);
        else if (field.number == numbers.time_limit)
            member->time_limit_minutes = field.value;
    g_byte_array_append(scratch, (const uint8_t *)"", 1);
}

static struct group *find_or_add_group(struct group *like, const struct job *job)
{
    like->cohort.fields = (struct span){scratch->data, scratch->len};
    g_autoptr(GBytes) key = g_bytes_new_static(scratch->data, scratch->len);
    like->hash = g_bytes_hash(key) ^ g_direct_hash(like->cohort.throttled);
    struct group *group = g_hash_table_lookup(groups, like);
    if (group)
        return group;
    group = g_malloc(sizeof *group + scratch->len);
    *group = *like;
    group->cohort.fields.data = memcpy(group->key, scratch->data, scratch->len);
    group->cohort.members = g_array_new(false, false, sizeof(struct member));
    group->cohort.partition = g_ref_string_acquire(job->partition);
    group->place = group->list->len;
    g_ptr_array_add(group->list, group);
    g_hash_table_add(groups, group);
    return group;
}

static void file(const struct job *job)
{
    bool waits = job->state == PB_ENUM(JOB_STATE, PENDING);
    bool runs =
        job->state == PB_ENUM(JOB_STATE, RUNNING) || job->state == PB_ENUM(JOB_STATE, SUSPENDED);
    if (job->standing != JOB_HELD || !(waits || runs))
        return;
    struct member member = {job, job->priority, job->job_id, job_task_count(job), {0}};
    struct group like = {.list = waits ? pending : running};
    g_byte_array_set_size(scratch, 0);
    if (waits) {
        read_pending(job, &like, &member);
    } else {
        read_running(job, &member);
        count_running(job->family, 1);
    }
    struct group *group = find_or_add_group(&like, job);
    struct filing *filing = g_new(struct filing, 1);
    *filing = (struct filing){job->family, group, job->part, group->cohort.members->len};
    g_hash_table_add(filings, filing);
    g_array_append_val(group->cohort.members, member);
    group->cohort.tasks += member.tasks;
}

static void observe(const struct job *before, const struct job *after, void *context)
{
    (void)context;
    if (!filings)
        return;
    if (before)
        unfile(before);
    if (after)
        file(after);
}

const GPtrArray *queue_pending(void)
{
    return pending;
}

const GPtrArray *queue_running(void)
{
    return running;
}

PB(Job) *cohort_unpack(const struct cohort *cohort)
{
    const struct job common = {.packed = (uint8_t *)cohort->fields.data,
                               .size = cohort->fields.size};
    return job_unpack(&common);
}

const char *cohort_nodes(const struct cohort *cohort)
{
    return (const char *)cohort->fields.data;
}

PB(MaxAge) queue_max_age(usec_t least)
{
    PB(MaxAge) age = PB_INIT(MAX_AGE);
    age.ms = MAX(least, g_hash_table_size(filings) * AGE_PER_JOB) / MSEC;
    return age;
}

uint32_t queue_running_tasks(const struct family *family)
{
    const uint32_t *count = g_hash_table_lookup(running_tasks, family);
    return count ? *count : 0;
}

static uint32_t field_number(const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(&PB_FN(job__descriptor), name);
    g_assert(field && field->id < FIELD_NUMBERS);
    return field->id;
}

static bool file_known(const struct job *job, void *context)
{
    observe(NULL, job, context);
    return true;
}

static bool start(struct service *service, GError **error)
{
    (void)error;
    for (size_t i = 0; i < G_N_ELEMENTS(shared_names); i++)
        numbers.shared[field_number(shared_names[i])] = true;
    numbers.nodes = field_number("nodes");
    numbers.time_limit = field_number("time_limit_minutes");
    numbers.dependency = field_number("dependency");
    numbers.eligible_time = field_number("eligible_time");
    numbers.array_throttle = field_number("array_throttle");
    filings = g_hash_table_new_full(hash_filing, same_filing, g_free, NULL);
    groups = g_hash_table_new_full(hash_group, same_group, free_group, NULL);
    running_tasks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    pending = g_ptr_array_new();
    running = g_ptr_array_new();
    scratch = g_byte_array_sized_new(256);
    store_each_held(service->store, file_known, NULL);
    store_observe(service->store, observe, NULL);
    return true;
}

static void stop(struct service *service)
{
    (void)service;
    g_clear_pointer(&filings, g_hash_table_unref);
    g_clear_pointer(&groups, g_hash_table_unref);
    g_clear_pointer(&running_tasks, g_hash_table_unref);
    g_clear_pointer(&pending, g_ptr_array_unref);
    g_clear_pointer(&running, g_ptr_array_unref);
    g_clear_pointer(&scratch, g_byte_array_unref);
}

static const struct module queue_module = {
    .name = "queue",
    .rank = RANK_QUERY,
    .start = start,
    .stop = stop,
};
REGISTER_MODULE(queue_module)
