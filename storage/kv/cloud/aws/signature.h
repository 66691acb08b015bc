/* Signature Version 4.
 *
 * libcurl can sign too, but 8.14 to 8.18, which Debian 13 has, sign "%2B" in a query as a space.
 * Amazon's tokens for the next page of a listing often hold one. */
#ifndef STORAGE_KV_CLOUD_AWS_SIGNATURE_H
#define STORAGE_KV_CLOUD_AWS_SIGNATURE_H

#include "storage/kv/cloud/aws/credentials.h"
#include "storage/kv/http/easy.h"

#define TOKEN_HEADER "x-amz-security-token"

typedef struct signed_request {
    const char *method;
    const char *url; /* escaped by url_escape, with a query that is sorted by name */
    const char *body_digest;
    const char *region;
    const char *service;
} signed_request;

/* Adds the host, the date, the session's token, and a signature that covers every header. */
MUST_CHECK int signature_add(const signed_request *request, const cloud_credentials *signer,
                             struct curl_slist **headers, error_report *error);

#endif
