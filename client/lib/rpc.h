/* Calls by method path with protobuf-c messages, for the project's own programs. Not installed.
 * Functions that return a pointer return NULL with `error` set on failure. */
#ifndef SLURM_STATUS_CLIENT_RPC_H
#define SLURM_STATUS_CLIENT_RPC_H

#include "client/lib/slurmstatus.h"
#include "proto/pb.h"

/* SS_METHOD("JobService", "GetJobs") */
#define SS_METHOD(service, method) "/slurmstatus.v1." service "/" method

/* A deadline is a time on ss_now()'s clock, in milliseconds. */
#define SS_NEVER INT64_MAX
#define SS_DEFAULT_TIMEOUT_MS 60000
int64_t ss_now(void);

/* `ms` from now, but no later than `deadline`. */
static inline int64_t ss_soon(int64_t ms, int64_t deadline)
{
    int64_t now = ss_now();
    return ms < deadline - now ? now + ms : deadline;
}

/* The way to one cluster's proxy. Its client owns it. */
struct ss_route;

/* For a NULL `cluster`: the one in the client's options, else the one that SLURM_CONF describes
 * unless an address was given, else the default. Fails with NOT_SERVED rather than return another
 * cluster's proxy. */
struct ss_route *ss_route(struct slurmstatus *client, const char *cluster, int64_t deadline,
                          struct slurmstatus_error *error);

/* The same, for the cluster that Slurm's commands would ask: SLURM_CONF always counts. */
struct ss_route *ss_route_like_slurm(struct slurmstatus *client, const char *cluster,
                                     int64_t deadline, struct slurmstatus_error *error);

/* The address in use, or the next to be tried. */
const char *ss_route_address(const struct ss_route *route);

/* Makes one call, trying each address once and renewing an expired credential. Returns a message
 * of type `reply`, to be given to ss_free(). UNAVAILABLE carries the proxy's own text. */
void *ss_call(struct ss_route *route, const char *method, const void *request,
              const ProtobufCMessageDescriptor *reply, int64_t deadline,
              struct slurmstatus_error *error);

/* Frees what ss_call() or ss_stream_next() returned. Accepts NULL. */
void ss_free(void *message);

/* A server stream. It does not reconnect: jobs.h has the watch that does. */
struct ss_stream;

struct ss_stream *ss_stream_open(struct ss_route *route, const char *method, const void *request,
                                 const ProtobufCMessageDescriptor *reply, int64_t deadline,
                                 struct slurmstatus_error *error);

/* Returns the next message. NULL with TIMEOUT leaves the stream open; NULL with OK is its end. */
void *ss_stream_next(struct ss_stream *stream, int64_t deadline, struct slurmstatus_error *error);

/* Cancels and frees. Accepts NULL. */
void ss_stream_close(struct ss_stream *stream);

/* Sets `error` and returns -1. */
__attribute__((format(printf, 3, 4))) int
ss_fail(struct slurmstatus_error *error, enum slurmstatus_code code, const char *format, ...);

#endif
