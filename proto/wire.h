/* Reads protobuf fields in place, for paths where unpacking a whole message costs too much. */
#ifndef SLURM_STATUS_WIRE_H
#define SLURM_STATUS_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

/* Bytes that something else owns. */
struct span {
    const uint8_t *data;
    size_t size;
};

struct wire_field {
    uint32_t number;
    uint64_t value;    /* of a varint, else 0 */
    struct span bytes; /* of any other type, else empty */
    struct span whole; /* the field with its tag */
};

static inline bool wire_take_varint(struct span *rest, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < rest->size && i < 10; i++) {
        sum |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
        if (rest->data[i] < 0x80) {
            rest->data += i + 1;
            rest->size -= i + 1;
            *value = sum;
            return true;
        }
    }
    return false;
}

/* Takes the next field off `rest`. False at the end, or at malformed input, which stays in it. */
static inline bool wire_next(struct span *rest, struct wire_field *field)
{
    struct span at = *rest;
    uint64_t tag;
    uint64_t length = 0;
    if (!wire_take_varint(&at, &tag))
        return false;
    field->value = 0;
    switch (tag & 7) {
    case WIRE_VARINT:
        if (!wire_take_varint(&at, &field->value))
            return false;
        break;
    case WIRE_BYTES:
        if (!wire_take_varint(&at, &length))
            return false;
        break;
    case WIRE_FIXED64:
        length = 8;
        break;
    case WIRE_FIXED32:
        length = 4;
        break;
    default:
        return false;
    }
    if (length > at.size)
        return false;
    field->number = (uint32_t)(tag >> 3);
    field->bytes = (struct span){at.data, length};
    field->whole = (struct span){rest->data, (size_t)(at.data - rest->data) + length};
    *rest = (struct span){at.data + length, at.size - length};
    return true;
}

#endif
