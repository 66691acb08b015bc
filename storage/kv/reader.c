/* Holding an object open. A reader has a claim on descriptors from its open to its close. */
#include "common/stats.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/request.h"

#include <errno.h>
#include <inttypes.h>

static kv_status open_with_claim(kv_reader *reader, error_report *error)
{
    const kv_backend *backend = reader->store->backend;
    kv_status status;
    if (!backend->reader_open)
        return error_set(error, ERROR_UNSUPPORTED, "this store cannot hold an object open");
    if (request_check(reader->store, reader->key, false, false, error) < 0)
        return KV_FAILED;
    descriptors_claim();
    do
        status = backend->reader_open(reader, error);
    while (status == KV_FAILED && descriptors_retry(error));
    if (status != KV_OK)
        descriptors_release();
    return status;
}

kv_status kv_reader_open(kv_store *store, const char *key, kv_reader *reader, error_report *error)
{
    *reader = (kv_reader){.store = store, .key = key};
    kv_status status = open_with_claim(reader, error);
    request_record(store, "OPEN", key, status, 0, 0);
    if (status == KV_FAILED)
        request_explain(store, "read", key, error);
    if (status != KV_OK)
        reader->store = NULL;
    return status;
}

int kv_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into, size_t count,
                   error_report *error)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += into[i].size;
    if (offset > reader->size || size > reader->size - offset)
        error_format(error, ERROR_CORRUPT,
                     "it has %" PRIu64 " bytes, too few to read %" PRIu64 " from offset %" PRIu64,
                     reader->size, size, offset);
    else if (reader->store->backend->reader_read(reader, offset, into, count, error) == 0) {
        reader->bytes_read += size;
        return 0;
    }
    reader->is_stale |= error->system_code == ESTALE;
    return request_explain(reader->store, "read", reader->key, error);
}

kv_status kv_reader_confirm(kv_reader *reader, error_report *error)
{
    if (reader->is_stale)
        return KV_CONFLICT;
    const kv_backend *backend = reader->store->backend;
    kv_status status = backend->reader_confirm ? backend->reader_confirm(reader, error) : KV_OK;
    return status == KV_FAILED ? request_explain(reader->store, "read", reader->key, error)
                               : status;
}

void kv_reader_close(kv_reader *reader)
{
    if (!reader->store)
        return;
    stats_add(STATS_BYTES_READ, reader->bytes_read);
    reader->store->backend->reader_close(reader);
    descriptors_release();
    reader->store = NULL;
}
