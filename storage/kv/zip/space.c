/* Where entries go. */
#include "storage/kv/zip/internal.h"

#include <stdlib.h>

enum {
    LARGE_ENTRY = 8 << 10, /* from here on, renaming an entry should not copy it */
    NAME_GROWTH = 32,
};

zip_extent zip_extent_of(const zip_place *place)
{
    return (zip_extent){place->header - place->spare, zip_data_offset(place) + place->stored_size};
}

/* The padding of a large entry's header has room for a second header, with a longer name. */
uint64_t zip_place_at(zip_place *place, size_t name_size, uint64_t start)
{
    uint64_t size = zip_local_size(name_size, place), data = start + size;
    if (place->stored_size >= LARGE_ENTRY)
        data = zip_round_up(start + 2 * (size + ZIP_PADDING_SIZE + NAME_GROWTH), ZIP_ALIGNMENT);
    place->header = start;
    place->header_size = (uint32_t)(data - start);
    place->spare = 0;
    return data + place->stored_size;
}

static uint64_t size_of(zip_extent extent)
{
    return extent.end - extent.start;
}

uint64_t zip_place_anywhere(const zip_space *space, zip_place *place, size_t name_size)
{
    zip_extent best = {space->top, UINT64_MAX};
    for (const zip_extent *hole = space->holes; hole < space->holes + space->count; hole++)
        if (size_of(*hole) > place->stored_size && size_of(*hole) < size_of(best) &&
            zip_place_at(place, name_size, hole->start) <= hole->end)
            best = *hole;
    return zip_place_at(place, name_size, best.start);
}

static void add_hole(zip_space *space, zip_extent hole)
{
    if (hole.start >= hole.end)
        return;
    if (space->count < ZIP_HOLES) {
        space->holes[space->count++] = hole;
        return;
    }
    zip_extent *smallest = space->holes;
    for (zip_extent *other = space->holes; other < space->holes + ZIP_HOLES; other++)
        smallest = size_of(*other) < size_of(*smallest) ? other : smallest;
    if (size_of(hole) > size_of(*smallest))
        *smallest = hole;
}

/* Holes do not touch, and a free extent lies within one. */
void zip_space_take(zip_space *space, zip_extent extent)
{
    if (extent.end > space->top) {
        add_hole(space, (zip_extent){space->top, extent.start});
        space->top = extent.end;
    }
    for (size_t i = space->count; i-- > 0;) {
        zip_extent hole = space->holes[i];
        if (hole.start >= extent.end || hole.end <= extent.start)
            continue;
        space->holes[i] = space->holes[--space->count];
        add_hole(space, (zip_extent){hole.start, extent.start});
        add_hole(space, (zip_extent){extent.end, hole.end});
    }
}

void zip_space_release(zip_space *space, zip_extent extent)
{
    for (size_t i = space->count; i-- > 0;) {
        zip_extent hole = space->holes[i];
        if (hole.end != extent.start && hole.start != extent.end)
            continue;
        extent = hole.end == extent.start ? (zip_extent){hole.start, extent.end}
                                          : (zip_extent){extent.start, hole.end};
        space->holes[i] = space->holes[--space->count];
    }
    if (extent.end == space->top)
        space->top = extent.start;
    else
        add_hole(space, extent);
}

void zip_space_count(zip_space *space, const zip_place *added, const zip_place *removed)
{
    if (added) {
        space->payload += added->stored_size;
        space->extents += size_of(zip_extent_of(added));
    }
    if (removed) {
        space->payload -= removed->stored_size;
        space->extents -= size_of(zip_extent_of(removed));
    }
}

static int compare_offsets(const void *left, const void *right)
{
    uint64_t a = (*(zip_node *const *)left)->place.header;
    uint64_t b = (*(zip_node *const *)right)->place.header;
    return (a > b) - (a < b);
}

/* Another program may have added an entry whose record and header we could not write again. */
static int check_name(const zip_node *entry, error_report *error)
{
    if (entry->name_size > ZIP_LONGEST_NAME)
        return error_set(error, ERROR_READ_ONLY,
                         "the zip archive is read-only, since the name of its entry \"%.200s\" is "
                         "longer than %d bytes",
                         entry->name, ZIP_LONGEST_NAME);
    return 0;
}

int zip_survey(zip_store *store, bool erases, zip_node ***sorted, error_report *error)
{
    int status = -1;
    zip_space *space = &store->archive.space;
    zip_node **entries;
    size_t count;
    if (zip_index_collect(&store->archive.index, "", &entries, &count, error) < 0)
        goto done;
    for (size_t i = 0; i < count; i++)
        if (check_name(entries[i], error) < 0 ||
            zip_entry_locate(&store->source, &entries[i]->place, error) < 0)
            goto done;
    if (count > 1)
        qsort((void *)entries, count, sizeof(zip_node *), compare_offsets);

    *space = (zip_space){.top = store->archive.header + ZIP_HEADER_SIZE};
    for (size_t i = 0; i < count; i++) {
        zip_extent extent = zip_extent_of(&entries[i]->place);
        if (extent.start < space->top || extent.end > store->archive.directory.start) {
            error_format(error, ERROR_CORRUPT, "the zip archive's entry \"%s\" overlaps another",
                         entries[i]->name);
            goto done;
        }
        if (erases)
            zip_erase(store, (zip_extent){space->top, extent.start});
        add_hole(space, (zip_extent){space->top, extent.start});
        space->top = extent.end;
        zip_space_count(space, &entries[i]->place, NULL);
    }
    if (erases)
        zip_erase(store, (zip_extent){space->top, store->archive.directory.start});
    space->is_known = true;
    if (sorted) {
        *sorted = entries;
        entries = NULL;
    }
    status = 0;
done:
    free((void *)entries);
    return status;
}
