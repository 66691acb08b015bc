/* What S3's replies mean. */
#include "storage/kv/cloud/aws/signature.h"
#include "storage/kv/cloud/s3/internal.h"
#include "storage/kv/cloud/xml.h"

#include <string.h>

static bool is_among(const char *code, const char *const *codes)
{
    while (*codes && strcmp(code, *codes) != 0)
        codes++;
    return *codes;
}

static http_refusal classify(const http_call *call, const char *code)
{
    static const char *const unclear[] = {"", "BadRequest", "InvalidArgument", "InvalidRequest",
                                          NULL};
    long status = call->status;
    if (status == 404 && strcmp(code, "NoSuchKey") == 0)
        return REFUSED_ABSENT;
    /* A signed URL that has run out is refused with this code too. */
    if (status == 403 && (!*code || strcmp(code, "AccessDenied") == 0) &&
        !(call->reply.size > 0 && strstr((const char *)call->reply.data, "expired")))
        return REFUSED_FORBIDDEN;
    if (status == 412)
        return REFUSED_CONDITION;
    if (status == 409)
        return REFUSED_COLLISION;
    if (status == 501 || status == 405 || strstr(code, "NotImplemented") ||
        strstr(code, "upported") || (status == 400 && is_among(code, unclear)))
        return REFUSED_UNSUPPORTED;
    return strcmp(code, "NoSuchUpload") == 0 ? REFUSED_UPLOAD_GONE : REFUSED_OTHERWISE;
}

bool s3_read_refusal(http_call *call, const char *secret, char code[REFUSAL_CODE_SIZE])
{
    static const char *const transient[] = {"RequestTimeout",     "InternalError",  "SlowDown",
                                            "ServiceUnavailable", "IncompleteBody", NULL};
    cloud_read_refusal(call, secret, code);
    call->refusal = classify(call, code);
    return is_among(code, transient) || http_status_is_transient(call->status);
}

static const char *advice(const http_call *call, const char *code)
{
    static const char *const by_code[][2] = {
        {"InvalidAccessKeyId", "check that the key is one of this endpoint's; for public data, use "
                               "the option anonymous=on"},
        {"SignatureDoesNotMatch", "check the secret access key"},
        {"ExpiredToken", "get new credentials"},
        {"InvalidToken", "check AWS_SESSION_TOKEN"},
        {"RequestTimeTooSkewed", "set this machine's clock"},
        {"NoSuchBucket", "check the bucket's name, and AWS_ENDPOINT_URL"},
        {"InvalidObjectState", "restore the object from its archive storage class"},
    };
    for (size_t i = 0; i < COUNT_OF(by_code); i++)
        if (strcmp(code, by_code[i][0]) == 0)
            return by_code[i][1];
    if (call->status / 100 == 3)
        return "a bucket's redirects are not followed: check AWS_REGION and the endpoint";
    if (call->refusal == REFUSED_FORBIDDEN && call->get)
        return "check for the permission s3:GetObject; without permission to list the bucket, "
               "s3:ListBucket, a key that is merely missing is refused like this too";
    if (call->refusal == REFUSED_FORBIDDEN && !call->key && strcmp(call->method, "GET") == 0)
        return "listing takes the permission s3:ListBucket, which a reader can do without if the "
               "store has consolidated metadata";
    if (call->status == 401 || call->status == 403 || strcmp(code, "AccessDenied") == 0)
        return "check the credentials, and their permissions on the bucket";
    if (!*code && call->status / 100 == 4 && call->refusal != REFUSED_CONDITION)
        return "check that AWS_ENDPOINT_URL names a server that speaks S3's protocol";
    return NULL;
}

/* Amazon's code for this is InvalidRequest, and MinIO's MissingContentMD5. */
static bool demands_checksum(const http_call *call, const char *code)
{
    return call->status == 400 && s3_sends_body(call) &&
           !cloud_header_sent(call, CHECKSUM_HEADER) &&
           (strcmp(code, "InvalidRequest") == 0 || strstr(call->error.message, "MD5") ||
            strstr(call->error.message, "hecksum"));
}

static bool follow_region(http_call *call)
{
    char region[REGION_SIZE];
    const char *header = call_header(call, "x-amz-bucket-region");
    if (!xml_find(buffer_view(&call->reply), "Region", region, sizeof region) && header)
        (void)snprintf(region, sizeof region, "%s", header);
    if (!aws_region_is_valid(region) || strcmp(region, call->attempt->region) == 0)
        return false;
    error_prepend(&call->error, "the bucket is in the region %s", region);
    s3_set_region((s3_store *)call->store, region);
    return true;
}

static http_outcome classify_refusal(http_call *call)
{
    s3_store *store = (s3_store *)call->store;
    char code[REFUSAL_CODE_SIZE];
    bool is_transient = s3_read_refusal(call, cloud_header_sent(call, TOKEN_HEADER), code);
    if ((call->status / 100 == 3 || call->status == 400) && follow_region(call))
        return HTTP_CORRECTED;
    if (demands_checksum(call, code)) {
        store->needs_checksums = true;
        return HTTP_CORRECTED;
    }
    if (is_transient)
        return HTTP_RETRY;
    if (!cloud_header_sent(call, "Authorization") && call->refusal != REFUSED_ABSENT &&
        call->status / 100 == 4 && call->status != 416) {
        if (store->is_signed)
            credentials_explain(&store->supply, &call->error);
        else
            error_advise(&call->error, "the request went unsigned");
    }
    error_advise(&call->error, advice(call, code));
    return strcmp(code, "ExpiredToken") == 0 && credentials_distrust(&store->supply)
               ? HTTP_CORRECTED
               : HTTP_FINAL;
}

http_outcome s3_classify(http_call *call)
{
    char text[256];
    byte_view reply = buffer_view(&call->reply);
    cloud_note_reply(call);
    /* S3 sends the status before it does the work, and the work may then fail. */
    if (call->status / 100 != 2 || (reply.size > 0 && xml_find(reply, "Code", text, sizeof text)))
        return classify_refusal(call);
    return cloud_check_reply(call);
}
