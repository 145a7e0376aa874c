/* Small helpers over the gRPC C core, for the server and for a relay's link to its origin. */
#ifndef SLURM_STATUS_GRPC_UTIL_H
#define SLURM_STATUS_GRPC_UTIL_H

#include "proto/wire.h"

#include <glib.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#endif

/* What every completion queue is given as a tag. */
struct tag {
    void (*done)(struct tag *tag, bool ok);
};

#define TAG_OWNER(pointer, type, member)                                                           \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define INT_ARG(name, number)                                                                      \
    {                                                                                              \
        GRPC_ARG_INTEGER, (char *)(name),                                                          \
        {                                                                                          \
            .integer = (number)                                                                    \
        }                                                                                          \
    }

/* Runs tags until the queue, a grpc_completion_queue, has shut down. For g_thread_new(). */
void *queue_serve(void *queue);

/* Runs the tags that are ready, without waiting. For the thread that serves the queue. */
void queue_poll(grpc_completion_queue *queue);

/* Takes `bytes`, without copying them. */
grpc_byte_buffer *buffer_of(GByteArray *bytes);

/* Takes `buffer`. Release the result with grpc_slice_unref(). */
grpc_slice buffer_flatten(grpc_byte_buffer *buffer);

static inline struct span span_of_slice(const grpc_slice *slice)
{
    return (struct span){GRPC_SLICE_START_PTR(*slice), GRPC_SLICE_LENGTH(*slice)};
}

#endif
