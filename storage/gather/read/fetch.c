#include "storage/gather/read/fetch.h"

#include "storage/gather/cache/fields.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/copy/copy.h"
#include "storage/gather/profile/profile.h"

#include <stdlib.h>
#include <string.h>

enum {
    GUESSED_ROOM = 5 << 20, /* bytes; the connector aims at no more than 4 MiB for a chunk */
    LARGE_VALUES = 8 << 20,
};

fetch_job *fetch_new(cached_object *object, const chunk_task *tasks, size_t count)
{
    const gather_array *array = object->array;
    fetch_job *fetch = malloc(sizeof *fetch + count * sizeof *tasks + array_key_size(array));
    if (!fetch)
        return NULL;
    memset(fetch, 0, sizeof *fetch);
    fetch->object = object;
    fetch->count = count;
    if (count > 0)
        memcpy(fetch->tasks, tasks, count * sizeof *tasks);
    char *key = (char *)(fetch->tasks + count);
    array_key(array, object->position, key);
    fetch->request.key = key;
    fetch->request.skips_crc = array_skips_archive_check(array);
    cache_begin_job(object);
    return fetch;
}

static bool met_absence(const fetch_job *fetch)
{
    for (size_t i = 0; i < fetch->count; i++)
        if (fetch->tasks[i].stored.offset == SHARD_ABSENT)
            return true;
    return fetch->request.status == KV_ABSENT;
}

/* An object from before the store was opened is the array's own, and so is a range of a shard whose
 * version is known. A server's clock counts seconds. A shard from the very second of the open
 * passes if it has the chunks and its array has no token: an index that fits shows the layout. */
static bool needs_check(const fetch_job *fetch)
{
    const kv_request *request = &fetch->request;
    const gather_array *array = fetch->object->array;
    if (fetch->kind == FETCH_CACHED ||
        (request->condition == KV_IF_VERSION && request->status == KV_OK))
        return false;
    /* Other libraries replace an array and leave consolidated metadata as it is. */
    if (request->age < array->guard.document.copy_age)
        return true;
    return request->age == 0 &&
           (!array->metadata->shard || array->guard.document.has_token || met_absence(fetch));
}

static void add_to_profile(const fetch_job *fetch)
{
    const cached_object *object = fetch->object;
    const gather_array *array = object->array;
    profile_note_moved(array, false, fetch->ranges ? fetch->ranges->bytes : fetch->bytes_read);
    for (size_t i = 0; i < fetch->count && fetch->kind != FETCH_INDEX; i++) {
        const chunk_task *task = &fetch->tasks[i];
        chunk_visit visit = VISIT_FOR_PART;
        if (task->element_count >= array->chunk_elements)
            visit = VISIT_WHOLE;
        else if (!task->chunk && (fetch->kind == FETCH_PARTIAL || fetch->ranges))
            visit = VISIT_PART;
        if (task->part == 0)
            profile_note_visit(array, false, object->position, task->slot, visit);
    }
}

void fetch_note_outcome(const fetch_job *fetch)
{
    array_guard *guard = &fetch->object->array->guard;
    array_note_heap(fetch->object->array, fetch->seen_size);
    if (fetch->object->array->profile && fetch->kind != FETCH_CACHED &&
        (fetch->ranges || fetch->bytes_read > 0))
        add_to_profile(fetch);
    if (!needs_check(fetch))
        return;
    guard->has_fetched = true;
    guard->met_absence |= met_absence(fetch);
}

void fetch_free(fetch_job *fetch)
{
    cache_end_job(fetch->object);
    kv_request_free(&fetch->request);
    ranges_free(fetch);
    free(fetch->index);
    free(fetch);
}

void fetch_ask_for_index(const gather_array *array, kv_request *request)
{
    const shard_layout *layout = array->metadata->shard;
    request->operation = layout->index_at_end ? KV_GET_SUFFIX : KV_GET_RANGE;
    request->condition = KV_ALWAYS;
    request->offset = 0;
    request->limit = layout->index_size;
}

int fetch_decode_index(const gather_array *array, const kv_request *request, shard_index **index,
                       error_report *error)
{
    *index = malloc(sizeof **index + array->slot_count * sizeof(shard_entry));
    if (!*index)
        return error_no_memory(error);
    (*index)->version = request->version;
    if (request->status == KV_ABSENT) {
        for (size_t slot = 0; slot < array->slot_count; slot++)
            (*index)->entries[slot] = (shard_entry){SHARD_ABSENT, 0};
        return 0;
    }
    if (shard_decode_index(array->metadata->shard, buffer_view(&request->body),
                           request->object_size, (*index)->entries, error) < 0) {
        free(*index);
        *index = NULL;
        return array_blame(array, request->key, error);
    }
    return 0;
}

