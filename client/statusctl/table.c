#include "client/statusctl/table.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "client/statusctl/command.h"
#include "client/statusctl/output.h"

#define MAX_COLUMNS 256
/* One long name must not push every other row's cells off the screen. */
#define MAX_PADDED_WIDTH 48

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
                                           : format_text_with(format, arguments);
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
