#include "cache/index.h"

#include <glib.h>
#include <string.h>

void index_clear(struct index *index)
{
    g_free(index->entries);
    *index = (struct index){0};
}

size_t index_seek(const struct index *index, uint64_t key)
{
    size_t low = 0;
    size_t high = index->length;
    if (high == 0 || index->entries[high - 1].key < key)
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index->entries[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void resize(struct index *index)
{
    index->room = index->length + index->length / 4 + 4;
    index->entries = g_renew(struct index_entry, index->entries, index->room);
}

void index_put(struct index *index, uint64_t key, void *value)
{
    size_t at = index_seek(index, key);
    if (at == index->length || index->entries[at].key != key) {
        if (index->length == index->room)
            resize(index);
        memmove(index->entries + at + 1, index->entries + at,
                (index->length++ - at) * sizeof *index->entries);
        index->entries[at] = (struct index_entry){key, NULL};
    }
    index->live += !index->entries[at].value;
    index->entries[at].value = value;
}

void index_remove(struct index *index, uint64_t key)
{
    size_t at = index_seek(index, key);
    if (at == index->length || index->entries[at].key != key || !index->entries[at].value)
        return;
    index->entries[at].value = NULL;
    if (--index->live >= index->length / 2)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < index->length; i++)
        if (index->entries[i].value)
            index->entries[kept++] = index->entries[i];
    index->length = kept;
    resize(index);
}