static int check_size(const fetch_job *fetch, uint64_t size, uint64_t wanted, error_report *error)
{
    return array_check_size(fetch->object->array, fetch->request.key, size, wanted, error);
}

static int deliver(const fetch_job *fetch, const chunk_task *task, const uint8_t *elements,
                   error_report *error)
{
    if (!fetch->plan || (task->chunk && fetch->plan->transfer->map->converter))
        return 0;
    return copy_to_memory(fetch->plan, task, elements, error);
}

static int decode(const fetch_job *fetch, byte_view encoded, uint8_t *elements, workspace *space,
                  error_report *error)
{
    return array_decode(fetch->object->array, fetch->request.key, encoded, elements,
                        &space->decoding, error);
}

static bool is_mostly_values(const byte_buffer *buffer, const byte_view *views, size_t count)
{
    size_t total = 0;
    if (buffer->capacity < LARGE_VALUES)
        return false;
    for (size_t i = 0; i < count; total += views[i++].size)
        if ((uintptr_t)views[i].data - (uintptr_t)buffer->data > buffer->capacity)
            return false;
    return total > buffer->capacity / 5;
}

/* Large values stay in the buffer that they were read or decoded into, which the chunk takes. */
static int keep_values(fetch_job *fetch, cached_chunk *chunk, byte_view *views, workspace *space,
                       error_report *error)
{
    size_t count = fetch->object->array->chunk_bytes / sizeof *views;
    byte_buffer *holders[] = {&fetch->request.body, &space->decoding.buffers[0],
                              &space->decoding.buffers[1]};
    for (size_t i = 0; fetch->count == 1 && i < COUNT_OF(holders); i++)
        if (is_mostly_values(holders[i], views, count))
            return chunk_adopt_buffer(chunk, holders[i], error);
    return chunk_adopt_values(chunk, views, count, error);
}

/* Fills the bytes of a cached chunk that were not written. */
static int load(fetch_job *fetch, cached_chunk *chunk, byte_view encoded, workspace *space,
                error_report *error)
{
    const gather_array *array = fetch->object->array;
    if (chunk->mask && workspace_reserve(&space->decoded, array->chunk_bytes, error) < 0)
        return -1;
    uint8_t *elements = chunk->mask ? space->decoded.data : chunk->data;
    if (decode(fetch, encoded, elements, space, error) < 0)
        return -1;
    if (array->variable && encoded.data &&
        keep_values(fetch, chunk, (byte_view *)elements, space, error) < 0)
        return -1;
    array_note_heap(fetch->object->array, chunk->heap_bytes);
    if (fields_apply(chunk, elements, error) < 0)
        return -1;
    if (chunk->mask)
        mask_blend(chunk->data, elements, chunk->mask, array->chunk_bytes, false);
    return 0;
}

/* `encoded` has no data when the chunk is absent. */
static int serve(fetch_job *fetch, chunk_task *task, byte_view encoded, workspace *space,
                 error_report *error)
{
    const gather_array *array = fetch->object->array;
    task->stored.offset = encoded.data ? 0 : SHARD_ABSENT;
    if (!encoded.data && !(task->chunk && task->chunk->mask))
        return deliver(fetch, task, NULL, error);
    if (task->chunk)
        return load(fetch, task->chunk, encoded, space, error) < 0
                   ? -1
                   : deliver(fetch, task, task->chunk->data, error);
    if (array->raw)
        return check_size(fetch, encoded.size, array->chunk_bytes, error) < 0
                   ? -1
                   : deliver(fetch, task, encoded.data, error);
    uint8_t *place = plan_chunk_in_buffer(fetch->plan, task);
    if (place)
        return decode(fetch, encoded, place, space, error);
    if (workspace_reserve(&space->decoded, array->chunk_bytes, error) < 0 ||
        decode(fetch, encoded, space->decoded.data, space, error) < 0)
        return -1;
    return deliver(fetch, task, space->decoded.data, error);
}

static byte_view reply_of(const kv_request *request)
{
    if (request->status == KV_ABSENT)
        return (byte_view){0};
    return request->body.data ? buffer_view(&request->body) : (byte_view){(const uint8_t *)"", 0};
}

static int serve_object(fetch_job *fetch, workspace *space, error_report *error)
{
    const gather_array *array = fetch->object->array;
    byte_view reply = reply_of(&fetch->request);
    byte_view *chunks = NULL;
    int status = -1;
    if (array->metadata->shard && reply.data) {
        chunks = malloc(array->slot_count * sizeof *chunks);
        if (!chunks)
            return error_no_memory(error);
        if (shard_split(array->metadata->shard, reply, chunks, error) < 0) {
            array_blame(array, fetch->request.key, error);
            goto done;
        }
    }
    for (chunk_task *task = fetch->tasks; task < fetch->tasks + fetch->count; task++)
        if (serve(fetch, task, chunks ? chunks[task->slot] : reply, space, error) < 0)
            goto done;
    status = 0;
done:
    free(chunks);
    return status;
}

