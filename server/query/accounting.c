/* GetAccounting: slurmdbd's records, by id or by condition. */
#include "cache/order.h"
#include "cache/pack.h"
#include "server/access/access.h"
#include "server/module.h"
#include "server/query/accounted_ids.h"
#include "server/query/chosen_users.h"
#include "server/query/refresh.h"

#include <stdlib.h>

#define MOST_IDS 10000
#define MOST_WORDS 1000
#define LONGEST_WORD 1024
#define LONGEST_WINDOW_DAYS 31
#define DAY_SECONDS 86400
#define LARGEST_REPLY_MIB 128
#define NO_USER ((uid_t)-1)

struct search {
    const PB(GetAccountingRequest) *request;
    struct job_ref *refs; /* sorted */
    struct chosen_users users;
    usec_t max_age;
};

static int compare_refs(const void *left, const void *right)
{
    const struct job_ref *a = left, *b = right;
    if (a->id != b->id)
        return ORDER(a->id, b->id);
    if (a->form != b->form)
        return ORDER(a->form, b->form);
    return a->form == JOB_REF_WHOLE ? 0 : ORDER(a->index, b->index);
}

/* By job, and its latest run first. */
static int compare_rows(const void *left, const void *right)
{
    const struct accounted_row *a = left, *b = right;
    if (a->job_id != b->job_id)
        return ORDER(a->job_id, b->job_id);
    if (a->submit_time != b->submit_time)
        return ORDER(b->submit_time, a->submit_time);
    return ORDER(b->db_index, a->db_index);
}

static bool has_ref(const struct search *search, uint32_t id, enum job_ref_form form,
                    uint32_t index)
{
    struct job_ref ref = {.id = id, .form = form, .index = index};
    return bsearch(&ref, search->refs, search->request->n_ids, sizeof ref, compare_refs);
}

static bool is_named(const struct search *search, const struct accounted_row *row)
{
    if (search->request->n_ids == 0 || has_ref(search, row->job_id, JOB_REF_WHOLE, 0) ||
        has_ref(search, row->parent_id, JOB_REF_WHOLE, 0))
        return true;
    if (row->kind == PB_ENUM(JOB_KIND, ARRAY_TASK))
        return has_ref(search, row->parent_id, JOB_REF_TASK, row->index);
    return row->kind == PB_ENUM(JOB_KIND, HET_COMPONENT) &&
           has_ref(search, row->parent_id, JOB_REF_COMPONENT, row->index);
}

static bool is_visible(const struct view *view, const struct accounted_row *row)
{
    g_autofree char *account = g_strndup((const char *)row->account.data, row->account.size);
    return view_sees_accounted(view, row->uid, account ? account : "");
}

/* slurmdbd's rule for a window together with ids. */
static bool overlaps_window(const PB(GetAccountingRequest) *request,
                            const struct accounted_row *row)
{
    return (!request->end_time || row->submit_time <= request->end_time) &&
           (!row->end_time || row->end_time >= request->start_time);
}

/* Without `all_runs`, a job has its latest run and the earlier sizes of a resized one. */
static bool is_superseded(const struct accounted_row *row, const struct accounted_row *later)
{
    if (accounted_row_is(row, "REVOKED"))
        return true;
    return later && later->job_id == row->job_id && !accounted_row_is(row, "RESIZING");
}

static bool fits_or_fail(struct call *call, size_t bytes)
{
    if (bytes <= LARGEST_REPLY_MIB << 20)
        return true;
    call_fail(call, CALL_RESOURCE_EXHAUSTED,
              "the records pass the limit of %d MiB; choose fewer jobs or users, a shorter window "
              "or no steps",
              LARGEST_REPLY_MIB);
    return false;
}

