/* Winning back space, and cleaning up after others. */
#include "common/arithmetic.h"
#include "common/runtime.h"
#include "storage/kv/zip/internal.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOVES_AT_ONCE = 128,
    SMALL_WASTE = 1 << 20,
    FEW_TOMBSTONES = 64,
    SPARE_PAGES = 4, /* that a closed file may have, whatever its size */
};

/* The holes among the entries. One that was forgotten counts even where it has come to lie last. */
static uint64_t waste_of(const zip_archive *archive)
{
    return archive->space.top - archive->header - ZIP_HEADER_SIZE - archive->space.extents;
}

int zip_erase_deleted(zip_store *store, error_report *error)
{
    store->has_deleted = false;
    return zip_announce(store, NULL, error) < 0 ? -1 : zip_survey(store, true, NULL, error);
}

/* A move that was cut short leaves local headers in the spare bytes and padding of others. */
static int wipe_second_headers(zip_store *store, error_report *error)
{
    const zip_node *root = zip_index_find(&store->archive.index, "");
    for (const zip_node *entry = NULL; (entry = zip_index_next(root, entry));) {
        const zip_place *place = &entry->place;
        uint64_t padding = place->header + zip_local_size(entry->name_size, place);
        zip_extent unused[] = {{place->header - place->spare, place->header},
                               {padding + ZIP_PADDING_SIZE, zip_data_offset(place)}};
        for (size_t i = 0; i < COUNT_OF(unused); i++)
            if (zip_wipe_headers_in(store, unused[i], error) < 0)
                return -1;
    }
    return 0;
}

static int mend(zip_store *store, error_report *error)
{
    if (store->generation != runtime_generation())
        return error_set(error, ERROR_READ_ONLY,
                         "a forked child cannot write to its parent's file");
    if (store->archive.kind != ZIP_OURS)
        return error_set(error, ERROR_READ_ONLY, "another program has replaced the file");
    if (!store->archive.space.is_known && zip_survey(store, false, NULL, error) < 0)
        return -1;
    if (store->has_announced ||
        (!store->archive.journal.is_busy && store->archive.directory.is_patchable))
        return 0;
    if (zip_erase_deleted(store, error) < 0 ||
        (store->archive.journal.is_moving && wipe_second_headers(store, error) < 0))
        return -1;
    return store->archive.directory.is_patchable
               ? 0
               : zip_central_renew(store, store->archive.space.top, error);
}

int zip_begin_change(zip_store *store, error_report *error)
{
    if (zip_begin_turn(store, store->generation == runtime_generation(), error) < 0)
        return -1;
    if (mend(store, error) == 0)
        return 0;
    store->is_stale = true;
    zip_end_turn(store);
    return -1;
}

typedef struct compaction {
    zip_store *store;
    zip_node **entries; /* in the file's order */
    size_t count;
    size_t capacity;
    uint64_t cursor;    /* all below it is done */
    uint64_t tolerated; /* bytes of holes that may still be left */
    zip_change moves[MOVES_AT_ONCE];
    size_t move_count;
    uint64_t first_source; /* of the moves: nothing from here on is free until they are committed */
} compaction;

static int commit_moves(compaction *work, error_report *error)
{
    size_t count = work->move_count;
    work->move_count = 0;
    return count > 0 ? zip_commit(work->store, work->moves, count, error) : 0;
}

/* An entry that is longer than the hole before it cannot slide without overwriting itself. It goes
 * to the top, which makes the hole larger, and comes down last. */
static int lift(compaction *work, zip_node *entry, error_report *error)
{
    zip_store *store = work->store;
    zip_change change = {entry->name, entry->place};
    zip_place_at(&change.place, entry->name_size, store->archive.space.top);
    if (array_reserve((void *)&work->entries, &work->capacity, work->count + 1, sizeof(zip_node *),
                      error) < 0 ||
        zip_copy_entry(store, &entry->place, &change, error) < 0)
        return -1;
    work->entries[work->count++] = entry;
    return zip_commit(store, &change, 1, error);
}

static int slide(compaction *work, zip_node *entry, error_report *error)
{
    zip_extent old = zip_extent_of(&entry->place);
    zip_change change = {entry->name, entry->place};
    uint64_t end = zip_place_at(&change.place, entry->name_size, work->cursor);
    if ((end > work->first_source || work->move_count == MOVES_AT_ONCE) &&
        commit_moves(work, error) < 0)
        return -1;
    if (work->move_count == 0) {
        if (old.start - work->cursor <= work->tolerated) {
            work->tolerated -= old.start - work->cursor;
            work->cursor = old.end;
            return 0;
        }
        if (end > old.start)
            return lift(work, entry, error);
        work->first_source = old.start;
    }
    if (zip_copy_entry(work->store, &entry->place, &change, error) < 0)
        return -1;
    work->moves[work->move_count++] = change;
    work->cursor = end;
    return 0;
}

