/* One Job message that stands for many tasks or components. */
#ifndef SLURM_STATUS_SUMMARY_H
#define SLURM_STATUS_SUMMARY_H

#include "cache/family.h"

struct summary {
    GByteArray *packed;       /* default fields only */
    const struct job *sample; /* the record that best explains its state */
    PB(Outcome) outcome;      /* FOUND, LOST or UNAVAILABLE */
    bool final;
    uint32_t total;
};

/* Summarises the family, or those of its tasks that are `chosen`. NULL if there are none. */
struct summary *summary_new(const struct family *family, const struct taskset *chosen);
void summary_free(struct summary *summary);

/* How many of the record's tasks are chosen. NULL chooses all. */
uint32_t summary_share(const struct job *job, const struct taskset *chosen);

#endif
