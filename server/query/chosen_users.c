#include "server/query/chosen_users.h"

#include "cache/order.h"
#include "server/access/access.h"

#include <stdlib.h>

static void on_looked_up(void *context)
{
    struct chosen_users *users = context;
    struct call *call = users->call;
    users->uids = call_alloc(call, (users->name_count + 1) * sizeof *users->uids);
    for (size_t i = 0; i < users->name_count; i++) {
        const char *name = users->names[i];
        enum user_lookup found = access_user_id(call->service->access, name, &users->uids[i]);
        if (found == USER_UNKNOWN) {
            call_fail(call, CALL_INVALID_ARGUMENT, "there is no user named \"%.64s\"", name);
            return;
        }
        if (found == USER_NOT_CACHED) {
            call_fail(call, CALL_UNAVAILABLE, "the user directory did not answer in time");
            return;
        }
    }
    users->count = users->name_count;
    if (users->mine)
        users->uids[users->count++] = call->view->uid;
    qsort(users->uids, users->count, sizeof *users->uids, compare_u32);
    users->then(call);
}

void chosen_users_resolve(struct chosen_users *users)
{
    access_await_users(users->call, users->names, users->name_count, on_looked_up, users);
}

bool chosen_users_include(const struct chosen_users *users, uid_t uid)
{
    return users->count == 0 || bsearch(&uid, users->uids, users->count, sizeof uid, compare_u32);
}
