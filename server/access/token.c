#include "server/access/token.h"

#include <assert.h>
#include <glib.h>
#include <openssl/err.h>
#include <stddef.h>

#define FORMAT 0xb2 /* its first six bits make every token start with "s", never with "-" */
#define ALPHABET G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_"

struct __attribute__((packed)) layout {
    uint8_t format, unprivileged;
    uint32_t uid;    /* big-endian */
    uint64_t expiry; /* likewise */
    uint8_t signature[64];
};

#define SIGNED_SIZE offsetof(struct layout, signature)
static_assert(sizeof(struct layout) * 4 == TOKEN_LENGTH * 3, "base64 needs no padding");

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

char *token_sign(EVP_PKEY *key, const struct claims *claims)
{
    struct layout token = {FORMAT, claims->unprivileged, GUINT32_TO_BE(claims->uid),
                           GUINT64_TO_BE(claims->expiry)};
    size_t size = sizeof token.signature;
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    bool is_signed =
        EVP_DigestSignInit(context, NULL, NULL, NULL, key) == 1 &&
        EVP_DigestSign(context, token.signature, &size, (uint8_t *)&token, SIGNED_SIZE) == 1;
    assert(is_signed);
    char *text = g_base64_encode((uint8_t *)&token, sizeof token);
    return g_strdelimit(g_strdelimit(text, "+", '-'), "/", '_');
}

bool token_verify(EVP_PKEY *key, const char *token, struct claims *claims)
{
    if (strspn(token, ALPHABET) != TOKEN_LENGTH || token[TOKEN_LENGTH])
        return false;
    g_autofree char *text = g_strdelimit(g_strdelimit(g_strdup(token), "-", '+'), "_", '/');
    gsize size;
    const uint8_t *bytes = g_base64_decode_inplace(text, &size);
    const struct layout *fields = (const struct layout *)bytes;
    g_autoptr(EVP_MD_CTX) context = EVP_MD_CTX_new();
    if (fields->format != FORMAT || EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) != 1 ||
        EVP_DigestVerify(context, fields->signature, sizeof fields->signature, bytes,
                         SIGNED_SIZE) != 1) {
        ERR_clear_error();
        return false;
    }
    *claims = (struct claims){GUINT32_FROM_BE(fields->uid), GUINT64_FROM_BE(fields->expiry),
                              fields->unprivileged};
    return true;
}
