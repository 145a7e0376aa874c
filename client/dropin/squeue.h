/* The parts of the squeue drop-in. Each passes on whatever it is not sure of. */
#ifndef SLURM_STATUS_SQUEUE_H
#define SLURM_STATUS_SQUEUE_H

#include "client/dropin/job_facts.h"
#include "client/dropin/job_list.h"

/* From the arguments and the environment. Text is NULL where it was not given. */
struct squeue_options {
    const char *clusters, *short_format, *long_format, *sort;
    const char *jobs, *users, *names, *accounts, *partitions, *states;
    const char *qos, *reservations, *licenses, *nodes;
    bool all_partitions, each_task, long_listing, no_header, no_convert, only_state, local;
    bool whole_ranges; /* -r sets this; SQUEUE_ARRAY does not */
};

/* squeue_options.c */
struct squeue_options squeue_read_options(int argc, char **argv);

/* squeue_select.c: visits the jobs that the options choose, with pending tasks folded into their
 * array's range as squeue does. */
typedef void chosen_f(const struct listed_job *row, const struct squeue_options *options);
void squeue_select(const struct squeue_options *options, chosen_f *visit);

/* squeue_nodes.c */
struct node_filter *node_filter_new(const char *host_list);
bool node_filter_matches(struct node_filter *filter, const char *host_list);

/* Passes on unless every node in the filter has matched. */
void node_filter_check(const struct node_filter *filter);

/* squeue_layout.c */
void squeue_plan_layout(const struct squeue_options *chosen);
void squeue_print_header(void);
void squeue_print_job(const struct listed_job *row);

/* squeue_columns.c */
struct cell_source {
    const struct listed_job *row;
    const PB(Job) *job;
    const void *value; /* the first of the column's fields, in `job` */
    const struct squeue_options *options;
    bool may_overflow; /* set by a cell that is not cut to its width when right-justified */
};

struct column {
    const char *name; /* for -O, or NULL */
    char letter;      /* for -o, or 0 */
    const char *title;
    const char *(*text)(char *cell, struct cell_source *source); /* NULL where Slurm has none */
    const char *fields;
    int since; /* the first release that is known to have it */
};

/* NULL if there is none. */
const struct column *column_named(const char *name);
const struct column *column_with_letter(char letter);

#endif
