/* What every store does alike: checking a call, counting it, and wording its failure. */
#include "common/stats.h"
#include "storage/kv/backend.h"
#include "storage/kv/log.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const struct {
    const char *name;
    const char *verb;
    bool writes;
    bool lists;
} operations[] = {
    [KV_GET] = {"GET", "read", false, false},
    [KV_GET_RANGE] = {"GET", "read", false, false},
    [KV_GET_SUFFIX] = {"GET", "read", false, false},
    [KV_STAT] = {"STAT", "look up", false, false},
    [KV_PUT] = {"PUT", "write", true, false},
    [KV_UPDATE] = {"UPDATE", "update", true, false},
    [KV_DELETE] = {"DELETE", "delete", true, false},
    [KV_LIST] = {"LIST", "list", false, true},
    [KV_LIST_ALL] = {"LIST", "list", false, true},
};

static bool is_well_formed(const char *key, bool is_prefix)
{
    for (;;) {
        size_t length = strcspn(key, "/");
        if (length <= 2 && strspn(key, ".") == length)
            return is_prefix && !*key;
        if (!key[length])
            return !is_prefix;
        key += length + 1;
    }
}

bool kv_is_key(const char *text)
{
    return is_well_formed(text, false);
}

static int check_call(const kv_store *store, const char *key, bool is_prefix, bool writes,
                      error_report *error)
{
    if (!is_well_formed(key, is_prefix))
        return error_set(error, ERROR_INVALID, "no %s inside a store is spelt so",
                         is_prefix ? "prefix" : "key");
    if (writes && !store->settings.writable)
        return error_set(error, ERROR_READ_ONLY, "the store is open read-only");
    return 0;
}

int kv_check_length(const kv_store *store, size_t length, error_report *error)
{
    size_t longest = kv_capabilities_of(store).longest_key;
    if (length <= longest)
        return 0;
    error_format_system(error, ENAMETOOLONG, "a key of %zu bytes is past this store's limit of %zu",
                        length, longest);
    error->kind = ERROR_INVALID;
    return -1;
}

static int explain(const kv_store *store, const char *verb, const char *key, error_report *error)
{
    return error_wrap(error, "cannot %s %s%s%s", verb, key, *key ? " of " : "", store->location);
}

static void record_local(const kv_store *store, const char *name, const char *key, kv_status status,
                         uint64_t bytes_read, uint64_t bytes_written)
{
    static const char *const outcomes[] = {"failed", "ok", "absent", "conflict"};
    stats_add(STATS_REQUESTS, 1);
    stats_add(STATS_BYTES_READ, bytes_read);
    stats_add(STATS_BYTES_WRITTEN, bytes_written);
    log_line("%s %s/%s %s received=%" PRIu64 " sent=%" PRIu64, name, store->location, key,
             outcomes[status - KV_FAILED], bytes_read, bytes_written);
}

void kv_finish(kv_store *store, kv_request *request, kv_status status)
{
    if (status == KV_FAILED)
        explain(store, operations[request->operation].verb, request->key, &request->error);
    kv_listing_sort(&request->listing);
    request->status = status;
    if (request->done)
        request->done(request);
}

static kv_status run_local(kv_store *store, kv_request *request)
{
    kv_status status = store->backend->run(store, request);
    bool wrote = status == KV_OK && operations[request->operation].writes;
    record_local(store, operations[request->operation].name, request->key, status,
                 request->body.size, wrote ? request->object_size : 0);
    return status;
}

void kv_start(kv_store *store, kv_request *request)
{
    request->body.size = 0;
    request->object_size = 0;
    kv_listing_free(&request->listing);
    if (check_call(store, request->key, operations[request->operation].lists,
                   operations[request->operation].writes, &request->error) < 0 ||
        ((request->operation == KV_PUT || request->operation == KV_UPDATE) &&
         kv_check_length(store, strlen(request->key), &request->error) < 0))
        kv_finish(store, request, KV_FAILED);
    else if (store->backend->start)
        store->backend->start(store, request);
    else
        kv_finish(store, request, run_local(store, request));
}

