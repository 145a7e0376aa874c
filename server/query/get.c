/* GetJobs. An answer that the store already has is given on the thread that received the call. */
#include "cache/pack.h"
#include "server/access/access.h"
#include "server/module.h"
#include "server/query/refresh.h"
#include "server/query/render.h"
#include "server/source/source.h"

enum {
    RESPONSE_RESULTS = 1,
    RESPONSE_FRESHNESS
};

#define USUAL_RESULT_SIZE 160
#define LARGEST_REPLY_MIB 128

struct get {
    struct ids ids;
    struct style style;
};

static const PB(GetJobsRequest) *request_of(const struct call *call)
{
    return (const PB(GetJobsRequest) *)call->request;
}

/* Returns NULL if the answer would lack something that is not `tolerated`, or if an id names a
 * cluster before this one's name is known. */
static GByteArray *render(struct call *call, unsigned tolerated)
{
    struct service *service = call->service;
    struct get *get = call->state;
    const PB(MaxAge) *max_age = request_of(call)->max_age;
    struct viewpoint viewpoint = refresh_viewpoint(call, max_age);
    /* What is in use is renewed before it expires, so that nobody has to wait for it. */
    usec_t aging = call->arrived - service->ttl + service->ttl / 5;
    usec_t oldest = FOREVER;
    if (!ids_check_cluster(&get->ids, &service->cluster))
        return NULL;
    GByteArray *out = g_byte_array_sized_new((guint)(get->ids.count + 1) * USUAL_RESULT_SIZE);
    for (size_t i = 0; i < get->ids.count && out->len <= LARGEST_REPLY_MIB << 20; i++) {
        struct finding finding;
        if (!get->ids.refs[i].id) {
            render_result(out, RESPONSE_RESULTS, &get->ids, i, NULL, 0, &get->style,
                          &service->cluster);
            continue;
        }
        look_up(service->store, &get->ids.refs[i], &viewpoint, &finding);
        if (finding.lacks & ~tolerated) {
            finding_clear(&finding);
            g_byte_array_unref(out);
            return NULL;
        }
        oldest = MIN(oldest, finding.verified);
        if (finding.verified < aging)
            source_want(service, finding.family);
        render_result(out, RESPONSE_RESULTS, &get->ids, i, &finding, 0, &get->style,
                      &service->cluster);
        finding_clear(&finding);
    }
    PB(Freshness) freshness = refresh_freshness(call, oldest, max_age);
    pack_message(out, RESPONSE_FRESHNESS, &freshness.base);
    return out;
}

static void reply(struct call *call, GByteArray *out)
{
    if (out->len <= LARGEST_REPLY_MIB << 20) {
        call_reply_packed(call, out);
        return;
    }
    g_byte_array_unref(out);
    call_fail(call, CALL_RESOURCE_EXHAUSTED,
              "the reply would pass the limit of %d MiB; ask for fewer ids, parts or fields",
              LARGEST_REPLY_MIB);
}

static void on_refreshed(struct call *call, bool proven G_GNUC_UNUSED)
{
    GByteArray *out = render(call, ~0U);
    if (out)
        reply(call, out);
    else
        refresh_fail(call);
}

static void wait_for_store(void *context)
{
    struct call *call = context;
    const struct get *get = call->state;
    refresh(call,
            &(struct reading){get->ids.refs, get->ids.count, false, request_of(call)->max_age},
            on_refreshed);
}

static void get_jobs(struct call *call)
{
    const PB(GetJobsRequest) *request = request_of(call);
    struct service *service = call->service;
    struct get *get = call->state = call_alloc(call, sizeof *get);
    if (!ids_parse(call, request->ids, request->n_ids, &get->ids) ||
        !style_parse(call, request->fields, request->n_fields, &get->style))
        return;
    get->style.with_parts = request->with_parts;
    pthread_rwlock_rdlock(&service->lock);
    bool outbid = source_is_outbid(service, call->view->uid, call->arrived);
    GByteArray *out = render(call, outbid ? LACK_FRESHNESS : 0);
    pthread_rwlock_unlock(&service->lock);
    if (out)
        reply(call, out);
    else
        service_post(service, wait_for_store, call);
}

static struct method get_methods[] = {
    {.path = "/slurmstatus.v1.JobService/GetJobs",
     .request = &PB_FN(get_jobs_request__descriptor),
     .response = &PB_FN(get_jobs_response__descriptor),
     .any_thread = true,
     .run = get_jobs},
    {0},
};

static const struct module get_module = {.name = "get", .rank = RANK_QUERY, .methods = get_methods};
REGISTER_MODULE(get_module)
