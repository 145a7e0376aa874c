/* Tokens: who and until when, signed with Ed25519 so that a relay can check what it cannot make.
 * Any thread. */
#ifndef SLURM_STATUS_TOKEN_H
#define SLURM_STATUS_TOKEN_H

#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define TOKEN_LENGTH 104

struct claims {
    uid_t uid;
    int64_t expiry;    /* seconds since the epoch */
    bool unprivileged; /* gives no operator's view, even if the user has one */
};

/* Free the result with g_free(). */
char *token_sign(EVP_PKEY *key, const struct claims *claims);

/* Whether `key` signed exactly this text. It may have expired. */
bool token_verify(EVP_PKEY *key, const char *token, struct claims *claims);

#endif
