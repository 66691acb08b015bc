/* Lists the stored chunks, in order. */
#include "storage/gather/api/clear.h"
#include "storage/gather/guard/guard.h"
#include "storage/gather/read/fetch.h"

#include <stdlib.h>
#include <string.h>

enum {
    INDEXES_AT_ONCE = 64,
    RECORD_HEAD = 2,
};

/* Each record is the rank, which the comparison needs, then the encoded size and the position. */
typedef struct chunk_list {
    const gather_array *array;
    byte_buffer records;
} chunk_list;

static int add_record(chunk_list *list, const uint64_t *object_position, size_t slot, uint64_t size,
                      error_report *error)
{
    const gather_array *array = list->array;
    uint64_t record[RECORD_HEAD + MAX_RANK] = {array->rank, size};
    array_chunk_position(array, object_position, slot, record + RECORD_HEAD);
    for (unsigned d = 0; d < array->rank; d++)
        if (record[RECORD_HEAD + d] >= divide_up(array->axes[d].shape, array->axes[d].chunk))
            return 0;
    return buffer_append(&list->records, record, (RECORD_HEAD + array->rank) * sizeof *record,
                         error);
}

static int add_shard(chunk_list *list, const kv_request *request, error_report *error)
{
    const gather_array *array = list->array;
    uint64_t position[MAX_RANK];
    shard_index *index = NULL;
    int status = -1;
    if (!zarr_chunk_key_parse(array->metadata, request->key + strlen(array->prefix), position))
        return 0;
    if (fetch_decode_index(array, request, &index, error) < 0)
        goto done;
    for (size_t slot = 0; slot < array->slot_count; slot++)
        if (index->entries[slot].offset != SHARD_ABSENT &&
            add_record(list, position, slot, index->entries[slot].size, error) < 0)
            goto done;
    status = 0;
done:
    free(index);
    return status;
}

static int add_shards(chunk_list *list, const struct kv_entry *entries, size_t count,
                      error_report *error)
{
    const gather_array *array = list->array;
    kv_request *requests = calloc(count, sizeof *requests);
    if (!requests)
        return error_no_memory(error);
    size_t asked = 0;
    int status = -1;
    for (size_t i = 0; i < count; i++) {
        uint64_t position[MAX_RANK];
        if (!zarr_chunk_key_parse(array->metadata, entries[i].name, position))
            continue;
        kv_request *request = &requests[asked++];
        request->key = text_format(error, "%s%s", array->prefix, entries[i].name);
        if (!request->key)
            goto done;
        fetch_ask_for_index(array, request);
    }
    if (kv_run_all(array->store, requests, asked, error) < 0)
        goto done;
    for (size_t i = 0; i < asked; i++)
        if (add_shard(list, &requests[i], error) < 0)
            goto done;
    status = 0;
done:
    kv_requests_free_with_keys(requests, asked);
    free(requests);
    return status;
}

static int add_listing(chunk_list *list, const kv_listing *listing, error_report *error)
{
    const zarr_array *metadata = list->array->metadata;
    size_t step = metadata->shard ? INDEXES_AT_ONCE : 1;
    for (size_t i = 0; i < listing->count; i += step) {
        const struct kv_entry *entry = &listing->entries[i];
        uint64_t position[MAX_RANK];
        if (metadata->shard) {
            if (add_shards(list, entry, lesser(step, listing->count - i), error) < 0)
                return -1;
        } else if (zarr_chunk_key_parse(metadata, entry->name, position) &&
                   add_record(list, position, 0, entry->size, error) < 0) {
            return -1;
        }
    }
    return 0;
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

static int visit_sorted(chunk_list *list, gather_visitor visit, void *context, error_report *error)
{
    size_t record_size = (RECORD_HEAD + list->array->rank) * sizeof(uint64_t);
    size_t count = list->records.size / record_size;
    if (count > 0)
        qsort(list->records.data, count, record_size, compare_records);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *record = (const uint64_t *)(list->records.data + i * record_size);
        int status = visit(context, record + RECORD_HEAD, record[1], error);
        if (status != 0)
            return status;
    }
    return 0;
}

int gather_visit_chunks(gather_array *array, gather_visitor visit, void *context,
                        error_report *error)
{
    chunk_list list = {.array = array};
    kv_request request = {.operation = KV_LIST_ALL, .key = array->prefix};
    int status = -1;
    if (gather_flush(&array, 1, error) < 0 || growth_reveal(array, error) < 0 ||
        kv_run_all(array->store, &request, 1, error) < 0 || guard_check_again(array, error) < 0 ||
        add_listing(&list, &request.listing, error) < 0)
        goto done;
    status = visit_sorted(&list, visit, context, error);
done:
    kv_request_free(&request);
    buffer_free(&list.records);
    return status;
}
