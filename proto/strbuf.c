#include "proto/strbuf.h"

#include <stdlib.h>

void strbuf_grow(struct strbuf *out, size_t more)
{
    out->capacity = (out->size + more) * 2 + 1024;
    char *data = realloc(out->data, out->capacity);
    if (!data)
        abort();
    out->data = data;
}

void strbuf_add(struct strbuf *out, const char *text)
{
    strbuf_add_bytes(out, text, strlen(text));
}

void strbuf_add_unsigned(struct strbuf *out, uint64_t number)
{
    const char *end = decimal_write(strbuf_reserve(out, DECIMAL_DIGITS_MAX), number);
    out->size = (size_t)(end - out->data);
}

void strbuf_add_integer(struct strbuf *out, int64_t number)
{
    if (number < 0)
        strbuf_add_char(out, '-');
    strbuf_add_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

const char *strbuf_text(struct strbuf *out)
{
    *strbuf_reserve(out, 0) = '\0';
    return out->data;
}
