#include "storage/kv/zip/record.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    VERSION = 45, /* which has zip64 */
    HOST_WINDOWS = 0,
    HOST_UNIX = 3,
    FLAG_ENCRYPTED = 1 << 0,
    FLAG_UTF8 = 1 << 11,
    FIRST_DATE = 1 << 5 | 1, /* 1 January 1980 */

    FIELD_HEAD = 4,
    FIELD_ZIP64 = 1,
    FIELD_OURS = 0x5a56,
    ZIP64_SIZE = 24,       /* both sizes and the offset */
    ZIP64_LOCAL_SIZE = 16, /* both sizes */
    OURS_SIZE = 14,        /* the stamp, the local header's size and the spare bytes */
    FIELDS_SIZE = FIELD_HEAD + ZIP64_SIZE + FIELD_HEAD + OURS_SIZE,
};

size_t zip_record_size(const uint8_t *bytes)
{
    return ZIP_RECORD_SIZE + zip_number(bytes + 28, 2) + zip_number(bytes + 30, 2) +
           zip_number(bytes + 32, 2);
}

/* The field holds only the numbers that the record itself marks as too large. Gives how many. */
static int parse_zip64(byte_view field, zip_place *place)
{
    uint64_t *numbers[] = {&place->size, &place->stored_size, &place->header};
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (*numbers[i] == UINT32_MAX && field.size >= 8 * (size_t)(count + 1))
            *numbers[i] = zip_number(field.data + 8 * (size_t)count++, 8);
    return count;
}

static void parse_fields(byte_view fields, zip_record *record)
{
    bool has_full_zip64 = false;
    for (size_t at = 0; at + FIELD_HEAD <= fields.size;) {
        uint64_t id = zip_number(fields.data + at, 2);
        byte_view field = {fields.data + at + FIELD_HEAD, zip_number(fields.data + at + 2, 2)};
        if ((at += FIELD_HEAD + field.size) > fields.size)
            return;
        if (id == FIELD_ZIP64)
            has_full_zip64 = parse_zip64(field, &record->place) == 3;
        if (id != FIELD_OURS)
            continue;
        /* A program that rewrites a record keeps our field, even when it has moved the entry, but
         * leaves out the zip64 numbers that are not needed. */
        record->is_ours = true;
        record->is_patchable = has_full_zip64 && field.size >= OURS_SIZE && at == fields.size &&
                               fields.size - field.size == FIELDS_SIZE - OURS_SIZE;
        if (record->is_patchable) {
            record->place.stamp = zip_number(field.data, 8);
            record->place.header_size = (uint32_t)zip_number(field.data + 8, 4);
            record->place.spare = (uint16_t)zip_number(field.data + 12, 2);
        }
    }
}

int zip_record_parse(byte_view bytes, zip_record *record, error_report *error)
{
    const uint8_t *at = bytes.data;
    if (bytes.size < ZIP_RECORD_SIZE || zip_number(at, 4) != ZIP_RECORD ||
        zip_record_size(at) > bytes.size)
        return error_set(error, ERROR_CORRUPT, "the zip archive's directory is damaged");
    *record = (zip_record){.place = {.method = (uint16_t)zip_number(at + 10, 2),
                                     .crc = (uint32_t)zip_number(at + 16, 4),
                                     .stored_size = zip_number(at + 20, 4),
                                     .size = zip_number(at + 24, 4),
                                     .header = zip_number(at + 42, 4)},
                           .name = {at + ZIP_RECORD_SIZE, zip_number(at + 28, 2)},
                           .size = zip_record_size(at),
                           .is_encrypted = zip_number(at + 8, 2) & FLAG_ENCRYPTED,
                           .is_from_windows = at[5] == HOST_WINDOWS};
    parse_fields((byte_view){record->name.data + record->name.size, zip_number(at + 30, 2)},
                 record);
    record->is_patchable &= zip_number(at + 32, 2) == 0;
    if (at[5] == HOST_UNIX && S_ISLNK(zip_number(at + 40, 2)))
        record->place.method = ZIP_SYMBOLIC_LINK;
    return 0;
}

size_t zip_record_fit(size_t name_size, uint64_t end)
{
    size_t size = ZIP_RECORD_SIZE + name_size + FIELDS_SIZE, in_last_page = end % ZIP_PAGE;
    return size > in_last_page ? size + in_last_page : size;
}

/* What a record and a local header have in common, up to the size of the extra fields. */
static uint8_t *print_common(uint8_t *at, size_t name_size, const zip_place *place, bool is_zip64)
{
    at = zip_put_number(at, 2, VERSION);
    at = zip_put_number(at, 2, FLAG_UTF8);
    at = zip_put_number(at, 2, place->method);
    at = zip_put_number(at, 4, FIRST_DATE << 16);
    at = zip_put_number(at, 4, place->crc);
    at = zip_put_number(at, 4, is_zip64 ? UINT32_MAX : place->stored_size);
    at = zip_put_number(at, 4, is_zip64 ? UINT32_MAX : place->size);
    return zip_put_number(at, 2, name_size);
}

