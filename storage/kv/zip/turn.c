/* Taking turns with other processes, and catching up with what they did. */
#include "storage/kv/zip/internal.h"

#include <errno.h>
#include <fcntl.h>

enum {
    MAX_ATTEMPTS = 100
};

static bool has_journal(const zip_store *store)
{
    return store->archive.kind == ZIP_OURS;
}

static bool has_sequence(zip_store *store, uint64_t header, uint64_t expected)
{
    error_report ignored;
    uint8_t sequence[sizeof expected];
    return zip_read(store, header + ZIP_JOURNAL_OFFSET, sequence, sizeof sequence, &ignored) == 0 &&
           zip_number(sequence, sizeof sequence) == expected;
}

bool zip_is_current(zip_store *store)
{
    struct stat inode;
    if (store->is_stale || store->keeps_turn)
        return !store->is_stale;
    if (has_journal(store))
        return has_sequence(store, store->archive.header, store->archive.journal.sequence);
    return fstat(store->file, &inode) == 0 &&
           (uint64_t)inode.st_size == store->archive.directory.file_size &&
           inode.st_mtim.tv_sec == store->archive.modified.tv_sec &&
           inode.st_mtim.tv_nsec == store->archive.modified.tv_nsec;
}

static int read_journal(zip_store *store, zip_journal *journal, error_report *error)
{
    uint8_t bytes[ZIP_JOURNAL_SIZE];
    if (zip_read(store, store->archive.header + ZIP_JOURNAL_OFFSET, bytes, sizeof bytes, error) < 0)
        return -1;
    zip_journal_parse(bytes, journal);
    return 0;
}

static int reload(zip_store *store, error_report *error)
{
    struct stat inode;
    zip_index_free(&store->archive.index);
    store->archive.space.is_known = false;
    if (fstat(store->file, &inode) < 0)
        return error_system(error, errno, "fstat failed");
    store->archive.modified = inode.st_mtim;
    store->archive.directory.file_size = (uint64_t)inode.st_size;
    if (zip_header_find(&store->source, store->archive.directory.file_size, &store->archive.kind,
                        &store->archive.header, error) < 0)
        return -1;
    if (store->archive.kind == ZIP_NONE)
        return error_set(error, ERROR_CORRUPT, "the file is no longer a zip archive");
    /* The size is taken again, since it may have changed before the journal was read. */
    if (has_journal(store) && read_journal(store, &store->archive.journal, error) < 0)
        return -1;
    if (has_journal(store) && fstat(store->file, &inode) < 0)
        return error_system(error, errno, "fstat failed");
    return zip_load(&store->source, (uint64_t)inode.st_size, store->archive.kind != ZIP_FOREIGN,
                    &store->archive.directory, &store->archive.index, error);
}

/* A tombstone has lost its key, but still names the key's folder. */
static zip_node *find_patched(const zip_store *store, const zip_record *record, uint64_t offset)
{
    byte_view name = record->name;
    if (record->is_patchable)
        return map_get(&store->archive.index.nodes, name.data, name.size);
    const uint8_t *mark = memrchr(name.data, '~', name.size);
    const zip_node *folder =
        mark ? map_get(&store->archive.index.nodes, name.data, (size_t)(mark - name.data)) : NULL;
    zip_node *member = folder ? folder->first : NULL;
    while (member && member->record != offset)
        member = member->next;
    return member;
}

/* Gives the extent that the record has now, if it has a new one. */
static int follow_patch(zip_store *store, uint32_t distance, zip_extent *taken, error_report *error)
{
    uint8_t bytes[2 * ZIP_PAGE];
    zip_record record;
    byte_view view = {bytes, distance < sizeof bytes ? distance : sizeof bytes};
    uint64_t offset = store->archive.directory.end - distance;
    *taken = (zip_extent){0};
    if (distance > store->archive.directory.end - store->archive.directory.start)
        return 0; /* a record that is new to us */
    if (zip_read(store, offset, bytes, view.size, error) < 0 ||
        zip_record_parse(view, &record, error) < 0)
        return -1;
    zip_node *entry = find_patched(store, &record, offset);
    if (!entry || (record.is_patchable && record.place.stamp == entry->place.stamp))
        return 0;
    zip_space_release(&store->archive.space, zip_extent_of(&entry->place));
    zip_space_count(&store->archive.space, record.is_patchable ? &record.place : NULL,
                    &entry->place);
    if (record.is_patchable) {
        entry->place = record.place;
        *taken = zip_extent_of(&record.place);
    } else {
        zip_index_remove(&store->archive.index, entry);
    }
    return 0;
}

static void take_space(void *store, const zip_place *place)
{
    zip_space *space = &((zip_store *)store)->archive.space;
    zip_space_take(space, zip_extent_of(place));
    zip_space_count(space, place, NULL);
}

/* All old extents are freed before any new one is taken, since one may lie where another did. */
static int follow_journal(zip_store *store, const zip_journal *now, error_report *error)
{
    zip_extent taken[ZIP_JOURNAL_PATCHES];
    uint8_t end[ZIP_END64_SIZE];
    size_t count = now->patch_count - store->archive.journal.patch_count;
    for (size_t i = 0; i < count; i++)
        if (follow_patch(
                store, now->patches[(store->archive.journal.patch_count + i) % ZIP_JOURNAL_PATCHES],
                &taken[i], error) < 0)
            return -1;
    for (size_t i = 0; i < count; i++)
        zip_space_take(&store->archive.space, taken[i]);
    if (zip_read(store, store->archive.directory.end, end, sizeof end, error) < 0)
        return -1;
    uint64_t start = zip_number(end + 48, 8);
    if (zip_number(end, 4) != ZIP_END64 || start > store->archive.directory.start)
        return error_set(error, ERROR_CORRUPT, "the directory has moved");
    store->archive.journal = *now;
    return zip_load_more(&store->source, start, take_space, &store->archive.directory,
                         &store->archive.index, error);
}

