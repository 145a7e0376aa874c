/* /metrics. It reads only what is in memory. */
#ifndef SLURM_STATUS_HTTP_METRICS_H
#define SLURM_STATUS_HTTP_METRICS_H

#include "server/http/connection.h"

/* Ends the request. Without a credential it shows what any user of the cluster may see. */
void metrics_serve(struct service *service, const struct port *port,
                   struct evhttp_request *request);

/* A personal proxy calls Slurm only when asked, so it has nothing to wait for. */
static inline bool awaits_controller(const struct service *service)
{
    return !service->cluster.name[0] && service->mode != MODE_PERSONAL;
}

#endif
