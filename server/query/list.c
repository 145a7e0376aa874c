/* ListJobs. */
#include "cache/order.h"
#include "cache/pack.h"
#include "server/module.h"
#include "server/query/bookmarks.h"
#include "server/query/filter.h"
#include "server/query/refresh.h"
#include "server/query/render.h"
#include "server/query/scan.h"

#include <stdlib.h>

enum {
    RESPONSE_JOBS = 1,
    RESPONSE_FRESHNESS,
    RESPONSE_NEXT_PAGE,
    RESPONSE_INCOMPLETE
};

#define PAGE_BYTES (2 << 20)

struct list {
    struct filter filter;
    struct style style;
    struct page_token from;
    struct job_ref *refs; /* of `job_ids`, sorted */
    struct index named;   /* the ids of their families, with no values */
    bool proven;

    GByteArray *out;
    uint32_t room;
    usec_t oldest;
    uint32_t reached;       /* the family at which the next slice starts */
    struct page_token next; /* family 0 while the page has room */
};

static const PB(ListJobsRequest) *request_of(const struct call *call)
{
    return (const PB(ListJobsRequest) *)call->request;
}

static int by_id(const void *a, const void *b)
{
    return ORDER(((const struct job_ref *)a)->id, ((const struct job_ref *)b)->id);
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

static void find_named(struct call *call)
{
    struct list *list = call->state;
    size_t count = request_of(call)->n_job_ids;
    struct index_entry *entries = call_alloc(call, count * sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        const struct family *family = store_resolve(call->service->store, list->refs[i].id);
        entries[i].key = family ? family->id : 0;
    }
    qsort(entries, count, sizeof *entries, compare_u64);
    list->named = (struct index){entries};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || entries[i].key != entries[list->named.length - 1].key)
            entries[list->named.length++] = entries[i];
}

static const struct index *candidates(const struct list *list, const struct store *store)
{
    if (!list->refs && (list->filter.any_user || list->filter.user_count > 1))
        return &store->held;
    const struct owner *owner =
        !list->refs && list->filter.user_count ? store_owner(store, list->filter.users[0]) : NULL;
    return owner ? &owner->held : &list->named;
}

/* A scan otherwise waits for memory twice a job: for its family, then for its record. */
static void prefetch(const struct index *families, size_t place)
{
    const size_t lead = 8;
    if (place + 2 * lead >= families->length)
        return;
    const struct family *near = families->entries[place + lead].value;
    __builtin_prefetch(families->entries[place + 2 * lead].value);
    if (near && near->count)
        __builtin_prefetch(&near->jobs[0]->standing);
}

static bool add_slice(struct call *call)
{
    struct list *list = call->state;
    const struct store *store = call->service->store;
    const struct index *families = candidates(list, store);
    size_t seen = 0;
    for (size_t i = index_seek(families, list->reached); i < families->length; i++) {
        list->reached = (uint32_t)families->entries[i].key;
        if (seen >= SCAN_SLICE)
            return false;
        prefetch(families, i);
        const struct family *family =
            list->refs ? store_family(store, list->reached) : families->entries[i].value;
        if (family && !add_family(call, family))
            break;
        seen += family ? family->count : 0;
    }
    return true;
}

static void on_scanned(struct call *call, bool whole)
{
    struct list *list = call->state;
    g_autoptr(GByteArray) out = g_steal_pointer(&list->out);
    if (!whole) {
        refresh_fail(call);
        return;
    }
    PB(Freshness) freshness = refresh_freshness(call, list->oldest, request_of(call)->max_age);
    pack_message(out, RESPONSE_FRESHNESS, &freshness.base);
    if (list->next.family) {
        char token[PAGE_TOKEN_SIZE];
        page_token_format(&list->next, token);
        pack_bytes(out, RESPONSE_NEXT_PAGE, span_of_text(token));
    }
    if (!list->proven)
        pack_number(out, RESPONSE_INCOMPLETE, true);
    call_reply_packed(call, g_steal_pointer(&out));
}

static void on_refreshed(struct call *call, bool proven)
{
    const PB(ListJobsRequest) *request = request_of(call);
    struct list *list = call->state;
    if (!proven && !request->allow_incomplete) {
        refresh_fail(call);
        return;
    }
    list->proven = proven;
    list->out = g_byte_array_new();
    list->room = request->page_size ? request->page_size : UINT32_MAX;
    list->reached = list->from.family;
    /* Which jobs are in a state is only as current as the states of those left out. */
    list->oldest = list->filter.states ? refresh_scope_verified(call) : FOREVER;
    if (list->refs)
        find_named(call);
    scan(call, add_slice, on_scanned);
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
    if (*text && !page_token_parse(text, from))
        return false;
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
