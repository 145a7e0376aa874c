/* ConfigService: what Slurm shows every user, so the worker's reply is sent on as it is. */
#include "server/access/access.h"
#include "server/module.h"
#include "server/query/call.h"
#include "server/source/ask.h"
#include "slurmstatus/v1/config.pb-c.h"

#define CLUSTERS_MAX_AGE (60 * (usec_t)G_USEC_PER_SEC)

static void forward(struct call *call, const struct answer *answer, bool stale_will_do)
{
    if (answer->bytes && (!answer->error || answer->refused || stale_will_do))
        call_reply_packed(call, g_bytes_unref_to_array(g_bytes_ref(answer->bytes)));
    else
        call_fail(call, answer->refused ? CALL_RESOURCE_EXHAUSTED : CALL_UNAVAILABLE, "%s",
                  answer->error ? answer->error : "Slurm has not answered yet");
}

static void config_answered(const struct answer *answer, void *call)
{
    /* An old answer would say that the controller is up. */
    forward(call, answer, false);
}

static void get_config(struct call *call)
{
    const PB(GetConfigRequest) *request = (const void *)call->request;
    usec_t asked = request->max_age ? (usec_t)request->max_age->ms * 1000 : 0;
    struct question question = {
        .daemon = SLURMCTLD,
        .operation = "config_text",
        .max_age = MAX(asked, call->service->ttl),
        .asker = call->view->uid,
    };

    source_ask(call->service, &question, config_answered, call);
}

static void clusters_answered(const struct answer *answer, void *call)
{
    forward(call, answer, true);
}

static void list_clusters(struct call *call)
{
    struct question question = {
        .daemon = SLURMDBD,
        .operation = "cluster_names",
        .max_age = CLUSTERS_MAX_AGE,
        .asker = call->view->uid,
    };

    source_ask(call->service, &question, clusters_answered, call);
}

static struct method config_methods[] = {
    {
        .path = "/slurmstatus.v1.ConfigService/GetConfig",
        .request = &PB_FN(get_config_request__descriptor),
        .response = &PB_FN(get_config_response__descriptor),
        .run = get_config,
    },
    {
        .path = "/slurmstatus.v1.ConfigService/ListClusters",
        .request = &PB_FN(list_clusters_request__descriptor),
        .response = &PB_FN(list_clusters_response__descriptor),
        .run = list_clusters,
    },
    {0},
};

static const struct module config_module = {
    .name = "config",
    .rank = RANK_QUERY,
    .methods = config_methods,
};
REGISTER_MODULE(config_module)
