#include "server/journal/periods.h"

static struct period *at(const GArray *periods, unsigned index)
{
    return &g_array_index(periods, struct period, index);
}

/* The index of the first period that does not end before `time`. */
static unsigned seek(const GArray *periods, int64_t time)
{
    unsigned low = 0, high = periods->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (at(periods, middle)->to < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

GArray *periods_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct period));
}

void periods_add(GArray *periods, struct period added)
{
    if (added.to < added.from)
        return;
    unsigned i = seek(periods, added.from - 1);
    while (i < periods->len && at(periods, i)->from - 1 <= added.to) {
        added.from = MIN(added.from, at(periods, i)->from);
        added.to = MAX(added.to, at(periods, i)->to);
        g_array_remove_index(periods, i);
    }
    g_array_insert_val(periods, i, added);
}

void periods_drop_before(GArray *periods, int64_t time)
{
    g_array_remove_range(periods, 0, seek(periods, time));
    if (periods->len)
        at(periods, 0)->from = MAX(at(periods, 0)->from, time);
}

int64_t periods_end(const GArray *periods)
{
    return periods->len ? at(periods, periods->len - 1)->to : 0;
}

bool periods_have(const GArray *periods, int64_t time)
{
    return periods_seconds(periods, (struct period){time, time}) > 0;
}

int64_t periods_seconds(const GArray *periods, struct period within)
{
    int64_t seconds = 0;
    for (unsigned i = seek(periods, within.from);
         i < periods->len && at(periods, i)->from <= within.to; i++) {
        const struct period *period = at(periods, i);
        seconds += MAX(0, MIN(period->to, within.to) - MAX(period->from, within.from) + 1);
    }
    return seconds;
}

bool periods_latest_gap(const GArray *periods, struct period within, struct period *gap)
{
    *gap = within;
    for (unsigned i = periods->len; i-- > 0;) {
        const struct period *period = at(periods, i);
        if (period->to < gap->to) {
            gap->from = MAX(gap->from, period->to + 1);
            break;
        }
        gap->to = MIN(gap->to, period->from - 1);
    }
    return gap->from <= gap->to;
}
