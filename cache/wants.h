/* Turns a set of things to refresh into the cheapest calls that cover them. */
#ifndef SLURM_STATUS_WANTS_H
#define SLURM_STATUS_WANTS_H

#include "cache/budget.h"
#include "cache/prices.h"
#include "cache/store_state.h"

enum load_kind {
    LOAD_COUNTER, /* the configuration, which has the next job id */
    LOAD_IDS,
    LOAD_USER,
    LOAD_TABLE,
    LOAD_STATES,
    LOAD_BACKLOG, /* how much the controller has queued for accounting */
};

struct load {
    enum load_kind kind;
    enum lane lane;
    uint32_t uid;
    GArray *ids; /* uint32_t; owned */
    /* For ids that are only being discovered: one that belongs to an array below this, which is
     * known already, need not be followed up. */
    uint32_t known_below;
    usec_t began;
};

struct load *load_new(enum load_kind kind, enum lane lane);
void load_free(struct load *load);

struct wants;

struct wants *wants_new(const struct store *store, const struct prices *prices);
void wants_free(struct wants *wants);

/* When not all can be afforded, those of lowest `rank` come first. */
void wants_add_id(struct wants *wants, uint32_t id, int64_t rank);
void wants_add_user(struct wants *wants, uint32_t uid, int64_t rank);
void wants_add_all(struct wants *wants);

bool wants_any(const struct wants *wants);
bool wants_all(const struct wants *wants);
/* Of covering the ids and users by calls for ids and users. */
usec_t wants_cost(const struct wants *wants);

/* Appends such calls to `loads` until they cost `allowance`, and returns what they cost. Makes at
 * least one if it can. Afterwards wants_covered() says whether an id or user was included. */
usec_t wants_plan(struct wants *wants, enum lane lane, usec_t allowance, GQueue *loads);
bool wants_covered_id(const struct wants *wants, uint32_t id);
bool wants_covered_user(const struct wants *wants, uint32_t uid);

#endif
