/* sacct, answered from the proxy. */
#include "client/dropin/sacct.h"

#include "client/dropin/format.h"
#include "client/dropin/job_list.h"
#include "client/dropin/output.h"
#include "proto/job_id.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MOST_COLUMNS 1000
#define WIDEST_COLUMN 10000

struct column {
    const struct sacct_field *field;
    int width;       /* negative for left-justified */
    int given_width; /* after %, else 0 */
};

struct report {
    struct sacct_options options;
    struct column *columns;
    size_t count;
};

static void read_columns(struct report *report)
{
    const struct words *format = &report->options.format;
    if (format->count > MOST_COLUMNS)
        dropin_pass_on("there are more than %d fields", MOST_COLUMNS);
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
}

/* A field that is listed more than once has the last width that it was given, everywhere. */
static void settle_widths(struct report *report)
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

static void end_cell(const struct report *report, size_t index)
{
    const struct sacct_options *options = &report->options;
    bool is_last = index + 1 == report->count;
    if (options->layout == SACCT_COLUMNS)
        out_char(' ');
    else if (!is_last || options->layout == SACCT_TERMINATED)
        out_text(options->delimiter);
    if (is_last)
        out_char('\n');
}

static void print_header(const struct report *report)
{
    bool in_columns = report->options.layout == SACCT_COLUMNS;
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

static void print_value(const struct report *report, const struct column *column, const char *value)
{
    size_t width = abs(column->width);
    bool overflows = strlen(value) > width;
    if (overflows && column->field->overflow == SACCT_DATE)
        dropin_pass_on("a time is wider than its column");
    if (report->options.layout != SACCT_COLUMNS ||
        (overflows && column->field->overflow == SACCT_SPILL)) {
        out_text(value);
    } else if (overflows) {
        out_bytes(value, width - 1);
        out_char('+');
    } else {
        out_column(value, width, column->width > 0);
    }
}

static void print_line(const struct report *report, const struct sacct_line *line)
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

/* With --jobs=ID.STEP, only those steps are shown, and not their job. */
static bool is_chosen_step(const struct sacct_options *options, const struct sacct_line *line)
{
    const PB(AccountedJob) *job = line->job;
    if (job->kind == PB_ENUM(JOB_KIND, HET_COMPONENT))
        dropin_pass_on("steps of a heterogeneous job are named");
    for (size_t i = 0; i < options->steps.count; i++) {
        struct job_ref ref;
        job_ref_parse(options->request.ids[i], &ref);
        if (ref.form == JOB_REF_WHOLE && ref.id == job->parent_id)
            dropin_pass_on("steps of a whole array are named");
        bool is_its_job = ref.form == JOB_REF_WHOLE
                              ? ref.id == job->job_id
                              : ref.id == job->parent_id && ref.index == job->index;
        if (is_its_job && line->step && strcmp(options->steps.items[i], line->step->step) == 0)
            return true;
    }
    return false;
}

static void print_job(const struct report *report, const PB(AccountedJob) *job, int64_t now)
{
    const struct sacct_options *options = &report->options;
    char cell[CELL_SIZE];
    struct sacct_line line = {.options = options, .job = job, .now = now, .cell = cell};
    bool shows_all = !options->steps.count || !options->request.with_steps;
    if (shows_all || is_chosen_step(options, &line))
        print_line(report, &line);
    for (size_t i = 0; i < job->n_steps; i++) {
        line.step = job->steps[i];
        if (shows_all || is_chosen_step(options, &line))
            print_line(report, &line);
    }
}

static bool is_in_array(const PB(AccountedJob) *job)
{
    return job->kind == PB_ENUM(JOB_KIND, ARRAY_TASK) ||
           job->kind == PB_ENUM(JOB_KIND, ARRAY_RANGE);
}

static int64_t task_rank(const PB(AccountedJob) *job)
{
    return job->kind == PB_ENUM(JOB_KIND, ARRAY_TASK) ? job->index : UINT32_MAX;
}

/* By submission; within one second, ordinary jobs and then arrays, each with its range last. */
static int compare_jobs(const void *left, const void *right)
{
    const PB(AccountedJob) *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(a->submit_time, b->submit_time);
    if (!order)
        order = COMPARE(is_in_array(a) ? a->parent_id : 0, is_in_array(b) ? b->parent_id : 0);
    if (!order)
        order = COMPARE(task_rank(a), task_rank(b));
    return order ? order : COMPARE(a->job_id, b->job_id);
}

static bool has_number(const PB(GetAccountingResponse) *reply, uint32_t number)
{
    for (size_t i = 0; i < reply->n_jobs; i++) {
        if (reply->jobs[i]->job_id == number || reply->jobs[i]->parent_id == number)
            return true;
    }
    return false;
}

/* For an answer that vouches only for the caller's jobs. */
static void check_own_jobs(const PB(GetAccountingRequest) *request,
                           const PB(GetAccountingResponse) *reply)
{
    if (request->n_users == 1 && strtoul(request->users[0], NULL, 10) == getuid())
        return;
    bool all_found = request->n_ids > 0;
    for (size_t i = 0; i < request->n_ids && all_found; i++)
        all_found = has_number(reply, strtoul(request->ids[i], NULL, 10));
    if (!all_found)
        dropin_pass_on("the proxy may lack other users' jobs");
}

int main(int argc, char **argv)
{
    dropin_begin("sacct", argc, argv);
    struct report report;
    struct sacct_options *options = &report.options;
    sacct_read_options(options, argc, argv);
    read_columns(&report);

    const struct dropin_cluster *cluster = dropin_connect(options->clusters);
    if (!cluster->has_accounting)
        dropin_pass_on("the cluster keeps no accounting");
    settle_widths(&report);

    const char *outage;
    PB(GetAccountingResponse) *reply =
        dropin_call("/slurmstatus.v1.AccountingService/GetAccounting", &options->request.base,
                    &PB_FN(get_accounting_response__descriptor), &outage);
    if (!reply)
        dropin_fail("sacct: error: Problem talking to the database: %s\n", outage);
    if (reply->federated && !options->local && !options->clusters)
        dropin_pass_on("the cluster is in a federation");
    /* From 26.05 slurmdbd does not report its PrivateData, so the proxy may be the stricter. */
    if (reply->incomplete || (reply->restricted && cluster->release >= SLURM_RELEASE(26, 5)))
        check_own_jobs(&options->request, reply);

    if (!options->no_header)
        print_header(&report);
    if (reply->n_jobs)
        qsort(reply->jobs, reply->n_jobs, sizeof *reply->jobs, compare_jobs);
    int64_t now = time(NULL);
    for (size_t i = 0; i < reply->n_jobs; i++)
        print_job(&report, reply->jobs[i], now);
    dropin_exit(0);
}
