/* The loop of `watch` and `wait`. */
#ifndef STATUSCTL_FOLLOW_H
#define STATUSCTL_FOLLOW_H

#include "client/statusctl/job_output.h"

enum follow_style {
    FOLLOW_LIVE,    /* a view that is redrawn */
    FOLLOW_CHANGES, /* a line for each change */
    FOLLOW_ENDINGS, /* a line for each ending */
    FOLLOW_QUIETLY,
};

/* Returns the exit code once every id is settled. With a filter, only --timeout ends it. */
int follow(struct strings ids, PB(JobFilter) *filter, enum follow_style style);

#endif
