/* What get, list, watch and wait share: their options, and how they show and judge a job. */
#ifndef STATUSCTL_JOB_OUTPUT_H
#define STATUSCTL_JOB_OUTPUT_H

#include "client/lib/jobs.h"
#include "client/statusctl/command.h"
#include "client/statusctl/output.h"
#include "proto/job_state.h"

extern struct job_options {
    struct strings fields, users, accounts, partitions, states, names;
    bool mine, all_partitions, no_header;
} job_options;

/* clang-format off */
#define FIELDS_OPTION \
    {"fields", 'o', "NAME,...", "show these fields; * for all", .list = &job_options.fields}
#define TABLE_OPTIONS \
    FIELDS_OPTION, \
    {"no-header", 0, NULL, "leave out the headings", .flag = &job_options.no_header}, \
    MAX_AGE_OPTION
#define FILTER_OPTIONS \
    {"me", 0, NULL, "your own jobs", .flag = &job_options.mine}, \
    {"user", 'u', "NAME,...", "jobs of these users", .list = &job_options.users}, \
    {"account", 'A', "NAME,...", "jobs of these accounts", .list = &job_options.accounts}, \
    {"partition", 'p', "NAME,...", "jobs in these partitions", .list = &job_options.partitions}, \
    {"state", 't', "STATE,...", "jobs in these states", .list = &job_options.states}, \
    {"name", 'n', "NAME,...", "jobs with these names", .list = &job_options.names}, \
    {"all", 'a', NULL, "hidden partitions too", .flag = &job_options.all_partitions}
/* clang-format on */

/* NULL when no option sets one. */
PB(JobFilter) *job_filter(void);

/* Checks --fields, and returns them. */
struct strings job_fields(void);

/* The id with the cluster that it was asked by. It points into `result`. */
const char *job_label(const PB(JobResult) *result);

/* What there is to say beside the state: a reason, an exit code, counts. Valid until the next. */
const char *job_detail(const PB(JobResult) *result);

/* A line of JSON. `extra`, unless NULL, holds more members, each after a comma. */
void job_print_json(const PB(JobResult) *result, const PB(Freshness) *freshness,
                    const struct strbuf *extra);

/* Adds a row to the table, which job_table_print() prints if there is any. */
void job_table_add(const PB(JobResult) *result);
void job_table_print(void);

/* Says once on standard error that answers are older than was asked for. */
void job_note_staleness(const PB(Freshness) *freshness);

/* The exit code for an answer; with `judge`, an ending other than success counts. */
int job_exit_code(const PB(JobResult) *result, bool judge);

/* Of two exit codes, the one that the command reports. */
int worse_exit_code(int a, int b);

#endif
