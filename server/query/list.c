/* ListJobs. */
#include "cache/pack.h"
#include "server/module.h"
#include "server/query/filter.h"
#include "server/query/refresh.h"
#include "server/query/render.h"

#include <stdlib.h>

enum {
    RESPONSE_JOBS = 1,
    RESPONSE_FRESHNESS,
    RESPONSE_NEXT_PAGE,
    RESPONSE_INCOMPLETE
};

#define PAGE_BYTES (2 << 20)

/* Where a page starts. Later pages rest on the proof of the first, made for `since`. */
struct page_token {
    uint64_t epoch;
    usec_t since;
    uint32_t family;
    uint32_t place; /* 0 for the range, else one more than the part */
};

struct list {
    struct filter filter;
    struct style style;
    struct page_token from;
    struct job_ref *refs; /* of `job_ids`, sorted */

    GByteArray *out;
    uint32_t room;
    usec_t oldest;
    struct page_token next; /* family 0 while the page has room */
};

static const PB(ListJobsRequest) *request_of(const struct call *call)
{
    return (const PB(ListJobsRequest) *)call->request;
}

static int by_id(const void *a, const void *b)
{
    uint32_t first = ((const struct job_ref *)a)->id;
    uint32_t second = ((const struct job_ref *)b)->id;
    return (first > second) - (first < second);
}

static bool is_named(const struct call *call, uint32_t id)
{
    const struct list *list = call->state;
    return bsearch(&(struct job_ref){.id = id}, list->refs, request_of(call)->n_job_ids,
                   sizeof *list->refs, by_id) != NULL;
}

/* Returns false once the page is full. */
static bool add_record(struct call *call, const struct job *job, bool whole_family)
{
    struct list *list = call->state;
    if (!job || job->standing != JOB_HELD || filter_match(&list->filter, job) != FEED_MATCHED ||
        !(whole_family || is_named(call, job->job_id)))
        return true;
    if (list->room == 0 || list->out->len >= PAGE_BYTES) {
        list->next = (struct page_token){call->service->epoch, list->from.since, job->family->id,
                                         job->part == PART_RANGE ? 0 : job->part + 1};
        return false;
    }
    list->room--;
    list->oldest = MIN(list->oldest, store_job_verified(call->service->store, job));
    render_job(list->out, RESPONSE_JOBS, job, &list->style);
    return true;
}

/* The range goes first: a task that leaves it between two pages is then seen twice, not missed. */
static bool add_family(struct call *call, const struct family *family)
{
    const struct list *list = call->state;
    uint32_t place = family->id == list->from.family ? list->from.place : 0;
    bool whole = !list->refs || is_named(call, family->id);
    if (family->shape == FAMILY_ARRAY && !place &&
        !add_record(call, family_part(family, PART_RANGE), whole))
        return false;
    for (uint32_t i = place ? family_seek(family, place - 1) : 0;
         i < family->count && family->jobs[i]->part < PART_RANGE; i++)
        if (!add_record(call, family->jobs[i], whole))
            return false;
    return true;
}

static int by_family(const void *a, const void *b)
{
    uint64_t first = ((const struct index_entry *)a)->key;
    uint64_t second = ((const struct index_entry *)b)->key;
    return (first > second) - (first < second);
}

static void index_named(const struct call *call, struct index *named)
{
    const struct list *list = call->state;
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct index_entry));
    for (size_t i = 0; i < request_of(call)->n_job_ids; i++) {
        struct family *family = store_resolve(call->service->store, list->refs[i].id);
        if (family)
            g_array_append_vals(found, &(struct index_entry){family->id, family}, 1);
    }
    g_array_sort(found, by_family);
    for (guint i = 0; i < found->len; i++) {
        const struct index_entry *entry = &g_array_index(found, struct index_entry, i);
        index_put(named, entry->key, entry->value);
    }
}

