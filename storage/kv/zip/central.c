/* Changing the central directory, which alone says what the archive holds. */
#include "common/arithmetic.h"
#include "storage/kv/zip/internal.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SMALLEST_GAP = 64 << 10,
    MOST_HIDDEN = UINT16_MAX - ZIP_PADDING_SIZE, /* by the padding of one tombstone */
};

/* Invariant 3. */
static int become_stale(zip_store *store)
{
    store->is_stale = true;
    return -1;
}

/* Lays the records out downward from the end records, which end a page. It prints them below
 * `end`, unless that is NULL, and tells the nodes their places, unless `file_size` is 0. */
static uint64_t lay_out(const zip_index *index, uint8_t *end, uint64_t file_size)
{
    uint64_t used = ZIP_ENDS_SIZE;
    const zip_node *root = zip_index_find(index, "");
    for (zip_node *entry = NULL; (entry = zip_index_next(root, entry));) {
        size_t size = zip_record_fit(entry->name_size, -used);
        used += size;
        if (end)
            zip_record_print(end - used, size, zip_node_name(entry), &entry->place);
        if (file_size > 0) {
            entry->record = file_size - used;
            entry->record_size = (uint32_t)size;
        }
    }
    return used;
}

uint64_t zip_central_size(const zip_store *store)
{
    return lay_out(&store->archive.index, NULL, 0);
}

/* A directory that lands above leaves room to be written at the wanted place next time. */
static uint64_t choose_file_size(const zip_store *store, uint64_t lowest, uint64_t size)
{
    uint64_t wanted = zip_round_up(lowest + size, ZIP_PAGE);
    if (wanted <= store->archive.directory.start)
        return wanted;
    return zip_round_up(greater(wanted, store->archive.directory.file_size) + size, ZIP_PAGE);
}

/* Readers find a directory from the file's end. So while a new one of several pages is written
 * there, the last page leads to the old one, whose zip64 end is stretched to reach that page. */
static int lead_back(const zip_store *store, uint64_t file_size, error_report *error)
{
    const zip_directory *old = &store->archive.directory;
    uint8_t ends[ZIP_ENDS_SIZE], stretched[8];
    uint64_t here = file_size - ZIP_ENDS_SIZE;
    zip_ends_print(ends, old->start - old->shift, old->end - old->start, old->count,
                   old->is_patchable ? old->end : here - old->shift);
    zip_put_number(stretched, sizeof stretched, here + ZIP_END64_SIZE - old->end - 12);
    if (zip_write(store, here, ends, sizeof ends, error) < 0 ||
        (old->is_patchable &&
         zip_write(store, old->end + 4, stretched, sizeof stretched, error) < 0))
        return -1;
    return zip_barrier(store, error);
}

/* The last step makes the new directory count: the write of its last page, or the truncation. */
static int switch_to(const zip_store *store, byte_view bytes, uint64_t file_size,
                     error_report *error)
{
    bool grows = file_size > store->archive.directory.file_size;
    size_t early =
        grows ? bytes.size - (bytes.size < ZIP_PAGE ? bytes.size : ZIP_PAGE) : bytes.size;
    uint64_t start = file_size - bytes.size;
    if ((grows && early > 0 && lead_back(store, file_size, error) < 0) ||
        zip_write(store, start, bytes.data, early, error) < 0 || zip_barrier(store, error) < 0)
        return -1;
    if (grows)
        return zip_write(store, start + early, bytes.data + early, bytes.size - early, error);
    return ftruncate(store->file, (off_t)file_size) < 0
               ? error_system(error, errno, "ftruncate failed")
               : 0;
}

static void switch_back(zip_store *store, zip_extent written)
{
    const zip_directory *old = &store->archive.directory;
    error_report ignored;
    uint8_t size[8];
    zip_put_number(size, sizeof size, ZIP_END64_SIZE - 12);
    if (written.end < old->file_size)
        zip_erase(store, written);
    else if ((old->is_patchable &&
              zip_write(store, old->end + 4, size, sizeof size, &ignored) < 0) ||
             ftruncate(store->file, (off_t)old->file_size) < 0)
        become_stale(store);
}

