/* Lets the daemon screen connections to gRPC's TCP port before gRPC has them. */
#ifndef SLURM_STATUS_ACCEPT_H
#define SLURM_STATUS_ACCEPT_H

#include <stdbool.h>
#include <stdint.h>

/* Has `admit` called, on any thread, for each connection that is accepted on `port`. Those that it
 * turns down are closed. Call it once, before any thread starts. */
void accept_screen(uint16_t port, bool (*admit)(int fd));

#endif
