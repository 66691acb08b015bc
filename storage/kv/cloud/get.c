/* Gets and stats. A version is checked here, against the reply's ETag: not every server honours
 * If-Match, and a weak tag never matches it.
 *
 * Without an ETag, a date tells versions apart only once its second has passed. Failing that too,
 * the version of a range, such as a shard's index, is a hash of its bytes. A get on that condition
 * reads the range again afterwards.
 *
 * Where a server knows no suffix ranges, the first reply only gives the object's size, and a second
 * request names the same bytes by their offset. */
#include "common/map.h"
#include "storage/kv/cloud/cloud.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    HASHED = '~', /* starts such a version, which goes on with the range's offset and size */
    SETTLED_SECONDS = 2,
    MAX_MISSED_SUFFIXES = 4,
    SMALL_OBJECT_SIZE = 1 << 20,
};

static kv_version hash_range(kv_request *request)
{
    kv_version version;
    uint64_t offset, size;
    (void)!kv_wanted_range(request, &offset, &size);
    (void)snprintf(version.tag, sizeof version.tag,
                   "%c%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64, HASHED, offset, size,
                   request->object_size, hash_bytes(request->body.data, request->body.size));
    return version;
}

static bool has_hashed_condition(const kv_request *request)
{
    return request->condition == KV_IF_VERSION && request->version.tag[0] == HASHED;
}

static kv_status conclude(const http_call *call, kv_request *request)
{
    bool conditional = request->condition == KV_IF_VERSION;
    const kv_store *store = &call->store->base;
    /* A writer would replace what it could not read. */
    bool may_be_missing =
        call->refusal == REFUSED_FORBIDDEN && request->is_chunk && !store->is_writable;
    bool cannot_exist =
        call->status == 400 && strlen(call->key) > kv_capabilities_of(store).longest_key;
    if (call->refusal == REFUSED_ABSENT || cannot_exist ||
        (may_be_missing && store->settings.forbids_missing))
        return conditional ? KV_CONFLICT : KV_ABSENT;
    if (call->failed) {
        request->error = call->error;
        if (may_be_missing)
            error_advise(&request->error, "if the server forbids the chunks that were never "
                                          "written, use the option forbidden=missing");
        return KV_FAILED;
    }
    request->object_size = call->object_size;
    if (has_hashed_condition(request))
        return KV_OK;
    if (conditional && strcmp(call->version.tag, request->version.tag) != 0)
        return KV_CONFLICT;
    bool is_range = request->operation == KV_GET_RANGE || request->operation == KV_GET_SUFFIX;
    bool is_told =
        request->reply.etag || (*call->version.tag && request->reply.idle >= SETTLED_SECONDS);
    request->version = is_told || conditional ? call->version
                       : is_range             ? hash_range(request)
                                              : (kv_version){0};
    return KV_OK;
}

static int add_range(http_call *call, const kv_request *request)
{
    uint64_t first = request->offset, length = request->limit ? request->limit : 1;
    if (request->operation == KV_GET)
        return 0;
    bool tries_suffix = request->operation == KV_GET_SUFFIX &&
                        !((const cloud_store *)call->store)->ignores_suffixes;
    /* Until one proves larger, objects are taken to be so small that their start has it all. */
    if (tries_suffix && call->store->provider->lacks_suffixes)
        return header_add(&call->headers, &call->error, "Range: bytes=0-%d", SMALL_OBJECT_SIZE - 1);
    if (tries_suffix)
        return header_add(&call->headers, &call->error, "Range: bytes=-%" PRIu64,
                          length < INT64_MAX ? length : INT64_MAX);
    /* A stat is a get of one byte, because a reply to HEAD cannot say what is missing. */
    if (request->operation != KV_GET_RANGE)
        return header_add(&call->headers, &call->error, "Range: bytes=0-0");
    if (first >= INT64_MAX || length >= INT64_MAX - first)
        return header_add(&call->headers, &call->error, "Range: bytes=%" PRIu64 "-", first);
    return header_add(&call->headers, &call->error, "Range: bytes=%" PRIu64 "-%" PRIu64, first,
                      first + length - 1);
}

