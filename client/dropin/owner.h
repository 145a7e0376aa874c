/* The names of a job's user and group. Where an id has no name, the proxy gives its digits, as
 * newer releases of Slurm do. On 22.05 these functions return `nameless` instead. */
#ifndef SLURM_STATUS_DROPIN_OWNER_H
#define SLURM_STATUS_DROPIN_OWNER_H

#include <stdint.h>

const char *owner_user(const char *name, uint32_t uid, const char *nameless);
const char *owner_group(const char *name, uint32_t gid, const char *nameless);

#endif