void kv_request_free(kv_request *request)
{
    buffer_free(&request->body);
    kv_listing_free(&request->listing);
}

static int delete_one_by_one(kv_store *store, const char *const *keys, size_t count,
                             error_report *error)
{
    for (size_t i = 0; i < count; i++) {
        kv_request request = {.operation = KV_DELETE, .key = keys[i]};
        if (kv_run(store, &request) == KV_FAILED) {
            *error = request.error;
            return -1;
        }
    }
    return 0;
}

int kv_delete_keys(kv_store *store, const char *const *keys, size_t count, error_report *error)
{
    for (size_t i = 0; i < count; i++)
        if (check_call(store, keys[i], false, true, error) < 0)
            return explain(store, "delete", keys[i], error);
    if (count <= 1 || !store->backend->delete_keys)
        return delete_one_by_one(store, keys, count, error);
    if (store->backend->delete_keys(store, keys, count, error) < 0)
        return explain(store, "delete from", "", error);
    return 0;
}

int kv_delete_prefix(kv_store *store, const char *prefix, error_report *error)
{
    if (check_call(store, prefix, true, true, error) < 0)
        return explain(store, "delete", prefix, error);
    int status = store->backend->delete_prefix(store, prefix, error);
    if (!kv_is_remote(store))
        record_local(store, "DELETE", prefix, status, 0, 0);
    return status < 0 ? explain(store, "delete", prefix, error) : 0;
}

int kv_move_prefix(kv_store *store, const char *from, const char *to,
                   const char *const *metadata_names, error_report *error)
{
    int status = -1;
    if (strncmp(from, to, strlen(from)) == 0 || strncmp(from, to, strlen(to)) == 0)
        error_format(error, ERROR_INVALID, "one holds the other");
    else if (check_call(store, from, true, true, error) == 0 &&
             check_call(store, to, true, true, error) == 0)
        status = store->backend->move_prefix(store, from, to, metadata_names, error);
    if (!kv_is_remote(store))
        record_local(store, "MOVE", from, status, 0, 0);
    if (status < 0)
        return error_wrap(error, "cannot move %s to %s in %s", from, to, store->location);
    return 0;
}

int kv_list_leftovers(kv_store *store, kv_listing *listing, error_report *error)
{
    *listing = (kv_listing){0};
    if (store->backend->list_leftovers &&
        store->backend->list_leftovers(store, listing, error) < 0) {
        kv_listing_free(listing);
        return explain(store, "list", "", error);
    }
    kv_listing_sort(listing);
    return 0;
}

kv_status kv_reader_open(kv_store *store, const char *key, kv_reader *reader, error_report *error)
{
    *reader = (kv_reader){.store = store, .key = key};
    kv_status status = KV_FAILED;
    if (kv_is_remote(store))
        error_format(error, ERROR_UNSUPPORTED, "a remote object cannot be held open");
    else if (check_call(store, key, false, false, error) == 0)
        status = store->backend->reader_open(reader, error);
    record_local(store, "OPEN", key, status, 0, 0);
    if (status == KV_FAILED)
        explain(store, "read", key, error);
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
    return explain(reader->store, "read", reader->key, error);
}

int kv_reader_confirm(kv_reader *reader, error_report *error)
{
    const kv_backend *backend = reader->store->backend;
    if (backend->reader_confirm && backend->reader_confirm(reader, error) < 0)
        return explain(reader->store, "read", reader->key, error);
    return 0;
}

void kv_reader_close(kv_reader *reader)
{
    if (!reader->store)
        return;
    stats_add(STATS_BYTES_READ, reader->bytes_read);
    reader->store->backend->reader_close(reader);
    reader->store = NULL;
}
