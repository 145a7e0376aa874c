#include "client/statusctl/history_output.h"

#include "client/statusctl/command.h"
#include "client/statusctl/output.h"
#include "client/statusctl/table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BAR_COLUMNS 40

static const char *state_name(const PB(HistoryJob) *job)
{
    return pb_enum_name(&PB_FN(history_state__descriptor), job->state);
}

/* With its offset, since a file outlives the time zone that it was made in. Empty for 0. */
static struct short_text iso_time(int64_t time)
{
    struct short_text iso = {""};
    struct tm parts;
    if (time && localtime_r(&(time_t){time}, &parts)) {
        size_t length = strftime(iso.text, sizeof iso.text, "%Y-%m-%dT%H:%M:%S", &parts);
        int minutes = (int)(labs(parts.tm_gmtoff) / 60 % 1440);
        snprintf(iso.text + length, sizeof iso.text - length, "%c%02d:%02d",
                 parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
    }
    return iso;
}

/* Starts a table whose first column is the group, if there are groups. */
static struct table *grouped_table(const struct history_report *report, const char *headings)
{
    if (!report->grouping)
        return table_new(headings);
    char *all = format_text("%s\t%s", report->grouping, headings);
    for (char *c = all; *c != '\t'; c++)
        *c = (char)toupper(*c);
    return table_new(all);
}

static void print_counts(const struct history_report *report)
{
    struct table *table =
        grouped_table(report, "TIME\t>RUNNING\t>PENDING\t>NOT_ELIGIBLE\t>SUSPENDED");
    for (size_t s = 0; s < report->answer->n_series; s++) {
        const PB(HistorySeries) *series = report->answer->series[s];
        for (size_t p = 0; p < series->n_points; p++) {
            const PB(HistoryPoint) *point = series->points[p];
            uint32_t counts[] = {point->running, point->pending, point->not_eligible,
                                 point->suspended};
            if (report->grouping)
                table_cell(table, "%s", series->group);
            table_cell(table, "%s", format_time(point->time).text);
            for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
                table_cell(table, point->covered ? "%u" : "?", counts[i]);
        }
    }
    table_print(table);
}

static void print_waits(const struct history_report *report)
{
    struct table *table =
        grouped_table(report, ">STARTED\t>WAIT_P50\t>WAIT_P90\t>WAIT_P99\t>WAIT_MAX");
    for (size_t s = 0; s < report->answer->n_series; s++) {
        const PB(HistorySeries) *series = report->answer->series[s];
        const PB(WaitTimes) *waits = series->waits;
        uint32_t seconds[] = {waits->p50_seconds, waits->p90_seconds, waits->p99_seconds,
                              waits->max_seconds};
        if (report->grouping)
            table_cell(table, "%s", series->group);
        table_cell(table, "%u", waits->started);
        for (size_t i = 0; i < sizeof seconds / sizeof *seconds; i++)
            table_cell(table, "%s", waits->started ? format_duration(seconds[i]).text : "");
    }
    table_print(table);
}

static void print_jobs(const PB(GetHistoryResponse) *answer)
{
    struct table *table =
        table_new("ID\tSTATE\tUSER\tACCOUNT\tPARTITION\tSTART\tEND\tREASON\tNAME");
    for (size_t i = 0; i < answer->n_jobs; i++) {
        const PB(HistoryJob) *job = answer->jobs[i];
        table_cell(table, "%s", job->id);
        table_cell(table, "%s", state_name(job));
        table_cell(table, "%s", job->user);
        table_cell(table, "%s", job->account);
        table_cell(table, "%s", job->partition);
        table_cell(table, "%s", format_time(job->start_time).text);
        table_cell(table, "%s", format_time(job->end_time).text);
        table_cell(table, "%s", job->reason);
        table_cell(table, "%s", job->name);
    }
    table_print(table);
}

void history_print_table(const struct history_report *report)
{
    if (report->waits) {
        print_waits(report);
        return;
    }
    print_counts(report);
    if (report->answer->n_jobs) {
        putchar('\n');
        print_jobs(report->answer);
    }
}

static uint64_t total(const PB(HistoryPoint) *point)
{
    return (uint64_t)point->running + point->suspended + point->pending + point->not_eligible;
}

static void print_bar(const PB(HistoryPoint) *point, uint64_t most, int digits)
{
    printf("%s ", format_time(point->time).text);
    if (!point->covered) {
        printf("%*s %*s %*s  not covered\n", digits, "?", digits, "?", digits, "?");
        return;
    }
    printf("%*u %*u %*u |", digits, point->running, digits, point->pending, digits,
           point->not_eligible);
    uint32_t counts[] = {point->running, point->suspended, point->pending, point->not_eligible};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        /* Rounded up, so that one job among thousands still shows. */
        for (uint64_t n = ((uint64_t)counts[i] * BAR_COLUMNS + most - 1) / most; n > 0; n--)
            putchar("#s=."[i]);
    }
    putchar('\n');
}

