/* SHA-256, for signatures and identities, and MD5 for the servers that demand it. */
#ifndef STORAGE_KV_HTTP_DIGEST_H
#define STORAGE_KV_HTTP_DIGEST_H

#include "common/buffer.h"

enum {
    DIGEST_SIZE = 32,
    DIGEST_TEXT_SIZE = 2 * DIGEST_SIZE + 1,
    MD5_TEXT_SIZE = 24 + 1
};

/* Of `size` bytes from `offset` in the joined parts. */
MUST_CHECK int digest_parts(const byte_view *parts, uint64_t offset, uint64_t size,
                            uint8_t digest[DIGEST_SIZE], error_report *error);
/* The same for Content-MD5, in base 64. */
MUST_CHECK int digest_md5(const byte_view *parts, uint64_t offset, uint64_t size,
                          char text[MD5_TEXT_SIZE], error_report *error);
/* In hexadecimal. Gives `text`. */
const char *digest_spell(const uint8_t digest[DIGEST_SIZE], char text[DIGEST_TEXT_SIZE]);

#endif
