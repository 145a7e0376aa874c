#include "client/statusctl/output.h"

#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "client/statusctl/command.h"

#define MAX_COLUMNS 256
/* One long name must not push every other row's cells off the screen. */
#define MAX_PADDED_WIDTH 48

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

static char *format_with(const char *format, va_list arguments)
{
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = format_with(format, arguments);
    va_end(arguments);
    put_text(stdout, line, SIZE_MAX);
    putchar('\n');
    free(line);
}

void print_json(const void *message)
{
    struct json out = {0};
    json_message(&out, message, NULL);
    json_raw(&out, "\n");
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

struct table {
    struct strings cells; /* the headings come first */
    size_t columns;
    bool right[MAX_COLUMNS];
};

struct table *table_new(const char *headings)
{
    struct table *table = must(calloc(1, sizeof *table));
    for (const char *at = headings; table->columns < MAX_COLUMNS; at++) {
        table->right[table->columns++] = *at == '>';
        at += *at == '>';
        size_t length = strcspn(at, "\t");
        strings_add(&table->cells, must(strndup(at, length)));
        if (!*(at += length))
            break;
    }
    return table;
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = strcmp(format, "%s") == 0 ? must(strdup(va_arg(arguments, const char *)))
                                           : format_with(format, arguments);
    va_end(arguments);
    strings_add(&table->cells, text);
}

static const char *cell_text(const struct table *table, size_t index)
{
    const char *text = table->cells.items[index];
    return *text || index < table->columns ? text : "-";
}

static void pad(size_t from, size_t to)
{
    for (; from < to; from++)
        putchar_unlocked(' ');
}

static void print_from(struct table *table, size_t first)
{
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = first; i < table->cells.count; i++) {
        size_t width = put_text(NULL, cell_text(table, i), MAX_PADDED_WIDTH);
        if (width > widths[i % table->columns])
            widths[i % table->columns] = width;
    }
    for (size_t i = first; i < table->cells.count; i++) {
        size_t column = i % table->columns;
        const char *text = cell_text(table, i);
        if (table->right[column])
            pad(put_text(NULL, text, SIZE_MAX), widths[column]);
        size_t width = put_text(stdout, text, SIZE_MAX);
        if (column + 1 == table->columns) {
            putchar_unlocked('\n');
            continue;
        }
        if (!table->right[column])
            pad(width, widths[column]);
        pad(0, 2);
    }
    for (size_t i = 0; i < table->cells.count; i++)
        free(table->cells.items[i]);
    free(table->cells.items);
    free(table);
}

void table_print(struct table *table)
{
    print_from(table, 0);
}

void table_print_rows(struct table *table)
{
    print_from(table, table->columns);
}