static void reply(struct call *call, GArray *rows, usec_t asked, bool stale)
{
    const struct search *search = call->state;
    GByteArray *packed = g_byte_array_new();
    const struct accounted_row *later = NULL;
    g_array_sort(rows, compare_rows);
    for (unsigned i = 0; i < rows->len; i++) {
        const struct accounted_row *row = &g_array_index(rows, struct accounted_row, i);
        if ((later && compare_rows(later, row) == 0) || !is_named(search, row) ||
            !chosen_users_include(&search->users, row->uid) || !is_visible(call->view, row) ||
            (!search->request->all_runs && is_superseded(row, later)))
            continue;
        if (!fits_or_fail(call, packed->len + row->packed.size)) {
            g_byte_array_unref(packed);
            return;
        }
        g_byte_array_append(packed, row->packed.data, row->packed.size);
        later = row;
    }

    struct cluster *cluster = &call->service->cluster;
    PB(Freshness) freshness = PB_INIT(FRESHNESS);
    freshness.age_ms = (clock_now() - asked) / MSEC;
    freshness.stale = stale;
    PB(GetAccountingResponse) rest = PB_INIT(GET_ACCOUNTING_RESPONSE);
    rest.freshness = &freshness;
    rest.slurm_version = cluster->slurm_version;
    rest.cluster = cluster->name;
    rest.federated = cluster->federated;
    rest.restricted = !view_sees_accounted(call->view, NO_USER, "");
    rest.incomplete = call->view->provisional || call->service->mode == MODE_PERSONAL;
    pack_fields(packed, &rest.base);
    call_reply_packed(call, packed);
}

static void on_answer(const struct answer *answer, void *context)
{
    struct call *call = context;
    if (!answer->bytes) {
        call_fail(call, answer->refused ? CALL_RESOURCE_EXHAUSTED : CALL_UNAVAILABLE, "%s",
                  answer->error);
        return;
    }
    /* Before sorting them, which would hold up the loop. */
    if (!fits_or_fail(call, g_bytes_get_size(answer->bytes)))
        return;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct accounted_row));
    struct span rest = bytes_span(answer->bytes);
    for (struct accounted_row row; accounted_row_next(&rest, &row);)
        g_array_append_val(rows, row);
    reply(call, rows, answer->asked, answer->error != NULL);
}

static void ask_by_condition(struct call *call)
{
    const struct search *search = call->state;
    g_autoptr(GPtrArray) uids = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < search->users.count; i++)
        g_ptr_array_add(uids, g_strdup_printf("%u", search->users.uids[i]));

    /* What is left is the same for all who ask the same, so that they share an answer. */
    PB(GetAccountingRequest) request = *search->request;
    request.base.n_unknown_fields = 0;
    request.users = (char **)uids->pdata;
    request.n_users = uids->len;
    request.mine = false;
    request.max_age = NULL;
    /* An id's absence must not rest on an older answer. Above 0, one is still kept for outages. */
    struct question how = {.max_age = request.n_ids ? 1 : search->max_age,
                           .asker = call->view->uid};
    accounted_rows_ask(call->service, &request, how, on_answer, call);
}

/* slurmdbd leaves out steps that lie outside the window. */
static bool may_lose_steps(const PB(GetAccountingRequest) *request, const struct accounted_row *row)
{
    return (request->end_time && row->last_step_start >= request->end_time) ||
           (row->first_step_end && row->first_step_end <= request->start_time);
}

static void on_ids_found(struct ids_found *found, void *context)
{
    struct call *call = context;
    const struct search *search = call->state;
    if (!found->rows) {
        call_fail(call, CALL_UNAVAILABLE, "%s", found->error);
        return;
    }
    struct accounted_row *rows = (struct accounted_row *)found->rows->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < found->rows->len; i++) {
        if (!overlaps_window(search->request, &rows[i]))
            continue;
        if (may_lose_steps(search->request, &rows[i])) {
            ask_by_condition(call);
            return;
        }
        rows[kept++] = rows[i];
    }
    g_array_set_size(found->rows, kept);
    reply(call, found->rows, found->asked, found->stale);
}

static void on_users_known(struct call *call)
{
    const struct search *search = call->state;
    const PB(GetAccountingRequest) *request = search->request;
    if (!request->n_ids || request->n_names || request->n_accounts || request->n_partitions ||
        request->n_states) {
        ask_by_condition(call);
        return;
    }
    struct ids_wanted wanted = {
        .refs = search->refs,
        .count = request->n_ids,
        .with_steps = request->with_steps,
        .max_age = search->max_age,
        .strict_age = request->max_age != NULL,
    };
    accounted_ids_find(&wanted, on_ids_found, call);
}

