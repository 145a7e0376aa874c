/* Talking to munged. Any thread. */
#ifndef SLURM_STATUS_MUNGED_H
#define SLURM_STATUS_MUNGED_H

#include <munge.h>

/* The configured socket, else the one that slurm.conf names, else NULL for MUNGE's default. Free
 * it with g_free(). */
char *munge_socket_path(void);

/* `socket` may be NULL. */
munge_ctx_t munge_context_for(const char *socket);

#endif
