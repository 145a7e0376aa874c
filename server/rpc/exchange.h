/* One gRPC call, carried to and from the query layer. */
#ifndef SLURM_STATUS_EXCHANGE_H
#define SLURM_STATUS_EXCHANGE_H

#include "server/query/call.h"
#include "server/rpc/outbox.h"

/* A gRPC server: the one for TLS, for a uid's unix connections, or for refused ones. */
struct door {
    struct service *service;
    grpc_server *server;
    bool local;
    uid_t uid;
    const char *refusal; /* if set, every call fails with it */
};

/* Takes calls of `method` on the outbox's queue until the server shuts down. `handle` is from
 * grpc_server_register_method(). With both NULL, takes every method that is not registered. */
void exchange_await(const struct door *door, struct outbox *outbox, struct method *method,
                    void *handle);

/* How many calls still hold gRPC resources. */
unsigned exchanges_open(void);

#endif
