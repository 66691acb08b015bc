/* The archive's bytes. */
#include "storage/kv/local_file.h"
#include "storage/kv/zip/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int zip_read(void *store, uint64_t offset, void *bytes, size_t size, error_report *error)
{
    return local_file_read(((const zip_store *)store)->file, offset, &(kv_destination){bytes, size},
                           1, error);
}

int zip_write(const zip_store *store, uint64_t offset, const void *bytes, size_t size,
              error_report *error)
{
    return local_file_write(store->file, offset, &(byte_view){bytes, size}, 1, error);
}

int zip_write_parts(const zip_store *store, uint64_t offset, byte_view first, const byte_view *rest,
                    size_t count, error_report *error)
{
    byte_view two[] = {first, count > 0 ? rest[0] : (byte_view){0}};
    if (local_file_write(store->file, offset, two, 2, error) < 0)
        return -1;
    offset += two[0].size + two[1].size;
    return count > 1 ? local_file_write(store->file, offset, rest + 1, count - 1, error) : 0;
}

int zip_barrier(const zip_store *store, error_report *error)
{
    if (store->base.syncs && fdatasync(store->file) < 0)
        return error_system(error, errno, "sync failed");
    return 0;
}

void zip_erase(zip_store *store, zip_extent extent)
{
    if (extent.start < extent.end &&
        fallocate(store->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)extent.start,
                  (off_t)(extent.end - extent.start)) < 0 &&
        errno == EIO)
        store->has_deleted = true;
}

int zip_wipe_headers_in(zip_store *store, zip_extent extent, error_report *error)
{
    static const uint8_t zeros[4];
    uint8_t bytes[2 * ZIP_PAGE];
    if (extent.start + ZIP_LOCAL_SIZE > extent.end)
        return 0;
    size_t size =
        extent.end - extent.start < sizeof bytes ? extent.end - extent.start : sizeof bytes;
    if (zip_read(store, extent.start, bytes, size, error) < 0)
        return -1;
    for (size_t at = 0; at + sizeof zeros <= size; at++)
        if (zip_number(bytes + at, sizeof zeros) == ZIP_LOCAL &&
            zip_write(store, extent.start + at, zeros, sizeof zeros, error) < 0)
            return -1;
    return 0;
}