static bool read_ids(struct call *call, struct search *search)
{
    const PB(GetAccountingRequest) *request = search->request;
    const char *cluster = call->service->cluster.name;
    if (request->n_ids > MOST_IDS) {
        call_fail(call, CALL_RESOURCE_EXHAUSTED,
                  "at most %d ids may be asked of accounting at once", MOST_IDS);
        return false;
    }
    search->refs = call_alloc(call, (request->n_ids + 1) * sizeof *search->refs);
    for (size_t i = 0; i < request->n_ids; i++) {
        struct job_ref *ref = &search->refs[i];
        const char *problem = job_ref_parse(request->ids[i], ref);
        if (!problem && ref->form == JOB_REF_TASKS)
            problem = "accounting takes a whole array or one task, not a range";
        if (!problem && ref->cluster && !*cluster) {
            refresh_fail(call);
            return false;
        }
        if (!problem && ref->cluster && strcasecmp(ref->cluster, cluster) != 0)
            problem = "this proxy does not serve that cluster";
        if (problem) {
            call_fail(call, CALL_INVALID_ARGUMENT, "job id \"%.64s\": %s", request->ids[i],
                      problem);
            return false;
        }
    }
    qsort(search->refs, request->n_ids, sizeof *search->refs, compare_refs);
    return true;
}

static bool words_fit(char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strlen(words[i]) > LONGEST_WORD)
            return false;
    }
    return count <= MOST_WORDS;
}

static bool states_are_known(const PB(GetAccountingRequest) *request)
{
    for (size_t i = 0; i < request->n_states; i++) {
        if (request->states[i] < PB_ENUM(JOB_STATE, PENDING) ||
            request->states[i] > PB_ENUM(JOB_STATE, OUT_OF_MEMORY))
            return false;
    }
    return request->n_states <= MOST_WORDS;
}

static bool check_condition(struct call *call, const PB(GetAccountingRequest) *request)
{
    int64_t end = request->end_time ? request->end_time : time(NULL);
    if (request->start_time < 0 || request->start_time > UINT32_MAX || end < 0 || end > UINT32_MAX)
        call_fail(call, CALL_INVALID_ARGUMENT, "times are seconds since 1970, up to the year 2106");
    else if (request->end_time && end < request->start_time)
        call_fail(call, CALL_INVALID_ARGUMENT, "end_time is before start_time");
    else if (!request->n_ids && !request->start_time)
        call_fail(call, CALL_INVALID_ARGUMENT, "give ids or a start_time");
    else if (!states_are_known(request))
        call_fail(call, CALL_INVALID_ARGUMENT, "states has one that Slurm lacks");
    else if (!request->n_ids && end - request->start_time > LONGEST_WINDOW_DAYS * DAY_SECONDS)
        call_fail(call, CALL_RESOURCE_EXHAUSTED, "a window without ids may span at most %d days",
                  LONGEST_WINDOW_DAYS);
    else if (!words_fit(request->names, request->n_names) ||
             !words_fit(request->users, request->n_users) ||
             !words_fit(request->accounts, request->n_accounts) ||
             !words_fit(request->partitions, request->n_partitions))
        call_fail(call, CALL_RESOURCE_EXHAUSTED, "a list may hold at most %d names of %d bytes",
                  MOST_WORDS, LONGEST_WORD);
    else
        return true;
    return false;
}

static void get_accounting(struct call *call)
{
    const PB(GetAccountingRequest) *request = (const void *)call->request;
    const struct service *service = call->service;
    if (*service->cluster.name && !service->cluster.has_accounting) {
        call_fail(call, CALL_FAILED_PRECONDITION, "this cluster keeps no accounting");
        return;
    }
    struct search *search = call->state = call_alloc(call, sizeof *search);
    search->request = request;
    search->max_age = request->max_age ? request->max_age->ms * MSEC : service->ttl;
    search->users = (struct chosen_users){
        .call = call,
        .names = request->users,
        .name_count = request->n_users,
        .mine = request->mine,
        .then = on_users_known,
    };
    if (check_condition(call, request) && read_ids(call, search))
        chosen_users_resolve(&search->users);
}

static bool start(struct service *service, GError **error G_GNUC_UNUSED)
{
    accounted_ids_start(service);
    return true;
}

static void stop(struct service *service G_GNUC_UNUSED)
{
    accounted_ids_stop();
}

static struct method accounting_methods[] = {
    {
        .path = "/slurmstatus.v1.AccountingService/GetAccounting",
        .request = &PB_FN(get_accounting_request__descriptor),
        .response = &PB_FN(get_accounting_response__descriptor),
        .run = get_accounting,
    },
    {0},
};

static const struct module accounting_module = {
    .name = "accounting",
    .rank = RANK_QUERY,
    .methods = accounting_methods,
    .start = start,
    .stop = stop,
};
REGISTER_MODULE(accounting_module)
