/* Gets and stats. A version is checked here, against the reply's ETag: not every server honours
 * If-Match, and a weak tag never matches it. */
#include "storage/kv/cloud/cloud.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct get_job {
    http_store *store;
    kv_request *request;
    cloud_finish finish;
} get_job;

static void end_get(get_job *job, kv_status status)
{
    get_job ended = *job;
    free(job);
    if (status != KV_OK)
        ended.request->body.size = 0;
    if (ended.request->operation == KV_STAT)
        buffer_free(&ended.request->body); /* its caller has no reason to */
    ended.finish(&ended.store->base, ended.request, status);
}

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

static void on_reply(http_call *call);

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

static void ask(get_job *job, bool with_range, unsigned delay)
{
    kv_request *request = job->request;
    http_call *call = call_new(job->store, "GET", request->key, on_reply, job, &request->error);
    if (!call) {
        end_get(job, KV_FAILED);
        return;
    }
    call->get = request;
    call->delay = delay;
    call_send(call, with_range ? add_range(call, request) : 0);
}

static void on_reply(http_call *call)
{
    get_job *job = call->context;
    /* The range is past the end. A plain get, which we cut short, gives the size and version. */
    if (call->status == 416 && call->headers)
        ask(job, false, 0);
    else
        end_get(job, conclude(call, job->request));
}

void cloud_get(http_store *store, kv_request *request, unsigned delay, cloud_finish finish)
{
    get_job *job = malloc(sizeof *job);
    if (!job) {
        finish(&store->base, request, error_no_memory(&request->error));
        return;
    }
    *job = (get_job){store, request, finish};
    ask(job, true, delay);
}
