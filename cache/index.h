/* Pointers ordered by a number, for keys that nearly always arrive in order. It takes a third of
 * the memory of a tree, and a scan reads it in sequence. */
#ifndef SLURM_STATUS_INDEX_H
#define SLURM_STATUS_INDEX_H

#include <stddef.h>
#include <stdint.h>

struct index_entry {
    uint64_t key;
    void *value; /* NULL where one was removed: scans skip these */
};

/* Starts zeroed. Any change may move the entries. */
struct index {
    struct index_entry *entries;
    size_t length, room, live;
};

void index_clear(struct index *index);
void index_put(struct index *index, uint64_t key, void *value);
/* Does nothing if the key is absent. */
void index_remove(struct index *index, uint64_t key);
/* The position of the first entry whose key is not below `key`. */
size_t index_seek(const struct index *index, uint64_t key);

#endif
