/* A request's JobFilter, ready to test records with, and narrowed to what the caller may see. */
#ifndef SLURM_STATUS_FILTER_H
#define SLURM_STATUS_FILTER_H

#include "cache/feed.h"
#include "server/query/call.h"

/* All its memory is the call's. */
struct filter {
    const struct view *view;
    PB(JobFilter) given;
    GHashTable *accounts, *partitions, *names; /* NULL for any */
    uint32_t *users;                           /* sorted; whose jobs can match, unless `any_user` */
    size_t user_count;
    bool any_user;
    unsigned states;       /* a bit for each; 0 for any */
    uint64_t name_lengths; /* a bit for each, modulo 64: rules most jobs out without their names */
    struct resolving *resolving;
};

/* Calls `then` once user names are resolved, or fails the call. `given` may be NULL. */
void filter_compile(struct call *call, const PB(JobFilter) *given, struct filter *filter,
                    void (*then)(struct call *call));

/* Stops a stream's filter_compile() from calling back. */
void filter_abandon(struct filter *filter);

enum feed_match filter_match(const struct filter *filter, const struct job *job);

#endif
