#include "server/query/capacity/limits.h"

#include "server/query/capacity/request.h"

#include <string.h>

#define MAX_ACCOUNT_DEPTH 64

struct search {
    const PB(Job) *job;
    const struct view *view;
    GArray *bounds;
    GPtrArray *settled; /* limits of a QOS, which replace their like further down */
};

uint32_t least_minutes(const PB(Job) *job)
{
    return job->min_time_minutes ? job->min_time_minutes : job->time_limit_minutes;
}

static uint64_t needed(const Facts__Limit *limit, const PB(Job) *job)
{
    uint64_t count = *limit->tres ? tres_count(job->tres_requested, limit->tres) : 0;
    switch (limit->measure) {
    case FACTS__MEASURE__JOBS:
        return 1;
    case FACTS__MEASURE__WALL_MINUTES:
        return least_minutes(job);
    case FACTS__MEASURE__TRES_PER_NODE:
        return count / least_nodes(job);
    case FACTS__MEASURE__TRES_MINUTES:
        return count * least_minutes(job);
    default:
        return count;
    }
}

static uint64_t used(const Facts__Limit *limit, const PB(Job) *job)
{
    for (size_t i = 0; i < limit->n_uses; i++) {
        const Facts__Use *use = limit->uses[i];
        if (limit->per == FACTS__PER__USER ? use->uid == job->uid
                                           : strcmp(use->account, job->account) == 0)
            return use->used;
    }
    return limit->used;
}

static bool may_see(const struct search *search, const struct bound *bound)
{
    if (!search->view->usage_hidden)
        return true;
    if (bound->association)
        return *bound->association->user && bound->association->uid == search->view->uid;
    return bound->limit->per == FACTS__PER__JOB ||
           (bound->limit->per == FACTS__PER__USER && search->job->uid == search->view->uid);
}

static bool is_replaced(const struct search *search, const Facts__Limit *limit)
{
    const char *name = strcmp(limit->name, "MaxJobs") == 0 ? "MaxJobsPerUser" : limit->name;
    for (guint i = 0; i < search->settled->len; i++) {
        const Facts__Limit *first = search->settled->pdata[i];
        if (strcmp(first->name, name) == 0 && strcmp(first->tres, limit->tres) == 0)
            return true;
    }
    return false;
}

static void add_bounds(struct search *search, struct bound bound, Facts__Limit *const *limits,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        bound.limit = limits[i];
        if (is_replaced(search, bound.limit))
            continue;
        if (bound.qos)
            g_ptr_array_add(search->settled, limits[i]);
        bound.needed = needed(bound.limit, search->job);
        bound.used = used(bound.limit, search->job);
        if (may_see(search, &bound))
            g_array_append_val(search->bounds, bound);
    }
}

GArray *limits_on(const PB(Job) *job, const Facts__Partition *partition, const struct view *view)
{
    g_autoptr(GPtrArray) settled = g_ptr_array_new();
    struct search search = {job, view, g_array_new(false, false, sizeof(struct bound)), settled};
    const Facts__Qos *own = facts_qos(job->qos);
    const Facts__Qos *partitions = partition ? facts_qos(partition->qos) : NULL;
    bool own_first = own && own->overrides_partition_qos;
    const Facts__Qos *order[] = {own_first ? own : partitions, own_first ? partitions : own};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        if (order[i])
            add_bounds(&search, (struct bound){.qos = order[i]}, order[i]->limits,
                       order[i]->n_limits);

    const Facts__Association *association = facts_association(job->association_id);
    for (int depth = 0; association && depth < MAX_ACCOUNT_DEPTH; depth++) {
        add_bounds(&search, (struct bound){.association = association}, association->limits,
                   association->n_limits);
        association = facts_association(association->parent_id);
    }
    return search.bounds;
}

uint64_t bound_room(const struct bound *bound, uint64_t promised)
{
    const Facts__Limit *limit = bound->limit;
    if (limit->measure == FACTS__MEASURE__TRES_AT_LEAST)
        return bound->needed >= limit->limit ? UINT64_MAX : 0;
    if (limit->per == FACTS__PER__JOB)
        return bound->needed <= limit->limit ? UINT64_MAX : 0;
    /* Whether a job may start that would overrun one of these depends on a setting. */
    if (limit->cumulative)
        return bound->used < limit->limit ? UINT64_MAX : 0;
    if (!bound->needed)
        return UINT64_MAX;
    return less_or_zero(limit->limit, bound->used + promised) / bound->needed;
}
