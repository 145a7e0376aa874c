/* The parts of the drop-in sacct. Each passes on for whatever it does not fully understand. */
#ifndef SLURM_STATUS_SACCT_H
#define SLURM_STATUS_SACCT_H

#include "client/dropin/proxy.h"
#include "client/dropin/words.h"
#include "slurmstatus/v1/accounting.pb-c.h"

enum sacct_layout {
    SACCT_COLUMNS,
    SACCT_DELIMITED,  /* -P */
    SACCT_TERMINATED, /* -p */
};

struct sacct_options {
    PB(GetAccountingRequest) request;
    struct words steps; /* the step that goes with each of the request's ids, if any has one */
    struct words format;
    const char *clusters;
    const char *delimiter;
    enum sacct_layout layout;
    bool brief, local, no_header, no_convert;
    char unit; /* of --units, else 0 */
};

void sacct_read_options(struct sacct_options *options, int argc, char **argv);

/* One line of the report: a job, or one of its steps. */
struct sacct_line {
    const struct sacct_options *options;
    const PB(AccountedJob) *job;
    const PB(AccountedStep) *step; /* NULL on the job's own line */
    int64_t now;
    char *cell; /* CELL_SIZE bytes for the value */
};

/* What happens to a value that is wider than its column. */
enum sacct_overflow {
    SACCT_CUT,   /* it ends in + */
    SACCT_SPILL, /* it is printed whole */
    SACCT_DATE,  /* releases differ */
};

struct sacct_field {
    const char *name;
    int width; /* negative for left-justified */
    enum sacct_overflow overflow;
    const char *(*value)(const struct sacct_line *line);
    bool job_only; /* empty on a step's line */
};

/* The field with this name, in any case, or NULL. */
const struct sacct_field *sacct_field_named(const char *name, size_t length);
int sacct_field_width(const struct sacct_field *field);

/* The columns of --format. `options` must outlive it. */
struct sacct_report *sacct_report_new(const struct sacct_options *options);

/* Call once the cluster's release is known, before printing. */
void sacct_settle_widths(struct sacct_report *report);
void sacct_print_header(const struct sacct_report *report);
void sacct_print_line(const struct sacct_report *report, const struct sacct_line *line);

#endif
