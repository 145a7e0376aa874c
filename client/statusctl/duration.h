/* Reads a length of time as people write it. */
#ifndef STATUSCTL_DURATION_H
#define STATUSCTL_DURATION_H

#include <stdbool.h>
#include <stdint.h>

/* Reads `90` (seconds), `1.5s`, `200ms`, `90 min`, `2hours` or `1h30m`, with any spaces after it,
 * and advances `*at`. `1h30` is refused: the 30 could be minutes or seconds. */
bool duration_take(const char **at, int64_t *ms);

/* The same, for the whole of `text`. On failure `*ms` stays as it was. */
bool duration_parse(const char *text, int64_t *ms);

/* Advances `*at` past white space, and the no-break spaces of text that was pasted from a page. */
void skip_spaces(const char **at);

#endif
