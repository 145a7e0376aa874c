/* Reads a point in time as people and sacct write it. */
#ifndef STATUSCTL_MOMENT_H
#define STATUSCTL_MOMENT_H

#include <stdint.h>

/* Reads ISO 8601 with or without a zone, a date or a time of day alone, `now`, `today`,
 * `yesterday`, `midnight`, `noon`, `now-2hours`, `2h ago` or `@SECONDS`. Returns NULL, or text that
 * says what is wrong and is valid until the next call. */
const char *moment_parse(const char *text, int64_t now, int64_t *time);

#endif
