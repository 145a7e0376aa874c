/* The file that holds the key of this server's tokens. */
#ifndef SLURM_STATUS_TOKEN_KEY_H
#define SLURM_STATUS_TOKEN_KEY_H

#include "server/access/pki.h"
#include "server/service.h"

/* The one that the settings name, or the one in the state folder. Free it with g_free(). */
char *token_key_path(const struct service *service);

/* Reads the key, and checks its type. With `make`, a missing file is made. */
EVP_PKEY *token_key_open(const char *path, bool make, GError **error);

#endif
