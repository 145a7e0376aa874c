/* The hook's datagram. */
#include "server/source/hints.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    struct hint hint;
    if (hint_read(text, &hint))
        assert(hint.job > 0 && hint.job == strtoull(text, NULL, 10));
    return 0;
}
