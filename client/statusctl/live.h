/* The view of `statusctl watch` on a terminal, redrawn in place. */
#ifndef STATUSCTL_LIVE_H
#define STATUSCTL_LIVE_H

#include "client/statusctl/job_output.h"

/* `row` counts from 0, and is at most the number of rows so far. `why` may be NULL. */
void live_update(size_t row, const PB(JobResult) *result, const char *why);

/* A warning under the jobs; empty for none. */
void live_warn(const char *text);

void live_draw(void);

#endif
