/* Slurm's notations for resources, features, dependencies, settings and nodes. */
#ifndef SLURM_STATUS_NOTATION_H
#define SLURM_STATUS_NOTATION_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* So many of a generic resource or licence. Names are interned: compare the pointers. */
struct counted {
    const char *name;
    const char *type; /* NULL for none, or any */
    uint64_t count;
};

/* Reads the next item of `gpu:a100:2(S:0-1),mps:100`, `gres:gpu:2`, `gres/gpu=2` or `matlab`, and
 * advances `*list`. False at the end. Only for names that Slurm has checked. */
bool counted_next(const char **list, struct counted *item);

/* The count of `name` in `cpu=4,mem=8G,gres/gpu=2`, or 0. Memory is in MB. */
uint64_t tres_count(const char *list, const char *name);

/* Whether a node with these comma-separated features could be part of a job with this constraint.
 * Where the constraint counts nodes, as `[a*2&b*1]` does, any node could. */
bool features_match(const char *constraint, const char *features);

/* One item of a job's dependencies. */
struct dependency {
    char *type; /* such as `afterok` */
    char *on;   /* the job's id, or empty */
    bool failed;
};

/* Reads `afterok:12_*(unfulfilled)`, `after:12+5(failed)` or `singleton(unfulfilled)`. The result
 * points into `item`, which is cut up. */
struct dependency dependency_parse(char *item);

/* The number that `bf_window=1440,bf_continue` gives `name`, in any case; else `fallback`. */
uint64_t parameter_value(const char *list, const char *name, uint64_t fallback);

/* Visits each name of a host list such as `a[01-04,9]b,c`. */
void hostlist_each(const char *list, void (*visit)(const char *name, void *context), void *context);

#endif
