/* Fills the journal from slurmdbd, one background query at a time, from now backwards. */
#ifndef SLURM_STATUS_FILL_H
#define SLURM_STATUS_FILL_H

#include "cache/clock.h"
#include "server/journal/periods.h"

/* How long the controller may take to tell accounting. Nothing more recent is covered. */
#define ACCOUNTING_LAG_SECONDS 6

void fill_start(void);
void fill_stop(void);

/* Someone waits for this period: reads what it lacks without the usual pauses. */
void fill_want(struct period wanted);

/* The store has every job submitted by then, with states as fresh as the budget could buy. On a
 * queue too large to sweep on demand, this stands in for a sweep. */
void fill_note_proof(usec_t proven);

/* Whether parts of the past are yet to be read. */
bool fill_is_under_way(void);

/* Why the last query failed, else NULL. */
const char *fill_problem(void);

#endif
