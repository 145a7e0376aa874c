#include "client/dropin/job_list.h"

#include "client/dropin/job_decoder.h"
#include "client/dropin/job_facts.h"
#include "client/dropin/tasks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct words needed;

struct job_ref job_list_read_id(const char *text)
{
    struct job_ref ref;

    if (text[strspn(text, "0123456789_+")] || job_ref_parse(text, &ref))
        dropin_pass_on("`%s` is not a plain job id", text);
    return ref;
}

void job_list_need(const char *fields)
{
    words_split(&needed, fields);
}

static _Noreturn void fail_to_load(const char *error)
{
    dropin_warn(dropin_format("slurm_load_jobs error: %s\n", error));
    dropin_exit(1);
}

static int by_id(const void *left, const void *right)
{
    return COMPARE(((const struct listed_job *)left)->job->job_id,
                   ((const struct listed_job *)right)->job->job_id);
}

/* Records are in the order of their creation, which is that of their ids, with one twist. A task
 * that leaves an array takes over the range's record under a new id, and the range moves to the
 * end. So each task stands where the one that left before it was given its id. */
static void place_array(struct listed_job *records, size_t count)
{
    uint32_t place = records->job->parent_id;
    struct listed_job *range = NULL;

    qsort(records, count, sizeof *records, by_id);
    for (struct listed_job *record = records; record < records + count; record++) {
        if (record->job->job_id == record->job->parent_id) {
            range = record;
        } else {
            record->position = place;
            place = record->job->job_id;
        }
    }
    if (range)
        range->position = place;
}

/* Asked for one array, the controller sends its own record, then the tasks from the newest. */
static void place_lone_array(struct job_family array)
{
    for (struct listed_job *row = array.items; row < array.items + array.count; row++)
        row->position = row->job->job_id == row->job->parent_id ? 0 : ~row->job->job_id;
}

struct reader {
    const PB(ListJobsRequest) *request;
    bool *found; /* for each of its `job_ids` */
    bool names_one_job;
    family_f *visit;
    void *context;
    struct decoded_job **slots; /* the first `count` hold the family so far */
    struct listed_job *rows;
    size_t count, room;
};

static void note_found(struct reader *reader, uint32_t id)
{
    const PB(ListJobsRequest) *request = reader->request;
    const uint32_t *asked = request->n_job_ids ? bsearch(&id, request->job_ids, request->n_job_ids,
                                                         sizeof id, compare_numbers)
                                               : NULL;

    if (asked)
        reader->found[asked - request->job_ids] = true;
}

/* Slurm would also show other users' jobs, of which a personal proxy knows nothing. */
static void check_own_listing(const PB(JobFilter) *filter)
{
    if (filter && (filter->n_users != 1 || strtoul(filter->users[0], NULL, 10) != geteuid()))
        dropin_pass_on("a personal proxy can list only your own jobs");
}

static void check_own_ids(const struct reader *reader)
{
    for (size_t i = 0; i < reader->request->n_job_ids; i++) {
        if (!reader->found[i])
            dropin_pass_on("job %u is none of the personal proxy's", reader->request->job_ids[i]);
    }
}

static void finish_family(struct reader *reader)
{
    struct job_family family = {reader->rows, reader->count};

    for (size_t i = 0; i < family.count; i++) {
        PB(Job) *job = &reader->slots[i]->job;

        family.items[i] = (struct listed_job){.job = job, .position = job->job_id};
        note_found(reader, job->job_id);
        note_found(reader, job->parent_id);
        if (*job->tasks) {
            job->tasks = tasks_respelt(job->tasks);
            family.items[i].tasks = tasks_abridged(job->tasks, job->array_throttle);
        }
    }
    if (job_in_array(family.items->job) && reader->names_one_job)
        place_lone_array(family);
    else if (job_in_array(family.items->job))
        place_array(family.items, family.count);
    reader->visit(family, reader->context);
}

static void add_job(struct reader *reader, struct span packed)
{
    if (reader->count == reader->room) {
        size_t more = reader->room + 2;
        struct decoded_job *fresh = dropin_alloc(more, sizeof *fresh);

        reader->slots = dropin_resize(reader->slots, reader->room + more, sizeof *reader->slots);
        reader->rows = dropin_resize(reader->rows, reader->room + more, sizeof *reader->rows);
        while (more--)
            reader->slots[reader->room++] = fresh++;
    }
    struct decoded_job *slot = reader->slots[reader->count];
    job_decode(slot, packed);
    if (reader->count &&
        (!slot->job.parent_id || slot->job.parent_id != reader->slots[0]->job.parent_id)) {
        finish_family(reader);
        reader->slots[reader->count] = reader->slots[0];
        reader->slots[0] = slot;
        reader->count = 0;
    }
    reader->count++;
}

/* A ListJobsResponse whose `jobs` are left packed, as an array of ProtobufCBinaryData. */
static const ProtobufCMessageDescriptor *packed_page(void)
{
    static ProtobufCMessageDescriptor page;
    const ProtobufCMessageDescriptor *whole = &PB_FN(list_jobs_response__descriptor);
    ProtobufCFieldDescriptor *fields = dropin_alloc(whole->n_fields, sizeof *fields);

    for (size_t i = 0; i < whole->n_fields; i++) {
        fields[i] = whole->fields[i];
        if (fields[i].descriptor == &PB_FN(job__descriptor))
            fields[i].type = PROTOBUF_C_TYPE_BYTES;
    }
    page = *whole;
    page.fields = fields;
    page.message_init = NULL;
    return &page;
}

void job_list_fetch(PB(ListJobsRequest) *request, bool names_one_job, family_f *visit,
                    void *context)
{
    struct reader reader = {
        .request = request,
        .found = dropin_alloc(request->n_job_ids, sizeof *reader.found),
        .names_one_job = names_one_job,
        .visit = visit,
        .context = context,
    };
    const ProtobufCMessageDescriptor *page_type = packed_page();

    if (dropin_cluster()->personal)
        check_own_listing(request->filter);
    job_list_need("kind,job_id,parent_id,index,tasks,flags,array_throttle,original_text");
    request->fields = needed.items;
    request->n_fields = needed.count;
    do {
        const char *outage;
        PB(ListJobsResponse) *page =
            dropin_call(SS_METHOD("JobService", "ListJobs"), &request->base, page_type, &outage);

        if (!page)
            fail_to_load(dropin_controller_error(outage));
        const ProtobufCBinaryData *jobs = (const void *)page->jobs;
        for (size_t i = 0; i < page->n_jobs; i++)
            add_job(&reader, (struct span){jobs[i].data, jobs[i].len});
        request->page_token = dropin_format("%s", page->next_page_token);
        ss_free(page);
    } while (*request->page_token);

    if (reader.count)
        finish_family(&reader);
    if (dropin_cluster()->personal)
        check_own_ids(&reader);
    if (!reader.count && names_one_job)
        fail_to_load("Invalid job id specified");
}
