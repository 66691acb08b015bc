#include "storage/kv/zip/header.h"

/* Native HDF5 takes the newline for the version of a superblock, and so refuses the file. */
static const char TEXT[] = "\211HDF\r\n\032\n"
                           "\nThis is a Zarr store in a zip archive. Open it with a Zarr library, "
                           "or set HDF5_VOL_CONNECTOR=zarr (vol-zarr) for HDF5 and netCDF.\n";
static const char MAGIC[] = "vol-zarr zip";

enum {
    SIGNATURE_SIZE = 8,
    SMALLEST_USER_BLOCK = 512,
    MAGIC_OFFSET = 192,
    MAGIC_SIZE = sizeof MAGIC - 1,
    VERSION = 1,
    PATCHES_OFFSET = 28, /* in the journal */
};

_Static_assert(sizeof TEXT <= MAGIC_OFFSET && MAGIC_OFFSET + MAGIC_SIZE + 4 == ZIP_JOURNAL_OFFSET &&
                   PATCHES_OFFSET + 4 * ZIP_JOURNAL_PATCHES == ZIP_JOURNAL_SIZE,
               "the parts of the header fill it");

int zip_header_find(const zip_source *source, uint64_t file_size, zip_kind *kind, uint64_t *offset,
                    error_report *error)
{
    *kind = ZIP_NONE;
    *offset = 0;
    for (uint64_t at = 0; at < file_size; at = at ? 2 * at : SMALLEST_USER_BLOCK) {
        uint8_t bytes[ZIP_JOURNAL_OFFSET] = {0};
        size_t size = file_size - at < sizeof bytes ? file_size - at : sizeof bytes;
        if (source->read(source->context, at, bytes, size, error) < 0)
            return -1;
        if (at == 0 && (zip_number(bytes, 4) == ZIP_LOCAL || zip_number(bytes, 4) == ZIP_END))
            *kind = ZIP_FOREIGN;
        if (memcmp(bytes, TEXT, SIGNATURE_SIZE) != 0)
            continue;
        if (bytes[SIGNATURE_SIZE] != '\n' || memcmp(bytes + MAGIC_OFFSET, MAGIC, MAGIC_SIZE) != 0) {
            *kind = ZIP_NONE;
            return 0;
        }
        *kind = zip_number(bytes + MAGIC_OFFSET + MAGIC_SIZE, 4) == VERSION ? ZIP_OURS : ZIP_NEWER;
        *offset = at;
        return 0;
    }
    return 0;
}

void zip_header_print(uint8_t bytes[ZIP_HEADER_SIZE], const zip_journal *journal)
{
    memset(bytes, 0, MAGIC_OFFSET);
    memcpy(bytes, TEXT, sizeof TEXT);
    zip_put_number(mempcpy(bytes + MAGIC_OFFSET, MAGIC, MAGIC_SIZE), 4, VERSION);
    zip_journal_print(bytes + ZIP_JOURNAL_OFFSET, journal);
}

void zip_journal_parse(const uint8_t bytes[ZIP_JOURNAL_SIZE], zip_journal *journal)
{
    journal->sequence = zip_number(bytes, 8);
    journal->epoch = zip_number(bytes + 8, 8);
    journal->patch_count = zip_number(bytes + 16, 8);
    journal->is_busy = bytes[24] != 0;
    journal->is_moving = bytes[25] != 0;
    for (size_t i = 0; i < ZIP_JOURNAL_PATCHES; i++)
        journal->patches[i] = (uint32_t)zip_number(bytes + PATCHES_OFFSET + 4 * i, 4);
}

void zip_journal_print(uint8_t bytes[ZIP_JOURNAL_SIZE], const zip_journal *journal)
{
    uint8_t *at = zip_put_number(bytes, 8, journal->sequence);
    at = zip_put_number(at, 8, journal->epoch);
    at = zip_put_number(at, 8, journal->patch_count);
    at = zip_put_number(at, 1, journal->is_busy);
    at = zip_put_number(at, 3, journal->is_moving);
    for (size_t i = 0; i < ZIP_JOURNAL_PATCHES; i++)
        at = zip_put_number(at, 4, journal->patches[i]);
}
