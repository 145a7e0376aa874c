#include "client/dropin/job_list.h"

#include "client/dropin/job_facts.h"
#include "client/dropin/tasks.h"
#include "client/lib/rpc.h"

#include <stdlib.h>
#include <string.h>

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

static void restore_text(PB(Job) *job)
{
    for (size_t i = 0; i < job->n_original_text; i++) {
        const PB(OriginalText) *original = job->original_text[i];
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(job->base.descriptor, original->field);

        if (!field || field->type != PROTOBUF_C_TYPE_STRING ||
            field->label == PROTOBUF_C_LABEL_REPEATED)
            continue;
        char *text = dropin_alloc(original->text.len + 1, 1);
        if (original->text.len)
            memcpy(text, original->text.data, original->text.len);
        *(char **)((char *)job + field->offset) = text;
    }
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

static void place_all(struct job_list list)
{
    for (size_t first = 0, next; first < list.count; first = next) {
        const PB(Job) *job = list.items[first].job;

        next = job_list_family_end(list, first);
        if (job_in_array(job))
            place_array(list.items + first, next - first);
    }
}

/* Asked for one array, the controller sends its own record, then the tasks from the newest. */
static void place_family(struct job_list list)
{
    for (struct listed_job *item = list.items; item < list.items + list.count; item++) {
        if (job_in_array(item->job))
            item->position = item->job->job_id == item->job->parent_id ? 0 : ~item->job->job_id;
    }
}

size_t job_list_family_end(struct job_list list, size_t first)
{
    uint32_t parent = list.items[first].job->parent_id;
    size_t end = first + 1;

    while (parent && end < list.count && list.items[end].job->parent_id == parent)
        end++;
    return end;
}

static void add_page(struct job_list *list, const PB(ListJobsResponse) *page)
{
    list->items = dropin_resize(list->items, list->count + page->n_jobs, sizeof *list->items);
    for (size_t i = 0; i < page->n_jobs; i++) {
        PB(Job) *job = page->jobs[i];

        restore_text(job);
        job->tasks = tasks_respelt(job->tasks);
        list->items[list->count++] = (struct listed_job){
            .job = job,
            .position = job->job_id,
            .tasks = *job->tasks ? tasks_abridged(job->tasks, job->array_throttle) : NULL,
        };
    }
}

struct job_list job_list_fetch(PB(ListJobsRequest) *request, bool names_one_job)
{
    struct job_list list = {0};

    job_list_need("kind,job_id,parent_id,index,tasks,flags,array_throttle,original_text");
    request->fields = needed.items;
    request->n_fields = needed.count;
    do {
        const char *outage;
        const PB(ListJobsResponse) *page =
            dropin_call(SS_METHOD("JobService", "ListJobs"), &request->base,
                        &PB_FN(list_jobs_response__descriptor), &outage);

        if (!page)
            fail_to_load(dropin_controller_error(outage));
        add_page(&list, page);
        request->page_token = page->next_page_token;
    } while (*request->page_token);

    if (!names_one_job)
        place_all(list);
    else if (list.count)
        place_family(list);
    else
        fail_to_load("Invalid job id specified");
    return list;
}
