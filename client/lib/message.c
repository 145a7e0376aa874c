/* Unpacks a message into a few large blocks: a list has tens of thousands of small strings. */
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/client.h"

struct block {
    struct block *next;
    size_t used, size;
    alignas(uint64_t) char data[];
};

struct unpacked {
    struct block *blocks;
    size_t block_size;
    alignas(uint64_t) char message[];
};

static void *allocate(void *context, size_t size)
{
    struct unpacked *owner = context;
    struct block *block = owner->blocks;
    size = (size + alignof(uint64_t) - 1) & -alignof(uint64_t);
    if (!block || block->size - block->used < size) {
        block = malloc(sizeof *block + size + owner->block_size);
        if (!block)
            return NULL;
        *block = (struct block){.next = owner->blocks, .size = size + owner->block_size};
        owner->blocks = block;
    }
    block->used += size;
    return block->data + block->used - size;
}

/* protobuf-c frees its scratch space soon after taking it; the blocks go all at once. */
static void keep(void *context, void *pointer)
{
    (void)context;
    (void)pointer;
}

void *ss_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *data, size_t size)
{
    struct unpacked *owner = malloc(sizeof *owner + type->sizeof_message);
    if (!owner)
        return NULL;
    *owner = (struct unpacked){.block_size = size * 4 + 1024};
    ProtobufCAllocator allocator = {allocate, keep, owner};
    const ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, data);
    if (!message) {
        ss_free(owner->message);
        return NULL;
    }
    return memcpy(owner->message, message, type->sizeof_message);
}

void ss_free(void *message)
{
    if (!message)
        return;
    struct unpacked *owner = (void *)((char *)message - offsetof(struct unpacked, message));
    for (struct block *block = owner->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(owner);
}
