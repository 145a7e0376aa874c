/* slurmdbd's notation for amounts of resources, such as `1=4,2=8000`. Needs no libslurm. */
#ifndef SLURM_STATUS_RESOURCE_LIST_H
#define SLURM_STATUS_RESOURCE_LIST_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes one `NUMBER=COUNT` off a comma-separated list, which may be NULL. */
static inline bool next_resource(const char **list, unsigned *number, uint64_t *count)
{
    if (!*list)
        return false;
    char *end;
    *number = (unsigned)g_ascii_strtoull(*list + (**list == ','), &end, 10);
    if (*end != '=')
        return false;
    *count = g_ascii_strtoull(end + 1, &end, 10);
    *list = end;
    return true;
}

#endif
