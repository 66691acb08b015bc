/* Writing an entry into free space. */
#include "storage/kv/local_file.h"
#include "storage/kv/zip/internal.h"

#include <stdlib.h>

enum {
    COPY_PIECE = 1 << 20
};

int zip_write_data(const zip_store *store, const zip_change *change, const byte_view *parts,
                   size_t count, error_report *error)
{
    uint8_t header[2 * ZIP_PAGE];
    size_t size = change->place.header_size;
    zip_local_print(memset(header, 0, size), view_of_text(change->key), &change->place);
    return zip_write_parts(store, change->place.header, (byte_view){header, size}, parts, count,
                           error);
}

static int make_room(zip_store *store, zip_extent extent, uint64_t record_room, error_report *error)
{
    uint64_t lowest =
        (extent.end > store->archive.space.top ? extent.end : store->archive.space.top) +
        record_room;
    return lowest > store->archive.directory.start ? zip_central_renew(store, lowest, error) : 0;
}

int zip_claim(zip_store *store, zip_extent extent, uint64_t record_room, error_report *error)
{
    if (make_room(store, extent, record_room, error) < 0 || zip_announce(store, NULL, error) < 0)
        return -1;
    zip_space_take(&store->archive.space, extent);
    return 0;
}

int zip_write_entry(zip_store *store, zip_change *change, const byte_view *parts, size_t count,
                    error_report *error)
{
    const zip_node *old = zip_index_find(&store->archive.index, change->key);
    zip_extent extent = zip_extent_of(&change->place);
    if (make_room(store, extent, old ? 0 : zip_record_room(change->key), error) < 0)
        return -1;
    /* New keys disturb no reader, so one announcement serves a series of them. */
    if ((old || !store->has_announced || !store->is_adding) && zip_announce(store, old, error) < 0)
        return -1;
    store->is_adding = !old;
    zip_space_take(&store->archive.space, extent);
    change->place.stamp = store->archive.journal.sequence;
    if (zip_write_data(store, change, parts, count, error) == 0)
        return 0;
    zip_abandon(store, &change->place);
    return -1;
}

int zip_copy_entry(zip_store *store, const zip_place *from, zip_change *change, error_report *error)
{
    int status = -1;
    uint8_t *piece = malloc(from->stored_size < COPY_PIECE ? from->stored_size + 1 : COPY_PIECE);
    if (!piece)
        return error_no_memory(error);
    if (zip_write_entry(store, change, NULL, 0, error) < 0)
        goto done;
    for (uint64_t at = 0; at < from->stored_size; at += COPY_PIECE) {
        size_t size = from->stored_size - at < COPY_PIECE ? from->stored_size - at : COPY_PIECE;
        byte_view parts[LOCAL_MOST_PARTS];
        if (zip_read(store, zip_data_offset(from) + at, piece, size, error) < 0 ||
            local_file_write(store->file, zip_data_offset(&change->place) + at, parts,
                             local_file_find_holes((byte_view){piece, size}, parts), error) < 0) {
            zip_abandon(store, &change->place);
            goto done;
        }
    }
    status = 0;
done:
    free(piece);
    return status;
}
