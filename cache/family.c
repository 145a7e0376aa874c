#include "cache/family.h"

#include <string.h>

uint32_t family_seek(const struct family *family, uint32_t part)
{
    uint32_t low = 0;
    uint32_t high = family->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (family->jobs[middle]->part < part)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct job *family_part(const struct family *family, uint32_t part)
{
    uint32_t at = family_seek(family, part);
    return at < family->count && family->jobs[at]->part == part ? family->jobs[at] : NULL;
}

const struct taskset *family_range(const struct family *family, uint32_t part)
{
    const struct job *range = family_part(family, part);
    return range && range->standing != JOB_EMPTY ? range->tasks : NULL;
}

struct job *family_task(const struct family *family, uint32_t task)
{
    struct job *own = family_part(family, task);
    if (own && own->standing != JOB_EMPTY)
        return own;
    for (uint32_t part = PART_RANGE; part <= PART_LOST; part++)
        if (taskset_has(family_range(family, part), task))
            return family_part(family, part);
    return NULL;
}

struct job *family_add(struct family *family, uint32_t part)
{
    uint32_t at = family_seek(family, part);
    uint32_t count = family->count++;
    if (count == 0) {
        family->jobs = &family->only;
    } else if (count == 1) {
        family->jobs = g_new(struct job *, 2);
        family->jobs[0] = family->only;
    } else if ((count & (count - 1)) == 0) {
        family->jobs = g_renew(struct job *, family->jobs, (size_t)count * 2);
    }
    memmove((void *)(family->jobs + at + 1), (void *)(family->jobs + at),
            (count - at) * sizeof(struct job *));
    struct job *job = g_new0(struct job, 1);
    job->family = family;
    job->part = part;
    family->jobs[at] = job;
    return job;
}
