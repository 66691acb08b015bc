/* Puts, updates and deletes. Checksums and changes are worked out before the turn. */
#include "storage/kv/local_file.h"
#include "storage/kv/zip/internal.h"

#include <stdlib.h>

static int place_and_commit(zip_store *store, const char *key, zip_place *place,
                            const byte_view *parts, size_t count, error_report *error)
{
    zip_change change = {key, *place};
    if (zip_choose_place(store, &change.place, strlen(key), error) < 0 ||
        zip_write_entry(store, &change, parts, count, error) < 0)
        return -1;
    *place = change.place;
    return zip_commit(store, &change, 1, error);
}

/* On a full disk, blocks that deleted entries left may lie elsewhere than the put needs them. */
static int put(zip_store *store, const char *key, zip_place *place, const byte_view *parts,
               size_t count, error_report *error)
{
    if (place_and_commit(store, key, place, parts, count, error) == 0)
        return 0;
    if (!kv_lacks_space(error) || store->is_stale || !store->has_deleted ||
        zip_erase_deleted(store, error) < 0)
        return -1;
    return place_and_commit(store, key, place, parts, count, error);
}

static int remove_entries(zip_store *store, zip_node **entries, size_t count, error_report *error)
{
    if (zip_remove(store, entries, count, error) < 0)
        return -1;
    zip_purge_if_due(store);
    return 0;
}

/* What a request does to its key. */
typedef struct outcome {
    bool deletes;
    const byte_view *parts;
    size_t count;
    zip_place place;
    kv_condition condition;
} outcome;

static kv_status apply(zip_store *store, kv_request *request, outcome *next)
{
    zip_node *entry = zip_index_find(&store->archive.index, request->key);
    if ((next->condition == KV_IF_ABSENT && entry) ||
        (next->condition == KV_IF_VERSION &&
         (!entry || strcmp(zip_entry_version(&entry->place).tag, request->version.tag) != 0)))
        return KV_CONFLICT;
    if ((next->deletes ? remove_entries(store, &entry, entry != NULL, &request->error)
                       : put(store, request->key, &next->place, next->parts, next->count,
                             &request->error)) < 0)
        return KV_FAILED;
    request->version = next->deletes ? (kv_version){0} : zip_entry_version(&next->place);
    request->object_size = next->place.size;
    return KV_OK;
}

static kv_status apply_in_own_turn(zip_store *store, kv_request *request, outcome *next)
{
    if (zip_begin_change(store, &request->error) < 0)
        return KV_FAILED;
    kv_status status = apply(store, request, next);
    zip_end_turn(store);
    return status;
}

static kv_status update(zip_store *store, kv_request *request, bool in_turn)
{
    request->version = (kv_version){0};
    request->object_size = request->body.size = 0;
    bool is_known =
        !in_turn && (zip_take_document(store, request) || zip_take_edited(store, request));
    kv_status status = is_known ? KV_OK : zip_get(store, request, in_turn);
    if (status == KV_FAILED)
        return KV_FAILED;
    bool exists = status == KV_OK;
    byte_buffer replacement = {0};
    byte_view part = buffer_view(&request->body);
    kv_decision decision =
        request->change(request->context, exists ? &part : NULL, &replacement, &request->error);
    byte_view parts[LOCAL_MOST_PARTS];
    outcome next = {decision == KV_CHANGE_DELETE, parts,
                    .condition = exists ? KV_IF_VERSION : KV_IF_ABSENT};
    status = decision == KV_CHANGE_FAILED ? KV_FAILED : KV_OK;
    if (decision == KV_CHANGE_REPLACE)
        part = buffer_view(&replacement);
    if (decision == KV_CHANGE_REPLACE || decision == KV_CHANGE_EDITED) {
        next.count = local_file_find_holes(part, parts);
        next.place = zip_entry_describe(parts, next.count);
    }
    if (decision != KV_CHANGE_FAILED && decision != KV_CHANGE_KEEP && (exists || !next.deletes))
        status = (in_turn ? apply : apply_in_own_turn)(store, request, &next);
    if (status == KV_OK && decision == KV_CHANGE_REPLACE && !in_turn)
        zip_keep_document(store, request, &replacement);
    if (status == KV_OK && decision == KV_CHANGE_EDITED && !in_turn)
        zip_keep_edited(store, request);
    buffer_free(&replacement);
    return status;
}

kv_status zip_change_key(zip_store *store, kv_request *request)
{
    if (request->operation == KV_DELETE)
        return apply_in_own_turn(store, request, &(outcome){.deletes = true});
    if (request->operation == KV_PUT)
        return apply_in_own_turn(store, request,
                                 &(outcome){false, request->parts, request->part_count,
                                            zip_entry_describe(request->parts, request->part_count),
                                            request->condition});
    kv_status status = update(store, request, false);
    if (status != KV_CONFLICT)
        return status;
    /* A rival came between. The second try holds the turn throughout. */
    if (zip_begin_change(store, &request->error) < 0)
        return KV_FAILED;
    status = update(store, request, true);
    zip_end_turn(store);
    return status;
}

int zip_delete_prefix(kv_store *base, const char *prefix, error_report *error)
{
    zip_store *store = (zip_store *)base;
    zip_node **entries = NULL;
    size_t count;
    if (zip_begin_change(store, error) < 0)
        return -1;
    int status = zip_index_collect(&store->archive.index, prefix, &entries, &count, error) < 0
                     ? -1
                     : remove_entries(store, entries, count, error);
    zip_end_turn(store);
    free((void *)entries);
    return status;
}
