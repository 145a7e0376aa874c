#include "cache/pack.h"

/* Most nested messages need two bytes for their length; the others are moved to fit. */
#define USUAL_LENGTH_SIZE 2

uint8_t *pack_reserve(GByteArray *out, size_t size)
{
    guint used = out->len;
    g_byte_array_set_size(out, used + (guint)size);
    return out->data + used;
}

void pack_commit(GByteArray *out, const uint8_t *end)
{
    out->len = (guint)(end - out->data);
}

void pack_number(GByteArray *out, uint32_t field, uint64_t value)
{
    pack_commit(out, put_head(pack_reserve(out, PACK_HEAD_MAX), field, WIRE_VARINT, value));
}

void pack_bytes(GByteArray *out, uint32_t field, struct span bytes)
{
    pack_commit(out, put_bytes(pack_reserve(out, PACK_HEAD_MAX + bytes.size), field, bytes));
}

void pack_fields(GByteArray *out, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    if (size)
        protobuf_c_message_pack(message, pack_reserve(out, size));
}

void pack_message(GByteArray *out, uint32_t field, const ProtobufCMessage *message)
{
    size_t opened = pack_open(out, field);
    pack_fields(out, message);
    pack_close(out, opened);
}

size_t pack_open(GByteArray *out, uint32_t field)
{
    uint8_t *at = put_varint(pack_reserve(out, PACK_HEAD_MAX), (uint64_t)field << 3 | WIRE_BYTES);
    pack_commit(out, at + USUAL_LENGTH_SIZE);
    return out->len;
}

void pack_close(GByteArray *out, size_t opened)
{
    size_t size = out->len - opened;
    size_t head = opened - USUAL_LENGTH_SIZE;
    size_t length_size = varint_size(size);
    if (length_size != USUAL_LENGTH_SIZE) {
        pack_reserve(out, PACK_HEAD_MAX);
        memmove(out->data + head + length_size, out->data + opened, size);
        pack_commit(out, out->data + head + length_size + size);
    }
    put_varint(out->data + head, size);
}
