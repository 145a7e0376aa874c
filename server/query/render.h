/* Builds replies from the bytes that each job was packed to when it last changed. Any thread,
 * under the read lock. */
#ifndef SLURM_STATUS_RENDER_H
#define SLURM_STATUS_RENDER_H

#include "cache/lookup.h"
#include "server/query/ids.h"

/* How a request wants its jobs. */
struct style {
    enum {
        FIELDS_DEFAULT,
        FIELDS_ALL,
        FIELDS_CHOSEN
    } fields;
    uint64_t chosen[4]; /* a bit for each field number */
    uint32_t last_chosen;
    bool with_parts;
    const struct view *view;
};

/* Fails the call and returns false at a name that is no field of Job. */
bool style_parse(struct call *call, char *const *fields, size_t count, struct style *style);

/* Each appends one message as field number `field`. */

void render_job(GByteArray *out, uint32_t field, const struct job *job, const struct style *style);

/* The JobResult for id number `index`. `finding` is NULL if that id is no use. Parts whose
 * revision is not above `parts_after` are left out. */
void render_result(GByteArray *out, uint32_t field, const struct ids *ids, size_t index,
                   const struct finding *finding, uint64_t parts_after, const struct style *style,
                   const struct cluster *cluster);

/* The JobResult for a record that a watch's filter matched. */
void render_match(GByteArray *out, uint32_t field, const struct finding *finding,
                  const struct style *style);

#endif
