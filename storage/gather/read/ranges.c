/* Asks a slow store for only those ranges of an uncompressed chunk that a task needs. */
#include "storage/gather/copy/copy.h"
#include "storage/gather/read/fetch.h"

#include <stdlib.h>
#include <string.h>

/* In elements. The ranges ascend, and are more than `gap` apart. */
typedef struct range_list {
    uint64_t gap;
    size_t most;
    size_t count;
    struct element_range {
        uint64_t first;
        uint64_t end;
    } ranges[MOST_RANGES];
} range_list;

/* How many of a span's elements go together in one range: all, or one at a time. */
static uint64_t piece_length(const element_span *span, uint64_t gap)
{
    uint64_t reach = side_offset(&span->chunk, span->count - 1) - side_offset(&span->chunk, 0);
    return !span->scattered && (span->chunk.index ? reach : span->chunk.step) <= gap ? span->count
                                                                                     : 1;
}

/* False when the list is full. */
static bool add_range(range_list *list, struct element_range added)
{
    struct element_range *ranges = list->ranges;
    size_t end = list->count;
    while (end > 0 && ranges[end - 1].first > added.end + list->gap)
        end--;
    size_t first = end;
    for (; first > 0 && ranges[first - 1].end + list->gap >= added.first; first--) {
        added.first = lesser(added.first, ranges[first - 1].first);
        added.end = greater(added.end, ranges[first - 1].end);
    }
    if (first == end && list->count == list->most)
        return false;
    memmove(ranges + first + 1, ranges + end, (list->count - end) * sizeof *ranges);
    ranges[first] = added;
    list->count += first + 1 - end;
    return true;
}

static int add_span(void *context, const element_span *span)
{
    range_list *list = context;
    uint64_t length = piece_length(span, list->gap);
    for (uint64_t i = 0; i < span->count; i += length) {
        struct element_range piece = {side_offset(&span->chunk, i),
                                      side_offset(&span->chunk, i + length - 1) + 1};
        if (!add_range(list, piece))
            return 1;
    }
    return 0;
}

static uint64_t chunk_start(const fetch_job *fetch)
{
    return fetch->located ? fetch->tasks->stored.offset : 0;
}

int ranges_plan(fetch_job *fetch, size_t most, error_report *error)
{
    const gather_array *array = fetch->object->array;
    size_t size = array->element_size;
    range_list list = {.gap = RANGE_GAP / size, .most = most};
    if (most == 1 || plan_walk(fetch->plan, fetch->tasks, add_span, &list) != 0) {
        list = (range_list){.gap = array->chunk_elements, .most = 1};
        plan_walk(fetch->plan, fetch->tasks, add_span, &list);
    }
    chunk_ranges *ranges = calloc(1, sizeof *ranges + list.count * sizeof(kv_request));
    if (!(fetch->ranges = ranges))
        return error_no_memory(error);
    ranges->gap = list.gap;
    ranges->count = list.count;
    for (size_t i = 0; i < list.count; i++) {
        kv_request *request = &ranges->requests[i];
        request->operation = KV_GET_RANGE;
        request->key = fetch->request.key;
        request->version = fetch->request.version;
        request->condition = fetch->located && request->version.tag[0] ? KV_IF_VERSION : KV_ALWAYS;
        request->offset = chunk_start(fetch) + list.ranges[i].first * size;
        request->limit = (list.ranges[i].end - list.ranges[i].first) * size;
        ranges->bytes += request->limit;
    }
    return 0;
}

void ranges_free(fetch_job *fetch)
{
    for (size_t i = 0; fetch->ranges && i < fetch->ranges->count; i++)
        kv_request_free(&fetch->ranges->requests[i]);
    free(fetch->ranges);
    fetch->ranges = NULL;
}

kv_status ranges_check(fetch_job *fetch, error_report *error)
{
    const gather_array *array = fetch->object->array;
    const kv_request *first = fetch->ranges->requests;
    const kv_request *end = first + fetch->ranges->count;
    const char *key = fetch->request.key;
    fetch->request.condition = first->condition;
    fetch->request.age = first->age;
    for (const kv_request *reply = first; reply < end; reply++) {
        if (reply->status == KV_FAILED) {
            *error = reply->error;
            return KV_FAILED;
        }
    }
    if (first->status == KV_ABSENT && end == first + 1 && !fetch->located) {
        fetch->tasks->stored.offset = SHARD_ABSENT;
        return KV_OK;
    }
    for (const kv_request *reply = first; reply < end; reply++) {
        if (reply->status != KV_OK || strcmp(reply->version.tag, first->version.tag) != 0)
            return KV_CONFLICT;
        uint64_t size = fetch->located ? fetch->tasks->stored.size : reply->object_size;
        if (array_check_size(array, key, size, array->chunk_bytes, error) < 0 ||
            array_check_size(array, key, reply->body.size, reply->limit, error) < 0)
            return KV_FAILED;
    }
    return KV_OK;
}

typedef struct range_copier {
    copier copy;
    const fetch_job *fetch;
} range_copier;

static int copy_span(void *context, const element_span *span)
{
    range_copier *work = context;
    const chunk_ranges *ranges = work->fetch->ranges;
    size_t size = work->copy.plan->array->element_size;
    uint64_t start = chunk_start(work->fetch);
    uint64_t length = ranges->count == 1 ? span->count : piece_length(span, ranges->gap);
    for (uint64_t i = 0; i < span->count; i += length) {
        const kv_request *reply = &ranges->requests[ranges->count - 1];
        while (reply->offset > start + side_offset(&span->chunk, i) * size)
            reply--;
        work->copy.elements = reply->body.data;
        work->copy.origin = (reply->offset - start) / size;
        element_span piece = span_part(span, i, length);
        if (copier_visit(&work->copy, &piece) < 0)
            return -1;
    }
    return 0;
}

int ranges_copy(const fetch_job *fetch, error_report *error)
{
    if (fetch->tasks->stored.offset == SHARD_ABSENT)
        return copy_to_memory(fetch->plan, fetch->tasks, NULL, error);
    range_copier work = {{.plan = fetch->plan, .error = error}, fetch};
    return copier_finish(&work.copy, plan_walk(fetch->plan, fetch->tasks, copy_span, &work));
}