static void add_page(struct call *call)
{
    const struct list *list = call->state;
    const struct store *store = call->service->store;
    struct index named = {0};
    const struct index *families = &named;
    if (list->refs) {
        index_named(call, &named);
    } else if (list->filter.any_user || list->filter.user_count > 1) {
        families = &store->held;
    } else if (list->filter.user_count && store_owner(store, list->filter.users[0])) {
        families = &store_owner(store, list->filter.users[0])->held;
    }
    for (size_t i = index_seek(families, list->from.family); i < families->length; i++)
        if (families->entries[i].value && !add_family(call, families->entries[i].value))
            break;
    index_clear(&named);
}

static void on_refreshed(struct call *call, bool proven)
{
    const PB(ListJobsRequest) *request = request_of(call);
    struct list *list = call->state;
    if (!proven && !request->allow_incomplete) {
        refresh_fail(call);
        return;
    }
    list->out = g_byte_array_new();
    list->room = request->page_size ? request->page_size : UINT32_MAX;
    list->oldest = FOREVER;
    add_page(call);
    /* Which jobs are in a state is only as current as the states of those left out. */
    if (list->filter.states)
        list->oldest = MIN(list->oldest, refresh_scope_verified(call));
    PB(Freshness) freshness = refresh_freshness(call, list->oldest, request->max_age);
    pack_message(list->out, RESPONSE_FRESHNESS, &freshness.base);
    if (list->next.family) {
        g_autofree char *token = g_base64_encode((const guchar *)&list->next, sizeof list->next);
        pack_bytes(list->out, RESPONSE_NEXT_PAGE,
                   span_of_text(g_strdelimit(g_strdelimit(token, "+", '-'), "/", '_')));
    }
    if (!proven)
        pack_number(list->out, RESPONSE_INCOMPLETE, true);
    call_reply_packed(call, list->out);
}

static void on_compiled(struct call *call)
{
    const PB(ListJobsRequest) *request = request_of(call);
    struct list *list = call->state;
    struct reading reading = {
        .max_age = request->max_age, .controller_only = true, .since = list->from.since};
    if (list->refs) {
        list->filter.given.all_partitions = true;
        reading.refs = list->refs;
        reading.ref_count = request->n_job_ids;
    } else {
        reading.all_jobs = list->filter.any_user;
        reading.users = list->filter.users;
        reading.user_count = list->filter.user_count;
    }
    refresh(call, &reading, on_refreshed);
}

static bool read_token(const struct call *call, struct page_token *from)
{
    const char *text = request_of(call)->page_token;
    if (*text) {
        g_autofree char *token = g_strdelimit(g_strdelimit(g_strdup(text), "-", '+'), "_", '/');
        gsize size = 0;
        g_autofree guchar *bytes = g_base64_decode(token, &size);
        if (size != sizeof *from)
            return false;
        memcpy(from, bytes, size);
    }
    if (from->epoch != call->service->epoch || from->since < call->service->started ||
        from->since > call->arrived)
        from->since = call->arrived;
    return true;
}

static void list_jobs(struct call *call)
{
    const PB(ListJobsRequest) *request = request_of(call);
    struct list *list = call->state = call_alloc(call, sizeof *list);
    if (!style_parse(call, request->fields, request->n_fields, &list->style) ||
        !ids_are_few_enough(call, request->n_job_ids))
        return;
    if (!read_token(call, &list->from)) {
        call_fail(call, CALL_INVALID_ARGUMENT, "the page token is not one that a list gave");
        return;
    }
    if (request->n_job_ids) {
        list->refs = call_alloc(call, request->n_job_ids * sizeof *list->refs);
        for (size_t i = 0; i < request->n_job_ids; i++)
            list->refs[i].id = request->job_ids[i];
        qsort(list->refs, request->n_job_ids, sizeof *list->refs, by_id);
    }
    filter_compile(call, request->filter, &list->filter, on_compiled);
}

static struct method list_methods[] = {
    {.path = "/slurmstatus.v1.JobService/ListJobs",
     .request = &PB_FN(list_jobs_request__descriptor),
     .response = &PB_FN(list_jobs_response__descriptor),
     .run = list_jobs},
    {0},
};

static const struct module list_module = {
    .name = "list", .rank = RANK_QUERY, .methods = list_methods};
REGISTER_MODULE(list_module)
