/* The names for a generated server certificate. */
#ifndef SLURM_STATUS_HOST_NAMES_H
#define SLURM_STATUS_HOST_NAMES_H

/* Every name and address by which a client may reach this server. `listen` may be NULL. It may wait
 * for DNS. Free the result with g_strfreev(). */
char **host_names(const char *listen);

#endif
