#include "storage/kv/zip/load.h"

#include "common/arithmetic.h"

#include <stdlib.h>

enum {
    LONGEST_TAIL = ZIP_ENDS_SIZE + UINT16_MAX, /* with the archive's comment */
    LONGEST_RECORD = ZIP_RECORD_SIZE + 3 * UINT16_MAX,
    WINDOW = 8 << 20, /* of the directory, read at once */
    MAX_NAME_SIZE = 4096,
    /* For the names in an index, besides a multiple of the directory's size. */
    NAMES_ALLOWANCE = 128 << 20,
    NAMES_RATIO = 64,
};

/* A run of records that is being read. */
typedef struct record_run {
    zip_directory *directory;
    zip_index *index;
    uint64_t start;            /* and so the end of the entries' data */
    zip_place *last;           /* of the latest entry */
    uint64_t last_header_size; /* the least that it can have */
    uint64_t names_size;       /* at most, of the nodes added */
} record_run;

static int damaged(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "the zip archive's end records are damaged");
}

static const uint8_t *find_end_in(byte_view tail)
{
    for (size_t left = ZIP_END_SIZE; left <= tail.size; left++) {
        const uint8_t *at = tail.data + tail.size - left;
        if (zip_number(at, 4) == ZIP_END && ZIP_END_SIZE + zip_number(at + 20, 2) <= left)
            return at;
    }
    return NULL;
}

/* Copies the end record to the end of `ends`, after the bytes that precede it in the file. */
static int find_end(const zip_source *source, uint64_t file_size, uint8_t ends[ZIP_ENDS_SIZE],
                    uint64_t *offset, error_report *error)
{
    static const size_t sizes[] = {ZIP_ENDS_SIZE, LONGEST_TAIL};
    const size_t before = ZIP_ENDS_SIZE - ZIP_END_SIZE;
    byte_buffer tail = {0};
    int status = -1;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size = lesser(sizes[i], file_size);
        if (buffer_reserve(&tail, before + size, error) < 0 ||
            source->read(source->context, file_size - size, tail.data + before, size, error) < 0)
            goto done;
        memset(tail.data, 0, before);
        size_t skipped = size < file_size ? before : 0;
        const uint8_t *end = find_end_in((byte_view){tail.data + before + skipped, size - skipped});
        if (end) {
            memcpy(ends, end - before, ZIP_ENDS_SIZE);
            *offset = file_size - (uint64_t)(tail.data + before + size - end);
            status = 0;
            goto done;
        }
    }
    error_format(error, ERROR_CORRUPT, "the zip archive has no end record: it is cut short");
done:
    buffer_free(&tail);
    return status;
}

/* The zip64 end is where the locator says, or else just before it, with every offset shifted. */
static int read_end64(const zip_source *source, uint8_t ends[ZIP_ENDS_SIZE], uint64_t *offset,
                      zip_directory *directory, error_report *error)
{
    uint8_t found[ZIP_END64_SIZE];
    uint64_t stated = zip_number(ends + ZIP_END64_SIZE + 8, 8);
    if (*offset < ZIP_ENDS_SIZE - ZIP_END_SIZE ||
        stated > (*offset -= ZIP_ENDS_SIZE - ZIP_END_SIZE))
        return damaged(error);
    if (stated < *offset) {
        if (source->read(source->context, stated, found, sizeof found, error) < 0)
            return -1;
        if (zip_number(found, 4) == ZIP_END64) {
            memcpy(ends, found, sizeof found);
            *offset = stated;
        }
    }
    directory->shift = *offset - stated;
    return zip_number(ends, 4) == ZIP_END64 ? 0 : damaged(error);
}

