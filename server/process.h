/* The daemon as a Unix process: its mode, its account and its folders. */
#ifndef SLURM_STATUS_PROCESS_H
#define SLURM_STATUS_PROCESS_H

#include "server/service.h"

/* Fills in the service's settings, with the defaults of the mode that it will run in. */
bool process_configure(struct service *service, GError **error);

/* Makes the state folder and the socket's, and refuses a state folder that is in use. */
bool process_make_folders(struct service *service, GError **error);

/* Binds a unix socket of `type` that anyone who can reach its folder may use. Replaces one left
 * by a dead daemon. Returns the descriptor, or -1. */
int process_bind(const char *path, int type, GError **error);

/* Under root, becomes the service's account for good. */
bool process_drop_privileges(const struct service *service, GError **error);

/* How many of `wanted` connections a listener may hold, so that none can use up the descriptors
 * that the others need. Logs it if that is fewer than `setting` asks for. */
int64_t process_fit_connections(const char *setting, int64_t wanted);

/* Tells systemd, if it is listening. */
void process_notify(const char *state);

#endif
