/* Chunks as they are stored. */
#include "storage/gather/api/clear.h"
#include "storage/gather/guard/guard.h"
#include "storage/gather/read/fetch.h"
#include "storage/gather/write/job.h"

#include <stdlib.h>

enum {
    RANGE_ATTEMPTS = 16
};

/* Fails only if writes to this chunk were not stored. Any others keep waiting. */
static int flush_for_chunk(gather_array *array, const uint64_t *position, error_report *error)
{
    if (gather_flush(&array, 1, error) == 0)
        return 0;
    const cached_chunk *chunk = cache_find(array, position);
    return chunk && chunk->dirty ? -1 : 0;
}

static kv_status run_request(const gather_array *array, kv_request *request, error_report *error)
{
    kv_status status = kv_run(array->store, request);
    if (status == KV_FAILED)
        *error = request->error;
    return status;
}

static kv_status get_from_shard(const gather_array *array, size_t slot, kv_request *request,
                                error_report *error)
{
    fetch_ask_for_index(array, request);
    kv_status status = run_request(array, request, error);
    if (status != KV_OK)
        return status;
    shard_index *index = NULL;
    if (fetch_decode_index(array, request, &index, error) < 0)
        return KV_FAILED;
    shard_entry entry = index->entries[slot];
    free(index);
    if (entry.offset == SHARD_ABSENT)
        return KV_ABSENT;
    request->operation = KV_GET_RANGE;
    request->condition = request->version.tag[0] ? KV_IF_VERSION : KV_ALWAYS;
    request->offset = entry.offset;
    request->limit = entry.size;
    status = run_request(array, request, error);
    return status == KV_OK && request->body.size != entry.size ? KV_CONFLICT : status;
}

kv_status gather_get_encoded(gather_array *array, const uint64_t *position, byte_buffer *encoded,
                             error_report *error)
{
    if (flush_for_chunk(array, position, error) < 0 || growth_reveal(array, error) < 0)
        return KV_FAILED;
    char *key = malloc(array_key_size(array));
    if (!key)
        return error_no_memory(error);
    uint64_t object_position[MAX_RANK];
    size_t slot = array_locate(array, position, object_position);
    array_key(array, object_position, key);

    kv_request request = {.operation = KV_GET, .key = key, .body = *encoded};
    request.limit = chain_encoded_limit(array->metadata->chain);
    kv_status status = KV_CONFLICT;
    for (unsigned attempt = 0; attempt < RANGE_ATTEMPTS && status == KV_CONFLICT; attempt++)
        status = array->metadata->shard ? get_from_shard(array, slot, &request, error)
                                        : run_request(array, &request, error);
    if (status == KV_ABSENT && array_nest_key(array, key))
        status = run_request(array, &request, error);
    if (status == KV_CONFLICT)
        status = error_set(error, ERROR_IO, "shard %s of %s keeps being replaced", key,
                           kv_location(array->store));
    *encoded = request.body;
    if (status != KV_FAILED && guard_check_again(array, error) < 0)
        status = KV_FAILED;
    if (status != KV_OK)
        encoded->size = 0;
    free(key);
    return status;
}

int gather_put_encoded(gather_array *array, const uint64_t *position, byte_view encoded,
                       error_report *error)
{
    if (!encoded.data || encoded.size == 0)
        return error_set(error, ERROR_INVALID, "an encoded chunk cannot be empty");
    if (flush_for_chunk(array, position, error) < 0)
        return -1;
    gather_forget(array);
    uint64_t object_position[MAX_RANK];
    size_t slot = array_locate(array, position, object_position);
    cached_object *object = cache_hold(array, object_position, error);
    if (!object)
        return -1;
    write_group group = {.error = error};
    write_job *job = write_job_new(&group, object, 1, error);
    cache_release(object);
    if (!job)
        return -1;
    job->encoded = &encoded;
    job->tasks[0].slot = slot;
    write_job_start(job);
    return write_group_wait(&group);
}
