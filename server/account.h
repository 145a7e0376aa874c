/* The unprivileged identity that a daemon started by root takes on. */
#ifndef SLURM_STATUS_ACCOUNT_H
#define SLURM_STATUS_ACCOUNT_H

#include "server/service.h"

/* Sets the service's uid and gid to those of `name`. With NULL, to the packages' account, or
 * failing that to an id that no user or group has. */
bool account_choose(struct service *service, const char *name, GError **error);

/* Becomes the service's account for good. Needs root. */
bool account_become(const struct service *service, GError **error);

#endif
