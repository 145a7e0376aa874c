#include "proto/wire.h"
#include "cache/batch.h"
#include "tests/fuzz/fuzz.h"

static void assert_within(struct span inner, const struct span *outer)
{
    assert(inner.size == 0 ||
           (inner.data >= outer->data && inner.data + inner.size <= outer->data + outer->size));
}

static void visit(const struct batch_family *family, void *input)
{
    for (size_t i = 0; i < family->count; i++)
        assert_within(family->records[i].packed, input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = {data, size};
    struct span rest = input;
    size_t taken = 0;
    for (struct wire_field field; wire_next(&rest, &field); taken += field.whole.size)
        assert_within(field.bytes, &field.whole);
    assert(taken + rest.size == size);
    batch_each(input, visit, &input);
    return 0;
}
