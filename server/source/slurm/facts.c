/* Operations that read the controller's configuration and its queue for accounting. */
#include "cache/pack.h"
#include "server/source/slurm/compat.h"
#include "server/source/slurm/operation.h"
#include "server/source/source.pb-c.h"

#include <time.h>

#define FEDERATION_LASTS 300

/* A cluster joins or leaves a federation rarely, so this is asked at a restart and now and then. */
static int check_federation(struct work *work, const slurm_conf_t *conf, bool *federated)
{
    static time_t boot_time;
    static int64_t expires;
    static bool member;
    int64_t now = g_get_monotonic_time() / G_USEC_PER_SEC;
    if (boot_time != conf->boot_time || now >= expires) {
        void *federation = NULL;
        work->calls++;
        int code = slurm_failure(slurm_load_federation(&federation));
        if (code)
            return code;
        member = federation != NULL;
        slurm_destroy_federation_rec(federation);
        boot_time = conf->boot_time;
        expires = now + FEDERATION_LASTS;
    }
    *federated = member;
    return 0;
}

static int load_facts(struct work *work)
{
    slurm_conf_t *conf = NULL;
    work->calls++;
    int code = slurm_failure(slurm_load_ctl_conf(0, &conf));
    if (code)
        return code;
    bool federated = false;
    Source__Facts facts = SOURCE__FACTS__INIT;
    facts.cluster = work_text(work, conf->cluster_name);
    facts.slurm_version = work_text(work, conf->version);
    facts.min_job_age = conf->min_job_age;
    facts.has_accounting =
        conf->accounting_storage_type && strstr(conf->accounting_storage_type, "slurmdbd");
    facts.slurm_uid = conf->slurm_user_id;
    facts.next_job_id = conf->next_job_id;
    facts.boot_time = conf->boot_time;
    facts.has_states = HAS_STATE_CALL;
    /* A personal proxy loads its user's jobs every time, and needs no counter to trust. */
    if (facts.has_accounting && !work->request.size)
        code = check_federation(work, conf, &federated);
    facts.federated = federated;
    work_reply(work, &facts.base);
    compat_free_conf(conf);
    return code;
}

/* Replies with one number. */
static int load_backlog(struct work *work)
{
    stats_info_request_msg_t request = {.command_id = STAT_COMMAND_GET};
    stats_info_response_msg_t *statistics = NULL;
    work->calls++;
    int code = slurm_failure(slurm_get_statistics(&statistics, &request));
    /* Where statistics are private, accounting has to be taken at its word. */
    if (code && code != ESLURM_ACCESS_DENIED)
        return code;
    pack_number(work->reply, 1, code ? 0 : statistics->dbd_agent_queue_size);
    if (!code)
        slurm_free_stats_response_msg(statistics);
    return 0;
}

static const struct operation facts_operation = {"facts", load_facts};
static const struct operation backlog_operation = {"backlog", load_backlog};
REGISTER_OPERATION(facts_operation)
REGISTER_OPERATION(backlog_operation)
