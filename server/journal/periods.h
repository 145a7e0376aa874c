/* A set of seconds, as a GArray of separate periods in order. */
#ifndef SLURM_STATUS_PERIODS_H
#define SLURM_STATUS_PERIODS_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Seconds since the epoch, both ends included. Empty when `to` is before `from`. */
struct period {
    int64_t from, to;
};

GArray *periods_new(void);
void periods_add(GArray *periods, struct period added);
void periods_drop_before(GArray *periods, int64_t time);
bool periods_have(const GArray *periods, int64_t time);

/* The last second of the set, or 0. */
int64_t periods_end(const GArray *periods);

/* How many seconds of `within` the set has. */
int64_t periods_seconds(const GArray *periods, struct period within);

/* Finds the latest stretch of `within` that the set lacks. */
bool periods_latest_gap(const GArray *periods, struct period within, struct period *gap);

#endif
