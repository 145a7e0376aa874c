/* The forms in which `statusctl history` prints its answer. */
#ifndef STATUSCTL_HISTORY_OUTPUT_H
#define STATUSCTL_HISTORY_OUTPUT_H

#include "proto/pb.h"
#include "slurmstatus/v1/history.pb-c.h"

#include <stdbool.h>

struct history_report {
    const PB(GetHistoryResponse) *answer;
    const char *grouping; /* "user", "account" or "partition", else NULL */
    bool jobs;            /* the jobs are wanted */
    bool waits;           /* the waits are wanted instead of the counts */
};

void history_print_table(const struct history_report *report);
void history_print_chart(const struct history_report *report);
void history_print_csv(const struct history_report *report);
void history_print_json(const struct history_report *report);

#endif
