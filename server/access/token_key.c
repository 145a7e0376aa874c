#include "server/access/token_key.h"

#include "server/access/settings.h"
#include "server/log.h"

char *token_key_path(const struct service *service)
{
    return access_settings.token_key ? g_strdup(access_settings.token_key)
                                     : g_build_filename(service->state_dir, "token.key", NULL);
}

EVP_PKEY *token_key_open(const char *path, bool make, GError **error)
{
    g_autoptr(GError) unread = NULL;
    g_autoptr(EVP_PKEY) key =
        make ? pki_keep_key(path, EVP_PKEY_ED25519, &unread) : pki_read_key(path, &unread);
    if (key && EVP_PKEY_id(key) == EVP_PKEY_ED25519)
        return g_steal_pointer(&key);
    fail(error, "%s; make a token key with `openssl genpkey -algorithm ed25519 -out %s`",
         key ? "the key is not an Ed25519 key" : unread->message, path);
    return NULL;
}
