/* Puts of several new keys in one turn. Their entries lie side by side, so that one write stores
 * them all: the kernel then fills its cache in large pieces, at up to twice the speed. */
#include "storage/kv/local_file.h"
#include "storage/kv/zip/internal.h"

#include <stdlib.h>

typedef struct series {
    kv_request **requests;
    zip_change *changes;
    size_t count;
} series;

static uint64_t lay_out(const series *puts, uint64_t start)
{
    for (zip_change *change = puts->changes; change < puts->changes + puts->count; change++)
        start = zip_place_at(&change->place, strlen(change->key), start);
    return start;
}

static int write_entries(const zip_store *store, const series *puts, error_report *error)
{
    size_t header_bytes = 0, count = 0;
    for (size_t i = 0; i < puts->count; i++) {
        header_bytes += puts->changes[i].place.header_size;
        count += 1 + puts->requests[i]->part_count;
    }
    byte_view *parts = calloc(1, count * sizeof *parts + header_bytes + 1), *next = parts;
    if (!parts)
        return error_no_memory(error);
    uint8_t *header = (uint8_t *)(parts + count);
    for (size_t i = 0; i < puts->count; i++) {
        const zip_change *change = &puts->changes[i];
        zip_local_print(header, view_of_text(change->key), &change->place);
        *next++ = (byte_view){header, change->place.header_size};
        header += change->place.header_size;
        for (size_t part = 0; part < puts->requests[i]->part_count; part++)
            *next++ = puts->requests[i]->parts[part];
    }
    int status = local_file_write(store->file, puts->changes->place.header, parts, count, error);
    free(parts);
    return status;
}

/* Leaves no trace when it fails. */
static int place_and_write(zip_store *store, const series *puts, error_report *error)
{
    zip_place room = {.stored_size = lay_out(puts, 0) + ZIP_ALIGNMENT};
    uint64_t record_room = 0;
    if (zip_choose_place(store, &room, 0, error) < 0)
        return -1;
    zip_extent extent = {room.header, lay_out(puts, room.header)};
    for (size_t i = 0; i < puts->count; i++)
        record_room += zip_record_room(puts->changes[i].key);
    if (zip_claim(store, extent, record_room, error) < 0)
        return -1;
    for (size_t i = 0; i < puts->count; i++)
        puts->changes[i].place.stamp = store->archive.journal.sequence;
    if (write_entries(store, puts, error) == 0)
        return 0;
    zip_erase(store, extent);
    zip_space_release(&store->archive.space, extent);
    return -1;
}

static void keep_new_keys(const zip_store *store, series *puts)
{
    size_t kept = 0;
    for (size_t i = 0; i < puts->count; i++) {
        kv_request *request = puts->requests[i];
        if (request->condition == KV_IF_VERSION ||
            zip_index_find(&store->archive.index, request->key))
            continue;
        puts->changes[kept] = puts->changes[i];
        puts->requests[i] = puts->requests[kept];
        puts->requests[kept++] = request;
    }
    puts->count = kept;
}

static bool has_key(zip_store *store, const char *key)
{
    pthread_mutex_lock(&store->mutex);
    bool is_there = !store->is_stale && zip_index_find(&store->archive.index, key);
    pthread_mutex_unlock(&store->mutex);
    return is_there;
}

size_t zip_put_new(kv_store *base, kv_request **requests, size_t count)
{
    zip_store *store = (zip_store *)base;
    error_report error;
    series puts = {requests, NULL, count};
    /* The checksums would be wasted on a series that replaces its keys. */
    if (store->batch || has_key(store, requests[0]->key) ||
        !(puts.changes = calloc(count, sizeof *puts.changes)))
        return 0;
    for (size_t i = 0; i < count; i++)
        puts.changes[i] = (zip_change){
            requests[i]->key, zip_entry_describe(requests[i]->parts, requests[i]->part_count)};
    if (zip_begin_change(store, &error) < 0) {
        free(puts.changes);
        return 0;
    }
    keep_new_keys(store, &puts);
    if (puts.count > 0 && place_and_write(store, &puts, &error) < 0)
        puts.count = 0;
    for (size_t i = 0; i < puts.count; i++) {
        requests[i]->version = zip_entry_version(&puts.changes[i].place);
        requests[i]->object_size = puts.changes[i].place.size;
    }
    bool has_failed = puts.count > 0 && zip_commit(store, puts.changes, puts.count, &error) < 0;
    zip_end_turn(store);
    for (size_t i = 0; i < puts.count; i++) {
        requests[i]->status = has_failed ? KV_FAILED : KV_OK;
        if (has_failed)
            requests[i]->error = error;
    }
    free(puts.changes);
    return puts.count;
}
