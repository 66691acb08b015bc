#include "storage/kv/local_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

/* The kernel copies with `rep movsb`. On AMD's Zen 3 that takes several times as long when the
 * destination lies just past the source's place in its page, as a block from malloc does for the
 * start of a file. Such a transfer goes through a bounce buffer that lies half a page from both. */
enum {
    PAGE = 4096,
    MOST_STALE = 3,
    ALIASED_DISTANCE = 32,
    HARMLESS_BYTES = 32 << 10,
    HARMLESS_SHARE = 16,
    SHORTEST_HOLE = 256 << 10, /* a shorter one is written sooner than it is punched */
    BOUNCE_BYTES = 120 << 10,  /* malloc would map a larger one anew each time */
};

typedef struct aliasing {
    uint64_t total; /* bytes */
    uint64_t aliased;
    uint64_t longest;
} aliasing;

/* `distance` is from the piece's source to its destination. */
static void count_piece(aliasing *found, uint64_t distance, size_t size)
{
    found->total += size;
    if (distance % PAGE == 0 || distance % PAGE >= ALIASED_DISTANCE)
        return;
    found->aliased += size;
    found->longest = MAX(found->longest, size);
}

/* From malloc. NULL where the transfer can go directly, or has to. */
static uint8_t *bounce_for(aliasing found)
{
    bool is_harmful =
        found.longest > HARMLESS_BYTES ||
        (found.total > HARMLESS_BYTES && found.aliased > found.total / HARMLESS_SHARE);
    return is_harmful ? malloc(BOUNCE_BYTES + PAGE) : NULL;
}

/* The next piece ends with a page of the file, since a kill may cut a write only there. */
static kv_destination bounce_piece(uint8_t *bounce, uint64_t offset, uint64_t left)
{
    return (kv_destination){bounce + (offset + PAGE / 2 - (uintptr_t)bounce) % PAGE,
                            MIN(left, BOUNCE_BYTES - offset % PAGE)};
}

/* A handle is stale for a moment while an NFS server takes over from another. */
static bool may_succeed_next(int *stale_count)
{
    return errno == EINTR || (errno == ESTALE && ++*stale_count <= MOST_STALE);
}

static int read_directly(int file, uint64_t offset, const kv_destination *into, size_t count,
                         error_report *error)
{
    struct iovec vectors[IOV_MAX];
    int stale_count = 0;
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

        ssize_t got = used > 1 ? preadv(file, vectors, used, (off_t)offset)
                               : pread(file, vectors->iov_base, vectors->iov_len, (off_t)offset);
        if (got == 0)
            return error_set(error, ERROR_CORRUPT, "it was truncated while being read");
        if (got < 0 && !may_succeed_next(&stale_count))
            return error_system(error, errno, "read failed");
        if (got > 0) {
            filled += (size_t)got;
            offset += (uint64_t)got;
        }
    }
}

int local_file_read(int file, uint64_t offset, const kv_destination *into, size_t count,
                    error_report *error)
{
    aliasing found = {0};
    for (size_t i = 0; i < count; i++)
        count_piece(&found, (uintptr_t)into[i].data - (offset + found.total), into[i].size);
    uint8_t *bounce = bounce_for(found);
    if (!bounce)
        return read_directly(file, offset, into, count, error);
    int status = 0;
    size_t filled = 0; /* of into[0] */
    for (uint64_t end = offset + found.total; offset < end && status == 0;) {
        kv_destination piece = bounce_piece(bounce, offset, end - offset);
        status = read_directly(file, offset, &piece, 1, error);
        for (size_t at = 0, size = 0; at < piece.size && status == 0; at += size, filled += size) {
            for (; filled == into->size; filled = 0)
                into++;
            size = MIN(piece.size - at, into->size - filled);
            memcpy((uint8_t *)into->data + filled, (uint8_t *)piece.data + at, size);
        }
        offset += piece.size;
    }
    free(bounce);
    return status;
}

static int write_directly(int file, uint64_t offset, const byte_view *parts, size_t count,
                          error_report *error)
{
    struct iovec vectors[IOV_MAX];
    int stale_count = 0;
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
        if (sent < 0 && !may_succeed_next(&stale_count))
            return error_system(error, errno, "write failed");
        if (sent > 0) {
            written += (size_t)sent;
            offset += (uint64_t)sent;
        }
    }
}

static int write_bytes(int file, uint64_t offset, const byte_view *parts, size_t count,
                       error_report *error)
{
    aliasing found = {0};
    for (size_t i = 0; i < count; i++)
        count_piece(&found, offset + found.total - (uintptr_t)parts[i].data, parts[i].size);
    uint8_t *bounce = bounce_for(found);
    if (!bounce)
        return write_directly(file, offset, parts, count, error);
    int status = 0;
    size_t taken = 0; /* of parts[0] */
    for (uint64_t end = offset + found.total; offset < end && status == 0;) {
        kv_destination piece = bounce_piece(bounce, offset, end - offset);
        for (size_t at = 0, size = 0; at < piece.size; at += size, taken += size) {
            for (; taken == parts->size; taken = 0)
                parts++;
            size = MIN(piece.size - at, parts->size - taken);
            memcpy((uint8_t *)piece.data + at, parts->data + taken, size);
        }
        status = write_directly(file, offset, &(byte_view){piece.data, piece.size}, 1, error);
        offset += piece.size;
    }
    free(bounce);
    return status;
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

static bool is_zero_page(const uint8_t *page)
{
    return page[0] == 0 && memcmp(page, page + 1, PAGE - 1) == 0;
}

size_t local_file_find_holes(byte_view bytes, byte_view parts[LOCAL_MOST_PARTS])
{
    size_t count = 0, done = 0;
    for (size_t start = 0, end; start + SHORTEST_HOLE < bytes.size && count + 2 < LOCAL_MOST_PARTS;
         start = end + PAGE) {
        for (end = start; end + PAGE < bytes.size && is_zero_page(bytes.data + end); end += PAGE)
            continue;
        if (end - start < SHORTEST_HOLE)
            continue;
        parts[count++] = (byte_view){bytes.data + done, start - done};
        parts[count++] = (byte_view){NULL, end - start};
        done = end;
    }
    parts[count] = (byte_view){done > 0 ? bytes.data + done : bytes.data, bytes.size - done};
    return count + 1;
}

/* With snprintf this took a tenth of a small read. */
kv_version local_file_version(const uint64_t *numbers, size_t count)
{
    kv_version version;
    char *next = version.tag;
    for (size_t i = 0; i < count; i++) {
        for (uint64_t rest = numbers[i]; rest > 0; rest >>= 4)
            *next++ = "0123456789abcdef"[rest & 0xf];
        *next++ = '-';
    }
    *next = '\0';
    return version;
}
