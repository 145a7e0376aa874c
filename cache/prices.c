#include "cache/prices.h"

#include <glib.h>

/* In microseconds. A busy controller meets each call with cold caches: this is above its cost when
 * idle. */
#define PER_CALL 550
#define PER_RECORD 1.8
/* For passing over a record: the bounds of what is believed, and the guess before any reading. */
#define LEAST_PER_SCANNED 0.02
#define LEAST_PER_STATE 0.125
#define MOST_PER_PASSED 0.6
#define GUESS_PER_PASSED 0.125
/* A smaller table's share of a call is lost in the noise. */
#define SMALLEST_MEASURED 2000

static void gauge_note(struct gauge *gauge, double sample)
{
    gauge->samples[gauge->count++ % GAUGE_SAMPLES] = sample;
}

static double gauge_read(const struct gauge *gauge, double guess)
{
    double least = gauge->count ? gauge->samples[0] : guess;
    for (unsigned i = 1; i < MIN(gauge->count, GAUGE_SAMPLES); i++)
        least = MIN(least, gauge->samples[i]);
    return least;
}

usec_t cost_of(size_t calls, size_t records)
{
    /* A record costs more in a large reply, which outgrows the processor's caches. */
    double per_record = MIN(PER_RECORD + (double)records / MAX((double)calls, 1) * 47e-6, 7);
    return (usec_t)((double)calls * PER_CALL + (double)records * per_record);
}

static usec_t cost_of_passing(const struct gauge *gauge, double least, size_t table)
{
    double each = gauge_read(gauge, GUESS_PER_PASSED);
    return (usec_t)((double)table * CLAMP(each, least, MOST_PER_PASSED));
}

usec_t cost_of_user(const struct prices *prices, size_t records, size_t table)
{
    return cost_of(1, records) + cost_of_passing(&prices->scanned, LEAST_PER_SCANNED, table);
}

usec_t cost_of_states(const struct prices *prices, size_t table)
{
    return cost_of(1, 0) + cost_of_passing(&prices->stated, LEAST_PER_STATE, table);
}

void prices_note_trip(struct prices *prices, usec_t waited)
{
    gauge_note(&prices->trip, (double)waited);
}

static void note_passing(const struct prices *prices, struct gauge *gauge, double waited,
                         size_t table)
{
    if (table >= SMALLEST_MEASURED)
        gauge_note(gauge, (waited - gauge_read(&prices->trip, PER_CALL)) / (double)table);
}

void prices_note_user(struct prices *prices, usec_t waited, size_t records, size_t table)
{
    double packing = (double)(cost_of(1, records) - PER_CALL);
    note_passing(prices, &prices->scanned, (double)waited - packing, table);
}

void prices_note_states(struct prices *prices, usec_t waited, size_t table)
{
    note_passing(prices, &prices->stated, (double)waited, table);
}
