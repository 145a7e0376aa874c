/* A request on its way through the daemon, whichever transport carried it. */
#ifndef SLURM_STATUS_CALL_H
#define SLURM_STATUS_CALL_H

#include "proto/pb.h"
#include "proto/wire.h"
#include "server/service.h"

#include <stdatomic.h>

/* gRPC's status codes, by their numbers. */
enum call_status {
    CALL_OK = 0,
    CALL_CANCELLED = 1,
    CALL_INVALID_ARGUMENT = 3,
    CALL_NOT_FOUND = 5,
    CALL_PERMISSION_DENIED = 7,
    CALL_RESOURCE_EXHAUSTED = 8,
    CALL_FAILED_PRECONDITION = 9,
    CALL_UNIMPLEMENTED = 12,
    CALL_INTERNAL = 13,
    CALL_UNAVAILABLE = 14,
    CALL_UNAUTHENTICATED = 16,
    CALL_STATUSES,
};

/* Bucket i counts calls that took under 2^i * 16 microseconds; the last has the rest. */
#define LATENCY_BUCKETS 21

struct method_stats {
    _Atomic uint64_t started;
    _Atomic uint64_t ended[CALL_STATUSES];
    _Atomic uint64_t latency[LATENCY_BUCKETS]; /* unary calls only */
    _Atomic uint64_t latency_sum;              /* microseconds */
};

struct call;

struct method {
    const char *path; /* "/slurmstatus.v1.JobService/GetJobs" */
    const ProtobufCMessageDescriptor *request, *response;
    bool anonymous;  /* needs no identity: `view` is NULL */
    bool heartbeats; /* a stream that is never silent for more than a few seconds */
    bool any_thread; /* `run` may be called on a gRPC thread */
    /* A unary method ends the call, now or later, with exactly one call_reply() or call_fail().
     * The call stays valid until then, even if the client has gone. */
    void (*run)(struct call *call);
    /* Set for a stream, and only for one: its last callback, if `run` was called. It comes from
     * the loop once the client has gone or call_fail() was used. Free `state` here. */
    void (*closed)(struct call *call);
    /* A stream that call_writable() turned down can take a message again. */
    void (*writable)(struct call *call);
    /* Set for a stream whose client sends more than one message: one after the first, valid
     * during the callback. gRPC only. */
    void (*received)(struct call *call, const ProtobufCMessage *message);
    struct method_stats stats;
};

/* What the transport knows about the caller. Strings stay valid as long as the call. */
struct credentials {
    bool local; /* a unix socket: the kernel gave `peer_uid` */
    uid_t peer_uid;
    const char *certificate;   /* PEM of a client certificate that the TLS handshake verified */
    const char *authorization; /* the `authorization` header */
    const char *act_as;        /* the `slurm-status-user` header */
};

struct transport {
    /* Sends one message of a stream. Takes `message`. Only when `writable` said yes. */
    void (*send)(struct call *call, GByteArray *message);
    /* Whether `send` may be used now. After a no, calls call_became_writable() when it may. */
    bool (*writable)(struct call *call);
    /* Ends the call, once. Takes `reply`, which is NULL unless a unary call succeeded. Any thread
     * if the transport calls call_begin() off the main thread. */
    void (*finish)(struct call *call, enum call_status status, const char *text, GByteArray *reply);
    /* The query layer is done with the call, which the transport may now free. Follows `finish`. */
    void (*release)(struct call *call);
};

/* A transport embeds this, zeroed, and fills in the first group. */
struct call {
    struct service *service;
    const struct transport *transport;
    struct method *method;
    struct credentials credentials;
    usec_t deadline; /* or FOREVER */

    usec_t arrived;
    const ProtobufCMessage *request; /* lives as long as the call */
    size_t request_size;             /* as it arrived, packed */
    const struct view *view;         /* who asks and what they may see */
    void *admission;                 /* belongs to server/access */
    void *state;                     /* belongs to the method */

    struct arena *arena;
    struct owned *owned;
    struct refresh *refresh;
    GList link;
    bool running, abandoned, ended;
};

/* For transports */

/* Every method, NULL-terminated; and the one with this path, or NULL. Any thread. */
struct method *const *methods(void);
struct method *method_find(const char *path);

/* Parses the packed request, which it does not keep, admits the caller and runs the method. The
 * call may be finished and released before this returns. Any thread, but a stream begins on the
 * main one. */
void call_begin(struct call *call, struct span request);

/* The client of a stream has gone. Harmless if the call has ended; not after its release. */
void call_hung_up(struct call *call);
void call_became_writable(struct call *call);
void call_received(struct call *call, struct span message);

/* For methods */

/* These end a call, on the main thread or from within `run`. The _packed form takes `reply`.
 * call_fail() also ends a stream, even with CALL_OK; what follows it on a stream is ignored. */
void call_reply(struct call *call, const ProtobufCMessage *reply);
void call_reply_packed(struct call *call, GByteArray *reply);
void call_fail(struct call *call, enum call_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

bool call_writable(struct call *call);
void call_send(struct call *call, const ProtobufCMessage *message);
void call_send_packed(struct call *call, GByteArray *message);

/* Zeroed memory that lives as long as the call. */
void *call_alloc(struct call *call, size_t size);
/* Has `thing` destroyed just before that memory is freed. */
void call_own(struct call *call, void *thing, GDestroyNotify destroy);

/* For the daemon */

/* Visits the open streams. `visit` may end the one it is given. */
void calls_each_stream(void (*visit)(struct call *call, void *context), void *context);
unsigned calls_open_streams(void);
/* Calls begun and not yet released. Any thread. */
unsigned calls_active(void);

#endif
