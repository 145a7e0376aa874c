/* Time as the cache sees it: a number that its caller supplies. */
#ifndef SLURM_STATUS_CLOCK_H
#define SLURM_STATUS_CLOCK_H

#include <stdint.h>

/* Microseconds on a clock that never jumps, or a span of them. Readings are far above 0, which
 * stands for "never", and no two are equal where one happened before the other. */
typedef int64_t usec_t;

#define MSEC ((usec_t)1000)
#define SECOND ((usec_t)1000000)
#define FOREVER (INT64_MAX / 2)

#endif
