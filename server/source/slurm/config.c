/* The worker's side of ConfigService. */
#include "server/source/slurm/operation.h"
#include "server/source/slurm/values.h"
#include "slurmstatus/v1/config.pb-c.h"

#include <stdio.h>
#include <stdlib.h>

static void reply_with_config(struct work *work, const slurm_conf_t *conf, ProtobufCBinaryData text)
{
    PB(GetConfigResponse) reply = PB_INIT(GET_CONFIG_RESPONSE);
    g_autofree PB(Controller) *controllers = g_new(PB(Controller), conf->control_cnt);
    g_autofree PB(Controller) **pointers = g_new(PB(Controller) *, conf->control_cnt);

    for (uint32_t i = 0; i < conf->control_cnt; i++) {
        /* A lone controller has just answered. */
        bool ping = conf->control_cnt > 1;

        controllers[i] = (PB(Controller))PB_INIT(CONTROLLER);
        controllers[i].host = work_text(work, conf->control_machine[i]);
        controllers[i].up = !ping || slurm_ping((int)i) == SLURM_SUCCESS;
        work->calls += ping;
        pointers[i] = &controllers[i];
    }
    reply.text = text;
    reply.read_time = conf->last_update;
    reply.boot_time = conf->boot_time;
    reply.n_controllers = conf->control_cnt;
    reply.controllers = pointers;
    reply.slurm_uid = conf->slurm_user_id;
    work_reply(work, &reply.base);
}

static int print_config(struct work *work)
{
    slurm_conf_t *conf = NULL;
    char *text = NULL;
    size_t length = 0;
    int error = ENOMEM;

    work->calls++;
    int status = slurm_load_ctl_conf(0, &conf);
    if (status != SLURM_SUCCESS)
        return slurm_failure(status);
    FILE *stream = open_memstream(&text, &length);
    if (stream) {
        slurm_print_ctl_conf(stream, conf);
        if (fclose(stream) == 0) {
            reply_with_config(work, conf, (ProtobufCBinaryData){length, (uint8_t *)text});
            error = 0;
        }
    }
    free(text);
    compat_free_conf(conf);
    return error;
}

static int list_clusters(struct work *work)
{
    PB(ListClustersResponse) reply = PB_INIT(LIST_CLUSTERS_RESPONSE);
    void *connection = accounting_connection();
    slurmdb_cluster_cond_t all;

    if (!connection)
        return errno;
    slurmdb_init_cluster_cond(&all, false);
    work->calls++;
    struct xlist *clusters = slurmdb_clusters_get(connection, &all);
    if (!clusters)
        return slurm_failure(SLURM_ERROR);

    g_autofree char **names = g_new(char *, slurm_list_count(clusters));
    FOR_EACH_IN_LIST (slurmdb_cluster_rec_t, cluster, clusters)
        names[reply.n_names++] = work_text(work, cluster->name);
    reply.names = names;
    work_reply(work, &reply.base);
    slurm_list_destroy(clusters);
    return 0;
}

static const struct operation config_text = {"config_text", print_config};
REGISTER_OPERATION(config_text)

static const struct operation cluster_names = {"cluster_names", list_clusters};
REGISTER_OPERATION(cluster_names)