static uint8_t *print_field_head(uint8_t *at, unsigned id, size_t size)
{
    return zip_put_number(zip_put_number(at, 2, id), 2, size);
}

static uint8_t *print_head(uint8_t *at, size_t size, byte_view name, const zip_place *place,
                           bool is_zip64)
{
    uint64_t mode = name.data[name.size - 1] == '/' ? S_IFDIR | 0755 : S_IFREG | 0644;
    at = zip_put_number(at, 4, ZIP_RECORD);
    at = zip_put_number(at, 2, HOST_UNIX << 8 | VERSION);
    at = print_common(at, name.size, place, is_zip64);
    at = zip_put_number(at, 2, size - ZIP_RECORD_SIZE - name.size);
    at = zip_put_number(at, 6, 0); /* no comment, the first disk, binary data */
    at = zip_put_number(at, 4, mode << 16);
    at = zip_put_number(at, 4, is_zip64 ? UINT32_MAX : place->header);
    return mempcpy(at, name.data, name.size);
}

size_t zip_record_print(uint8_t *bytes, size_t size, byte_view name, const zip_place *place)
{
    uint8_t *at = print_head(bytes, size, name, place, true);
    at = print_field_head(at, FIELD_ZIP64, ZIP64_SIZE);
    at = zip_put_number(at, 8, place->size);
    at = zip_put_number(at, 8, place->stored_size);
    at = zip_put_number(at, 8, place->header);
    at = print_field_head(at, FIELD_OURS, size - (size_t)(at - bytes) - FIELD_HEAD);
    at = zip_put_number(at, 8, place->stamp);
    at = zip_put_number(at, 4, place->header_size);
    at = zip_put_number(at, 2, place->spare);
    return (size_t)(at - bytes);
}

/* Its name is inside the key's own folder, since zarr-python warns of a new one at the top. */
size_t zip_tombstone_print(uint8_t *bytes, size_t size, byte_view key, uint32_t number)
{
    char name[ZIP_PAGE];
    const uint8_t *slash = memrchr(key.data, '/', key.size);
    (void)snprintf(name, sizeof name, "%.*s~%x/", slash ? (int)(slash + 1 - key.data) : 0, key.data,
                   number);
    uint8_t *at = print_head(bytes, size, view_of_text(name), &(zip_place){0}, false);
    at = print_field_head(at, FIELD_OURS, size - (size_t)(at - bytes) - FIELD_HEAD);
    return (size_t)(at - bytes);
}

static bool needs_zip64(const zip_place *place)
{
    return place->size >= UINT32_MAX || place->stored_size >= UINT32_MAX;
}

size_t zip_local_size(size_t name_size, const zip_place *place)
{
    return ZIP_LOCAL_SIZE + name_size + (needs_zip64(place) ? FIELD_HEAD + ZIP64_LOCAL_SIZE : 0);
}

size_t zip_local_print(uint8_t *bytes, byte_view name, const zip_place *place)
{
    uint8_t *at = zip_put_number(bytes, 4, ZIP_LOCAL);
    at = print_common(at, name.size, place, needs_zip64(place));
    at = zip_put_number(at, 2, place->header_size - ZIP_LOCAL_SIZE - name.size);
    at = mempcpy(at, name.data, name.size);
    if (needs_zip64(place)) {
        at = print_field_head(at, FIELD_ZIP64, ZIP64_LOCAL_SIZE);
        at = zip_put_number(at, 8, place->size);
        at = zip_put_number(at, 8, place->stored_size);
    }
    size_t padding = place->header_size - (size_t)(at - bytes);
    if (padding > 0)
        at = print_field_head(at, FIELD_OURS, padding - FIELD_HEAD);
    return (size_t)(at - bytes);
}

void zip_ends_print(uint8_t bytes[ZIP_ENDS_SIZE], uint64_t start, uint64_t size, uint64_t count,
                    uint64_t end64)
{
    uint8_t *at = zip_put_number(bytes, 4, ZIP_END64);
    at = zip_put_number(at, 8, ZIP_END64_SIZE - 12);
    at = zip_put_number(at, 2, HOST_UNIX << 8 | VERSION);
    at = zip_put_number(at, 2, VERSION);
    at = zip_put_number(at, 8, 0); /* the first disk, twice */
    at = zip_put_number(at, 8, count);
    at = zip_put_number(at, 8, count);
    at = zip_put_number(at, 8, size);
    at = zip_put_number(at, 8, start);

    at = zip_put_number(at, 4, ZIP_LOCATOR);
    at = zip_put_number(at, 4, 0);
    at = zip_put_number(at, 8, end64);
    at = zip_put_number(at, 4, 1); /* disks */

    at = zip_put_number(at, 4, ZIP_END);
    at = zip_put_number(at, 4, 0);
    at = zip_put_number(at, 4, UINT32_MAX); /* both counts, the size and the start are above */
    at = zip_put_number(at, 8, UINT64_MAX);
    zip_put_number(at, 2, 0); /* no comment */
}
