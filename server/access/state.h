/* What the files of the access module share. */
#ifndef SLURM_STATUS_ACCESS_STATE_H
#define SLURM_STATUS_ACCESS_STATE_H

#include "server/access/settings.h"
#include "server/access/token.h"
#include "server/access/view.h"
#include "server/offload.h"

/* The longest that a call waits for the user directory. */
#define DIRECTORY_PATIENCE (3 * SECOND)

/* Everyone who has called. Kept until the daemon stops. */
struct caller {
    struct person person;
    usec_t looked_up; /* when the directory was last asked */
    bool looking_up;
    const struct view *views[ROLES]; /* made on demand */
    int64_t held[RESOURCES];
    uint64_t requests;

    /* Of the main thread. */
    GQueue name_waits;
    bool looking_up_names;
};

/* Who a credential says is calling. */
struct identity {
    uid_t uid;
    enum role role;
    int64_t expiry; /* seconds since the epoch */
};

/* Why a call is turned down. */
struct refusal {
    enum call_status status;
    char text[256];
};

enum verdict {
    VERDICT_YES,
    VERDICT_NO,
    VERDICT_LATER, /* admissions_retry() runs when there is news */
};

enum feed_name {
    FEED_CONTROLLER,
    FEED_ACCOUNTING,
    FEED_ORIGIN_KEY,
    FEEDS,
};

/* One answer that is fetched again and again. */
struct feed {
    struct access *access;
    enum feed_name name;
    GBytes *bytes;
    usec_t due;
    bool asking, failing;
    bool tried; /* under the lock */
};

struct access {
    struct service *service;
    struct tls *tls; /* NULL without TLS */
    EVP_PKEY *token_key;
    GBytes *public_token_key;
    char *munge_socket;
    char nonce[33];
    /* Apart, so that a flood of names in filters cannot keep a new caller waiting. */
    struct offload *caller_lookups, *name_lookups, *logins;

    /* Of the main thread. */
    struct event *tick, *retry;
    struct feed feeds[FEEDS];
    const struct view *public_view; /* made on demand */
    GHashTable *name_askers;        /* the callers who have name_waits */

    pthread_mutex_t lock; /* guards the rest, and every caller */
    struct rules rules;
    usec_t rules_patience; /* calls wait for the first rules until then */
    EVP_PKEY *origin_key;
    GHashTable *callers;               /* by uid */
    GHashTable *names;                 /* what the directory said of each */
    GHashTable *tokens, *certificates; /* those already checked */
    int64_t held[RESOURCES];
    GQueue waiting; /* admissions */
    bool retry_posted;
};

/* Fills in the refusal. */
enum verdict refuse(struct refusal *refusal, enum call_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* callers.c. All need the lock. */

GHashTable *callers_new(void);
struct caller *caller_get(struct access *access, uid_t uid);
/* The current view, borrowed. Has the directory asked again if its last answer is old. */
const struct view *caller_view(struct access *access, struct caller *caller, enum role role);
void callers_forget_views(struct access *access);
void callers_look_up_again(struct access *access);
/* Takes `amount`, or returns the name of the limit in the way. A negative amount gives it back. */
const char *caller_take(struct access *access, struct caller *caller, enum resource resource,
                        int64_t amount, int64_t *limit);

/* names.c */

GHashTable *names_new(void);
/* As access_user_id(), for a name in a credential: starts a lookup if one is due. Needs the lock.
 */
enum user_lookup name_of_caller(struct access *access, const char *name, uid_t *uid);
/* Ends the waits of access_await_users() that are overdue. */
void names_end_waits(struct access *access);

/* identify.c */

GHashTable *proofs_new(void);
/* Needs the lock, and lets go of it while checking a credential that it has not seen. */
enum verdict identify(struct access *access, const struct credentials *credentials,
                      struct identity *identity, struct refusal *refusal);
/* Whether this mode serves the uid at all. */
bool serves_user(const struct access *access, uid_t uid);

/* admit.c */

void admissions_retry(struct access *access);
/* Ends the streams whose credential has expired or whose rights have changed. */
void admissions_review(struct access *access);
const struct identity *admission_identity(const struct call *call);

/* feeds.c */

void feeds_start(struct access *access);
/* Fetches what is due, or with `now` everything. */
void feeds_refresh(struct access *access, bool now);
/* Whether calls should still wait for this feed's first answer. Needs the lock. */
bool feed_is_awaited(const struct access *access, enum feed_name name);
void feeds_stop(struct access *access);

/* login.c */

extern struct method login_methods[];

#endif
