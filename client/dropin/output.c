#include "client/dropin/output.h"

#include "client/dropin/dropin.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static char *buffer;
static size_t used, room;

/* Returns where `length` more bytes go, and counts them as written. A NUL fits after them. */
static char *extend(size_t length)
{
    if (room - used <= length) {
        room = 2 * (used + length) + BUFSIZ;
        buffer = dropin_resize(buffer, room, 1);
    }
    used += length;
    return buffer + used - length;
}

void out_bytes(const char *bytes, size_t length)
{
    memcpy(extend(length), bytes, length);
}

void out_text(const char *text)
{
    out_bytes(text, strlen(text));
}

void out_char(char c)
{
    *extend(1) = c;
}

void out_printf(const char *format, ...)
{
    char *end = extend(0);
    va_list values;

    va_start(values, format);
    size_t length = (size_t)vsnprintf(end, room - used, format, values);
    va_end(values);
    if (length < room - used) {
        used += length;
        return;
    }
    va_start(values, format);
    vsnprintf(extend(length), length + 1, format, values);
    va_end(values);
}

void out_column(const char *text, size_t width, bool right_justify)
{
    if (width == 0) {
        out_text(text);
        return;
    }
    size_t length = strnlen(text, width);
    char *column = memset(extend(width), ' ', width);
    memcpy(right_justify ? column + width - length : column, text, length);
}

size_t out_length(void)
{
    return used;
}

const char *out_retract(size_t start)
{
    used = start;
    return extend(0);
}

bool out_flush(void)
{
    return used == 0 || (fwrite(buffer, 1, used, stdout) == used && fflush(stdout) == 0);
}