/* The process would get a signal, which neither the gap nor tidying is worth. */
static bool passes_size_limit(const zip_store *store, uint64_t file_size)
{
    struct rlimit limit;
    return file_size > store->archive.directory.file_size && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           file_size > limit.rlim_cur;
}

static int check_directory_size(uint64_t size, error_report *error)
{
    if (size > UINT32_MAX)
        return error_set(error, ERROR_UNSUPPORTED,
                         "the zip archive's directory would pass the limit of 4 GiB");
    return 0;
}

int zip_central_rewrite(zip_store *store, uint64_t lowest, uint64_t gap, error_report *error)
{
    int status = -1;
    zip_directory old = store->archive.directory;
    uint64_t size = zip_central_size(store),
             file_size = choose_file_size(store, lowest + gap, size);
    if (passes_size_limit(store, file_size))
        file_size = choose_file_size(store, lowest, size);
    if (passes_size_limit(store, file_size))
        return error_system(error, EFBIG, "the zip archive cannot grow");
    if (check_directory_size(size - ZIP_ENDS_SIZE, error) < 0)
        return -1;
    uint64_t start = file_size - size, end = file_size - ZIP_ENDS_SIZE;
    uint8_t *bytes = calloc(size, 1);
    if (!bytes)
        return error_no_memory(error);
    lay_out(&store->archive.index, bytes + size, 0);
    zip_ends_print(bytes + (end - start), start, end - start, store->archive.index.count, end);

    store->archive.journal.epoch++;
    if (zip_announce(store, NULL, error) < 0)
        goto done;
    if (switch_to(store, (byte_view){bytes, size}, file_size, error) < 0) {
        switch_back(store, (zip_extent){start, file_size});
        goto done;
    }
    lay_out(&store->archive.index, NULL, file_size);
    store->archive.directory = (zip_directory){
        start, end, file_size, .count = store->archive.index.count, .is_patchable = true};
    status = zip_barrier(store, error) < 0 ? become_stale(store) : 0;
    if (status == 0 && file_size > old.file_size)
        zip_erase(store, (zip_extent){old.start, old.file_size});
done:
    free(bytes);
    return status;
}

/* The gap grows with the file, so that rewriting the directory costs a fixed share of the puts. */
int zip_central_renew(zip_store *store, uint64_t lowest, error_report *error)
{
    uint64_t records = store->archive.directory.end - store->archive.directory.start;
    uint64_t gap =
        greater(SMALLEST_GAP, greater(2 * records, (lowest - store->archive.header) / 8));
    return zip_central_rewrite(store, lowest, gap, error);
}

/* The lowest records, which are to be written anew. */
typedef struct record_run {
    zip_node **entries;
    size_t count;
    uint64_t end;
    uint64_t others; /* the records above them */
} record_run;

/* Adds the entries that still have the names of their records. */
static int find_bystanders(zip_store *store, record_run *run, uint8_t *bytes, error_report *error)
{
    const zip_directory *directory = &store->archive.directory;
    byte_view left = {bytes, run->end - directory->start};
    if (zip_read(store, directory->start, bytes, left.size, error) < 0)
        return -1;
    for (zip_record record; left.size > 0; run->others--) {
        if (zip_record_parse(left, &record, error) < 0)
            return -1;
        zip_node *entry = map_get(&store->archive.index.nodes, record.name.data, record.name.size);
        if (entry && entry->record == run->end - left.size)
            run->entries[run->count++] = entry;
        left = (byte_view){left.data + record.size, left.size - record.size};
    }
    return 0;
}

/* Gives the run's entries records that end at `end`, and gives where they start. */
static uint64_t lay_out_run(const record_run *run, uint64_t end)
{
    for (zip_node **entry = run->entries; entry < run->entries + run->count; entry++) {
        (*entry)->record_size = (uint32_t)zip_record_fit((*entry)->name_size, end);
        (*entry)->record = end -= (*entry)->record_size;
    }
    return end;
}

/* Writes the run below `end`, and makes it the start of the directory. Unless the other records
 * begin at `end`, a tombstone there hides all that lies before them. */
