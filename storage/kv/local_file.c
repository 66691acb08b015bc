#include "storage/kv/local_file.h"

#include <errno.h>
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

int local_file_write(int file, uint64_t offset, const byte_view *parts, size_t count,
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

bool local_file_lacks_locks(int code)
{
    const int kernel_not_supported = 524; /* which Cray's DVS lets through */
    return code == ENOSYS || code == ENOLCK || code == EOPNOTSUPP || code == kernel_not_supported;
}
