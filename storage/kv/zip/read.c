/* Gets and readers. Neither holds a lock while it reads an entry. Each checks afterwards that the
 * entry is still in that place, since a writer may have reused it. */
#include "storage/kv/local_file.h"
#include "storage/kv/zip/internal.h"

#include <stdlib.h>

static kv_status find(const zip_store *store, const char *key, zip_place *place)
{
    const zip_node *entry = zip_index_find(&store->archive.index, key);
    if (entry)
        *place = entry->place;
    return entry ? KV_OK : KV_ABSENT;
}

static kv_status look_up(zip_store *store, const char *key, zip_place *place, error_report *error)
{
    if (zip_look(store, error) < 0)
        return KV_FAILED;
    kv_status status = find(store, key, place);
    zip_end_look(store);
    return status;
}

/* For a read that will be confirmed, the index need not be current unless it lacks the key. */
static kv_status guess(zip_store *store, const char *key, zip_place *place, error_report *error)
{
    pthread_mutex_lock(&store->mutex);
    bool is_found = !store->is_stale && find(store, key, place) == KV_OK;
    pthread_mutex_unlock(&store->mutex);
    return is_found ? KV_OK : look_up(store, key, place, error);
}

static kv_status confirm(zip_store *store, const char *key, const zip_place *place,
                         error_report *error)
{
    zip_place now;
    kv_status status = look_up(store, key, &now, error);
    if (status == KV_FAILED)
        return KV_FAILED;
    return status == KV_OK && now.stamp == place->stamp && now.header == place->header &&
                   now.crc == place->crc
               ? KV_OK
               : KV_CONFLICT;
}

/* Sets `was_replaced` when the outcome must not be believed. */
static kv_status get_once(zip_store *store, kv_request *request, bool in_turn, bool *was_replaced)
{
    zip_place place;
    bool is_conditional = request->condition == KV_IF_VERSION;
    bool must_know = is_conditional || request->operation == KV_STAT;
    kv_status status =
        in_turn ? find(store, request->key, &place)
                : (must_know ? look_up : guess)(store, request->key, &place, &request->error);
    *was_replaced = false;
    if (status != KV_OK)
        return status == KV_ABSENT && is_conditional ? KV_CONFLICT : status;
    kv_version version = zip_entry_version(&place);
    request->object_size = place.size;
    if (is_conditional && strcmp(version.tag, request->version.tag) != 0)
        return KV_CONFLICT;
    if (request->operation != KV_STAT) {
        error_report cause;
        status = zip_entry_get(&store->source, place, request);
        kv_status check = in_turn ? KV_OK : confirm(store, request->key, &place, &cause);
        *was_replaced = check == KV_CONFLICT;
        if (check == KV_FAILED)
            request->error = cause;
        if (check != KV_OK || status != KV_OK)
            return KV_FAILED;
    }
    request->version = version;
    return KV_OK;
}

/* Another program keeps no journal, so only the size tells. That is too dear to ask for each chunk,
 * and a turn begins by asking. */
static void notice_other_programs(zip_store *store)
{
    struct stat inode;
    pthread_mutex_lock(&store->mutex);
    store->is_stale |= !store->keeps_turn && fstat(store->file, &inode) == 0 &&
                       (uint64_t)inode.st_size != store->archive.directory.file_size;
    pthread_mutex_unlock(&store->mutex);
}

/* A second try keeps the writers out, so that it cannot be overtaken again. */
kv_status zip_get(zip_store *store, kv_request *request, bool in_turn)
{
    bool was_replaced;
    if (request->wants_latest && !in_turn && !store->may_keep_turn)
        notice_other_programs(store);
    kv_status status = get_once(store, request, in_turn, &was_replaced);
    if (!was_replaced)
        return status;
    request->body.size = 0;
    if (zip_begin_turn(store, false, &request->error) < 0)
        return KV_FAILED;
    status = get_once(store, request, true, &was_replaced);
    /* On a file system with no locks, it can. */
    if (!zip_is_current(store))
        status = error_set(&request->error, ERROR_IO, "another program keeps replacing it");
    zip_end_turn(store);
    return status;
}

typedef struct open_entry {
    zip_place place;
    byte_buffer whole; /* of an entry that is compressed */
} open_entry;

kv_status zip_reader_open(kv_reader *reader, error_report *error)
{
    zip_store *store = (zip_store *)reader->store;
    zip_place place;
    kv_status status = guess(store, reader->key, &place, error);
    if (status != KV_OK)
        return status;
    open_entry *entry = malloc(sizeof *entry);
    if (!(reader->object = entry))
        return error_no_memory(error);
    *entry = (open_entry){.place = place};
    reader->size = place.size;
    reader->version = zip_entry_version(&place);
    return KV_OK;
}

/* The CRC can be checked only where all of the entry is read in one piece. */
static int read_stored(const zip_store *store, const zip_place *place, uint64_t offset,
                       const kv_destination *into, size_t count, error_report *error)
{
    if (count == 1 && into->size == place->size)
        return zip_entry_read_stored(&store->source, place, into->data, error);
    return local_file_read(store->file, zip_data_offset(place) + offset, into, count, error);
}

int zip_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into, size_t count,
                    error_report *error)
{
    zip_store *store = (zip_store *)reader->store;
    open_entry *entry = reader->object;
    if (zip_entry_locate(&store->source, &entry->place, error) < 0)
        return -1;
    if (entry->place.method == ZIP_STORED)
        return read_stored(store, &entry->place, offset, into, count, error);
    if (entry->whole.size == 0) {
        kv_request get = {KV_GET, .body = entry->whole};
        int status = zip_entry_get(&store->source, entry->place, &get);
        entry->whole = get.body;
        if (status < 0) {
            entry->whole.size = 0;
            *error = get.error;
            return -1;
        }
    }
    for (size_t i = 0; i < count; offset += into[i++].size)
        if (into[i].size > 0)
            memcpy(into[i].data, entry->whole.data + offset, into[i].size);
    return 0;
}

kv_status zip_reader_confirm(kv_reader *reader, error_report *error)
{
    const open_entry *entry = reader->object;
    return confirm((zip_store *)reader->store, reader->key, &entry->place, error);
}

void zip_reader_close(kv_reader *reader)
{
    open_entry *entry = reader->object;
    buffer_free(&entry->whole);
    free(entry);
}
