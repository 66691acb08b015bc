/* Gets and stats. A version is checked here, against the reply's ETag: not every server honours
 * If-Match, and a weak tag never matches it. */
#include "storage/kv/cloud/cloud.h"

#include <inttypes.h>
#include <string.h>

static kv_status conclude(const http_call *call, kv_request *request)
{
    bool conditional = request->condition == KV_IF_VERSION;
    if (call->refusal == REFUSED_ABSENT)
        return conditional ? KV_CONFLICT : KV_ABSENT;
    if (call->failed) {
        request->error = call->error;
        return KV_FAILED;
    }
    if (conditional && strcmp(call->version.tag, request->version.tag) != 0)
        return KV_CONFLICT;
    request->version = call->version;
    request->object_size = call->object_size;
    return KV_OK;
}

static int add_range(http_call *call, const kv_request *request)
{
    uint64_t first = request->offset, length = request->limit ? request->limit : 1;
    if (request->operation == KV_GET)
        return 0;
    if (request->operation == KV_GET_SUFFIX)
        return header_add(&call->headers, &call->error, "Range: bytes=-%" PRIu64,
                          length < INT64_MAX ? length : INT64_MAX);
    /* A stat is a get of one byte, because a reply to HEAD cannot say what is missing. */
    if (request->operation == KV_STAT)
        return header_add(&call->headers, &call->error, "Range: bytes=0-0");
    if (first >= INT64_MAX || length >= INT64_MAX - first)
        return header_add(&call->headers, &call->error, "Range: bytes=%" PRIu64 "-", first);
    return header_add(&call->headers, &call->error, "Range: bytes=%" PRIu64 "-%" PRIu64, first,
                      first + length - 1);
}

static void on_reply(http_call *call)
{
    kv_request *request = call->get;
    /* The range is past the end. A plain get, which we cut short, gives the size and version. */
    if (call->status == 416 && call->headers) {
        call_send(&(http_call){call->store, "GET", request->key, .get = request, .done = on_reply},
                  0);
        return;
    }
    kv_status status = conclude(call, request);
    if (status != KV_OK)
        request->body.size = 0;
    if (request->operation == KV_STAT)
        buffer_free(&request->body); /* its caller has no reason to */
    kv_finish(&call->store->base, request, status);
}

void cloud_get(http_store *store, kv_request *request, unsigned delay)
{
    http_call call = {store, "GET", request->key, .get = request, .delay = delay, .done = on_reply};
    call_send(&call, add_range(&call, request));
}
