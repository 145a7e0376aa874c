/* No text but the one that was signed passes as a token. */
#include "server/access/token.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static EVP_PKEY *key;
    static char *genuine;
    if (!key) {
        key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, (uint8_t[32]){1}, 32);
        genuine = token_sign(key, &(struct claims){1000, 2000000000});
    }
    struct claims claims;
    g_autofree char *text = fuzz_text(data, size);
    assert(!token_verify(key, text, &claims));

    g_autofree char *edited = g_strdup(genuine);
    for (size_t i = 0; i + 1 < size; i += 2)
        edited[data[i] % TOKEN_LENGTH] = (char)data[i + 1];
    assert(token_verify(key, edited, &claims) == g_str_equal(edited, genuine));
    return 0;
}
