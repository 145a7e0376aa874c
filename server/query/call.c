#include "server/query/call.h"

#include "cache/pack.h"
#include "server/access/access.h"
#include "server/module.h"
#include "server/query/refresh.h"

#include <assert.h>
#include <stdalign.h>

#define ARENA_BLOCK 896
/* Streams that need no identity are outside every user's limit. */
#define MOST_ANONYMOUS_STREAMS 1024
#define LARGEST_ANONYMOUS_REQUEST 8192

struct arena {
    struct arena *previous;
    size_t size, used;
    alignas(max_align_t) uint8_t bytes[];
};

struct owned {
    struct owned *previous;
    void *thing;
    GDestroyNotify destroy;
};

static GQueue streams;
static unsigned anonymous_streams;
static atomic_uint active;

struct method *const *methods(void)
{
    static struct method *all[64];
    static gsize listed;
    if (g_once_init_enter(&listed)) {
        size_t count = 0;
        for (const struct module *const *module = modules(); *module; module++)
            for (struct method *method = (*module)->methods; method && method->path; method++)
                all[count++] = method;
        assert(count < G_N_ELEMENTS(all));
        g_once_init_leave(&listed, 1);
    }
    return all;
}

struct method *method_find(const char *path)
{
    struct method *const *method = methods();
    while (*method && strcmp((*method)->path, path) != 0)
        method++;
    return *method;
}

static void *arena_alloc(void *context, size_t size)
{
    struct arena **top = context;
    struct arena *block = *top;
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!block || block->size - block->used < size) {
        size_t room = MAX(size, block ? MIN(block->size * 4, (size_t)1 << 20) : ARENA_BLOCK);
        block = g_malloc(sizeof *block + room);
        *block = (struct arena){*top, room, 0};
        *top = block;
    }
    block->used += size;
    return block->bytes + block->used - size;
}

static void arena_keep(void *context G_GNUC_UNUSED, void *memory G_GNUC_UNUSED)
{
}

static void arena_free(struct arena *block)
{
    for (struct arena *previous; block; block = previous) {
        previous = block->previous;
        g_free(block);
    }
}

void *call_alloc(struct call *call, size_t size)
{
    return memset(arena_alloc(&call->arena, size), 0, size);
}

void call_own(struct call *call, void *thing, GDestroyNotify destroy)
{
    struct owned *owned = call_alloc(call, sizeof *owned);
    *owned = (struct owned){call->owned, thing, destroy};
    call->owned = owned;
}

static ProtobufCMessage *unpack(const struct method *method, struct arena **arena,
                                struct span bytes)
{
    ProtobufCAllocator allocator = {arena_alloc, arena_keep, (void *)arena};
    return protobuf_c_message_unpack(method->request, &allocator, bytes.size, bytes.data);
}

static void release(void *context)
{
    struct call *call = context;
    if (call->running && call->method->closed) {
        refresh_cancel(call);
        call->method->closed(call);
    }
    access_release(call);
    for (const struct owned *owned = call->owned; owned; owned = owned->previous)
        owned->destroy(owned->thing);
    arena_free(call->arena);
    call->transport->release(call);
    active--;
}

static void count_ending(const struct call *call, enum call_status status)
{
    struct method_stats *stats = &call->method->stats;
    atomic_fetch_add_explicit(&stats->ended[status], 1, memory_order_relaxed);
    if (call->method->closed)
        return;
    uint64_t took = (uint64_t)(clock_now() - call->arrived);
    unsigned bucket = took < 16 ? 0 : g_bit_storage(took / 16);
    atomic_fetch_add_explicit(&stats->latency[MIN(bucket, LATENCY_BUCKETS - 1)], 1,
                              memory_order_relaxed);
    atomic_fetch_add_explicit(&stats->latency_sum, took, memory_order_relaxed);
}

static void end(struct call *call, enum call_status status, const char *text, GByteArray *reply)
{
    assert(!call->ended);
    call->ended = true;
    count_ending(call, status);
    call->transport->finish(call, status, text, reply);
    if (!call->method->closed) {
        release(call);
        return;
    }
    if (call->running) {
        g_queue_unlink(&streams, &call->link);
        anonymous_streams -= call->method->anonymous;
    }
    service_post(call->service, release, call);
}

