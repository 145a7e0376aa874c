#include "server/rpc/grpc_util.h"

static bool run_next(grpc_completion_queue *queue, gpr_timespec deadline)
{
    grpc_event event = grpc_completion_queue_next(queue, deadline, NULL);
    struct tag *tag = event.tag;
    if (event.type == GRPC_OP_COMPLETE)
        tag->done(tag, event.success);
    return event.type == GRPC_OP_COMPLETE;
}

void *queue_serve(void *queue)
{
    while (run_next(queue, gpr_inf_future(GPR_CLOCK_MONOTONIC)))
        continue;
    return NULL;
}

void queue_poll(grpc_completion_queue *queue)
{
    /* gRPC looks at one socket a call, and most give no tag, so one empty result means little.
     * The total is bounded because a busy server always has more. */
    for (int polls = 0, empty = 0; polls < 256 && empty < 12; polls++)
        empty += !run_next(queue, gpr_inf_past(GPR_CLOCK_MONOTONIC));
}

grpc_byte_buffer *buffer_of(GByteArray *bytes)
{
    size_t size = bytes->len;
    void *data = g_byte_array_free(bytes, FALSE);
    grpc_slice slice = data ? grpc_slice_new(data, size, g_free) : grpc_empty_slice();
    grpc_byte_buffer *buffer = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    return buffer;
}

grpc_slice buffer_flatten(grpc_byte_buffer *buffer)
{
    grpc_slice slice = grpc_empty_slice();
    grpc_byte_buffer_reader reader;
    if (buffer->data.raw.slice_buffer.count == 1) {
        slice = grpc_slice_ref(buffer->data.raw.slice_buffer.slices[0]);
    } else if (grpc_byte_buffer_reader_init(&reader, buffer)) {
        slice = grpc_byte_buffer_reader_readall(&reader);
        grpc_byte_buffer_reader_destroy(&reader);
    }
    grpc_byte_buffer_destroy(buffer);
    return slice;
}
