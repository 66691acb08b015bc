/* What S3's replies mean. */
#include "storage/kv/cloud/aws/signature.h"
#include "storage/kv/cloud/s3/internal.h"
#include "storage/kv/cloud/xml.h"

#include <string.h>

static const char *advice(const http_call *call, const char *code)
{
    if (call->status / 100 == 3 && !call->store->provider->is_any_server)
        return "a bucket's redirects are not followed: check AWS_REGION and the endpoint";
    if (call->status != 403 || !call->get || (*code && strcmp(code, "AccessDenied") != 0))
        return NULL;
    return "without permission to list the bucket, s3:ListBucket, a key that is merely missing "
           "is refused like this too";
}

bool s3_read_refusal(http_call *call, const char *secret, char code[REFUSAL_CODE_SIZE])
{
    static const char *const transient[] = {"RequestTimeout", "InternalError", "SlowDown",
                                            "ServiceUnavailable", "IncompleteBody"};
    cloud_read_refusal(call, secret, code);
    cloud_advise(&call->error, advice(call, code));
    for (size_t i = 0; i < COUNT_OF(transient); i++)
        if (strcmp(code, transient[i]) == 0)
            return true;
    return http_status_is_transient(call->status);
}

static const char *token_sent(const http_call *call)
{
    for (const struct curl_slist *line = call->attempt->headers; line; line = line->next)
        if (strncmp(line->data, TOKEN_HEADER, strlen(TOKEN_HEADER)) == 0)
            return line->data + strlen(TOKEN_HEADER);
    return NULL;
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

static http_refusal classify(long status, const char *code)
{
    if (status == 404 && strcmp(code, "NoSuchKey") == 0)
        return REFUSED_ABSENT;
    if (status == 412)
        return REFUSED_CONDITION;
    if (status == 409)
        return REFUSED_COLLISION;
    return strcmp(code, "NoSuchUpload") == 0 ? REFUSED_UPLOAD_GONE : REFUSED_OTHERWISE;
}

static http_outcome classify_refusal(http_call *call)
{
    const s3_store *store = (const s3_store *)call->store;
    char code[REFUSAL_CODE_SIZE];
    bool is_transient = s3_read_refusal(call, token_sent(call), code);
    call->refusal = classify(call->status, code);
    if ((call->status / 100 == 3 || call->status == 400) && follow_region(call))
        return HTTP_CORRECTED;
    if (strcmp(code, "ExpiredToken") == 0 && credentials_distrust(&store->supply))
        return HTTP_CORRECTED;
    return is_transient ? HTTP_RETRY : HTTP_FINAL;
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