void history_print_chart(const struct history_report *report)
{
    const PB(GetHistoryResponse) *answer = report->answer;
    uint64_t most = 1;
    for (size_t s = 0; s < answer->n_series; s++) {
        for (size_t p = 0; p < answer->series[s]->n_points; p++) {
            uint64_t jobs = total(answer->series[s]->points[p]);
            most = jobs > most ? jobs : most;
        }
    }
    int digits = snprintf(NULL, 0, "%llu", (unsigned long long)most);
    puts("# running   = pending   . not eligible   s suspended");
    for (size_t s = 0; s < answer->n_series; s++) {
        if (report->grouping) {
            putchar('\n');
            print_line("%s %s", report->grouping, answer->series[s]->group);
        }
        for (size_t p = 0; p < answer->series[s]->n_points; p++)
            print_bar(answer->series[s]->points[p], most, digits);
    }
}

/* A quoted cell and its comma. An apostrophe keeps a spreadsheet from taking it for a formula. */
static void put_csv_text(const char *text)
{
    char first = text[strspn(text, " \t\r\n")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", stdout);
    char *copy = must(strdup(text));
    for (char *rest = copy; rest;) {
        put_text(stdout, strsep(&rest, "\""), SIZE_MAX);
        fputs(rest ? "\"\"" : "\",", stdout);
    }
    free(copy);
}

static void print_jobs_csv(const PB(GetHistoryResponse) *answer)
{
    puts("id,state,count,user,account,partition,name,reason,submit,eligible,start,end");
    for (size_t i = 0; i < answer->n_jobs; i++) {
        const PB(HistoryJob) *job = answer->jobs[i];
        put_csv_text(job->id);
        printf("%s,%u,", state_name(job), job->count);
        put_csv_text(job->user);
        put_csv_text(job->account);
        put_csv_text(job->partition);
        put_csv_text(job->name);
        put_csv_text(job->reason);
        printf("%s,%s,%s,%s\n", iso_time(job->submit_time).text, iso_time(job->eligible_time).text,
               iso_time(job->start_time).text, iso_time(job->end_time).text);
    }
}

static void print_series_csv(const struct history_report *report, const PB(HistorySeries) *series)
{
    for (size_t p = 0; p < (report->waits ? 1 : series->n_points); p++) {
        const PB(HistoryPoint) *point = series->points[p];
        const PB(WaitTimes) *waits = series->waits;
        if (report->grouping)
            put_csv_text(series->group);
        if (report->waits)
            printf(waits->started ? "%u,%u,%u,%u,%u\n" : "%u,,,,\n", waits->started,
                   waits->p50_seconds, waits->p90_seconds, waits->p99_seconds, waits->max_seconds);
        else
            printf(point->covered ? "%s,%u,%u,%u,%u\n" : "%s,,,,\n", iso_time(point->time).text,
                   point->running, point->pending, point->not_eligible, point->suspended);
    }
}

void history_print_csv(const struct history_report *report)
{
    if (report->jobs) {
        print_jobs_csv(report->answer);
        return;
    }
    if (report->grouping)
        printf("%s,", report->grouping);
    puts(report->waits ? "started,p50_seconds,p90_seconds,p99_seconds,max_seconds"
                       : "time,running,pending,not_eligible,suspended");
    for (size_t s = 0; s < report->answer->n_series; s++)
        print_series_csv(report, report->answer->series[s]);
}

static void print_object(const struct history_report *report, const PB(HistorySeries) *series,
                         const PB(HistoryPoint) *point)
{
    static struct strbuf line;
    line.size = 0;
    strbuf_add(&line, "{");
    if (report->grouping) {
        pbjson_string(&line, report->grouping);
        strbuf_add(&line, ":");
        pbjson_string(&line, series->group);
        strbuf_add(&line, ",");
    }
    if (!point || point->covered) {
        pbjson_members(&line, point ? &point->base : &series->waits->base, NULL);
    } else {
        strbuf_add(&line, "\"time\":");
        strbuf_add_integer(&line, point->time);
        strbuf_add(&line, ",\"covered\":false,\"running\":null,\"pending\":null,"
                          "\"not_eligible\":null,\"suspended\":null");
    }
    strbuf_add(&line, "}\n");
    fwrite(line.data, 1, line.size, stdout);
}

void history_print_json(const struct history_report *report)
{
    const PB(GetHistoryResponse) *answer = report->answer;
    for (size_t i = 0; i < answer->n_jobs; i++)
        print_json(answer->jobs[i]);
    for (size_t s = 0; s < answer->n_series && !report->jobs; s++) {
        const PB(HistorySeries) *series = answer->series[s];
        if (report->waits)
            print_object(report, series, NULL);
        for (size_t p = 0; p < series->n_points && !report->waits; p++)
            print_object(report, series, series->points[p]);
    }
}