/* Each move is a put like any other. Entries stay where they are until the holes below them add up
 * to more than `tolerated`, so that a small hole at the start does not move the whole file. */
static int compact(zip_store *store, uint64_t tolerated, error_report *error)
{
    compaction work = {.store = store,
                       .count = store->archive.index.count,
                       .capacity = store->archive.index.count,
                       .cursor = store->archive.header + ZIP_HEADER_SIZE,
                       .tolerated = tolerated};
    if (zip_survey(store, false, &work.entries, error) < 0)
        return -1;
    int status = 0;
    for (size_t i = 0; i < work.count && status == 0; i++)
        status = slide(&work, work.entries[i], error);
    free((void *)work.entries);
    if (!store->is_stale &&
        (commit_moves(&work, error) < 0 || zip_survey(store, false, NULL, error) < 0))
        return -1;
    return status;
}

/* Lack of space to tidy is no failure, since the archive is whole as it is. */
static int unless_full(const zip_store *store, int status, const error_report *error)
{
    if (status == 0 || store->is_stale)
        return status;
    return kv_lacks_space(error) || error->system_code == EFBIG ? 0 : -1;
}

int zip_choose_place(zip_store *store, zip_place *place, size_t name_size, error_report *error)
{
    if (zip_place_anywhere(&store->archive.space, place, name_size) <=
        store->archive.directory.start)
        return 0;
    uint64_t extents = store->archive.space.extents;
    if (waste_of(&store->archive) > extents / 4 * 3 + SMALL_WASTE &&
        unless_full(store, compact(store, extents / 16, error), error) < 0)
        return -1;
    zip_place_anywhere(&store->archive.space, place, name_size);
    return 0;
}

/* The tombstones do no harm, so neither does a failure. */
void zip_purge_if_due(zip_store *store)
{
    if (store->archive.directory.count > 2 * store->archive.index.count + FEW_TOMBSTONES &&
        !store->is_stale)
        (void)!zip_central_renew(store, store->archive.space.top, ERROR_IGNORED);
}

/* What a closed file may keep free. */
typedef struct allowance {
    uint64_t waste;
    uint64_t gap; /* so that a reopen that adds a little need not write the directory anew */
} allowance;

static bool has_tombstones(const zip_archive *archive)
{
    return archive->directory.count > archive->index.count;
}

/* The file stays within 1.5 times its data, and the spare pages, of which rounding takes one. Tiny
 * entries cannot, for their headers' sake. */
static allowance allow(const zip_store *store)
{
    const zip_archive *archive = &store->archive;
    uint64_t records = has_tombstones(archive)
                           ? zip_central_size(store)
                           : archive->directory.file_size - archive->directory.start;
    uint64_t used = archive->space.extents + records;
    uint64_t most = archive->space.payload + archive->space.payload / 2;
    uint64_t free_space = (used <= most ? most - used : used / 16) +
                          (uint64_t)(SPARE_PAGES - 1) * ZIP_PAGE - ZIP_HEADER_SIZE;
    uint64_t gap = lesser(records, free_space / 4);
    return (allowance){free_space - gap, gap};
}

/* What the holes leave of their allowance may lie in the gap. A small chunk that each reopen
 * replaces then goes to and fro between the two, and the file keeps its size. */
static bool needs_new_directory(const zip_archive *archive, allowance allowed)
{
    uint64_t unused = allowed.waste - lesser(waste_of(archive), allowed.waste);
    return has_tombstones(archive) ||
           archive->directory.start - archive->space.top >
               allowed.gap + ZIP_PAGE + lesser(unused, (uint64_t)SPARE_PAGES * ZIP_PAGE);
}

bool zip_is_tidy(zip_store *store)
{
    const zip_archive *archive = &store->archive;
    if (archive->journal.is_busy || store->has_deleted)
        return false;
    /* What another program wrote stays as it is until we change something. */
    if (!archive->directory.is_patchable ||
        (!archive->space.is_known && zip_survey(store, false, NULL, ERROR_IGNORED) < 0))
        return true;
    allowance allowed = allow(store);
    return waste_of(archive) <= allowed.waste && !needs_new_directory(archive, allowed);
}

int zip_tidy(zip_store *store, error_report *error)
{
    const zip_archive *archive = &store->archive;
    allowance allowed = allow(store);
    if (waste_of(archive) > allowed.waste &&
        unless_full(store, compact(store, allowed.waste / 8, error), error) < 0)
        return -1;
    if (store->has_deleted && zip_erase_deleted(store, error) < 0)
        return -1;
    for (int pass = 0; pass < 2 && needs_new_directory(archive, allowed); pass++)
        if (zip_central_rewrite(store, archive->space.top, allowed.gap, error) < 0)
            return unless_full(store, -1, error);
    return 0;
}