static int find_directory(const zip_source *source, zip_directory *directory, error_report *error)
{
    uint8_t ends[ZIP_ENDS_SIZE];
    const uint8_t *end = ends + ZIP_ENDS_SIZE - ZIP_END_SIZE;
    uint64_t offset;
    if (find_end(source, directory->file_size, ends, &offset, error) < 0)
        return -1;
    bool is_zip64 = zip_number(ends + ZIP_END64_SIZE, 4) == ZIP_LOCATOR;
    if (is_zip64 && read_end64(source, ends, &offset, directory, error) < 0)
        return -1;
    if ((is_zip64 ? zip_number(ends + 16, 8) : zip_number(end + 4, 4)) != 0)
        return error_set(error, ERROR_UNSUPPORTED, "the zip archive is split over several files");
    uint64_t size = is_zip64 ? zip_number(ends + 40, 8) : zip_number(end + 12, 4);
    uint64_t start = is_zip64 ? zip_number(ends + 48, 8) : zip_number(end + 16, 4);
    if (size > offset - directory->shift || start > offset - directory->shift - size)
        return damaged(error);
    if (size > UINT32_MAX)
        return error_set(error, ERROR_UNSUPPORTED,
                         "the zip archive's directory is past the limit of 4 GiB");
    if (!is_zip64)
        directory->shift = offset - size - start;
    directory->start = start + directory->shift;
    directory->end = directory->start + size;
    directory->is_patchable = is_zip64 && directory->shift == 0 &&
                              directory->end + ZIP_ENDS_SIZE == directory->file_size &&
                              directory->file_size % ZIP_PAGE == 0;
    return 0;
}

static int refuse_name(const zip_record *record, const char *why, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "the zip archive's entry \"%.*s\" %s",
                     (int)lesser(record->name.size, 200), record->name.data, why);
}

/* Archivers write "./a" and "a//b", and some on Windows "a\b". A folder gives an empty key. */
static int key_of(const zip_record *record, char key[MAX_NAME_SIZE + 2], error_report *error)
{
    char name[MAX_NAME_SIZE + 1], *at = key;
    byte_view given = record->name;
    if (given.size > MAX_NAME_SIZE || memchr(given.data, '\0', given.size))
        return refuse_name(record, "has a name that is too long, or holds a NUL", error);
    *(char *)mempcpy(name, given.data, given.size) = '\0';
    const char *separators = record->is_from_windows && !strchr(name, '/') ? "\\" : "/";
    if (strspn(name, separators) > 0 && name[1])
        return refuse_name(record, "leaves its root", error);
    for (const char *part = name;; part++) {
        size_t size = strcspn(part, separators);
        bool is_dots = size <= 2 && strspn(part, ".") == size;
        if (is_dots && size == 2)
            return refuse_name(record, "leaves its root", error);
        if (!is_dots && at > key)
            *at++ = '/';
        if (!is_dots)
            at = mempcpy(at, part, size);
        if (!*(part += size)) {
            *(is_dots ? key : at) = '\0';
            return 0;
        }
    }
}

static bool is_from_macos(const char *key)
{
    const char *slash = strrchr(key, '/');
    return strncmp(key, "__MACOSX/", strlen("__MACOSX/")) == 0 ||
           strcmp(slash ? slash + 1 : key, ".DS_Store") == 0;
}

/* Saves reading a local header, where what comes next leaves it no room for extra fields. */
static void deduce_header_size(const record_run *run, uint64_t next)
{
    zip_place *last = run->last;
    if (last && last->header_size == 0 &&
        last->header + run->last_header_size + last->stored_size == next)
        last->header_size = (uint32_t)run->last_header_size;
}

/* Every folder of a key has a node with its whole name, so a deep one costs its square. */
static zip_node *add_entry(record_run *run, const char *key, uint64_t offset, error_report *error)
{
    size_t before = run->index->nodes.count;
    if (run->names_size > NAMES_ALLOWANCE + NAMES_RATIO * (offset - run->start)) {
        error_format(error, ERROR_CORRUPT,
                     "the zip archive has too many folders inside each other");
        return NULL;
    }
    zip_node *entry = zip_index_add(run->index, view_of_text(key), error);
    if (entry)
        run->names_size += (run->index->nodes.count - before) * entry->name_size;
    return entry;
}

