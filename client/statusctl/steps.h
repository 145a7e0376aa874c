/* A job's steps and what they used, from accounting. */
#ifndef STATUSCTL_STEPS_H
#define STATUSCTL_STEPS_H

#include "client/statusctl/job_output.h"

/* Fetches the steps of all well-formed ids, with one call for each cluster. */
void steps_load(struct strings ids);

/* Appends `,"steps":[...]` for one of those ids. */
void steps_json(struct strbuf *out, const char *id);

void steps_print_table(struct strings ids);

#endif
