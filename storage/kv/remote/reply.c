/* What a reply, or the lack of one, means. */
#include "common/map.h"
#include "storage/kv/aws/xml.h"
#include "storage/kv/remote/remote.h"

#include <inttypes.h>
#include <string.h>

static bool has_code(const remote_call *call, const char *code)
{
    return strcmp(call->code, code) == 0;
}

bool reply_is_absence(const remote_call *call)
{
    if (call->store->bucket)
        return call->status == 404 && has_code(call, "NoSuchKey");
    return call->status == 404 && !has_code(call, "NoSuchBucket");
}

static const char *origin_of(const remote_call *call, char origin[ORIGIN_SIZE])
{
    return url_origin((const char *)call->progress.attempt->url.data, origin);
}

static reply_verdict judge_silence(remote_call *call, CURLcode result)
{
    const char *cause = call->progress.attempt->cause;
    char origin[ORIGIN_SIZE];
    call->status = 0;
    if (result == CURLE_ABORTED_BY_CALLBACK) {
        error_format(&call->error, ERROR_IO, "%s was silent for %u s", origin_of(call, origin),
                     call->store->aws.timeout);
        return REPLY_RETRY;
    }
    error_format(&call->error, result == CURLE_OUT_OF_MEMORY ? ERROR_NO_MEMORY : ERROR_IO, "%s: %s",
                 origin_of(call, origin), *cause ? cause : curl_easy_strerror(result));
    switch (result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return REPLY_RETRY;
    default:
        return REPLY_FINAL;
    }
}

static const char *advice(const remote_call *call)
{
    if (call->status / 100 == 3 && call->store->bucket)
        return " (a bucket's redirects are not followed: check AWS_REGION and the endpoint)";
    if (call->status != 403 || !call->get || (*call->code && !has_code(call, "AccessDenied")))
        return "";
    return " (without permission to list the bucket, s3:ListBucket, a key that is merely missing "
           "is refused like this too)";
}

/* A server may quote the request that it turns down. */
static bool quotes_secret(const remote_call *call, const char *message)
{
    static const char token[] = "x-amz-security-token: ";
    for (const struct curl_slist *line = call->progress.attempt->headers; line; line = line->next)
        if (strncmp(line->data, token, sizeof token - 1) == 0)
            return strstr(message, line->data + sizeof token - 1) != NULL;
    return call->store->query != NULL;
}

static void describe_refusal(remote_call *call)
{
    char message[400], origin[ORIGIN_SIZE];
    xml_find(buffer_view(&call->reply), "Code", call->code, sizeof call->code);
    xml_find(buffer_view(&call->reply), "Message", message, sizeof message);
    if (quotes_secret(call, message))
        message[0] = '\0';
    error_format(&call->error, ERROR_IO, "%s answered HTTP %ld%s%s%s%s%s", origin_of(call, origin),
                 call->status, *call->code ? " " : "", call->code, *message ? ": " : "", message,
                 advice(call));
}

static bool follow_region(remote_call *call)
{
    char region[sizeof call->store->region];
    const char *header = transfer_header(call, "x-amz-bucket-region");
    if (!xml_find(buffer_view(&call->reply), "Region", region, sizeof region) && header)
        (void)snprintf(region, sizeof region, "%s", header);
    if (!aws_region_is_valid(region) || strcmp(region, call->progress.attempt->region) == 0)
        return false;
    error_prepend(&call->error, "the bucket is in the region %s", region);
    network_lock();
    memcpy(call->store->region, region, sizeof region);
    network_unlock();
    return true;
}

static reply_verdict judge_refusal(remote_call *call)
{
    long status = call->status;
    describe_refusal(call);
    if (call->store->bucket && (status / 100 == 3 || status == 400) && follow_region(call))
        return REPLY_CORRECTED;
    if (has_code(call, "ExpiredToken") && call->store->aws.sources->kind > SOURCE_KEYS) {
        credentials_distrust(&call->store->aws);
        return REPLY_CORRECTED;
    }
    bool passes = status == 408 || status == 429 || status == 500 || status == 502 ||
                  status == 503 || status == 504 || has_code(call, "RequestTimeout") ||
                  has_code(call, "InternalError") || has_code(call, "SlowDown") ||
                  has_code(call, "ServiceUnavailable") || has_code(call, "IncompleteBody");
    return passes ? REPLY_RETRY : REPLY_FINAL;
}

static void keep_version(remote_call *call)
{
    const char *tag = transfer_header(call, "ETag");
    const char *date = call->store->bucket ? NULL : transfer_header(call, "Last-Modified");
    kv_version *version = &call->version;
    /* Without a version, a shard's old index would be used on its new content. */
    if (!tag && date)
        (void)snprintf(version->tag, sizeof version->tag, "%" PRIu64 " %s", call->object_size,
                       date);
    else if (tag && strlen(tag) >= sizeof version->tag)
        (void)snprintf(version->tag, sizeof version->tag, "%" PRIx64, hash_bytes(tag, strlen(tag)));
    else
        (void)snprintf(version->tag, sizeof version->tag, "%s", tag ? tag : "");
}

static reply_verdict judge_success(remote_call *call)
{
    char unused[256], origin[ORIGIN_SIZE];
    byte_view reply = buffer_view(&call->reply);
    /* S3 sends the status before it does the work, and the work may then fail. */
    if (reply.size > 0 && xml_find(reply, "Code", call->code, sizeof call->code))
        return judge_refusal(call);
    if (call->expects && !xml_find(reply, call->expects, unused, sizeof unused)) {
        error_format(&call->error, ERROR_IO, "%s sent no %s", origin_of(call, origin),
                     call->expects);
        return REPLY_RETRY;
    }
    if (transfer_complete(call) < 0)
        return call->progress.attempt->refused ? REPLY_FINAL : REPLY_RETRY;
    keep_version(call);
    call->failed = false;
    return REPLY_FINAL;
}

reply_verdict reply_judge(remote_call *call, CURLcode result)
{
    const call_attempt *attempt = call->progress.attempt;
    curl_easy_getinfo(attempt->easy, CURLINFO_RESPONSE_CODE, &call->status);
    if (attempt->refused)
        return REPLY_FINAL;
    if (result != CURLE_OK && !attempt->cut_short)
        return judge_silence(call, result);
    return call->status / 100 == 2 ? judge_success(call) : judge_refusal(call);
}
