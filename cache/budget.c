#include "cache/budget.h"

#include <glib.h>
#include <stdbool.h>

/* The rest of the limit absorbs bursts and errors of estimate. */
#define SPENT_SHARE 0.72
#define SAVED_FOR (1500 * MSEC)

static const double weights[LANES] = {
    [LANE_PROOF] = 0.27, [LANE_WATCH] = 0.56, [LANE_READ] = 0.06,
    [LANE_TABLE] = 0.07, [LANE_OTHER] = 0.04,
};

static double capacity(const struct budget *budget, int lane)
{
    /* Even a small lane can save for a burst of requests after a quiet spell. */
    return budget->rate * MAX(weights[lane], 0.2) * SAVED_FOR;
}

/* The part of the income that each lane with room gets: its own, and of the full lanes' a cut that
 * goes by its capacity, so that a busy large lane does not leave a small one with nothing. */
static void share_out(const struct budget *budget, double shares[LANES])
{
    double spare = 1, open = 0;
    for (int lane = 0; lane < LANES; lane++) {
        bool has_room = budget->balance[lane] < capacity(budget, lane);
        shares[lane] = has_room ? weights[lane] : 0;
        spare -= shares[lane];
        open += has_room ? capacity(budget, lane) : 0;
    }
    for (int lane = 0; lane < LANES; lane++)
        shares[lane] += shares[lane] > 0 ? spare * capacity(budget, lane) / open : 0;
}

void budget_init(struct budget *budget, double share, usec_t now)
{
    budget->rate = share * SPENT_SHARE;
    budget->updated = now;
    for (int lane = 0; lane < LANES; lane++)
        budget->balance[lane] = capacity(budget, lane);
}

void budget_advance(struct budget *budget, usec_t now)
{
    double income = budget->rate * (double)(now - budget->updated);
    budget->updated = now;
    for (int pass = 0; pass < LANES && income > 0; pass++) {
        double shares[LANES];
        double spilled = 0;
        share_out(budget, shares);
        for (int lane = 0; lane < LANES; lane++) {
            double room = capacity(budget, lane) - budget->balance[lane];
            double due = income * shares[lane];
            budget->balance[lane] = MIN(budget->balance[lane] + due, capacity(budget, lane));
            spilled += MAX(due - room, 0);
        }
        income = spilled;
    }
}

void budget_charge(struct budget *budget, enum lane lane, usec_t cost)
{
    budget->balance[lane] -= (double)cost;
}

usec_t budget_wait(const struct budget *budget, enum lane lane)
{
    if (budget->balance[lane] >= 0)
        return 0;
    double shares[LANES];
    share_out(budget, shares);
    return (usec_t)(-budget->balance[lane] / (budget->rate * shares[lane])) + 1;
}

usec_t budget_allowance(const struct budget *budget, enum lane lane)
{
    /* Small, frequent rounds keep every watched job equally fresh. Requests cannot wait for that.
     */
    double credit = lane == LANE_WATCH ? 0 : capacity(budget, lane) / 2;
    return (usec_t)(budget->balance[lane] + credit);
}
