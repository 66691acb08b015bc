/* Signature Version 4, for the one kind of request that libcurl cannot be left to sign.
 *
 * libcurl 8.14 to 8.18, which Debian 13 has, signs "%2B" in a query as a space, and no spelling
 * avoids that. Amazon's tokens for the next page of a listing often hold one. */
#ifndef STORAGE_KV_AWS_SIGNATURE_H
#define STORAGE_KV_AWS_SIGNATURE_H

#include "storage/kv/easy.h"

enum {
    DIGEST_SIZE = 32,
    DIGEST_TEXT_SIZE = 2 * DIGEST_SIZE + 1
};

void signature_spell(const uint8_t digest[DIGEST_SIZE], char text[DIGEST_TEXT_SIZE]);

typedef struct signed_request {
    const char *method;
    const char *url; /* escaped by url_escape, with a query that is sorted by name */
    const char *body_digest;
    const char *region;
    bool requester_pays;
} signed_request;

/* Adds the signature, and all the headers that it covers. No other may begin with "x-amz-". */
MUST_CHECK int signature_add(const signed_request *request, const aws_credentials *signer,
                             struct curl_slist **headers, error_report *error);

#endif
