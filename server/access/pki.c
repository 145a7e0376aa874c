#include "server/access/pki.h"

#include "server/log.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <sys/stat.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY_CTX, EVP_PKEY_CTX_free)

/* An empty passphrase keeps OpenSSL from prompting. An error left in its queue would be blamed on
 * the thread's next TLS read. */
X509 *pki_parse_certificate(const char *pem)
{
    g_autoptr(BIO) text = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(text, NULL, NULL, "");
    ERR_clear_error();
    return certificate;
}

EVP_PKEY *pki_parse_key(const char *pem)
{
    g_autoptr(BIO) text = BIO_new_mem_buf(pem, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    ERR_clear_error();
    return key;
}

static char *written_text(BIO *memory)
{
    char *data = NULL;
    long size = BIO_get_mem_data(memory, &data);
    return g_strndup(data, size);
}

char *pki_certificate_pem(X509 *certificate)
{
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(memory, certificate);
    return written_text(memory);
}

char *pki_key_pem(EVP_PKEY *key)
{
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
    PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL);
    return written_text(memory);
}

char *pki_sha256(X509 *certificate)
{
    unsigned char *der = NULL;
    int size = i2d_X509(certificate, &der);
    assert(size > 0);
    char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, der, size);
    OPENSSL_free(der);
    return digest;
}

char *pki_common_name(X509 *certificate)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0)
        return NULL;
    unsigned char *text = NULL;
    int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
    /* This also turns down a NUL, which would let "root\0.example.org" pass for root. */
    bool valid = size > 0 && g_utf8_validate((char *)text, size, NULL);
    char *name = valid ? g_strndup((char *)text, size) : NULL;
    OPENSSL_free(text);
    return name;
}

int64_t pki_expiry(X509 *certificate)
{
    struct tm when;
    return ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &when) ? timegm(&when) : 0;
}

EVP_PKEY *pki_new_key(int type)
{
    g_autoptr(EVP_PKEY_CTX) context = EVP_PKEY_CTX_new_id(type, NULL);
    EVP_PKEY *key = NULL;
    EVP_PKEY_keygen_init(context);
    if (type == EVP_PKEY_EC)
        EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context, NID_X9_62_prime256v1);
    EVP_PKEY_keygen(context, &key);
    assert(key);
    return key;
}

EVP_PKEY *pki_read_key(const char *path, GError **error)
{
    g_autofree char *pem = NULL;
    if (!g_file_get_contents(path, &pem, NULL, error))
        return NULL;
    EVP_PKEY *key = pki_parse_key(pem);
    if (!key)
        fail(error, "%s holds no private key in PEM form without a passphrase", path);
    return key;
}

bool pki_is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

EVP_PKEY *pki_keep_key(const char *path, int type, GError **error)
{
    if (!pki_is_missing(path))
        return pki_read_key(path, error);
    g_autoptr(EVP_PKEY) key = pki_new_key(type);
    g_autofree char *pem = pki_key_pem(key);
    return pki_write(path, pem, 0600, error) ? g_steal_pointer(&key) : NULL;
}

/* g_file_set_contents_full() would keep the mode of an old file, however wide. */
bool pki_write(const char *path, const char *text, mode_t mode, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);
    bool written = fd >= 0 && dprintf(fd, "%s", text) >= 0 && fchmod(fd, mode) == 0 &&
                   fsync(fd) == 0 && rename(draft, path) == 0;
    if (!written)
        fail(error, "cannot write %s: %s", path, g_strerror(errno));
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !written)
        unlink(draft);
    return written;
}
