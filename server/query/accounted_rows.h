/* slurmdbd's records as the worker packed them, with the few fields that choosing them needs. */
#ifndef SLURM_STATUS_ACCOUNTED_ROWS_H
#define SLURM_STATUS_ACCOUNTED_ROWS_H

#include "proto/pb.h"
#include "server/source/ask.h"
#include "slurmstatus/v1/accounting.pb-c.h"

struct accounted_row {
    struct span packed; /* one of GetAccountingResponse.jobs, with its tag */
    struct span account, state_name;
    uint64_t db_index;
    int64_t submit_time, end_time;
    int64_t last_step_start, first_step_end; /* 0 if there is none */
    uint32_t job_id, parent_id, index, uid;
    uint8_t kind;  /* PB(JobKind) */
    uint8_t state; /* PB(JobState) */
};

/* Takes the next row off a packed GetAccountingResponse, into which it then points. */
bool accounted_row_next(struct span *rest, struct accounted_row *row);

bool accounted_row_is(const struct accounted_row *row, const char *state_name);

/* Asks the worker for the rows that `request` chooses. Its `users` must be uids in digits.
 * `question` gives only how to ask: `max_age`, `asker` and `background`. */
void accounted_rows_ask(struct service *service, const PB(GetAccountingRequest) *request,
                        struct question question, answer_f *then, void *context);

static inline struct span bytes_span(GBytes *bytes)
{
    struct span span;
    span.data = g_bytes_get_data(bytes, &span.size);
    return span;
}

#endif
