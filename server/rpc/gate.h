/* Which connections gRPC gets: the limits on them, and the log of those turned away. Any thread. */
#ifndef SLURM_STATUS_GATE_H
#define SLURM_STATUS_GATE_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether to hand a new connection, to the unix socket or to the TCP port, to gRPC. If not, close
 * it. One that is over a limit may pass, only to be told so: see refusals.h. On the unix
 * socket `*refusal` is then set to the cause, which is never freed; else to NULL. */
bool gate_admit_local(int fd, uid_t uid, const char **refusal);
bool gate_admit_remote(int fd);

/* Logs a refused connection, unless one was logged a moment ago. */
void gate_complain(const char *from, const char *cause);

#endif