static void on_read_again(kv_request *again)
{
    kv_request *request = again->next;
    kv_store *store = again->context;
    kv_status status = again->status == KV_FAILED ? KV_FAILED : KV_CONFLICT;
    if (again->status == KV_OK && strcmp(hash_range(again).tag, request->version.tag) == 0)
        status = KV_OK;
    else
        request->body.size = 0;
    request->error = again->error;
    kv_request_free(again);
    free(again);
    kv_finish(store, request, status);
}

static void read_hashed_again(http_store *store, kv_request *request)
{
    kv_request *again = malloc(sizeof *again);
    if (!again) {
        kv_finish(&store->base, request, error_no_memory(&request->error));
        return;
    }
    char *rest;
    uint64_t offset = strtoull(request->version.tag + 1, &rest, 16);
    *again = (kv_request){KV_GET_RANGE,     request->key,
                          .offset = offset, .limit = strtoull(rest, NULL, 16),
                          .context = store, .done = on_read_again,
                          .is_step = true,  .next = request};
    cloud_get(store, again, 0);
}

static void on_listed(kv_request *list)
{
    kv_request *request = list->next;
    kv_store *store = list->context;
    kv_status status = request->condition == KV_IF_VERSION ? KV_CONFLICT : KV_ABSENT;
    /* The names are what follows the key, and are sorted. */
    if (list->status != KV_OK || (list->listing.count > 0 && !*list->listing.entries->name))
        status = KV_FAILED;
    kv_request_free(list);
    free(list);
    kv_finish(store, request, status);
}

/* S3 also forbids a missing key to one who may list only part of the bucket. A writer cannot do
 * without knowing, and can list. The request keeps its error unless the key is not there. */
static void look_in_listing(kv_store *store, kv_request *request)
{
    kv_request *list = malloc(sizeof *list);
    if (!list) {
        kv_finish(store, request, error_no_memory(&request->error));
        return;
    }
    *list = (kv_request){KV_LIST,           request->key,    .context = store,
                         .done = on_listed, .is_step = true, .next = request};
    store->backend->start(store, list); /* not kv_start, which wants a whole prefix */
}

static void on_reply(http_call *call);

static http_call next_call(const http_call *last)
{
    return (http_call){last->store,
                       "GET",
                       last->key,
                       .get = last->get,
                       .takes_whole = last->takes_whole,
                       .misses = last->misses,
                       .done = on_reply};
}

/* It misses again only if the object has changed its size meanwhile. */
static void ask_by_offset(const http_call *last)
{
    http_call call = next_call(last);
    uint64_t size = last->object_size, length = MIN(last->get->limit, size);
    ((cloud_store *)last->store)->ignores_suffixes = true;
    call.takes_whole = true;
    call_send(&call,
              ++call.misses > MAX_MISSED_SUFFIXES
                  ? error_set(&call.error, ERROR_IO,
                              "the server keeps sending a range that was not asked for")
                  : header_add(&call.headers, &call.error, "Range: bytes=%" PRIu64 "-%" PRIu64,
                               size - length, size - 1));
}

static void on_reply(http_call *call)
{
    kv_request *request = call->get;
    bool refuses_suffix =
        request->operation == KV_GET_SUFFIX && (call->status == 400 || call->status == 501);
    /* With 416 the range is past the end. A plain get, which we cut short, gives the size and
     * version. */
    if ((call->status == 416 || refuses_suffix) && call->headers) {
        http_call plain = next_call(call);
        call_send(&plain, 0);
        return;
    }
    if (!call->failed && call->missed_suffix) {
        ask_by_offset(call);
        return;
    }
    if (call->misses > 0 && call->status == 200 && call->headers)
        ((cloud_store *)call->store)->ignores_ranges = true;
    kv_status status = conclude(call, request);
    if (status != KV_OK)
        request->body.size = 0;
    if (request->operation == KV_STAT)
        buffer_free(&request->body); /* its caller has no reason to */
    if (status == KV_OK && has_hashed_condition(request))
        read_hashed_again(call->store, request);
    else if (call->refusal == REFUSED_FORBIDDEN && call->store->base.is_writable && *request->key)
        look_in_listing(&call->store->base, request);
    else
        kv_finish(&call->store->base, request, status);
}

void cloud_get(http_store *store, kv_request *request, unsigned delay)
{
    http_call call = {store,           "GET",
                      request->key,    .get = request,
                      .delay = delay,  .takes_whole = ((cloud_store *)store)->ignores_ranges,
                      .done = on_reply};
    call_send(&call, add_range(&call, request));
}