static int start_with_run(zip_store *store, const record_run *run, uint64_t end,
                          error_report *error)
{
    int status = -1;
    zip_directory next = store->archive.directory;
    uint8_t ends[ZIP_ENDS_SIZE];
    next.start = lay_out_run(run, end);
    next.count = run->others + run->count + (end < run->end);
    size_t size = end - next.start;
    uint8_t *bytes = calloc(size + ZIP_PAGE, 1);
    if (!bytes)
        return error_no_memory(error);
    for (zip_node **entry = run->entries; entry < run->entries + run->count; entry++)
        zip_record_print(bytes + ((*entry)->record - next.start), (*entry)->record_size,
                         zip_node_name(*entry), &(*entry)->place);
    if (end < run->end)
        size += zip_tombstone_print(bytes + size, run->end - end, zip_node_name(*run->entries),
                                    (uint32_t)(next.end - end));
    zip_ends_print(ends, next.start, next.end - next.start, next.count, next.end);
    store->archive.journal.epoch++;
    if (zip_announce(store, NULL, error) < 0 ||
        zip_write(store, next.start, bytes, size, error) < 0 || zip_barrier(store, error) < 0 ||
        zip_write(store, next.end, ends, sizeof ends, error) < 0)
        goto done;
    store->archive.directory = next;
    status = zip_barrier(store, error);
done:
    free(bytes);
    return status;
}

/* The new records first lie in the gap, where they count by one write of the end records. Then
 * they take the place of the old ones. If that fails, only a tombstone is left over. */
static int replace_run(zip_store *store, const record_run *run, error_report *error)
{
    const zip_archive *archive = &store->archive;
    uint64_t lowest = lesser(lay_out_run(run, run->end), archive->directory.start);
    uint64_t tombstone = zip_record_room((*run->entries)->name);
    /* Wherever the records lie, their padding takes less room than they do. */
    if (archive->space.top + tombstone + 2 * (run->end - lowest) > lowest ||
        run->end - lowest + tombstone > MOST_HIDDEN ||
        archive->directory.end - lowest > UINT32_MAX - 3 * MOST_HIDDEN)
        return zip_central_renew(store, archive->space.top, error);
    if (start_with_run(store, run, lowest - tombstone, error) < 0)
        return become_stale(store);
    if (start_with_run(store, run, run->end, ERROR_IGNORED) < 0)
        become_stale(store);
    return 0;
}

int zip_central_rename(zip_store *store, zip_node **renamed, size_t count, uint64_t end,
                       error_report *error)
{
    size_t size = end - store->archive.directory.start;
    if (size > MOST_HIDDEN)
        return zip_central_renew(store, store->archive.space.top, error);
    int status = -1;
    record_run run = {(zip_node **)calloc(count + size / ZIP_RECORD_SIZE, sizeof(zip_node *)),
                      count, end, store->archive.directory.count};
    uint8_t *bytes = malloc(size);
    if (!run.entries || !bytes) {
        (void)error_no_memory(error);
    } else if (find_bystanders(store, &run, bytes, error) == 0) {
        memcpy((void *)run.entries, (void *)renamed, count * sizeof(zip_node *));
        status = replace_run(store, &run, error);
    }
    free(bytes);
    free((void *)run.entries);
    return status;
}

size_t zip_record_room(const char *key)
{
    return 2 * zip_record_fit(strlen(key), 0);
}

void zip_wipe_header(zip_store *store, const zip_place *place)
{
    static const uint8_t zeros[ZIP_LOCAL_SIZE];
    error_report ignored;
    if (zip_write(store, place->header, zeros, sizeof zeros, &ignored) < 0)
        become_stale(store);
}

static void retire(zip_store *store, const zip_place *place)
{
    zip_wipe_header(store, place);
    zip_space_count(&store->archive.space, NULL, place);
    zip_space_release(&store->archive.space, zip_extent_of(place));
}

void zip_abandon(zip_store *store, const zip_place *place)
{
    zip_erase(store, zip_extent_of(place));
    zip_space_release(&store->archive.space, zip_extent_of(place));
}

