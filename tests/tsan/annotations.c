/*
 * Linked into the daemon under ThreadSanitizer. GLib and gRPC are not instrumented and lock with
 * futexes, which the sanitizer cannot see. These wrappers tell it of the orderings that they
 * guarantee, and of no others.
 */
#include <glib.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

static void *acquired(void *item)
{
    if (item)
        __tsan_acquire(item);
    return item;
}

WRAP(void, g_async_queue_push, GAsyncQueue *queue, void *item)
{
    __tsan_release(item);
    __real_g_async_queue_push(queue, item);
}

WRAP(void *, g_async_queue_pop, GAsyncQueue *queue)
{
    return acquired(__real_g_async_queue_pop(queue));
}

WRAP(void *, g_async_queue_try_pop, GAsyncQueue *queue)
{
    return acquired(__real_g_async_queue_try_pop(queue));
}

WRAP(void, g_mutex_lock, GMutex *mutex)
{
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, GMutex *mutex)
{
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(grpc_call_error, grpc_call_start_batch, grpc_call *call, const grpc_op *ops, size_t count,
     void *tag, void *reserved)
{
    __tsan_release(tag);
    return __real_grpc_call_start_batch(call, ops, count, tag, reserved);
}

WRAP(grpc_call_error, grpc_server_request_call, grpc_server *server, grpc_call **call,
     grpc_call_details *details, grpc_metadata_array *metadata, grpc_completion_queue *bound,
     grpc_completion_queue *notified, void *tag)
{
    __tsan_release(tag);
    return __real_grpc_server_request_call(server, call, details, metadata, bound, notified, tag);
}

WRAP(grpc_call_error, grpc_server_request_registered_call, grpc_server *server, void *method,
     grpc_call **call, gpr_timespec *deadline, grpc_metadata_array *metadata,
     grpc_byte_buffer **payload, grpc_completion_queue *bound, grpc_completion_queue *notified,
     void *tag)
{
    __tsan_release(tag);
    return __real_grpc_server_request_registered_call(server, method, call, deadline, metadata,
                                                      payload, bound, notified, tag);
}

WRAP(void, grpc_server_shutdown_and_notify, grpc_server *server, grpc_completion_queue *queue,
     void *tag)
{
    __tsan_release(tag);
    __real_grpc_server_shutdown_and_notify(server, queue, tag);
}

WRAP(grpc_event, grpc_completion_queue_next, grpc_completion_queue *queue, gpr_timespec deadline,
     void *reserved)
{
    grpc_event event = __real_grpc_completion_queue_next(queue, deadline, reserved);
    if (event.type == GRPC_OP_COMPLETE)
        acquired(event.tag);
    return event;
}
