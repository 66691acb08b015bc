/* Moving a prefix. A local header holds its entry's name, so each entry first gets a second header
 * or a copy. Then new records make all of them count at once. */
#include "common/arithmetic.h"
#include "storage/kv/zip/internal.h"

#include <stdlib.h>

/* Puts a header with another name before the same data, clear of the present one: at the start of
 * the entry's spare bytes, or else at the end of the present header's padding. */
static bool fit_second_header(zip_place *place, size_t old_name_size, size_t new_name_size)
{
    uint64_t data = zip_data_offset(place), start = place->header - place->spare, header = start;
    size_t size = zip_local_size(new_name_size, place);
    if (size + ZIP_PADDING_SIZE > place->spare) {
        if (zip_local_size(old_name_size, place) + ZIP_PADDING_SIZE + size > place->header_size)
            return false;
        header = data - size;
    }
    if (data - start > UINT16_MAX)
        return false;
    place->header = header;
    place->header_size = (uint32_t)(data - header);
    place->spare = (uint16_t)(header - start);
    return true;
}

static int place_under_new_name(zip_store *store, const zip_node *entry, zip_change *change,
                                error_report *error)
{
    uint8_t header[ZIP_PAGE];
    byte_view name = view_of_text(change->key);
    change->place = entry->place;
    if (kv_check_length(&store->base, name.size, error) < 0)
        return -1;
    if (!fit_second_header(&change->place, entry->name_size, name.size)) {
        zip_place_anywhere(&store->archive.space, &change->place, name.size);
        return zip_copy_entry(store, &entry->place, change, error);
    }
    if (zip_announce(store, NULL, error) < 0)
        return -1;
    change->place.stamp = store->archive.journal.sequence;
    size_t size = zip_local_print(header, name, &change->place);
    return zip_write(store, change->place.header, header, size, error);
}

/* The entries become the new ones, and each change is left with its entry's old place. */
static int rename_entries(zip_store *store, zip_node **entries, zip_change *changes, size_t count,
                          error_report *error)
{
    uint64_t records_end = 0;
    for (size_t i = 0; i < count; i++) {
        zip_node *renamed =
            zip_index_add(&store->archive.index, view_of_text(changes[i].key), error);
        if (!renamed)
            return -1;
        renamed->place = changes[i].place;
        changes[i].place = entries[i]->place;
        records_end = greater(records_end, entries[i]->record + entries[i]->record_size);
        zip_index_remove(&store->archive.index, entries[i]);
        entries[i] = renamed;
    }
    return zip_central_rename(store, entries, count, records_end, error);
}

static int move_entries(zip_store *store, zip_node **entries, size_t count, size_t from_size,
                        const char *to, error_report *error)
{
    int status = -1;
    zip_change *changes = calloc(count, sizeof *changes);
    if (!changes)
        return error_no_memory(error);
    store->archive.journal.is_moving = true;
    for (size_t i = 0; i < count; i++)
        if (!(changes[i].key = text_format(error, "%s%s", to, entries[i]->name + from_size)) ||
            place_under_new_name(store, entries[i], &changes[i], error) < 0)
            goto done;
    if (rename_entries(store, entries, changes, count, error) < 0)
        goto done;
    for (size_t i = 0; i < count; i++) {
        const zip_place *old = &changes[i].place;
        const zip_place *now = &entries[i]->place;
        zip_wipe_header(store, old);
        zip_space_count(&store->archive.space, now, old);
        if (zip_data_offset(old) != zip_data_offset(now))
            zip_space_release(&store->archive.space, zip_extent_of(old));
    }
    status = 0;
done:
    store->is_stale |= status < 0;
    for (size_t i = 0; i < count; i++)
        free((void *)changes[i].key);
    free(changes);
    return status;
}

int zip_move_prefix(kv_store *base, const char *from, const char *to,
                    const char *const *metadata_names, error_report *error)
{
    (void)metadata_names;
    zip_store *store = (zip_store *)base;
    zip_node **entries = NULL;
    size_t count;
    int status = -1;
    if (zip_begin_change(store, error) < 0)
        return -1;
    if (zip_index_collect(&store->archive.index, from, &entries, &count, error) < 0)
        goto done;
    if (count > 0 && zip_index_find(&store->archive.index, to))
        error_format(error, ERROR_EXISTS, "the target exists already");
    else
        status = count > 0 ? move_entries(store, entries, count, strlen(from), to, error) : 0;
done:
    zip_end_turn(store);
    free((void *)entries);
    return status;
}
