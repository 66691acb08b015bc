#include "storage/kv/aws/signature.h"
#include "storage/kv/remote/remote.h"

#include <openssl/evp.h>
#include <string.h>

/* The signature covers the body, so the server refuses one that was damaged on the way. */
static int digest_body(remote_call *call)
{
    uint8_t digest[DIGEST_SIZE];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool digested = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    uint64_t skip = call->send_offset, left = call->send_size;
    for (const byte_view *part = call->parts; digested && left > 0; part++) {
        size_t skipped = skip < part->size ? skip : part->size;
        size_t size = part->size - skipped < left ? part->size - skipped : left;
        digested = size == 0 || EVP_DigestUpdate(context, part->data + skipped, size);
        skip -= skipped;
        left -= size;
    }
    digested = digested && EVP_DigestFinal_ex(context, digest, NULL);
    EVP_MD_CTX_free(context);
    if (!digested)
        return error_set(&call->error, ERROR_IO, "OpenSSL failed to compute SHA-256");
    signature_spell(digest, call->progress.digest);
    return 0;
}

int sign_attempt(remote_call *call)
{
    call_attempt *attempt = call->progress.attempt;
    const remote_store *store = call->store;
    error_report *error = &call->error;
    aws_credentials credentials;
    if (!store->is_signed)
        return 0;
    if (credentials_get(&store->aws, &credentials, error) < 0 ||
        (!*call->progress.digest && digest_body(call) < 0))
        return -1;
    if (call->query.size > 0 && strstr((const char *)call->query.data, "%2B")) {
        signed_request request = {call->method, (const char *)attempt->url.data,
                                  call->progress.digest, attempt->region,
                                  store->aws.requester_pays};
        return signature_add(&request, &credentials, &attempt->headers, error);
    }
    if (header_add(&attempt->headers, error, "x-amz-content-sha256: %s", call->progress.digest) <
            0 ||
        (store->aws.requester_pays &&
         header_add(&attempt->headers, error, "x-amz-request-payer: requester") < 0))
        return -1;
    return easy_sign(attempt->easy, &attempt->headers, &credentials, attempt->region, "s3", error);
}
