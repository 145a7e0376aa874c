#include "server/query/capacity/reason.h"

#include <glib.h>

/* By prefix; the first match counts. */
static const struct {
    const char *prefix;
    PB(Cause) cause;
} meanings[] = {
    {"Priority", CAUSE(PRIORITY)},
    {"Resources", CAUSE(NODES)},
    {"None", CAUSE(SCHEDULER)},
    {"SchedDefer", CAUSE(SCHEDULER)},
    {"Cleaning", CAUSE(SCHEDULER)},
    {"JobHeld", CAUSE(HELD)},
    {"JobHold", CAUSE(HELD)},
    {"Dependency", CAUSE(DEPENDENCY)},
    {"BeginTime", CAUSE(BEGIN_TIME)},
    {"JobArrayTaskLimit", CAUSE(ARRAY_THROTTLE)},
    {"Licenses", CAUSE(LICENSES)},
    {"Partition", CAUSE(PARTITION)},
    {"AccountNotAllowed", CAUSE(PARTITION)},
    {"QOSNotAllowed", CAUSE(PARTITION)},
    {"MaxMemPerLimit", CAUSE(PARTITION)},
    {"QOS", CAUSE(QOS_LIMIT)},
    {"InvalidQOS", CAUSE(QOS_LIMIT)},
    {"Max", CAUSE(QOS_LIMIT)},
    {"Assoc", CAUSE(ASSOCIATION_LIMIT)},
    {"InvalidAccount", CAUSE(ASSOCIATION_LIMIT)},
    {"AccountingPolicy", CAUSE(ASSOCIATION_LIMIT)},
    {"Reservation", CAUSE(RESERVATION)},
    {"ReqNodeNotAvail", CAUSE(NODES_UNAVAILABLE)},
    {"NodeDown", CAUSE(NODES_UNAVAILABLE)},
    {"BadConstraints", CAUSE(FEATURES)},
};

PB(Cause) reason_cause(const char *reason)
{
    if (!*reason)
        return CAUSE(SCHEDULER);
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (g_str_has_prefix(reason, meanings[i].prefix))
            return meanings[i].cause;
    return CAUSE(UNKNOWN);
}

bool cause_is_capacity(PB(Cause) cause)
{
    return cause == CAUSE(PRIORITY) || cause == CAUSE(NODES) || cause == CAUSE(SCHEDULER) ||
           cause == CAUSE(NODES_UNAVAILABLE);
}
