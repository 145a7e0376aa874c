/* What every fuzz target needs. A target asserts what must hold for any input. */
#ifndef SLURM_STATUS_FUZZ_H
#define SLURM_STATUS_FUZZ_H

#include <assert.h>
#include <glib.h>
#include <stdint.h>

__attribute__((visibility("default"))) int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, in a block of just that size so that an overrun is seen. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return g_strndup((const char *)data, strnlen((const char *)data, size));
}

#endif
