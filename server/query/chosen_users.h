/* Turns a request's `users` and `mine` into uids. */
#ifndef SLURM_STATUS_CHOSEN_USERS_H
#define SLURM_STATUS_CHOSEN_USERS_H

#include "server/query/call.h"

/* Embedded in a method's state, which must live as long as the call. */
struct chosen_users {
    struct call *call;
    char **names;
    size_t name_count;
    bool mine;
    void (*then)(struct call *call);

    uid_t *uids; /* the result, sorted; none stands for everyone */
    size_t count;
};

/* Fills in the result and calls `then`, or fails the call for a name that no user has. */
void chosen_users_resolve(struct chosen_users *users);

bool chosen_users_include(const struct chosen_users *users, uid_t uid);

#endif
