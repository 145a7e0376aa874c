/* Text that grows at its end. Running out of memory aborts. */
#ifndef SLURM_STATUS_STRBUF_H
#define SLURM_STATUS_STRBUF_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Not NUL-terminated. Start with {0}, set `size` to 0 to reuse it, and free() `data`. */
struct strbuf {
    char *data;
    size_t size, capacity;
};

void strbuf_grow(struct strbuf *out, size_t more);

/* Returns the end of the text, where `more` bytes and a NUL now fit. `size` does not change. */
static inline char *strbuf_reserve(struct strbuf *out, size_t more)
{
    if (!out->data || out->capacity - out->size <= more)
        strbuf_grow(out, more);
    return out->data + out->size;
}

static inline void strbuf_add_bytes(struct strbuf *out, const char *bytes, size_t size)
{
    memcpy(strbuf_reserve(out, size), bytes, size);
    out->size += size;
}

static inline void strbuf_add_char(struct strbuf *out, char c)
{
    strbuf_add_bytes(out, &c, 1);
}

void strbuf_add(struct strbuf *out, const char *text);
void strbuf_add_unsigned(struct strbuf *out, uint64_t number);
void strbuf_add_integer(struct strbuf *out, int64_t number);

/* The text with a NUL after it. Valid until the next change. */
const char *strbuf_text(struct strbuf *out);

#define DECIMAL_DIGITS_MAX 20

/* Writes `number` and a NUL at `at`, far faster than printf. Returns where the NUL is. */
static inline char *decimal_write(char *at, uint64_t number)
{
    char digits[DECIMAL_DIGITS_MAX];
    size_t first = sizeof digits;
    do
        digits[--first] = (char)('0' + number % 10);
    while (number /= 10);
    at = mempcpy(at, digits + first, sizeof digits - first);
    *at = '\0';
    return at;
}

#endif
