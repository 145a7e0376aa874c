/* Turns Slurm's rules and one person's memberships into a view. No I/O; any thread. */
#ifndef SLURM_STATUS_VIEW_H
#define SLURM_STATUS_VIEW_H

#include "server/access/access.h"
#include "server/access/rights.pb-c.h"

struct rules {
    Rights__Controller *controller; /* each is NULL until it has been loaded */
    Rights__Accounting *accounting;
};

struct person {
    uid_t uid;
    char *name;    /* NULL until the directory has answered; the uid in digits if it has none */
    char **groups; /* names; likewise */
};

enum role {
    ROLE_USER,
    ROLE_UNPRIVILEGED, /* through a portal: never an operator */
    ROLE_RELAY,        /* sees all, and may mirror it */
    ROLE_OWNER,        /* of a personal proxy, which Slurm treats as that user anyway */
    ROLES,
};

/* Whether the view is the same under any rules and memberships. */
bool view_is_fixed(uid_t uid, enum role role);

/* The view copies what it needs, and starts with one reference. */
const struct view *view_new(const struct rules *rules, const struct person *person, enum role role);
const struct view *view_ref(const struct view *view);
void view_unref(const struct view *view);

#endif
