/* Proves the store complete without loading it: a cheap call names the ids that may differ, and
 * once those are loaded, the store is as good as of that call.
 *
 * The controller's next job id names the jobs that are new. The state-only call also names those
 * whose state changed. */
#ifndef SLURM_STATUS_SURVEY_H
#define SLURM_STATUS_SURVEY_H

#include "cache/batch.h"
#include "cache/store_state.h"

struct survey {
    uint32_t next_id; /* as last read */
    int64_t boot_time;
    usec_t counter_read;
    uint32_t known_below;    /* every family with a lower id is in the store */
    GHashTable *owed;        /* ids to load first */
    bool owes_table;         /* or nothing short of a full load will do */
    usec_t proves, verifies; /* what the store is once nothing is owed */
};

void survey_init(struct survey *survey);
void survey_clear(struct survey *survey);
bool survey_is_open(const struct survey *survey);

void survey_counter(struct survey *survey, struct store *store, uint32_t next_id, int64_t boot_time,
                    usec_t began);
void survey_state(struct survey *survey, struct store *store, const struct batch_family *family,
                  usec_t began);
void survey_states_done(struct survey *survey, struct store *store, usec_t began);

/* Strikes off what a call that began after the survey has loaded. */
void survey_loaded_id(struct survey *survey, uint32_t id);
void survey_loaded_table(struct survey *survey);
void survey_conclude(struct survey *survey, struct store *store);

#endif
