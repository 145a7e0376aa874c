/* Takes the datagrams of slurm-statusd-hook, from root and SlurmUser only. */
#ifndef SLURM_STATUS_HINTS_H
#define SLURM_STATUS_HINTS_H

#include "cache/planner.h"
#include "server/service.h"

struct hint {
    uint32_t job, array; /* `array` is 0 for none */
};

/* Reads the hook's datagram, `JOB ARRAY`. */
bool hint_read(const char *text, struct hint *hint);

struct hints *hints_open(struct service *service, struct planner *planner, GError **error);
void hints_close(struct hints *hints);

#endif
