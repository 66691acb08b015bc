/* Chunks as they are stored. */
#include "storage/gather/read/fetch.h"
#include "storage/gather/write/store.h"

#include <stdlib.h>
#include <string.h>

enum {
    RANGE_ATTEMPTS = 16,
    INDEXES_AT_ONCE = 64
};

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
    shard_entry *index = NULL;
    int result = fetch_decode_index(array, request, &index, error);
    shard_entry entry = result == 0 ? index[slot] : (shard_entry){0};
    free(index);
    if (result < 0 || entry.offset == SHARD_ABSENT)
        return result < 0 ? KV_FAILED : KV_ABSENT;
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
    if (gather_flush(&array, 1, error) < 0)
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
    if (status == KV_CONFLICT)
        status = error_set(error, ERROR_IO, "shard %s of %s keeps being replaced", key,
                           kv_location(array->store));
    *encoded = request.body;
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
    if (gather_flush(&array, 1, error) < 0)
        return -1;
    gather_forget(array);
    uint64_t object_position[MAX_RANK];
    size_t slot = array_locate(array, position, object_position);
    cached_object *object = cache_hold(array, object_position);
    if (!object)
        return error_no_memory(error);
    store_call call = {.error = error};
    store_job *store = store_new(&call, object, 1);
    if (store) {
        store->encoded = &encoded;
        store->tasks[0].slot = slot;
        store_start(store);
        store_wait(&call);
    }
    cache_release(object);
    return call.failures > 0 ? -1 : 0;
}

/* Each record is the rank, for the comparison's sake, then the size and the position. */
typedef struct chunk_census {
    const gather_array *array;
    byte_buffer records;
} chunk_census;

enum {
    RECORD_HEAD = 2
};

static int add_record(chunk_census *census, const uint64_t *object_position, size_t slot,
                      uint64_t size, error_report *error)
{
    const gather_array *array = census->array;
    uint64_t record[RECORD_HEAD + MAX_RANK] = {array->rank, size};
    array_chunk_position(array, object_position, slot, record + RECORD_HEAD);
    for (unsigned d = 0; d < array->rank; d++)
        if (record[RECORD_HEAD + d] >= divide_up(array->axes[d].shape, array->axes[d].chunk))
            return 0;
    return buffer_append(&census->records, record, (RECORD_HEAD + array->rank) * sizeof *record,
                         error);
}

static int add_shard(chunk_census *census, const kv_request *request, error_report *error)
{
    const gather_array *array = census->array;
    uint64_t position[MAX_RANK];
    shard_entry *index = NULL;
    if (!zarr_chunk_key_parse(array->metadata, request->key + strlen(array->prefix), position))
        return 0;
    int result = fetch_decode_index(array, request, &index, error);
    for (size_t slot = 0; slot < array->slot_count && result == 0; slot++)
        if (index[slot].offset != SHARD_ABSENT)
            result = add_record(census, position, slot, index[slot].size, error);
    free(index);
    return result;
}

static int add_shards(chunk_census *census, const struct kv_entry *entries, size_t count,
                      error_report *error)
{
    const gather_array *array = census->array;
    kv_request *requests = calloc(count, sizeof *requests);
    if (!requests)
        return error_no_memory(error);
    size_t asked = 0;
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        uint64_t position[MAX_RANK];
        if (!zarr_chunk_key_parse(array->metadata, entries[i].name, position))
            continue;
        kv_request *request = &requests[asked++];
        request->key = text_format(error, "%s%s", array->prefix, entries[i].name);
        fetch_ask_for_index(array, request);
        result = request->key ? 0 : -1;
    }
    if (result == 0)
        result = kv_run_all(array->store, requests, asked, error);
    for (size_t i = 0; i < asked; i++) {
        if (result == 0)
            result = add_shard(census, &requests[i], error);
        free((char *)requests[i].key);
        kv_request_free(&requests[i]);
    }
    free(requests);
    return result;
}

static int take_census(chunk_census *census, error_report *error)
{
    const gather_array *array = census->array;
    kv_request request = {.operation = KV_LIST_ALL, .key = array->prefix};
    int result = run_request(array, &request, error) == KV_FAILED ? -1 : 0;
    const kv_listing *listing = &request.listing;
    size_t step = array->metadata->shard ? INDEXES_AT_ONCE : 1;
    for (size_t i = 0; i < listing->count && result == 0; i += step) {
        const struct kv_entry *entry = &listing->entries[i];
        uint64_t position[MAX_RANK];
        if (array->metadata->shard)
            result = add_shards(census, entry, lesser(step, listing->count - i), error);
        else if (zarr_chunk_key_parse(array->metadata, entry->name, position))
            result = add_record(census, position, 0, entry->size, error);
    }
    kv_request_free(&request);
    return result;
}

static int compare_records(const void *left, const void *right)
{
    const uint64_t *a = left;
    const uint64_t *b = right;
    for (uint64_t i = RECORD_HEAD; i < RECORD_HEAD + a[0]; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

int gather_visit_chunks(gather_array *array, gather_visitor visit, void *context,
                        error_report *error)
{
    chunk_census census = {.array = array};
    int result = gather_flush(&array, 1, error) < 0 ? -1 : take_census(&census, error);
    size_t record_size = (RECORD_HEAD + array->rank) * sizeof(uint64_t);
    size_t count = census.records.size / record_size;
    if (result == 0 && count > 0)
        qsort(census.records.data, count, record_size, compare_records);
    for (size_t i = 0; i < count && result == 0; i++) {
        const uint64_t *record = (const uint64_t *)(census.records.data + i * record_size);
        result = visit(context, record + RECORD_HEAD, record[1], error);
    }
    buffer_free(&census.records);
    return result;
}
