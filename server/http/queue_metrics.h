/* The metrics that describe the queue, and so depend on who asks. */
#ifndef SLURM_STATUS_HTTP_QUEUE_METRICS_H
#define SLURM_STATUS_HTTP_QUEUE_METRICS_H

#include "server/access/access.h"
#include "server/http/exposition.h"

/* A view that is NULL, or does not see every held job, gets none: a part would pass for the whole.
 */
void expose_queue(struct exposition *out, struct service *service, const struct view *view);

void queue_metrics_clear(void);

#endif
