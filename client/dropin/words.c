#include "client/dropin/words.h"

#include "client/dropin/dropin.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define UID_DIGITS_MAX 9

void words_split(struct words *words, const char *list)
{
    char *rest = dropin_format("%s", list);
    size_t most = words->count + strlen(list) / 2 + 1;

    words->items = dropin_resize(words->items, most, sizeof *words->items);
    for (char *word; (word = strsep(&rest, ","));) {
        if (*word)
            words->items[words->count++] = word;
    }
}

static int compare_words(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void words_sort(struct words words)
{
    qsort(words.items, words.count, sizeof *words.items, compare_words);
}

char **words_find(struct words sorted, const char *word)
{
    return bsearch(&word, sorted.items, sorted.count, sizeof word, compare_words);
}

bool word_is_ascii(const char *word)
{
    while (*word && isascii(*word))
        word++;
    return !*word;
}

const struct passwd *word_as_user(const char *word)
{
    const struct passwd *user = getpwnam(word);
    size_t digits = strspn(word, "0123456789");

    if (!user && !word[digits] && digits <= UID_DIGITS_MAX)
        user = getpwuid((uid_t)strtoul(word, NULL, 10));
    return user;
}
