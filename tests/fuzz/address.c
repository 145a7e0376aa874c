/* The daemon's HOST:PORT settings, and the origins that may read its HTTP replies. */
#include "server/address.h"
#include "server/http/origins.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    uint16_t port = 0;
    g_autofree char *host = address_split(text, &port);
    assert(!host || (port > 0 && strchr(text, ':')));

    g_autofree char *url = g_strconcat("https://", text, NULL);
    char *const candidates[] = {text, url};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        char *origins[] = {candidates[i], NULL};
        if (!origins_normalise(origins, NULL))
            continue;
        const char *normal = origins[0];
        assert(g_str_has_prefix(normal, "http") && !strpbrk(normal, "*@?# \r\n"));
        assert(origins_normalise(origins, NULL) && g_str_equal(origins[0], normal));
    }
    return 0;
}
