/* The short form of `statusctl why`, for other commands. */
#ifndef STATUSCTL_WHY_H
#define STATUSCTL_WHY_H

#include <stdint.h>

/* One sentence on why the job waits, to be given to free(); it holds other people's text. NULL if
 * the job does not wait, or the proxy of `cluster` (NULL: the default) cannot say by `deadline`. */
char *why_in_short(const char *cluster, const char *id, int64_t deadline);

#endif
