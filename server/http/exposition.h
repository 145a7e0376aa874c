/* Prometheus's text format. Every name gets the prefix `slurm_status_`. */
#ifndef SLURM_STATUS_HTTP_EXPOSITION_H
#define SLURM_STATUS_HTTP_EXPOSITION_H

#include <glib.h>

struct exposition {
    GString *text;
    const char *family;
};

/* Starts a family. `type` is counter, gauge or histogram. */
void expose_family(struct exposition *out, const char *name, const char *type, const char *help);

/* One sample of the current family. Label names and values follow in turn, then NULL. */
void expose(struct exposition *out, double value, ...) G_GNUC_NULL_TERMINATED;

/* The same for a histogram's `_bucket`, `_sum` or `_count`. */
void expose_part(struct exposition *out, const char *suffix, double value,
                 ...) G_GNUC_NULL_TERMINATED;

/* A family of one sample with no labels: a counter if its name ends in `_total`. */
void expose_single(struct exposition *out, const char *name, double value, const char *help);

#endif
