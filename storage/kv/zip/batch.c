/* The steps of batch.h. The process that reserves keeps the turn until it commits, so there is no
 * reservation for others to know of, or to recover. */
#include "storage/kv/zip/internal.h"

#include <stdlib.h>

/* A receipt is a series of these, each cut off after its key. */
typedef struct held_put {
    byte_buffer data;
    zip_place place;
    uint64_t size; /* of this structure */
    char key[];
} held_put;

struct kv_batch {
    hash_map puts;
};

static void free_put(held_put *put)
{
    if (put)
        buffer_free(&put->data);
    free(put);
}

static void free_batch(kv_batch *batch)
{
    size_t cursor = 0;
    if (!batch)
        return;
    for (held_put *put; (put = map_next(&batch->puts, &cursor));)
        free_put(put);
    map_free(&batch->puts);
    free(batch);
}

static int hold(kv_store *base, error_report *error)
{
    zip_store *store = (zip_store *)base;
    store->batch = calloc(1, sizeof(kv_batch));
    return store->batch ? 0 : error_no_memory(error);
}

static held_put *copy_put(kv_request *request)
{
    size_t size = zip_round_up(sizeof(held_put) + strlen(request->key) + 1, sizeof(uint64_t));
    held_put *put = calloc(1, size);
    if (!put) {
        (void)error_no_memory(&request->error);
        return NULL;
    }
    put->size = size;
    put->place = zip_entry_describe(request->parts, request->part_count);
    memcpy(put->key, request->key, strlen(request->key));
    if (buffer_reserve(&put->data, put->place.size, &request->error) < 0) {
        free_put(put);
        return NULL;
    }
    for (const byte_view *part = request->parts; part < request->parts + request->part_count;
         part++)
        (void)!buffer_append(&put->data, part->data, part->size, &request->error); /* it has room */
    return put;
}

static int store_now(zip_store *store, const held_put *put, error_report *error)
{
    byte_view part = buffer_view(&put->data);
    kv_request request = {KV_PUT, put->key, .parts = &part, .part_count = 1};
    if (zip_change_key(store, &request) == KV_OK)
        return 0;
    *error = request.error;
    return -1;
}

int zip_batch_offer(zip_store *store, kv_request *request, bool *is_held)
{
    held_put *put = NULL;
    int status = 0;
    *is_held = request->operation == KV_PUT && request->condition == KV_ALWAYS;
    if (*is_held && !(put = copy_put(request)))
        return -1;
    request->object_size = put ? put->place.size : 0;

    pthread_mutex_lock(&store->mutex);
    kv_batch *batch = store->batch;
    held_put *earlier = batch ? map_remove(&batch->puts, request->key, strlen(request->key)) : NULL;
    *is_held = put && batch;
    if (*is_held &&
        (status = map_put(&batch->puts, put->key, strlen(put->key), put, &request->error)) == 0)
        put = NULL;
    pthread_mutex_unlock(&store->mutex);

    if (*is_held)
        request->version = (kv_version){0};
    else if (earlier)
        status = store_now(store, earlier, &request->error);
    free_put(earlier);
    free_put(put);
    return status;
}

static uint64_t lay_out(kv_batch *batch, uint64_t start)
{
    size_t cursor = 0;
    for (held_put *put; batch && (put = map_next(&batch->puts, &cursor));)
        start = zip_place_at(&put->place, strlen(put->key), start);
    return start;
}

/* Each share starts aligned, so that its size does not depend on where. */
static kv_batch *take(kv_store *base, uint64_t *size)
{
    zip_store *store = (zip_store *)base;
    pthread_mutex_lock(&store->mutex);
    kv_batch *batch = store->batch;
    store->batch = NULL;
    pthread_mutex_unlock(&store->mutex);
    *size = zip_round_up(lay_out(batch, 0), ZIP_ALIGNMENT);
    return batch;
}

static int reserve(kv_store *base, uint64_t size, uint64_t *start, error_report *error)
{
    zip_store *store = (zip_store *)base;
    zip_place room = {.stored_size = size + ZIP_ALIGNMENT};
    if (zip_begin_change(store, error) < 0)
        return -1;
    if (zip_choose_place(store, &room, 0, error) == 0) {
        *start = zip_round_up(room.header, ZIP_ALIGNMENT);
        if (zip_claim(store, (zip_extent){*start, *start + size}, 0, error) == 0)
            return 0;
    }
    zip_end_turn(store);
    return -1;
}

static int write_share(kv_store *base, kv_batch *batch, uint64_t start, byte_buffer *receipt,
                       error_report *error)
{
    const zip_store *store = (const zip_store *)base;
    size_t cursor = 0;
    lay_out(batch, start);
    for (held_put *put; batch && (put = map_next(&batch->puts, &cursor));) {
        byte_view data = buffer_view(&put->data);
        if (zip_write_data(store, &(zip_change){put->key, put->place}, &data, 1, error) < 0 ||
            buffer_append(receipt, put, put->size, error) < 0)
            return -1;
    }
    return zip_barrier(store, error);
}

static int commit(kv_store *base, const byte_buffer *receipts, size_t count, error_report *error)
{
    zip_store *store = (zip_store *)base;
    zip_change *changes = NULL;
    size_t change_count = 0, capacity = 0;
    uint64_t record_room = 0;
    int status = -1;
    for (const byte_buffer *receipt = receipts; receipt < receipts + count; receipt++)
        for (size_t at = 0; at < receipt->size;) {
            const held_put *put = (const held_put *)(receipt->data + at);
            if (array_reserve(&changes, &capacity, change_count + 1, sizeof *changes, error) < 0)
                goto done;
            changes[change_count] = (zip_change){put->key, put->place};
            changes[change_count++].place.stamp = ++store->archive.journal.sequence;
            record_room +=
                zip_index_find(&store->archive.index, put->key) ? 0 : zip_record_room(put->key);
            at += put->size;
        }
    if (zip_claim(store, (zip_extent){0}, record_room, error) == 0)
        status = zip_commit(store, changes, change_count, error);
done:
    /* The next writer then erases what was written, and finds the room free again. */
    store->is_stale |= status < 0 || count == 0;
    zip_end_turn(store);
    free(changes);
    return status;
}

const kv_batch_steps zip_batch_steps = {hold, take, reserve, write_share, commit, free_batch};
