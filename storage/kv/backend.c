/* The parts of running a request that backends share. */
#include "storage/kv/backend.h"

#include "common/arithmetic.h"
#include "common/map.h"

#include <inttypes.h>
#include <string.h>

uint64_t kv_etag_hash(byte_view tag)
{
    if (tag.size >= 2 && memcmp(tag.data, "W/", 2) == 0)
        tag = (byte_view){tag.data + 2, tag.size - 2};
    if (tag.size >= 2 && tag.data[0] == '"' && tag.data[tag.size - 1] == '"')
        tag = (byte_view){tag.data + 1, tag.size - 2};
    return hash_bytes(tag.data, tag.size) | 1;
}

uint64_t kv_parts_size(const kv_request *request)
{
    uint64_t size = 0;
    for (size_t i = 0; i < request->part_count; i++)
        size += request->parts[i].size;
    return size;
}

int kv_wanted_range(kv_request *request, uint64_t *offset, uint64_t *size)
{
    uint64_t total = request->object_size;
    *offset = 0;
    *size = total;
    if (request->operation == KV_GET_RANGE) {
        *offset = lesser(request->offset, total);
        *size = lesser(request->limit, total - *offset);
    } else if (request->operation == KV_GET_SUFFIX) {
        *size = lesser(request->limit, total);
        *offset = total - *size;
    } else if (request->limit > 0 && total > request->limit) {
        return error_set(&request->error, ERROR_CORRUPT,
                         "it is larger than the limit of %" PRIu64 " bytes", request->limit);
    }
    return 0;
}

int kv_read_body(kv_reader *reader, kv_request *request)
{
    uint64_t offset, size;
    request->object_size = reader->size;
    request->body.size = 0;
    if (kv_wanted_range(request, &offset, &size) < 0 ||
        buffer_reserve(&request->body, size, &request->error) < 0)
        return -1;
    kv_destination all = {request->body.data, size};
    const kv_backend *backend = reader->store->backend;
    if (backend->reader_read(reader, offset, &all, 1, &request->error) < 0 ||
        (backend->reader_confirm && backend->reader_confirm(reader, &request->error) < 0))
        return -1;
    request->body.size = size;
    request->body.data[size] = '\0';
    return 0;
}

kv_status kv_get_by_reader(kv_store *store, kv_request *request)
{
    kv_reader reader = {.store = store, .key = request->key};
    bool conditional = request->condition == KV_IF_VERSION;
    kv_status status = store->backend->reader_open(&reader, &request->error);
    if (status != KV_OK)
        return status == KV_ABSENT && conditional ? KV_CONFLICT : status;

    request->object_size = reader.size;
    if (conditional && strcmp(request->version.tag, reader.version.tag) != 0)
        status = KV_CONFLICT;
    else if (request->operation != KV_STAT)
        status = kv_read_body(&reader, request);
    if (status == KV_OK)
        request->version = reader.version;
    store->backend->reader_close(&reader);
    return status;
}
