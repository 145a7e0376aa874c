/* Answers for one id from the store, and says what it lacks to answer better. */
#ifndef SLURM_STATUS_LOOKUP_H
#define SLURM_STATUS_LOOKUP_H

#include "cache/store_state.h"
#include "cache/summary.h"

enum lack {
    LACK_PROOF = 1,      /* the job may exist and not be in the store */
    LACK_FRESHNESS = 2,  /* worth a short wait, if the budget allows */
    LACK_ACCOUNTING = 4, /* accounting has not been asked yet */
};

/* Who looks, and how current the answer must be. */
struct viewpoint {
    usec_t since;       /* absence must be proven by a call that began at or after this */
    usec_t fresh_after; /* states must have been confirmed at or after this */
    /* NULL sees every job. A job that is not seen is answered as one that does not exist. */
    bool (*sees)(const void *context, const struct job *job);
    const void *context;
    bool provisional; /* `sees` may be too strict, so no absence is certain */
};

struct finding {
    PB(Outcome) outcome;
    unsigned lacks;
    const char *message;         /* static; NULL when found */
    const struct family *family; /* NULL unless the viewer sees one */
    const struct job *job; /* the record, the range that has the task, or a summary's sample */
    struct span packed;    /* the answer's Job, which may be empty */
    uint32_t brief_size;
    bool in_range; /* `packed` is a range, of which one task was asked for */
    bool final;
    bool needs_own_load; /* no survey can give the proof that it lacks */
    usec_t verified;     /* FOREVER when there is no state to be old */
    const struct summary *summary;
    struct summary *own_summary; /* of a chosen range of tasks */
    struct taskset *chosen;
};

/* The finding is valid until the store changes. Release it with finding_clear(). */
void look_up(const struct store *store, const struct job_ref *ref,
             const struct viewpoint *viewpoint, struct finding *finding);
void finding_clear(struct finding *finding);

/* The finding for one record, as a filter or a summary's parts give it. */
void finding_of_record(const struct job *job, struct finding *finding);

#endif
