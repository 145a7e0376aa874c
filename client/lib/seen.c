#include "client/lib/seen.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
    const struct ss_seen *one = a, *other = b;
    return one->matched != other->matched ? one->matched - other->matched
                                          : strcmp(one->key, other->key);
}

struct ss_seen *ss_seen_get(struct ss_seen_set *set, const char *key, bool matched)
{
    const struct ss_seen wanted = {.key = key, .matched = matched};
    struct ss_seen *const *found = tfind(&wanted, &set->tree, compare);
    if (found)
        return *found;
    size_t size = strlen(key) + 1;
    struct ss_seen *seen = malloc(sizeof *seen + size);
    if (!seen)
        return NULL;
    *seen = (struct ss_seen){.key = memcpy(seen + 1, key, size), .matched = matched};
    if (!tsearch(seen, &set->tree, compare)) {
        free(seen);
        return NULL;
    }
    *(set->last ? &set->last->next : &set->first) = seen;
    return set->last = seen;
}

void ss_bytes_drop(ProtobufCBinaryData *bytes)
{
    free(bytes->data);
    *bytes = (ProtobufCBinaryData){0};
}

static void destroy(void *entry)
{
    struct ss_seen *seen = entry;
    free(seen->reported.data);
    free(seen->held.data);
    free(seen->range);
    free(seen);
}

void ss_seen_prune(struct ss_seen_set *set, int64_t time)
{
    set->last = NULL;
    for (struct ss_seen **link = &set->first, *seen; (seen = *link);) {
        bool is_over = seen->settled || !seen->reported.len;
        if (seen->matched && is_over && !seen->held.len && seen->reported_at < time) {
            *link = seen->next;
            tdelete(seen, &set->tree, compare);
            destroy(seen);
        } else {
            set->last = seen;
            link = &seen->next;
        }
    }
}

void ss_seen_clear(struct ss_seen_set *set)
{
    tdestroy(set->tree, destroy);
    *set = (struct ss_seen_set){0};
}
