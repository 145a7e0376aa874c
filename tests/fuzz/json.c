/* Whatever a job's text holds, its JSON is one line that another parser reads back the same. */
#include "proto/json.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *raw = fuzz_text(data, size);
    g_autofree char *name = g_utf8_make_valid(raw, -1);
    PB(Job) job = PB_INIT(JOB);
    job.name = name;
    struct strbuf out = {0};
    pbjson_message(&out, &job, NULL);
    for (const char *at = out.data; at < out.data + out.size; at = g_utf8_next_char(at))
        assert(!g_unichar_iscntrl(g_utf8_get_char(at)));
    json_t *read = json_loadb(out.data, out.size, 0, NULL);
    assert(g_strcmp0(json_string_value(json_object_get(read, "name")), name) == 0);
    json_decref(read);
    free(out.data);
    return 0;
}
