/* While the budget cannot keep watched jobs within the TTL, asks accounting which jobs have just
 * ended. That costs the controller nothing, and like the hook it only tells the planner where to
 * look. */
#ifndef SLURM_STATUS_ENDINGS_H
#define SLURM_STATUS_ENDINGS_H

#include "cache/planner.h"
#include "server/service.h"

struct endings *endings_open(struct service *service, struct planner *planner);
void endings_close(struct endings *endings);

#endif
