/* Lists of words, as options take them. */
#ifndef SLURM_STATUS_DROPIN_WORDS_H
#define SLURM_STATUS_DROPIN_WORDS_H

#include <pwd.h>
#include <stdbool.h>
#include <stddef.h>

struct words {
    char **items;
    size_t count;
};

/* Appends a copy of each comma-separated word of `list`, leaving out empty ones. */
void words_split(struct words *words, const char *list);

/* Sorts by bytes, for words_find(), which returns the word's place in `items` or NULL. */
void words_sort(struct words words);
char **words_find(struct words sorted, const char *word);

bool word_is_ascii(const char *word);

/* The user with this name, else with this uid, else NULL. Valid until the next lookup. */
const struct passwd *word_as_user(const char *word);

#endif
