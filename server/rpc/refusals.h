/* Tells a client why its connection is refused. gRPC can say so only in answer to a call, so a few
 * refused connections stay open for a moment, and every call on them fails. Any thread. */
#ifndef SLURM_STATUS_REFUSALS_H
#define SLURM_STATUS_REFUSALS_H

#include <grpc/grpc.h>
#include <stdbool.h>

/* Takes note of a new connection. `peer` is what grpc_call_get_peer() will say of it, less the
 * scheme, or NULL on the unix socket. `cause` is NULL if it is admitted, else text that is never
 * freed. Returns whether to hand the connection to gRPC; if not, close it. */
bool refusals_note(int fd, const char *peer, const char *cause);

/* Why the call's TCP connection was refused, or NULL. One atomic load while none is refused. */
const char *refusal_of(grpc_call *call);

/* Hangs up on those that have had their moment. Call it every second. */
void refusals_hang_up(void);

#endif
