/* Comparisons for qsort(), bsearch() and GLib's sorts. */
#ifndef SLURM_STATUS_ORDER_H
#define SLURM_STATUS_ORDER_H

#include <stdint.h>

/* -1, 0 or 1, with no overflow. Evaluates each argument twice. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Also for structs that begin with such a number. */
static inline int compare_u32(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static inline int compare_u64(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

#endif