void call_reply_packed(struct call *call, GByteArray *reply)
{
    end(call, CALL_OK, "", reply);
}

static GByteArray *packed(const ProtobufCMessage *message)
{
    GByteArray *bytes = g_byte_array_new();
    pack_fields(bytes, message);
    return bytes;
}

void call_reply(struct call *call, const ProtobufCMessage *reply)
{
    call_reply_packed(call, packed(reply));
}

void call_fail(struct call *call, enum call_status status, const char *format, ...)
{
    /* It may quote the request, and travels in a header. */
    char raw[1024];
    if (call->ended)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    end(call, status, text, NULL);
}

static void run(void *context)
{
    struct call *call = context;
    if (call->ended)
        return;
    if (call->abandoned) {
        call_fail(call, CALL_CANCELLED, "the client has gone");
    } else if (call->service->stopping) {
        call_fail(call, CALL_UNAVAILABLE, "the proxy is shutting down");
    } else if (call->method->closed && call->method->anonymous &&
               anonymous_streams >= MOST_ANONYMOUS_STREAMS) {
        call_fail(call, CALL_RESOURCE_EXHAUSTED,
                  "the limit of %d health and reflection streams is reached",
                  MOST_ANONYMOUS_STREAMS);
    } else {
        call->running = true;
        call->link.data = call;
        if (call->method->closed) {
            g_queue_push_tail_link(&streams, &call->link);
            anonymous_streams += call->method->anonymous;
        }
        call->method->run(call);
    }
}

static void on_admitted(struct call *call)
{
    if (call->method->any_thread || service_on_main_thread(call->service))
        run(call);
    else
        service_post(call->service, run, call);
}

/* Nobody's allowance pays for a request without a credential. Fails the call if it is too large. */
static bool fits(struct call *call, struct span request)
{
    if (!call->method->anonymous || request.size <= LARGEST_ANONYMOUS_REQUEST)
        return true;
    call_fail(call, CALL_RESOURCE_EXHAUSTED,
              "the limit of %d bytes in a request without a credential is reached",
              LARGEST_ANONYMOUS_REQUEST);
    return false;
}

void call_begin(struct call *call, struct span request)
{
    active++;
    atomic_fetch_add_explicit(&call->method->stats.started, 1, memory_order_relaxed);
    call->arrived = clock_now();
    call->request_size = request.size;
    if (!fits(call, request))
        return;
    call->request = unpack(call->method, &call->arena, request);
    if (!call->request)
        call_fail(call, CALL_INVALID_ARGUMENT, "the request is not a %s",
                  call->method->request->name);
    else if (call->method->anonymous || call->service->stopping)
        on_admitted(call);
    else
        access_admit(call, on_admitted);
}

void call_hung_up(struct call *call)
{
    call->abandoned = true;
    if (call->running && call->method->closed)
        call_fail(call, CALL_CANCELLED, "the client has gone");
}

void call_became_writable(struct call *call)
{
    if (!call->ended && call->method->writable)
        call->method->writable(call);
}

void call_received(struct call *call, struct span message)
{
    if (!fits(call, message))
        return;
    struct arena *arena = NULL;
    const ProtobufCMessage *unpacked = call->ended ? NULL : unpack(call->method, &arena, message);
    if (unpacked && call->running)
        call->method->received(call, unpacked);
    else
        call_fail(call, CALL_INVALID_ARGUMENT,
                  "a message is malformed, or came before the first was answered");
    arena_free(arena);
}

bool call_writable(struct call *call)
{
    return !call->ended && call->transport->writable(call);
}

void call_send_packed(struct call *call, GByteArray *message)
{
    if (call->ended)
        g_byte_array_unref(message);
    else
        call->transport->send(call, message);
}

void call_send(struct call *call, const ProtobufCMessage *message)
{
    call_send_packed(call, packed(message));
}

void calls_each_stream(void (*visit)(struct call *call, void *context), void *context)
{
    for (GList *link = streams.head, *next; link; link = next) {
        next = link->next;
        visit(link->data, context);
    }
}

unsigned calls_open_streams(void)
{
    return streams.length;
}

unsigned calls_active(void)
{
    return active;
}
