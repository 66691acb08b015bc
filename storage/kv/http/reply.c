/* What a reply, or the lack of one, means. */
#include "common/map.h"
#include "storage/kv/http/internal.h"

#include <inttypes.h>
#include <string.h>

const char *call_origin(const http_call *call, char origin[ORIGIN_SIZE])
{
    return url_origin((const char *)call->attempt->url.data, origin);
}

int http_blame(http_store *store, const char *advice, error_report *error)
{
    http_attempt attempt = {0};
    http_call call = {store, "GET", "", .attempt = &attempt};
    char origin[ORIGIN_SIZE];
    if (store->provider->address(&call) == 0)
        error_prepend(error, "%s", call_origin(&call, origin));
    buffer_free(&attempt.url);
    error_advise(error, advice);
    return -1;
}

/* For a cause that was worded without the server. */
static http_outcome name_origin(http_call *call, http_outcome outcome)
{
    char origin[ORIGIN_SIZE];
    error_prepend(&call->error, "%s", call_origin(call, origin));
    return outcome;
}

/* 499 and those from 520 are Cloudflare's and Tigris's. */
bool http_status_is_transient(long status)
{
    return status == 408 || status == 429 || status == 499 || status == 500 ||
           (status >= 502 && status <= 504) || (status >= 520 && status <= 524);
}

bool reply_lacked_descriptors(http_call *call, CURLcode result)
{
    char origin[ORIGIN_SIZE];
    if (call->attempt->is_connected ||
        !easy_lacked_descriptors(call->attempt->easy, result, &call->error))
        return false;
    error_prepend(&call->error, "%s", call_origin(call, origin));
    return true;
}

static http_outcome classify_silence(http_call *call, CURLcode result)
{
    const char *cause = call->attempt->cause;
    char origin[ORIGIN_SIZE];
    call->status = 0;
    if (call->attempt->was_dropped) {
        error_format(&call->error, ERROR_IO, "%s had no room for the connection",
                     call_origin(call, origin));
        return HTTP_RETRY;
    }
    if (result == CURLE_ABORTED_BY_CALLBACK) {
        error_format(&call->error, ERROR_IO, "%s was silent for %u s", call_origin(call, origin),
                     call->store->settings->timeout);
        return HTTP_RETRY;
    }
    /* libcurl quotes such a setting whole, with its password. */
    if (strstr(cause, "Unsupported proxy")) {
        error_format(&call->error, ERROR_IO,
                     "%s: libcurl cannot use the proxy's URL (check https_proxy, http_proxy and "
                     "all_proxy, and write the marks in a password as %% escapes)",
                     call_origin(call, origin));
        return HTTP_FINAL;
    }
    error_format(&call->error, result == CURLE_OUT_OF_MEMORY ? ERROR_NO_MEMORY : ERROR_IO, "%s: %s",
                 call_origin(call, origin), *cause ? cause : curl_easy_strerror(result));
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
        return HTTP_RETRY;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        error_advise(&call->error, "AWS_CA_BUNDLE names the certificates to trust");
        return HTTP_FINAL;
    default:
        return HTTP_FINAL;
    }
}

static void keep_version(http_call *call)
{
    const char *header = call->store->provider->version_header;
    const char *tag = call_header(call, header ? header : "ETag");
    const char *date =
        call->store->provider->is_any_server ? call_header(call, "Last-Modified") : NULL;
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

http_outcome reply_classify(http_call *call, CURLcode result)
{
    const http_attempt *attempt = call->attempt;
    curl_easy_getinfo(attempt->easy, CURLINFO_RESPONSE_CODE, &call->status);
    if (attempt->refused && !attempt->needs_decoding)
        return name_origin(call, HTTP_FINAL);
    /* libcurl either decodes no body, or refuses every encoding that it does not know. */
    if (attempt->needs_decoding || result == CURLE_BAD_CONTENT_ENCODING) {
        if (!attempt->needs_decoding)
            (void)classify_silence(call, result);
        call->store->mislabels = call->progress.ignores_encoding = !attempt->needs_decoding;
        return HTTP_CORRECTED;
    }
    if (result != CURLE_OK && !attempt->cut_short)
        return classify_silence(call, result);
    http_outcome outcome = call->store->provider->classify(call);
    if (outcome != HTTP_ACCEPTED)
        return outcome;
    if (transfer_complete(call) < 0)
        return name_origin(call, attempt->refused ? HTTP_FINAL : HTTP_RETRY);
    keep_version(call);
    call->failed = false;
    return HTTP_ACCEPTED;
}
