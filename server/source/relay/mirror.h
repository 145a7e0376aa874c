/* What an origin keeps for one relay, and the responses that bring the relay up to date. */
#ifndef SLURM_STATUS_MIRROR_H
#define SLURM_STATUS_MIRROR_H

#include "cache/need.h"
#include "server/query/call.h"
#include "server/source/ask.h"

/* Something that the relay's clients watch. */
struct interest {
    struct subscription subscription; /* first, so that it leads here */
    usec_t stamped;
};

/* A request that waits at the relay. */
struct wish {
    struct need need; /* first, so that it leads here */
    struct mirror *mirror;
    uint64_t ticket;
    struct job_ref *refs;
    uint32_t *users;
};

struct mirror {
    struct call *call; /* NULL once closed, while questions are still out */
    unsigned questions;
    /* The relay's clock is at least this far ahead of ours. */
    usec_t offset, offset_read;
    bool ready;
    GArray *queued;      /* uint32_t: families to send before `changed`, last first */
    GHashTable *changed; /* ids of families to send again */
    GHashTable *interests[TOPICS];
    GHashTable *waiting; /* the set of struct wish */
    GPtrArray *granted;  /* struct wish */
    GByteArray *answers; /* packed for the next response */
    usec_t last_sent, verified_sent;
};

/* Queues the answer to one of the relay's questions. */
void mirror_add_answer(struct mirror *mirror, uint64_t ticket, const struct answer *answer);

/* The next packed Response, which the caller must send; or NULL if there is no news and no
 * heartbeat is due. `with_interests` also says when what the relay watches was last confirmed.
 * Sets `has_more` if families are left for another response. */
GByteArray *mirror_respond(struct mirror *mirror, bool with_interests, bool *has_more);

#endif
