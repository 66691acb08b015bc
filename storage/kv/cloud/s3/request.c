/* Addressing and signing a request. A redirect is never followed, so that a session's token goes
 * to no other host. */
#include "storage/kv/cloud/aws/signature.h"
#include "storage/kv/cloud/s3/internal.h"

#include <string.h>

/* The signature covers the body, so the server refuses one that was damaged on the way. */
static int sign(http_call *call, const cloud_credentials *credentials)
{
    const s3_store *store = (const s3_store *)call->store;
    http_attempt *attempt = call->attempt;
    error_report *error = &call->error;
    if (!*call->body_digest) {
        uint8_t digest[DIGEST_SIZE];
        if (digest_parts(call->parts, call->send_offset, call->send_size, digest, error) < 0)
            return -1;
        digest_spell(digest, call->body_digest);
    }
    if (header_add(&attempt->headers, error, "x-amz-content-sha256: %s", call->body_digest) < 0 ||
        (store->aws.requester_pays &&
         header_add(&attempt->headers, error, "x-amz-request-payer: requester") < 0))
        return -1;
    signed_request request = {call->method, (const char *)attempt->url.data, call->body_digest,
                              attempt->region, "s3"};
    return signature_add(&request, credentials, &attempt->headers, error);
}

bool s3_sends_body(const http_call *call)
{
    return call->send_size > 0 || (strcmp(call->method, "PUT") == 0 && !call->expects);
}

/* Deleting many keys always needs one. */
static int add_checksum(http_call *call)
{
    const s3_store *store = (const s3_store *)call->store;
    char text[MD5_TEXT_SIZE];
    if (!s3_sends_body(call) || (call->key && !store->needs_checksums))
        return 0;
    if (digest_md5(call->parts, call->send_offset, call->send_size, text, &call->error) < 0)
        return -1;
    return header_add(&call->attempt->headers, &call->error, CHECKSUM_HEADER ": %s", text);
}

http_readiness s3_prepare(http_call *call)
{
    const s3_store *store = (const s3_store *)call->store;
    cloud_credentials credentials;
    if (!store->is_signed)
        return add_checksum(call);
    http_readiness readiness =
        credentials_get(&store->supply, call->has_renewed, &credentials, &call->error);
    if (readiness != HTTP_READY)
        return readiness;
    if (*credentials.key_id)
        return add_checksum(call) < 0 ? HTTP_FAILED : sign(call, &credentials);
    if (!call->store->base.is_writable)
        return HTTP_READY;
    error_format(&call->error, ERROR_IO, "writing takes credentials");
    credentials_explain(&store->supply, &call->error);
    return HTTP_FAILED;
}

int s3_renew(http_store *store, error_report *error)
{
    return credentials_renew(&((s3_store *)store)->supply, error);
}