/* Writes the records of new keys into the gap, where they do not count yet. */
static int write_new_records(zip_store *store, const zip_change *changes, size_t count,
                             zip_directory *grown, error_report *error)
{
    uint8_t bytes[4 * ZIP_PAGE], *const end = bytes + sizeof bytes, *first = end;
    for (const zip_change *change = changes; change < changes + count; change++) {
        zip_node *entry = zip_index_add(&store->archive.index, view_of_text(change->key), error);
        if (!entry)
            return -1;
        if (entry->record_size > 0)
            continue;
        size_t size = zip_record_fit(entry->name_size, grown->start);
        if (size > (size_t)(first - bytes)) {
            if (zip_write(store, grown->start, first, (size_t)(end - first), error) < 0)
                return -1;
            first = end;
        }
        if (check_directory_size(grown->end - grown->start + size, error) < 0)
            return -1;
        grown->count++;
        entry->record = grown->start -= size;
        entry->record_size = (uint32_t)size;
        entry->place = change->place;
        first -= size;
        zip_record_print(memset(first, 0, size), size, zip_node_name(entry), &change->place);
    }
    return zip_write(store, grown->start, first, (size_t)(end - first), error);
}

static int undo_changes(zip_store *store, const zip_change *changes, size_t count)
{
    for (const zip_change *change = changes; change < changes + count; change++) {
        zip_node *entry = zip_index_find(&store->archive.index, change->key);
        if (entry && entry->record < store->archive.directory.start)
            zip_index_remove(&store->archive.index, entry);
        zip_abandon(store, &change->place);
    }
    return -1;
}

/* Each change is left with the place that it replaced, or with none. */
static int patch_records(zip_store *store, zip_change *changes, size_t count, error_report *error)
{
    for (zip_change *change = changes; change < changes + count; change++) {
        uint8_t bytes[ZIP_PAGE];
        zip_node *entry = zip_index_find(&store->archive.index, change->key);
        zip_place place = change->place;
        change->place = entry->place.header == place.header ? (zip_place){0} : entry->place;
        if (change->place.header_size == 0)
            continue;
        entry->place = place;
        size_t size = zip_record_print(bytes, entry->record_size, zip_node_name(entry), &place);
        if ((entry != store->announced && zip_announce(store, entry, error) < 0) ||
            zip_write(store, entry->record, bytes, size, error) < 0)
            return -1;
    }
    return 0;
}

int zip_commit(zip_store *store, zip_change *changes, size_t count, error_report *error)
{
    uint8_t ends[ZIP_ENDS_SIZE];
    zip_directory grown = store->archive.directory;
    if (write_new_records(store, changes, count, &grown, error) < 0 ||
        zip_barrier(store, error) < 0)
        return undo_changes(store, changes, count);
    for (size_t i = 0; i < count; i++)
        zip_space_count(&store->archive.space, &changes[i].place, NULL);
    zip_ends_print(ends, grown.start, grown.end - grown.start, grown.count, grown.end);
    if ((grown.count > store->archive.directory.count &&
         zip_write(store, grown.end, ends, sizeof ends, error) < 0) ||
        patch_records(store, changes, count, error) < 0 || zip_barrier(store, error) < 0)
        return become_stale(store);
    store->archive.directory = grown;
    for (size_t i = 0; i < count; i++)
        if (changes[i].place.header_size > 0)
            retire(store, &changes[i].place);
    return 0;
}

int zip_remove(zip_store *store, zip_node **entries, size_t count, error_report *error)
{
    for (size_t i = 0; i < count; i++) {
        uint8_t bytes[ZIP_PAGE];
        const zip_node *entry = entries[i];
        size_t size = zip_tombstone_print(bytes, entry->record_size, zip_node_name(entry),
                                          (uint32_t)(store->archive.directory.end - entry->record));
        if (zip_announce(store, entry, error) < 0 ||
            zip_write(store, entry->record, bytes, size, error) < 0)
            return become_stale(store);
    }
    if (count > 0 && zip_barrier(store, error) < 0)
        return become_stale(store);
    for (size_t i = 0; i < count; i++) {
        retire(store, &entries[i]->place);
        zip_index_remove(&store->archive.index, entries[i]);
        store->has_deleted = true;
    }
    return 0;
}
