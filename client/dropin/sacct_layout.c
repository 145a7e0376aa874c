/* sacct's --format, and the lines that it describes. */
#include "client/dropin/sacct.h"

#include "client/dropin/output.h"

#include <stdlib.h>
#include <string.h>

#define MOST_COLUMNS 1000
#define WIDEST_COLUMN 10000

struct column {
    const struct sacct_field *field;
    int width;       /* negative for left-justified */
    int given_width; /* after %, else 0 */
};

struct sacct_report {
    const struct sacct_options *options;
    struct column *columns;
    size_t count;
};

struct sacct_report *sacct_report_new(const struct sacct_options *options)
{
    const struct words *format = &options->format;
    if (format->count > MOST_COLUMNS)
        dropin_pass_on("there are more than %d fields", MOST_COLUMNS);
    struct sacct_report *report = dropin_alloc(1, sizeof *report);
    report->options = options;
    report->count = format->count;
    report->columns = dropin_alloc(format->count, sizeof *report->columns);
    for (size_t i = 0; i < format->count; i++) {
        const char *word = format->items[i];
        size_t length = strcspn(word, "%");
        struct column *column = &report->columns[i];
        column->field = sacct_field_named(word, length);
        if (!column->field)
            dropin_pass_on("the field \"%s\" is not served", word);
        if (!word[length])
            continue;
        char *rest;
        long width = strtol(word + length + 1, &rest, 10);
        if (*rest || width == 0 || width < -WIDEST_COLUMN || width > WIDEST_COLUMN)
            dropin_pass_on("the width in \"%s\" is not served", word);
        column->given_width = (int)width;
    }
    return report;
}

/* A field that is listed more than once has the last width that it was given, everywhere. */
void sacct_settle_widths(struct sacct_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        struct column *column = &report->columns[i];
        column->width = sacct_field_width(column->field);
        for (size_t j = 0; j < report->count; j++) {
            if (report->columns[j].field == column->field && report->columns[j].given_width)
                column->width = report->columns[j].given_width;
        }
    }
}

static void end_cell(const struct sacct_report *report, size_t index)
{
    const struct sacct_options *options = report->options;
    bool is_last = index + 1 == report->count;
    if (options->layout == SACCT_COLUMNS)
        out_char(' ');
    else if (!is_last || options->layout == SACCT_TERMINATED)
        out_text(options->delimiter);
    if (is_last)
        out_char('\n');
}

void sacct_print_header(const struct sacct_report *report)
{
    bool in_columns = report->options->layout == SACCT_COLUMNS;
    for (size_t i = 0; i < report->count; i++) {
        const struct column *column = &report->columns[i];
        out_column(column->field->name, in_columns ? abs(column->width) : 0, column->width > 0);
        end_cell(report, i);
    }
    for (size_t i = 0; i < report->count && in_columns; i++) {
        for (int dashes = abs(report->columns[i].width); dashes > 0; dashes--)
            out_char('-');
        end_cell(report, i);
    }
}

static void print_value(const struct sacct_report *report, const struct column *column,
                        const char *value)
{
    size_t width = abs(column->width);
    bool overflows = strlen(value) > width;
    if (overflows && column->field->overflow == SACCT_DATE)
        dropin_pass_on("a time is wider than its column");
    if (report->options->layout != SACCT_COLUMNS ||
        (overflows && column->field->overflow == SACCT_SPILL)) {
        out_text(value);
    } else if (overflows) {
        out_bytes(value, width - 1);
        out_char('+');
    } else {
        out_column(value, width, column->width > 0);
    }
}

void sacct_print_line(const struct sacct_report *report, const struct sacct_line *line)
{
    for (size_t i = 0; i < report->count; i++) {
        const struct sacct_field *field = report->columns[i].field;
        const char *value = line->step && field->job_only ? "" : field->value(line);
        if (line->job->text_repaired && strstr(value, "\xef\xbf\xbd"))
            dropin_pass_on("a job has text that is not UTF-8");
        print_value(report, &report->columns[i], value);
        end_cell(report, i);
    }
}
