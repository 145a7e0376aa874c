#include "server/query/capacity/notation.h"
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
    tres_count(text, "mem");
    features_match(text, "a,b");
    features_match("a&(b|c)", text);
    /* Slurm bounds the lists that it reports; a longer one may name billions of hosts. */
    if (strlen(text) <= 10)
        hostlist_each(text, visit, NULL);
    return 0;
}
