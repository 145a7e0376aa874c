/* squeue's -o and -O formats, and the lines that they describe. */
#include "client/dropin/format.h"
#include "client/dropin/output.h"
#include "client/dropin/squeue.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_WIDTH 20
#define WIDTH_MAX 65536

struct placed_column {
    const struct column *column; /* NULL prints the suffix alone */
    size_t value_offset, width;
    bool right_justify;
    const char *suffix;
};

static const struct squeue_options *options;
static struct placed_column *layout;
static size_t column_count;

static void place(struct placed_column placed)
{
    const struct column *column = placed.column;

    if (column && column->since > dropin_release())
        dropin_pass_on("the column %s is not known for this release", column->title);
    if (column && options->only_state && (!column->letter || !strchr("itT", column->letter)))
        dropin_pass_on("--only-job-state is given with the column %s", column->title);
    if (column && *column->fields) {
        const char *first =
            dropin_format("%.*s", (int)strcspn(column->fields, ","), column->fields);

        placed.value_offset =
            protobuf_c_message_descriptor_get_field_by_name(&PB_FN(job__descriptor), first)->offset;
        job_list_need(column->fields);
    }
    layout = dropin_resize(layout, column_count + 1, sizeof *layout);
    layout[column_count++] = placed;
}

/* Reads [.][width], and returns what follows. */
static char *read_width(char *text, struct placed_column *placed)
{
    placed->right_justify = *text == '.';
    text += placed->right_justify;
    placed->width = isdigit((unsigned char)*text) ? strtoul(text, &text, 10) : 0;
    if (placed->width > WIDTH_MAX)
        dropin_pass_on("a column is wider than %d", WIDTH_MAX);
    return text;
}

static void plan_all_letters(void)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    int release = dropin_release();

    for (const char *letter = letters; *letter; letter++) {
        const struct column *column = column_with_letter(*letter);

        if (*letter == 's' && release == SLURM_RELEASE(24, 11))
            continue;
        if (*letter == 's' && release == SLURM_RELEASE(22, 5))
            column = NULL;
        place((struct placed_column){.column = column, .suffix = letter[1] ? "|" : ""});
    }
}

static void plan_short_format(const char *format)
{
    char *rest = dropin_format("%s", format);

    if (strcmp(format, "%all") == 0) {
        plan_all_letters();
        return;
    }
    place((struct placed_column){.suffix = strsep(&rest, "%")});
    if (!rest || strcasestr(format, "%all"))
        dropin_pass_on("the format `%s` is not served", format);
    for (char *field; (field = strsep(&rest, "%"));) {
        struct placed_column placed;
        const char *letter = read_width(field, &placed);

        placed.column = *letter ? column_with_letter(*letter) : NULL;
        if (!placed.column)
            dropin_pass_on("the field `%%%s` is not served", field);
        placed.suffix = letter + 1;
        place(placed);
    }
}

static void plan_long_format(const char *format)
{
    struct words fields = {0};

    words_split(&fields, format);
    if (fields.count == 0)
        dropin_pass_on("the format is empty");
    for (size_t i = 0; i < fields.count; i++) {
        struct placed_column placed = {.width = DEFAULT_WIDTH, .suffix = ""};
        char *size = fields.items[i];
        const char *name = strsep(&size, ":");

        if (size) {
            placed.suffix = read_width(size, &placed);
            if (*placed.suffix && strchr("+- \t\n\v\f\r", *placed.suffix) &&
                strpbrk(placed.suffix, "0123456789"))
                dropin_pass_on("the width of `%s` is unusual", name);
        }
        placed.column = column_named(name);
        if (!placed.column)
            dropin_pass_on("the field `%s` is not served", name);
        /* Open OnDemand asks for this of every release, and 22.05 goes on without it. */
        if (placed.column->letter == 'x' && dropin_release() < SLURM_RELEASE(24, 11)) {
            dropin_need_tested_release("ExcNodes");
            dropin_warn(
                dropin_format("squeue: error: Invalid job format specification: %s\n", name));
            placed.column = NULL;
        }
        place(placed);
    }
}

void squeue_plan_layout(const struct squeue_options *chosen)
{
    options = chosen;
    column_count = 0;
    if (options->long_format)
        plan_long_format(options->long_format);
    else
        plan_short_format(options->short_format);
}

static void print_cell(const struct placed_column *placed, const char *text, bool may_overflow)
{
    /* glibc prints a null pointer as nothing where its word would not fit a precision. */
    if (!text) {
        bool fits = placed->right_justify || !placed->width || placed->width >= strlen("(null)");
        text = fits ? "(null)" : "";
    }
    bool overflows = may_overflow && placed->right_justify && strlen(text) > placed->width;
    out_column(text, overflows ? 0 : placed->width, placed->right_justify);
}

void squeue_print_header(void)
{
    for (const struct placed_column *placed = layout; placed < layout + column_count; placed++) {
        const struct column *column = placed->column;

        if (column)
            print_cell(placed, column->title, column->letter && strchr("NRY", column->letter));
        out_text(placed->suffix);
    }
    out_char('\n');
}

void squeue_print_job(const struct listed_job *row)
{
    struct cell_source source = {.row = row, .job = row->job, .options = options};
    char cell[CELL_SIZE];

    for (const struct placed_column *placed = layout; placed < layout + column_count; placed++) {
        if (placed->column) {
            source.value = (const char *)row->job + placed->value_offset;
            source.may_overflow = false;
            const char *text = placed->column->text(cell, &source);
            print_cell(placed, text, source.may_overflow);
        }
        out_text(placed->suffix);
    }
    out_char('\n');
}
