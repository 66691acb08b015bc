/* Chunks as they are stored. */
#include "codecs/filters.h"
#include "storage/gather/api/clear.h"
#include "storage/gather/guard/guard.h"
#include "storage/gather/profile/profile.h"
#include "storage/gather/read/fetch.h"
#include "storage/gather/write/write_back.h"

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
    uint64_t start = array->profile ? profile_clock() : 0;
    char *key = malloc(array_key_size(array));
    if (!key)
        return error_no_memory(error);
    uint64_t object_position[MAX_RANK];
    size_t slot = array_locate(array, position, object_position);
    array_key(array, object_position, key);

    kv_request request = {.operation = KV_GET, .key = key, .is_chunk = true, .body = *encoded};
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
    if (start)
        profile_end_encoded(array, false, encoded->size, start);
    free(key);
    return status;
}

static int check_decodes(gather_array *array, byte_buffer *encoded, error_report *error)
{
    const codec_chain *chain = array->metadata->chain;
    byte_view stored = buffer_view(encoded);
    int status = -1;
    workspace *space = workspace_take();
    if (!space)
        return error_no_memory(error);
    if (workspace_reserve(&space->decoded, array->chunk_bytes, error) < 0 ||
        filters_finish(chain, array->chunk_bytes, &stored, &space->encoding, error) < 0 ||
        chain_decode(chain, stored, space->decoded.data, &space->decoding, error) < 0 ||
        codec_scratch_keep(&space->encoding, stored, encoded, error) < 0)
        goto done;
    array_check_bools(array, (byte_view){space->decoded.data, array->chunk_bytes});
    array->has_decoded_given = true;
    status = 0;
done:
    workspace_give_back(space);
    return status;
}

/* Where requests are slow, decoding costs less than asking. */
static bool may_replace_values(const cached_object *object, size_t slot)
{
    const gather_array *array = object->array;
    if (object->chunks[slot] || array->capabilities.has_latency)
        return true;
    for (unsigned d = 0; d < array->rank; d++)
        if (object->position[d] >= array->axes[d].stored_objects)
            return false;
    char *key = malloc(array_key_size(array));
    if (!key)
        return true;
    array_key(array, object->position, key);
    kv_status status = kv_run(array->store, &(kv_request){.operation = KV_STAT, .key = key});
    free(key);
    return status != KV_ABSENT;
}

static bool has_bools(const zarr_type *type)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (has_bools(&type->fields[i].type))
            return true;
    return type->kind == ZARR_BOOL;
}

static int put_in_object(cached_object *object, size_t slot, byte_buffer *encoded,
                         error_report *error)
{
    gather_array *array = object->array;
    cached_write write = {.compact_bytes = encoded->size};
    bool needs_check = !array->has_decoded_given || array->raw ||
                       has_bools(&array->metadata->type) || may_replace_values(object, slot);
    if (needs_check && check_decodes(array, encoded, error) < 0)
        return error->kind == ERROR_CORRUPT ? 1 : -1;
    if (cached_write_begin(&write, object, slot, error) < 0)
        return -1;
    cache_write_encoded(write.chunk, encoded);
    if (cached_write_end(&write, 0, error) < 0)
        return -1;
    write_back_early(object);
    return 0;
}

int gather_put_encoded(gather_array *array, const uint64_t *position, byte_buffer *encoded,
                       error_report *error)
{
    uint64_t object_position[MAX_RANK];
    size_t slot = array_locate(array, position, object_position);
    cache_enter();
    cached_object *object = cache_hold(array, object_position, error);
    if (!object)
        return -1;
    uint64_t size = encoded->size, start = array->profile ? profile_clock() : 0;
    int status = put_in_object(object, slot, encoded, error);
    cache_release(object);
    if (start && status == 0)
        profile_end_encoded(array, true, size, start);
    return status;
}
