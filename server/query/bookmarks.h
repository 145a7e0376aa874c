/* The two texts with which a client comes back to its place: page tokens and watch cursors. Neither
 * grants anything, so any value is safe to take. */
#ifndef SLURM_STATUS_BOOKMARKS_H
#define SLURM_STATUS_BOOKMARKS_H

#include "cache/clock.h"

#include <stdbool.h>

/* Where a page starts. Later pages rest on the proof of the first, made for `since`. */
struct page_token {
    uint64_t epoch;
    usec_t since;
    uint32_t family;
    uint32_t place; /* 0 for the range, else one more than the part */
};

struct cursor {
    uint64_t seal; /* of the process and of the caller's rights */
    uint64_t revision;
};

/* With the NUL. */
#define PAGE_TOKEN_SIZE 49
#define CURSOR_SIZE 33

void page_token_format(const struct page_token *token, char text[PAGE_TOKEN_SIZE]);
void cursor_format(const struct cursor *cursor, char text[CURSOR_SIZE]);

/* False, leaving the result alone, unless `text` is exactly what the above write. */
bool page_token_parse(const char *text, struct page_token *token);
bool cursor_parse(const char *text, struct cursor *cursor);

#endif
