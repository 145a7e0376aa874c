/* The controller CPU that calls cost. */
#ifndef SLURM_STATUS_PRICES_H
#define SLURM_STATUS_PRICES_H

#include "cache/clock.h"

#include <stddef.h>

#define GAUGE_SAMPLES 8

/* The least of a few recent readings: waiting for the controller's lock only ever adds time. */
struct gauge {
    double samples[GAUGE_SAMPLES];
    unsigned count;
};

/* What passing over one record costs differs tenfold with where a controller's records lie in
 * memory, so it is measured. Starts zeroed. */
struct prices {
    struct gauge trip; /* the wait for a call that does next to nothing */
    struct gauge scanned, stated;
};

/* Of calls that returned so many records in all. */
usec_t cost_of(size_t calls, size_t records);
/* Of one call that looks through a table of this size for a user's `records`. */
usec_t cost_of_user(const struct prices *prices, size_t records, size_t table);
usec_t cost_of_states(const struct prices *prices, size_t table);

/* Each notes how long the controller took over one successful call. */
void prices_note_trip(struct prices *prices, usec_t waited);
void prices_note_user(struct prices *prices, usec_t waited, size_t records, size_t table);
void prices_note_states(struct prices *prices, usec_t waited, size_t table);

#endif
