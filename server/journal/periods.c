#include "server/journal/periods.h"

static struct period *at(const GArray *periods, unsigned index)
{
    return &g_array_index(periods, struct period, index);
}

GArray *periods_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct period));
}

void periods_add(GArray *periods, struct period added)
{
    if (added.to < added.from)
        return;
    unsigned i = 0;
    while (i < periods->len && at(periods, i)->to + 1 < added.from)
        i++;
    while (i < periods->len && at(periods, i)->from - 1 <= added.to) {
        added.from = MIN(added.from, at(periods, i)->from);
        added.to = MAX(added.to, at(periods, i)->to);
        g_array_remove_index(periods, i);
    }
    g_array_insert_val(periods, i, added);
}

void periods_drop_before(GArray *periods, int64_t time)
{
    while (periods->len && at(periods, 0)->to < time)
        g_array_remove_index(periods, 0);
    if (periods->len)
        at(periods, 0)->from = MAX(at(periods, 0)->from, time);
}

bool periods_have(const GArray *periods, int64_t time)
{
    return periods_seconds(periods, (struct period){time, time}) > 0;
}

int64_t periods_seconds(const GArray *periods, struct period within)
{
    int64_t seconds = 0;
    for (unsigned i = 0; i < periods->len; i++) {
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
