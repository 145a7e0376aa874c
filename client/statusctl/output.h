/* Text for people and JSON for programs, on standard output. */
#ifndef STATUSCTL_OUTPUT_H
#define STATUSCTL_OUTPUT_H

#include <stdarg.h>
#include <stdio.h>

#include "proto/json.h"

/* Writes other people's text, with `?` for each control character and invalid byte. It takes at
 * most `columns` columns, ending in `~` if cut; returns how many. A NULL `file` only measures. */
size_t put_text(FILE *file, const char *text, size_t columns);

/* sprintf() into a new string, to be given to free(). */
__attribute__((format(printf, 1, 2), returns_nonnull)) char *format_text(const char *format, ...);
__attribute__((format(printf, 1, 0))) char *format_text_with(const char *format, va_list arguments);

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

/* How long a job has run, given its times; `-` before it starts. */
struct short_text format_elapsed(int64_t start_time, int64_t end_time);

#endif
