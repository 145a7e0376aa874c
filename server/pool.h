/* Memory for a message that is built piece by piece, and freed all at once. Needs GLib. */
#ifndef SLURM_STATUS_POOL_H
#define SLURM_STATUS_POOL_H

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <string.h>

/* A pool is an array of its blocks: free it with g_ptr_array_unref(). */
static inline GPtrArray *pool_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

/* Hands a block from g_malloc() to the pool, and returns it. */
static inline void *pool_keep(GPtrArray *pool, void *block)
{
    g_ptr_array_add(pool, block);
    return block;
}

#define POOL_ARRAY(pool, type, count) ((type *)pool_keep(pool, g_new0(type, count)))
#define POOL_PRINTF(pool, ...) ((char *)pool_keep(pool, g_strdup_printf(__VA_ARGS__)))

static inline void *pool_message(GPtrArray *pool, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = pool_keep(pool, g_malloc(descriptor->sizeof_message));
    protobuf_c_message_init(descriptor, message);
    return message;
}

/* `items`, or a larger copy, with room for one more. Its size is always a power of two. */
static inline void *pool_grow(GPtrArray *pool, void *items, size_t count, size_t item_size)
{
    if (count & (count - 1))
        return items;
    void *larger = pool_keep(pool, g_malloc_n(count ? 2 * count : 1, item_size));
    return count ? memcpy(larger, items, count * item_size) : larger;
}

/* Appends to a repeated field that nothing else has filled. Yields `item`. */
#define POOL_APPEND(pool, message, field, item)                                                    \
    ((message)->field =                                                                            \
         pool_grow(pool, (message)->field, (message)->n_##field, sizeof *(message)->field),        \
     (message)->field[(message)->n_##field++] = (item))

#endif
