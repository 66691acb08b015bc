/* Fetches an array's objects in batches of bounded size, and decodes each batch on the pool. */
#include "check/check.h"
#include "codecs/shard.h"
#include "common/pool.h"
#include "progress.h"

#include <inttypes.h>

enum {
    BATCH_OBJECTS = 256,
    BATCH_BYTES = 64 << 20,
    MOST_LANES = 16
};

/* One thread's share of every batch. */
typedef struct lane {
    codec_scratch scratch;
    byte_buffer elements;
    uint64_t chunks;
} lane;

typedef struct batch {
    const zarr_array *array;
    size_t chunk_size;
    kv_request requests[BATCH_OBJECTS];
    bool is_damaged[BATCH_OBJECTS]; /* the request's report then says how */
    size_t count, lane_count;
    lane lanes[MOST_LANES];
} batch;

static int decode_chunk(const batch *work, lane *own, byte_view chunk, error_report *error)
{
    if (buffer_reserve(&own->elements, work->chunk_size, error) < 0 ||
        chain_decode(work->array->chain, chunk, own->elements.data, &own->scratch, error) < 0)
        return -1;
    own->chunks++;
    return 0;
}

static int decode_shard(const batch *work, lane *own, byte_view shard, error_report *error)
{
    const shard_layout *layout = work->array->shard;
    byte_view *chunks = calloc(layout->chunk_count, sizeof *chunks);
    int status = chunks ? shard_split(layout, shard, chunks, error) : error_no_memory(error);
    for (uint64_t i = 0; i < layout->chunk_count && status == 0; i++) {
        error_report cause;
        if (chunks[i].data && decode_chunk(work, own, chunks[i], &cause) < 0)
            status = error_set(error, cause.kind, "has an inner chunk, number %" PRIu64 ", that %s",
                               i, cause.message);
    }
    free(chunks);
    return status;
}

static int decode_lane(void *context, size_t index, error_report *error)
{
    batch *work = context;
    for (size_t i = index; i < work->count; i += work->lane_count) {
        kv_request *request = &work->requests[i];
        work->is_damaged[i] =
            request->status == KV_OK &&
            (work->array->shard ? decode_shard : decode_chunk)(
                work, &work->lanes[index], buffer_view(&request->body), &request->error) < 0;
        if (work->is_damaged[i] && request->error.kind == ERROR_NO_MEMORY)
            return error_set(error, ERROR_NO_MEMORY, "out of memory while decoding %s",
                             request->key);
        progress_add(request->body.size);
    }
    return 0;
}

static int run_batch(checker *check, batch *work, error_report *error)
{
    /* A local file that cannot be read is damage, but a server's failure says nothing of the store.
     */
    if (kv_run_all(check->store->keys, work->requests, work->count, error) < 0 &&
        error->kind != ERROR_CORRUPT &&
        (kv_is_remote(check->store->keys) || error->kind == ERROR_NO_MEMORY))
        return -1;
    if (pool_for_each(work->count < work->lane_count ? work->count : work->lane_count, decode_lane,
                      work, error) < 0)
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

int check_objects(checker *check, const zarr_array *array, const char *prefix,
                  const kv_listing *objects, error_report *error)
{
    batch *work = calloc(1, sizeof *work);
    if (!work)
        return error_no_memory(error);
    work->array = array;
    work->lane_count = pool_threads() < MOST_LANES ? pool_threads() : MOST_LANES;
    work->chunk_size = array->type.size ? array->type.size : sizeof(byte_view);
    for (unsigned axis = 0; axis < array->rank; axis++)
        work->chunk_size *= array->chunk_shape[axis];

    int status = 0;
    for (size_t next = 0; next < objects->count && status == 0;) {
        status = fill_batch(work, prefix, objects, &next, error);
        if (status == 0)
            status = run_batch(check, work, error);
        for (; work->count > 0; work->count--) {
            free((char *)work->requests[work->count - 1].key);
            kv_request_free(&work->requests[work->count - 1]);
        }
    }
    for (lane *own = work->lanes; own < work->lanes + work->lane_count; own++) {
        check->chunks += own->chunks;
        codec_scratch_free(&own->scratch);
        buffer_free(&own->elements);
    }
    free(work);
    return status;
}
