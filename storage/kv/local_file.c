#include "storage/kv/local_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/uio.h>

int local_file_read(int file, uint64_t offset, const kv_destination *into, size_t count,
                    error_report *error)
{
    struct iovec vectors[IOV_MAX];
    size_t filled = 0; /* bytes from the start of into[0] */
    for (;;) {
        for (; count > 0 && filled >= into->size; count--)
            filled -= into++->size;
        if (count == 0)
            return 0;
        int used = count < IOV_MAX ? (int)count : IOV_MAX;
        vectors[0] = (struct iovec){(char *)into->data + filled, into->size - filled};
        for (int i = 1; i < used; i++)
            vectors[i] = (struct iovec){into[i].data, into[i].size};

        ssize_t got = preadv(file, vectors, used, (off_t)offset);
        if (got == 0)
            return error_set(error, ERROR_CORRUPT, "it was truncated while being read");
        if (got < 0 && errno != EINTR)
            return error_system(error, errno, "read failed");
        if (got > 0) {
            filled += (size_t)got;
            offset += (uint64_t)got;
        }
    }
}

static int write_bytes(int file, uint64_t offset, const byte_view *parts, size_t count,
                     error_report *error)
{
    struct iovec vectors[IOV_MAX];
    size_t written = 0; /* bytes from the start of parts[0] */
    for (;;) {
        for (; count > 0 && written >= parts->size; count--)
            written -= parts++->size;
        if (count == 0)
            return 0;
        int used = count < IOV_MAX ? (int)count : IOV_MAX;
        vectors[0] = (struct iovec){(void *)(parts->data + written), parts->size - written};
        for (int i = 1; i < used; i++)
            vectors[i] = (struct iovec){(void *)parts[i].data, parts[i].size};

        ssize_t sent = pwritev(file, vectors, used, (off_t)offset);
        if (sent < 0 && errno != EINTR)
            return error_system(error, errno, "write failed");
        if (sent > 0) {
            written += (size_t)sent;
            offset += (uint64_t)sent;
        }
    }
}

static int write_zeros(int file, uint64_t offset, uint64_t size, error_report *error)
{
    static uint8_t zeros[64 << 10]; /* not const, so that it takes no room in the library */
    for (uint64_t at = 0; at < size; at += sizeof zeros) {
        byte_view piece = {zeros, size - at < sizeof zeros ? size - at : sizeof zeros};
        if (write_bytes(file, offset + at, &piece, 1, error) < 0)
            return -1;
    }
    return 0;
}

int local_file_write(int file, uint64_t offset, const byte_view *parts, size_t count,
                     error_report *error)
{
    for (size_t first = 0, end; first < count; first = end + 1) {
        uint64_t size = 0;
        for (end = first; end < count && (parts[end].data || parts[end].size == 0); end++)
            size += parts[end].size;
        if (write_bytes(file, offset, parts + first, end - first, error) < 0)
            return -1;
        if (end == count)
            break;
        offset += size;
        /* What lay there before must go. */
        if (fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                      (off_t)parts[end].size) < 0 &&
            write_zeros(file, offset, parts[end].size, error) < 0)
            return -1;
        offset += parts[end].size;
    }
    return 0;
}

bool local_file_lacks_locks(int code)
{
    const int kernel_not_supported = 524; /* which Cray's DVS lets through */
    return code == ENOSYS || code == ENOLCK || code == EOPNOTSUPP || code == kernel_not_supported;
}