static int serve_chunks(fetch_job *fetch, workspace *space, error_report *error)
{
    const kv_request *request = &fetch->request;
    byte_view reply = reply_of(request);
    if (check_size(fetch, reply.size, request->limit, error) < 0)
        return -1;
    for (chunk_task *task = fetch->tasks; task < fetch->tasks + fetch->count; task++) {
        byte_view encoded = {reply.data + (task->stored.offset - request->offset),
                             task->stored.size};
        if (serve(fetch, task, encoded, space, error) < 0)
            return -1;
    }
    return 0;
}

static kv_status serve_ranges(fetch_job *fetch, error_report *error)
{
    const gather_array *array = fetch->object->array;
    if (!array->capabilities.is_asynchronous &&
        kv_run_all(array->store, fetch->ranges->requests, fetch->ranges->count, error) < 0)
        return KV_FAILED;
    kv_status status = ranges_check(fetch, error);
    if (status != KV_OK || fetch->plan->transfer->map->converter)
        return status;
    return ranges_copy(fetch, error) < 0 ? KV_FAILED : KV_OK;
}

static int serve_cached(fetch_job *fetch, workspace *space, error_report *error)
{
    for (chunk_task *task = fetch->tasks; task < fetch->tasks + fetch->count; task++) {
        bool ready = task->chunk && task->stored.offset != SHARD_ABSENT;
        if ((ready ? deliver(fetch, task, task->chunk->data, error)
                   : serve(fetch, task, (byte_view){0}, space, error)) < 0)
            return -1;
    }
    return 0;
}

static int read_from_reader(fetch_job *fetch, chunk_task *task, kv_reader *reader, workspace *space,
                            error_report *error)
{
    size_t size = fetch->object->array->chunk_bytes;
    shard_entry stored = fetch->located ? task->stored : (shard_entry){0, reader->size};
    if (check_size(fetch, stored.size, size, error) < 0)
        return -1;
    if (!task->chunk)
        return partial_read(fetch->plan, task, reader, stored.offset, space, &fetch->waste, error);

    cached_chunk *chunk = task->chunk;
    if (chunk->mask && workspace_reserve(&space->decoded, size, error) < 0)
        return -1;
    kv_destination whole = {chunk->mask ? space->decoded.data : chunk->data, size};
    if (kv_reader_read(reader, stored.offset, &whole, 1, error) < 0)
        return -1;
    if (chunk->mask)
        mask_blend(chunk->data, whole.data, chunk->mask, size, false);
    return deliver(fetch, task, chunk->data, error);
}

static kv_status serve_partial(fetch_job *fetch, workspace *space, error_report *error)
{
    kv_reader reader;
    kv_status status =
        kv_reader_open(fetch->object->array->store, fetch->request.key, &reader, error);
    if (status == KV_ABSENT && !fetch->located)
        return serve(fetch, fetch->tasks, (byte_view){0}, space, error) < 0 ? KV_FAILED : KV_OK;
    if (status != KV_OK)
        return status == KV_ABSENT ? KV_CONFLICT : status;
    status = KV_CONFLICT;
    if (fetch->located && strcmp(reader.version.tag, fetch->request.version.tag) != 0)
        goto done;
    int read = 0;
    for (size_t i = 0; i < fetch->count && read == 0; i++)
        read = read_from_reader(fetch, &fetch->tasks[i], &reader, space, error);
    status = kv_reader_confirm(&reader, error);
    if (status == KV_OK && read < 0)
        status = KV_FAILED;
done:
    fetch->bytes_read = reader.bytes_read;
    kv_reader_close(&reader);
    return status;
}

/* A compressed chunk shows its size only when it is decoded, so another job's stands in for it. */
static bool is_outgrown(fetch_job *fetch)
{
    uint64_t size = greater(fetch->request.object_size, fetch->object->array->heap_bytes);
    if (size > fetch->request.limit)
        fetch->seen_size = size;
    return fetch->seen_size > 0;
}

