/* What every fuzz target needs. A target asserts what must hold for any input. */
#ifndef SLURM_STATUS_FUZZ_H
#define SLURM_STATUS_FUZZ_H

#include <assert.h>
#include <glib.h>
#include <setjmp.h>
#include <stdint.h>

__attribute__((visibility("default"))) int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, in a block of just that size so that an overrun is seen. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return g_strndup((const char *)data, strnlen((const char *)data, size));
}

/* With -Wl,--wrap=NAME, a function that would end the program jumps to `buffer` instead. */
#define END_INSTEAD(name, buffer)                                                                  \
    _Noreturn void __wrap_##name(void);                                                            \
    _Noreturn void __wrap_##name(void)                                                             \
    {                                                                                              \
        longjmp(buffer, 1);                                                                        \
    }

#endif
