#include "storage/kv/http/digest.h"

#include <openssl/evp.h>
#include <stdbool.h>

static bool compute(const EVP_MD *kind, const byte_view *parts, uint64_t offset, uint64_t size,
                    uint8_t *digest)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool digested = context && EVP_DigestInit_ex(context, kind, NULL);
    for (const byte_view *part = parts; digested && size > 0; part++) {
        size_t skipped = offset < part->size ? offset : part->size;
        size_t taken = part->size - skipped < size ? part->size - skipped : size;
        digested = taken == 0 || EVP_DigestUpdate(context, part->data + skipped, taken);
        offset -= skipped;
        size -= taken;
    }
    digested = digested && EVP_DigestFinal_ex(context, digest, NULL);
    EVP_MD_CTX_free(context);
    return digested;
}

int digest_parts(const byte_view *parts, uint64_t offset, uint64_t size,
                 uint8_t digest[DIGEST_SIZE], error_report *error)
{
    if (!compute(EVP_sha256(), parts, offset, size, digest))
        return error_set(error, ERROR_IO, "OpenSSL failed to compute SHA-256");
    return 0;
}

int digest_md5(const byte_view *parts, uint64_t offset, uint64_t size, char text[MD5_TEXT_SIZE],
               error_report *error)
{
    uint8_t digest[16];
    if (!compute(EVP_md5(), parts, offset, size, digest))
        return error_set(error, ERROR_IO, "OpenSSL failed to compute MD5");
    EVP_EncodeBlock((uint8_t *)text, digest, sizeof digest);
    return 0;
}

const char *digest_spell(const uint8_t digest[DIGEST_SIZE], char text[DIGEST_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < DIGEST_SIZE; i++) {
        text[2 * i] = digits[digest[i] >> 4];
        text[2 * i + 1] = digits[digest[i] & 15];
    }
    text[DIGEST_TEXT_SIZE - 1] = '\0';
    return text;
}