static int add_record(record_run *run, const zip_record *record, uint64_t offset,
                      error_report *error)
{
    char key[MAX_NAME_SIZE + 2];
    zip_directory *directory = run->directory;
    zip_place place = record->place;
    directory->count++;
    deduce_header_size(run, place.header + directory->shift);
    if (key_of(record, key, error) < 0)
        return -1;
    if (!*key || (!record->is_ours && is_from_macos(key)))
        return 0;
    if (record->is_encrypted)
        return error_set(error, ERROR_UNSUPPORTED, "the zip archive is encrypted");
    uint64_t room = run->start - directory->shift;
    if (place.header > room || place.spare > place.header ||
        place.header_size > room - place.header ||
        place.stored_size > room - place.header - place.header_size ||
        (place.method == ZIP_STORED && place.size != place.stored_size))
        return refuse_name(record, "has a wrong size or place", error);
    place.header += directory->shift;

    zip_node *entry = add_entry(run, key, offset, error);
    if (!entry)
        return -1;
    directory->is_patchable &=
        record->is_patchable && entry->record_size == 0 && entry->name_size == record->name.size &&
        entry->name_size <= ZIP_LONGEST_NAME &&
        record->size == zip_record_fit(entry->name_size, offset + record->size);
    entry->place = place;
    entry->record = offset;
    entry->record_size = (uint32_t)record->size;
    run->last = &entry->place;
    run->last_header_size = ZIP_LOCAL_SIZE + record->name.size;
    return 0;
}

int zip_load_more(const zip_source *source, uint64_t start, zip_added added,
                  zip_directory *directory, zip_index *index, error_report *error)
{
    int status = -1;
    byte_buffer window = {0};
    record_run run = {directory, index, .start = start};
    uint64_t end = directory->start;
    if (buffer_reserve(&window, lesser(end - start, WINDOW), error) < 0)
        return -1;
    for (uint64_t offset = start; offset < end;) {
        byte_view left = {window.data, lesser(end - offset, WINDOW)};
        size_t kept_back = left.size < end - offset ? LONGEST_RECORD : 0;
        if (source->read(source->context, offset, window.data, left.size, error) < 0)
            goto done;
        for (zip_record record; left.size > kept_back; offset += record.size) {
            if (zip_record_parse(left, &record, error) < 0 ||
                add_record(&run, &record, offset, error) < 0)
                goto done;
            if (added && record.is_patchable)
                added(source->context, &record.place);
            left = (byte_view){left.data + record.size, left.size - record.size};
        }
    }
    deduce_header_size(&run, start);
    directory->start = start;
    status = 0;
done:
    buffer_free(&window);
    return status;
}

/* The only folder in one that has no Zarr metadata of its own, or NULL. */
static const zip_node *only_subfolder(const zip_node *folder)
{
    static const char *const root_names[] = {"zarr.json", ".zgroup", ".zarray", ".zmetadata"};
    const zip_node *found = NULL;
    for (const zip_node *member = folder->first; member; member = member->next) {
        for (size_t i = 0; i < COUNT_OF(root_names); i++)
            if (strcmp(member->name + folder->name_size, root_names[i]) == 0)
                return NULL;
        if (member->first && found)
            return NULL;
        found = member->first ? member : found;
    }
    return found;
}

static int remove_top_folder(zip_index *index, error_report *error)
{
    const zip_node *top = zip_index_find(index, "");
    for (const zip_node *inner; top && (inner = only_subfolder(top));)
        top = inner;
    if (!top || top->name_size == 0)
        return 0;
    zip_index inside = {0};
    for (const zip_node *old = NULL; (old = zip_index_next(top, old));) {
        zip_node *entry = zip_index_add(&inside, view_of_text(old->name + top->name_size), error);
        if (!entry) {
            zip_index_free(&inside);
            return -1;
        }
        entry->place = old->place;
    }
    zip_index_free(index);
    *index = inside;
    return 0;
}

int zip_load(const zip_source *source, uint64_t file_size, bool has_header,
             zip_directory *directory, zip_index *index, error_report *error)
{
    *directory = (zip_directory){.file_size = file_size};
    if (find_directory(source, directory, error) < 0)
        return -1;
    uint64_t start = directory->start;
    directory->start = directory->end;
    if (zip_load_more(source, start, NULL, directory, index, error) < 0)
        return -1;
    return has_header ? 0 : remove_top_folder(index, error);
}
