#include "client/dropin/output.h"

#include "proto/strbuf.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct strbuf held;

void out_bytes(const char *bytes, size_t length)
{
    strbuf_add_bytes(&held, bytes, length);
}

void out_text(const char *text)
{
    strbuf_add_bytes(&held, text, strlen(text));
}

void out_char(char c)
{
    strbuf_add_char(&held, c);
}

void out_printf(const char *format, ...)
{
    char *end = strbuf_reserve(&held, 0);
    size_t room = held.capacity - held.size;
    va_list values;

    va_start(values, format);
    size_t length = (size_t)vsnprintf(end, room, format, values);
    va_end(values);
    if (length >= room) {
        va_start(values, format);
        vsnprintf(strbuf_reserve(&held, length), length + 1, format, values);
        va_end(values);
    }
    held.size += length;
}

void out_column(const char *text, size_t width, bool right_justify)
{
    if (width == 0) {
        out_text(text);
        return;
    }
    size_t length = strnlen(text, width);
    char *column = memset(strbuf_reserve(&held, width), ' ', width);
    held.size += width;
    memcpy(right_justify ? column + width - length : column, text, length);
}

size_t out_length(void)
{
    return held.size;
}

const char *out_retract(size_t start)
{
    held.size = start;
    return strbuf_reserve(&held, 0);
}

bool out_flush(void)
{
    return held.size == 0 || (fwrite(held.data, held.size, 1, stdout) == 1 && fflush(stdout) == 0);
}
