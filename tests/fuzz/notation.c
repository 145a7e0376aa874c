#include "server/query/capacity/notation.h"
#include "server/source/slurm/resource_list.h"
#include "tests/fuzz/fuzz.h"

static void visit(const char *name, G_GNUC_UNUSED void *context)
{
    assert(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    const char *rest = text;
    for (struct counted item; counted_next(&rest, &item);)
        assert(item.name && rest <= text + strlen(text));
    rest = text;
    while (next_resource(&rest, &(unsigned){0}, &(uint64_t){0}))
        assert(rest > text && rest <= text + strlen(text));
    assert(parameter_value(text, "d", 7) == 7 || strchr(text, '='));
    g_autofree char *item = g_strdup(text);
    struct dependency dependency = dependency_parse(item);
    assert(strlen(dependency.type) + strlen(dependency.on) <= strlen(text));
    tres_count(text, "mem");
    features_match(text, "a,b");
    features_match("a&(b|c)", text);
    /* Slurm bounds the lists that it reports; a longer one may name billions of hosts. */
    if (strlen(text) <= 10)
        hostlist_each(text, visit, NULL);
    return 0;
}