/* Reads only what the journal names, if that tells all. Another program that writes to the archive
 * keeps no journal, but changes the file's size. */
static bool catch_up_cheaply(zip_store *store)
{
    error_report ignored; /* a full reload will meet the same failure, if it lasts */
    zip_journal now;
    struct stat inode;
    const zip_journal *known = &store->archive.journal;
    if (store->is_stale || !has_journal(store) || read_journal(store, &now, &ignored) < 0 ||
        fstat(store->file, &inode) < 0 ||
        (uint64_t)inode.st_size != store->archive.directory.file_size)
        return false;
    if (now.sequence == known->sequence)
        return true;
    return !known->is_busy && store->archive.directory.is_patchable && now.epoch == known->epoch &&
           now.patch_count - known->patch_count <= ZIP_JOURNAL_PATCHES &&
           follow_journal(store, &now, &ignored) == 0 && zip_is_current(store);
}

/* On a file system with no locks, a writer can overtake a reload, which then starts again. */
int zip_catch_up(zip_store *store, error_report *error)
{
    if (catch_up_cheaply(store))
        return 0;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        int status = reload(store, error);
        store->is_stale = false;
        bool is_whole = zip_is_current(store);
        store->is_stale = status < 0 || !is_whole;
        if (is_whole || (status < 0 && attempt > 0))
            return status;
    }
    return error_set(error, ERROR_IO, "another program keeps changing the zip archive");
}

static void unlock_turn(const zip_store *store)
{
    error_report ignored; /* the lock ends with the file at the latest */
    (void)!zip_lock_turn(store, F_UNLCK, &ignored);
}

/* Gives up the mutex after a failure. */
static int lock_and_catch_up(zip_store *store, short type, error_report *error)
{
    if (zip_lock_turn(store, type, error) == 0) {
        if (zip_catch_up(store, error) == 0)
            return 0;
        unlock_turn(store);
    }
    pthread_mutex_unlock(&store->mutex);
    return -1;
}

/* Gives up the mutex for the system call, or threads that read small entries would take turns. */
static bool was_current_just_now(zip_store *store)
{
    uint64_t header = store->archive.header, sequence = store->archive.journal.sequence;
    if (store->is_stale || store->keeps_turn || !has_journal(store))
        return false;
    pthread_mutex_unlock(&store->mutex);
    bool is_same = has_sequence(store, header, sequence);
    pthread_mutex_lock(&store->mutex);
    return is_same && !store->is_stale && store->archive.journal.sequence == sequence;
}

int zip_look(zip_store *store, error_report *error)
{
    pthread_mutex_lock(&store->mutex);
    if (store->may_keep_turn && !store->keeps_turn) {
        if (lock_and_catch_up(store, F_WRLCK, error) < 0)
            return -1;
        store->keeps_turn = true;
    }
    if (was_current_just_now(store) || zip_is_current(store))
        return 0;
    if (lock_and_catch_up(store, F_RDLCK, error) < 0)
        return -1;
    unlock_turn(store);
    return 0;
}

void zip_end_look(zip_store *store)
{
    pthread_mutex_unlock(&store->mutex);
}

int zip_begin_turn(zip_store *store, bool writes, error_report *error)
{
    pthread_mutex_lock(&store->mutex);
    return store->keeps_turn ? 0 : lock_and_catch_up(store, writes ? F_WRLCK : F_RDLCK, error);
}

static int write_journal(zip_store *store, bool is_busy, error_report *error)
{
    uint8_t bytes[ZIP_JOURNAL_SIZE];
    store->archive.journal.sequence++;
    store->archive.journal.is_busy = is_busy;
    store->archive.journal.is_moving &= is_busy;
    zip_journal_print(bytes, &store->archive.journal);
    if (zip_write(store, store->archive.header + ZIP_JOURNAL_OFFSET, bytes, sizeof bytes, error) ==
        0)
        return 0;
    store->is_stale = true;
    return -1;
}

/* A journal that stays busy makes the next writer clean up. */
void zip_end_turn(zip_store *store)
{
    error_report ignored;
    bool has_written = store->has_announced && !store->is_stale;
    store->keeps_turn =
        (store->keeps_turn || store->has_announced) && store->may_keep_turn && !store->is_stale;
    if (!store->keeps_turn) {
        if (has_written)
            (void)!write_journal(store, false, &ignored);
        store->has_announced = false;
        unlock_turn(store);
    }
    pthread_mutex_unlock(&store->mutex);
}

bool zip_keep_turns(zip_store *store, bool may_keep)
{
    bool before = atomic_exchange(&store->may_keep_turn, may_keep);
    if (may_keep || !before)
        return before;
    pthread_mutex_lock(&store->mutex);
    if (store->keeps_turn)
        zip_end_turn(store);
    else
        pthread_mutex_unlock(&store->mutex);
    return true;
}

int zip_announce(zip_store *store, const zip_node *entry, error_report *error)
{
    zip_journal *journal = &store->archive.journal;
    if (entry)
        journal->patches[journal->patch_count++ % ZIP_JOURNAL_PATCHES] =
            (uint32_t)(store->archive.directory.end - entry->record);
    store->has_announced = store->has_changed = true;
    store->is_adding = false;
    store->announced = entry;
    return write_journal(store, true, error);
}
