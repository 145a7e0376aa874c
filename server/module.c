#include "server/module.h"

#include <assert.h>
#include <string.h>

static const struct module *registered[64];

static bool comes_after(const struct module *a, const struct module *b)
{
    return a->rank != b->rank ? a->rank > b->rank : strcmp(a->name, b->name) > 0;
}

void module_register(const struct module *module)
{
    size_t at = 0;
    while (registered[at])
        at++;
    assert(at + 1 < G_N_ELEMENTS(registered));
    for (; at > 0 && comes_after(registered[at - 1], module); at--)
        registered[at] = registered[at - 1];
    registered[at] = module;
}

const struct module *const *modules(void)
{
    return registered;
}
