#include "client/statusctl/moment.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    int64_t time = INT64_MIN;
    const char *fault = moment_parse(text, 1800000000, &time);
    assert(fault ? *fault : time != INT64_MIN);
    return 0;
}
