/* Writes protobuf fields, so that replies can be put together from bytes packed earlier. */
#ifndef SLURM_STATUS_PACK_H
#define SLURM_STATUS_PACK_H

#include "proto/pb.h"
#include "proto/wire.h"

#include <glib.h>
#include <string.h>

/* The most that a tag and a length or number can take. */
#define PACK_HEAD_MAX 15

static inline size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* The put_ functions write to room that the caller has made, and return the end. */
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline uint8_t *put_head(uint8_t *at, uint32_t field, enum wire_type type, uint64_t value)
{
    return put_varint(put_varint(at, (uint64_t)field << 3 | type), value);
}

static inline uint8_t *put_bytes(uint8_t *at, uint32_t field, struct span bytes)
{
    at = put_head(at, field, WIRE_BYTES, bytes.size);
    return bytes.size ? mempcpy(at, bytes.data, bytes.size) : at;
}

static inline struct span span_of_text(const char *text)
{
    return (struct span){(const uint8_t *)text, strlen(text)};
}

static inline struct span span_of_array(const GByteArray *array)
{
    return (struct span){array->data, array->len};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Makes room for up to `size` more bytes. pack_commit() then says where they end. */
uint8_t *pack_reserve(GByteArray *out, size_t size);
void pack_commit(GByteArray *out, const uint8_t *end);

void pack_number(GByteArray *out, uint32_t field, uint64_t value);
void pack_bytes(GByteArray *out, uint32_t field, struct span bytes);

/* Appends a message's fields; or the message as one field. */
void pack_fields(GByteArray *out, const ProtobufCMessage *message);
void pack_message(GByteArray *out, uint32_t field, const ProtobufCMessage *message);

/* What is appended between these two becomes one field. */
size_t pack_open(GByteArray *out, uint32_t field);
void pack_close(GByteArray *out, size_t opened);

#endif
