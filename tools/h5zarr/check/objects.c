/* Fetches an array's objects in batches of bounded size, and decodes each batch in parallel. */
#include "check/check.h"
#include "codecs/shard.h"
#include "common/executor.h"
#include "common/runtime.h"
#include "core/progress.h"

#include <inttypes.h>

enum {
    BATCH_OBJECTS = 256,
    BATCH_BYTES = 64 << 20,
    MOST_WORKERS = 16,
    LIKELY_RATIO = 8, /* of compressed elements whose size is not known */
};

/* What one thread keeps from batch to batch. */
typedef struct worker {
    codec_scratch scratch;
    byte_buffer elements;
    uint64_t chunks;
} worker;

typedef struct batch {
    const zarr_array *array;
    size_t chunk_size;
    kv_request requests[BATCH_OBJECTS];
    bool is_damaged[BATCH_OBJECTS]; /* the request's report then says how */
    size_t count, worker_count;
    worker workers[MOST_WORKERS];
} batch;

static int decode_chunk(const batch *work, worker *own, byte_view chunk, error_report *error)
{
    if (buffer_reserve(&own->elements, work->chunk_size, error) < 0 ||
        chain_decode(work->array->chain, chunk, own->elements.data, &own->scratch, error) < 0)
        return -1;
    own->chunks++;
    return 0;
}

static int decode_shard(const batch *work, worker *own, byte_view shard, error_report *error)
{
    const shard_layout *layout = work->array->shard;
    byte_view *chunks = calloc(layout->chunk_count, sizeof *chunks);
    if (!chunks)
        return error_no_memory(error);
    int status = -1;
    if (shard_split(layout, shard, chunks, error) < 0)
        goto done;
    for (uint64_t i = 0; i < layout->chunk_count; i++) {
        error_report cause;
        if (chunks[i].data && decode_chunk(work, own, chunks[i], &cause) < 0) {
            error_format(error, cause.kind, "has an inner chunk, number %" PRIu64 ", that %s", i,
                         cause.message);
            goto done;
        }
    }
    status = 0;
done:
    free(chunks);
    return status;
}

static int decode_worker(void *context, size_t index, error_report *error)
{
    batch *work = context;
    for (size_t i = index; i < work->count; i += work->worker_count) {
        kv_request *request = &work->requests[i];
        work->is_damaged[i] =
            request->status == KV_OK &&
            (work->array->shard ? decode_shard : decode_chunk)(
                work, &work->workers[index], buffer_view(&request->body), &request->error) < 0;
        if (work->is_damaged[i] && request->error.kind == ERROR_NO_MEMORY)
            return error_set(error, ERROR_NO_MEMORY, "out of memory while decoding %s",
                             request->key);
        progress_add(request->body.size);
    }
    return 0;
}

static int run_batch(checker *check, batch *work, error_report *error)
{
    /* A file that cannot be read is damaged, but a failed round trip says nothing of the object. */
    if (kv_run_all(check->store->keys, work->requests, work->count, error) < 0 &&
        error->kind != ERROR_CORRUPT &&
        (kv_capabilities_of(check->store->keys).has_latency || error->kind == ERROR_NO_MEMORY))
        return -1;
    if (executor_for_each(work->count < work->worker_count ? work->count : work->worker_count,
                          decode_worker, work, error) < 0)
        return -1;
    for (size_t i = 0; i < work->count; i++) {
        const kv_request *request = &work->requests[i];
        if (request->status == KV_FAILED)
            check_report(check, FINDING_DAMAGED, "%s", request->error.message);
        else if (work->is_damaged[i])
            check_report(check, FINDING_DAMAGED, "%s %s", request->key, request->error.message);
    }
    return 0;
}

/* Takes objects from `next` on, and moves it past them. */
static int fill_batch(batch *work, const char *prefix, const kv_listing *objects, size_t *next,
                      error_report *error)
{
    uint64_t limit = work->array->shard ? 0 : chain_encoded_limit(work->array->chain);
    for (uint64_t bytes = 0; *next < objects->count && work->count < BATCH_OBJECTS &&
                             (bytes < BATCH_BYTES || work->count < 2);
         ++*next) {
        char *key = text_format(error, "%s%s", prefix, objects->entries[*next].name);
        if (!key)
            return -1;
        work->requests[work->count++] =
            (kv_request){.operation = KV_GET, .key = key, .limit = limit};
        bytes += objects->entries[*next].size;
    }
    return 0;
}

static void empty_batch(batch *work)
{
    for (; work->count > 0; work->count--) {
        free((char *)work->requests[work->count - 1].key);
        kv_request_free(&work->requests[work->count - 1]);
    }
}

/* As many as have room for a chunk each in the cache, which is not otherwise used here. */
static size_t count_workers(const checker *check, const zarr_array *array,
                            const kv_listing *objects)
{
    uint64_t each = chain_working_size(array->chain);
    for (size_t i = 0; array->type.size == 0 && i < objects->count; i++)
        if (objects->entries[i].size > each / LIKELY_RATIO)
            each = objects->entries[i].size * LIKELY_RATIO;
    uint64_t count = (check->store->options.cache + BATCH_BYTES / 2) / each;
    uint64_t most = runtime_threads() < MOST_WORKERS ? runtime_threads() : MOST_WORKERS;
    return count < 1 ? 1 : count < most ? count : most;
}

int check_objects(checker *check, const zarr_array *array, const char *prefix,
                  const kv_listing *objects, error_report *error)
{
    batch *work = calloc(1, sizeof *work);
    if (!work)
        return error_no_memory(error);
    work->array = array;
    work->worker_count = count_workers(check, array, objects);
    work->chunk_size = array->type.size ? array->type.size : sizeof(byte_view);
    for (unsigned axis = 0; axis < array->rank; axis++)
        work->chunk_size *= array->chunk_shape[axis];

    int status = -1;
    for (size_t next = 0; next < objects->count; empty_batch(work))
        if (fill_batch(work, prefix, objects, &next, error) < 0 ||
            run_batch(check, work, error) < 0)
            goto done;
    status = 0;
done:
    empty_batch(work);
    for (worker *own = work->workers; own < work->workers + work->worker_count; own++) {
        check->chunks += own->chunks;
        codec_scratch_free(&own->scratch);
        buffer_free(&own->elements);
    }
    free(work);
    return status;
}
