/* The client's state, shared by the files of the library. */
#ifndef SLURM_STATUS_CLIENT_CLIENT_H
#define SLURM_STATUS_CLIENT_CLIENT_H

#include <grpc/grpc.h>

#include "client/lib/rpc.h"
#include "client/lib/site.h"

struct ss_route {
    struct slurmstatus *client;
    const struct ss_site *site;
    const char *ca, *cert, *key;
    char **addresses;
    size_t address_count, current;
    bool is_discovered; /* the default sockets, whose server must prove who it is */
    char *cluster;      /* NULL until the proxy has been asked */

    grpc_channel *channel; /* NULL between connections */
    int socket;            /* a copy of the unix socket, which shows a hang-up; -1 over TLS */
    char *login_token;     /* from MUNGE */
    struct ss_route *next;
};

struct slurmstatus {
    char *address, *cluster, *ca, *cert, *key, *token, *user;
    struct ss_site *site;
    struct ss_route *routes;      /* the default one comes first */
    grpc_completion_queue *queue; /* NULL until gRPC is needed */
    unsigned long completions;    /* taken from it so far */
};

/* channel.c */

/* Opens a channel to the current address. Over TLS, a failure to connect shows in the first call.
 */
int ss_connect(struct ss_route *route, struct slurmstatus_error *error);
void ss_disconnect(struct ss_route *route);
/* Disconnects, and makes the next address the current one. */
void ss_move_on(struct ss_route *route);
bool ss_is_connected(const struct ss_route *route);
/* Turns gRPC's account of a failed connection into UNREACHABLE with a remedy. */
int ss_fail_to_reach(const struct ss_route *route, const char *cause,
                     struct slurmstatus_error *error);

/* login.c */

bool ss_uses_login(const struct ss_route *route);
/* Exchanges a MUNGE credential for `login_token`. */
int ss_login(struct ss_route *route, int64_t deadline, struct slurmstatus_error *error);

/* call.c */

/* One attempt on the open channel. `certificate`, unless NULL, gets the server's as PEM, to free.
 */
void *ss_call_once(struct ss_route *route, const char *method, const void *request,
                   const ProtobufCMessageDescriptor *reply, int64_t deadline, char **certificate,
                   struct slurmstatus_error *error);
/* Starts a call on the open channel. `deadline` bounds all of it. */
struct ss_stream *ss_stream_start(struct ss_route *route, const char *method, const void *request,
                                  const ProtobufCMessageDescriptor *reply, int64_t deadline,
                                  struct slurmstatus_error *error);
/* Waits until some call or stream of this client makes progress. False at the deadline. */
bool ss_poll(struct slurmstatus *client, int64_t deadline);

/* message.c */

/* Returns a message for ss_free(), or NULL. */
void *ss_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size);

/* error.c */

/* Sets `error` and returns -1. */
int ss_out_of_memory(struct slurmstatus_error *error);

#endif
