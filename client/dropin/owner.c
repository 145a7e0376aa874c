#include "client/dropin/owner.h"

#include "client/dropin/format.h"
#include "client/dropin/proxy.h"
#include "client/dropin/tasks.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <search.h>
#include <string.h>

struct looked_up {
    uint32_t id; /* first, for compare_numbers() */
    bool has_name;
};

/* Some sites name accounts by their ids, so digits alone do not prove that there is no name. */
static bool is_nameless(const char *name, uint32_t id, bool is_group)
{
    static void *known[2];
    char digits[CELL_SIZE];

    if (!isdigit((unsigned char)*name) || dropin_release() >= SLURM_RELEASE(24, 11) ||
        strcmp(name, format_number(digits, id)) != 0)
        return false;
    struct looked_up *const *found = tfind(&id, &known[is_group], compare_numbers);
    if (found)
        return !(*found)->has_name;
    struct looked_up *entry = dropin_alloc(1, sizeof *entry);
    *entry = (struct looked_up){id, is_group ? getgrgid(id) != NULL : getpwuid(id) != NULL};
    tsearch(entry, &known[is_group], compare_numbers);
    if (!entry->has_name)
        dropin_need_tested_release("an id with no name");
    return !entry->has_name;
}

const char *owner_user(const char *name, uint32_t uid, const char *nameless)
{
    return is_nameless(name, uid, false) ? nameless : name;
}

const char *owner_group(const char *name, uint32_t gid, const char *nameless)
{
    return is_nameless(name, gid, true) ? nameless : name;
}
