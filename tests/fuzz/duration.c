#include "client/statusctl/duration.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    int64_t ms = -1;
    bool understood = duration_parse(text, &ms);
    assert(understood == (ms >= 0));
    return 0;
}
