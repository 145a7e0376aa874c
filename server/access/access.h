/* Who is calling, and what they may see. Every function here is for any thread unless it says
 * otherwise. */
#ifndef SLURM_STATUS_ACCESS_H
#define SLURM_STATUS_ACCESS_H

#include "cache/job.h"
#include "server/query/call.h"

/* One caller's rights at one moment. It never changes, and lives as long as the call. */
struct view {
    uid_t uid;
    const char *user;
    bool is_operator;   /* root, SlurmUser, or AdminLevel Operator and above */
    bool sees_all_jobs; /* view_sees() is true of every job */
    bool sees_all_held; /* ... of every job that the controller holds */
    bool sees_own_only; /* view_sees() is true of the caller's own jobs and no others */
    bool may_relay;     /* enrolled to mirror everyone's jobs */
    /* The rules or the caller's groups could not be loaded, so the view may be narrower than
     * Slurm's: that a job is not in it proves nothing. */
    bool provisional;
    /* What PrivateData keeps from this caller. */
    bool nodes_hidden, partitions_hidden, reservations_hidden, usage_hidden;
    uint64_t fingerprint; /* differs between views that could see different jobs */
};

/* Whether Slurm would show this record when asked by id: by the controller's rules, or by
 * slurmdbd's for one that it does not hold. */
bool view_sees(const struct view *view, const struct job *job);

/* Whether slurmdbd would show a job of this owner and account. */
bool view_sees_accounted(const struct view *view, uid_t owner, const char *account);

/* Whether a plain listing shows jobs of this partition, or comma-separated list of them. */
bool view_lists_partition(const struct view *view, const char *partition);

/* What a user sees who owns no job and is in no group or account. NULL in personal mode and while
 * the rules are not known. Main thread; valid until the loop runs again. */
const struct view *access_public_view(struct access *access);

/* Identifies the caller and applies their limits. Then it either sets `call->view` and calls
 * `admitted`, or calls call_fail(): before returning, or later on the main thread. It ends an open
 * stream whose credential expires or whose rights change. */
void access_admit(struct call *call, void (*admitted)(struct call *call));

/* Gives back what access_admit() took, if anything. */
void access_release(struct call *call);

enum user_lookup {
    USER_FOUND,
    USER_UNKNOWN,
    USER_NOT_CACHED,
};

/* The uid for a login name, or for a uid in digits, without waiting for the user directory. */
enum user_lookup access_user_id(struct access *access, const char *name, uid_t *uid);

/* Looks up the names in a call's request off the main thread, then calls `then` once on it, at once
 * if there is nothing to look up. A name is still USER_NOT_CACHED afterwards only if the directory
 * is too slow, or an earlier name is USER_UNKNOWN. Main thread. */
void access_await_users(const struct call *call, char *const *names, size_t count,
                        void (*then)(void *context), void *context);

/* The server's TLS identity, as PEM. */
struct tls_identity {
    char *certificate, *key, *client_ca;
};

/* If the identity has changed since `*generation` (0 at first), fills in copies, updates
 * `*generation` and returns true. Works from the end of the access module's `prepare`. */
bool access_tls_identity(struct access *access, unsigned *generation,
                         struct tls_identity *identity);
void tls_identity_clear(struct tls_identity *identity);

/* Asks for a TLS identity even without --listen. Call it before any module's `prepare`. */
void access_want_tls(void);

/* The public key of this server's tokens, which is the answer to a relay that asks for the
 * operation "token_key". Borrowed. */
GBytes *access_token_key(struct access *access);

struct caller_tally {
    char user[64];
    uint64_t requests;
    uint32_t streams;
};

/* Fills in the callers with the most requests, most first, and returns how many. Main thread. */
size_t access_top_callers(struct access *access, struct caller_tally *tallies, size_t room);

#endif
