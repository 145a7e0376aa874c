#include "client/statusctl/output.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "client/statusctl/command.h"

/* The size of the character at `text`; `*width` is -1 if it must not be shown. */
static size_t measure(const char *text, int *width)
{
    if ((unsigned char)*text < 0x80) {
        *width = *text >= ' ' && *text != 0x7f ? 1 : -1;
        return 1;
    }
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    wchar_t c = 0;
    size_t size = mbrtowc(&c, text, strnlen(text, 4), &(mbstate_t){0});
    bool reorders = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    *width = size > 4 || reorders ? -1 : wcwidth(c);
    uselocale(previous);
    return size > 4 ? 1 : size;
}

size_t put_text(FILE *file, const char *text, size_t columns)
{
    bool is_cut = columns && strlen(text) > columns && put_text(NULL, text, SIZE_MAX) > columns;
    size_t used = 0;
    while (*text) {
        int width;
        size_t size = measure(text, &width);
        if (used + (size_t)abs(width) > columns - is_cut)
            break;
        for (size_t i = 0; file && i < (width < 0 ? 1 : size); i++)
            putc_unlocked(width < 0 ? '?' : text[i], file);
        used += (size_t)abs(width);
        text += size;
    }
    if (file && is_cut)
        putc_unlocked('~', file);
    return used + is_cut;
}

char *format_text_with(const char *format, va_list arguments)
{
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_with(format, arguments);
    va_end(arguments);
    return text;
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = format_text_with(format, arguments);
    va_end(arguments);
    put_text(stdout, line, SIZE_MAX);
    putchar('\n');
    free(line);
}

void print_json(const void *message)
{
    struct strbuf out = {0};
    pbjson_message(&out, message, NULL);
    strbuf_add(&out, "\n");
    fwrite(out.data, 1, out.size, stdout);
    free(out.data);
}

struct short_text format_duration(int64_t seconds)
{
    struct short_text out;
    uint64_t all = seconds > 0 ? (uint64_t)seconds : 0;
    unsigned days = (unsigned)(all / 86400), hours = all / 3600 % 24, minutes = all / 60 % 60;
    unsigned rest = all % 60;
    if (days)
        snprintf(out.text, sizeof out.text, "%u-%02u:%02u:%02u", days, hours, minutes, rest);
    else if (hours)
        snprintf(out.text, sizeof out.text, "%u:%02u:%02u", hours, minutes, rest);
    else
        snprintf(out.text, sizeof out.text, "%u:%02u", minutes, rest);
    return out;
}

struct short_text format_elapsed(int64_t start_time, int64_t end_time)
{
    if (!start_time)
        return (struct short_text){"-"};
    return format_duration((end_time ? end_time : time(NULL)) - start_time);
}

struct short_text format_time(int64_t unix_time)
{
    struct short_text out = {"-"};
    struct tm local;
    if (unix_time && localtime_r(&(time_t){unix_time}, &local))
        strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &local);
    return out;
}

struct short_text format_bytes(uint64_t bytes)
{
    struct short_text out;
    const char *unit = "BKMGTPE";
    double amount = (double)bytes;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    snprintf(out.text, sizeof out.text, "%.*f%c", amount < 10 && *unit != 'B', amount, *unit);
    return out;
}