static kv_status serve_reply(fetch_job *fetch, workspace *space, error_report *error)
{
    kv_status reply = fetch->request.status;
    fetch->bytes_read = fetch->request.body.size;
    if (fetch->is_guess && is_outgrown(fetch))
        return KV_CONFLICT;
    if (reply == KV_FAILED || reply == KV_CONFLICT)
        return reply;
    int status = 0;
    if (fetch->kind == FETCH_OBJECT)
        status = serve_object(fetch, space, error);
    else if (fetch->kind == FETCH_INDEX)
        status = fetch_decode_index(fetch->object->array, &fetch->request, &fetch->index, error);
    else if (fetch->kind == FETCH_CACHED)
        status = serve_cached(fetch, space, error);
    else if (reply == KV_ABSENT)
        return KV_CONFLICT;
    else
        status = serve_chunks(fetch, space, error);
    return status < 0 ? KV_FAILED : KV_OK;
}

static kv_status request_and_serve(fetch_job *fetch, workspace *space, error_report *error)
{
    kv_request *request = &fetch->request;
    request->body = space->stored;
    request->status = kv_run(fetch->object->array->store, request);
    kv_status status = serve_reply(fetch, space, error);
    space->stored = request->body;
    request->body = (byte_buffer){0};
    return status;
}

void fetch_run(fetch_job *fetch)
{
    kv_request *request = &fetch->request;
    workspace *space = workspace_take();
    if (!space)
        request->status = error_no_memory(&request->error);
    else if (fetch->kind == FETCH_PARTIAL)
        request->status = serve_partial(fetch, space, &request->error);
    else if (fetch->kind == FETCH_RANGES)
        request->status = serve_ranges(fetch, &request->error);
    else if (fetch->kind == FETCH_CACHED || fetch->object->array->capabilities.is_asynchronous)
        request->status = serve_reply(fetch, space, &request->error);
    else
        request->status = request_and_serve(fetch, space, &request->error);
    buffer_free(&request->body);
    workspace_give_back(space);
}

static void run(executor_job *job)
{
    fetch_run(CONTAINER_OF(job, fetch_job, job));
    executor_end(job);
}

static void replied(kv_request *request)
{
    fetch_job *fetch = request->context;
    const gather_array *array = fetch->object->array;
    bool is_only = !fetch->ranges || fetch->ranges->count == 1;
    if (request->status == KV_ABSENT && is_only && array_nest_key(array, (char *)request->key))
        kv_start(array->store, request);
    else if (--fetch->unanswered == 0)
        executor_resume(&fetch->job);
}

static void start_requests(fetch_job *fetch)
{
    kv_store *store = fetch->object->array->store;
    kv_request *requests = fetch->ranges ? fetch->ranges->requests : &fetch->request;
    size_t count = fetch->ranges ? fetch->ranges->count : 1;
    fetch->unanswered = count;
    executor_add(&gather_jobs, &fetch->job);
    for (size_t i = 0; i < count; i++) {
        requests[i].context = fetch;
        requests[i].done = replied;
        requests[i].is_chunk = true;
        kv_start(store, &requests[i]);
    }
}

/* A chunk of variable size may be far larger than those before it. It is then refused unread, and
 * asked for again once the window has room for it. */
static void limit_object(fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    kv_request *request = &fetch->request;
    uint64_t expected = array->heap_bytes;
    uint64_t guess =
        array->chunk_bytes + GUESSED_ROOM + expected + lesser(expected, cache_capacity() / 8);
    request->object_size = 0;
    request->limit = array->metadata->shard ? 0 : chain_encoded_limit(array->metadata->chain);
    fetch->is_guess = array->variable && fetch->seen_size == 0 && guess < request->limit;
    if (fetch->is_guess)
        request->limit = guess;
}

void fetch_start(fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    kv_request *request = &fetch->request;
    fetch->job.run = run;
    fetch->job.is_copy = array->raw && !array->capabilities.is_asynchronous;
    fetch->job.awaited = fetch->call != NULL;
    request->status = KV_OK;
    if (fetch->kind == FETCH_INDEX) {
        fetch_ask_for_index(array, request);
    } else if (fetch->kind == FETCH_OBJECT) {
        request->operation = KV_GET;
        limit_object(fetch);
    } else {
        request->operation = KV_GET_RANGE;
        request->condition = fetch->located && request->version.tag[0] ? KV_IF_VERSION : KV_ALWAYS;
    }
    if (array->capabilities.is_asynchronous && fetch->kind != FETCH_CACHED &&
        fetch->kind != FETCH_PARTIAL)
        start_requests(fetch);
    else
        executor_submit(&gather_jobs, &fetch->job);
}

void fetch_end_load(const fetch_job *fetch, const chunk_task *task)
{
    cached_chunk *chunk = task->chunk;
    if (!chunk->loading)
        return;
    chunk->loading = false;
    if (fetch->request.status != KV_OK)
        return;
    if (task->stored.offset == SHARD_ABSENT && !chunk->mask)
        cache_mark_absent(chunk);
    chunk->valid = true;
}
