/* Network addresses, as the settings give them. */
#ifndef SLURM_STATUS_ADDRESS_H
#define SLURM_STATUS_ADDRESS_H

#include <stdint.h>

/* Reads HOST:PORT or [IPV6]:PORT. Returns the host without brackets, which may be empty, or NULL
 * for any other form. Free it with g_free(). `port` may be NULL. */
char *address_split(const char *text, uint16_t *port);

#endif
