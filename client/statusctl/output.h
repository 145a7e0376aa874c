/* Text for people and JSON for programs, on standard output. */
#ifndef STATUSCTL_OUTPUT_H
#define STATUSCTL_OUTPUT_H

#include <stdio.h>

#include "proto/json.h"

/* Writes other people's text, with `?` for each control character and invalid byte. It takes at
 * most `columns` columns, ending in `~` if cut; returns how many. A NULL `file` only measures. */
size_t put_text(FILE *file, const char *text, size_t columns);

/* printf() and a newline, with all of the line passed through put_text(). */
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);

/* One message as a line of JSON. */
void print_json(const void *message);

/* Returned by value, for use as an argument: format_duration(90).text */
struct short_text {
    char text[32];
};
struct short_text format_duration(int64_t seconds); /* 1:30, 2:01:30, 3-02:01:30 */
struct short_text format_time(int64_t unix_time);   /* 2027-01-02T10:00:00 local; `-` for 0 */
struct short_text format_bytes(uint64_t bytes);     /* 1.5G */

/* Aligned columns of terminal-safe cells. */
struct table;

/* `headings` are separated by tabs; one that starts with `>` is aligned right. */
struct table *table_new(const char *headings);

/* Fills the next cell, row by row. An empty one shows as `-`. */
__attribute__((format(printf, 2, 3))) void table_cell(struct table *table, const char *format, ...);

/* Prints the table and frees it. */
void table_print(struct table *table);

/* The same, without the headings. */
void table_print_rows(struct table *table);

#endif
