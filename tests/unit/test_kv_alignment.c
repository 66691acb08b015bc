/* No large system call copies to just past its source's place in a page, which some processors do
 * several times slower. */
#include "storage/kv/local_file.h"
#include "testing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    ROW = 8192,
    ROWS = 100,
    SIZE = ROWS * ROW,
};

static size_t calls, aliased_bytes;

static void watch(const struct iovec *vectors, int count, off_t offset, bool reading)
{
    calls++;
    for (int i = 0; i < count; offset += (off_t)vectors[i++].iov_len) {
        uintptr_t ahead = (uintptr_t)vectors[i].iov_base - (uintptr_t)offset;
        uintptr_t distance = (reading ? ahead : -ahead) % PAGE;
        aliased_bytes += distance > 0 && distance < 32 ? vectors[i].iov_len : 0;
    }
}

/* These take the place of the C library's. */
ssize_t preadv(int file, const struct iovec *vectors, int count, off_t offset)
{
    watch(vectors, count, offset, true);
    return syscall(SYS_preadv, file, vectors, count, offset, 0L);
}

ssize_t pread(int file, void *data, size_t size, off_t offset)
{
    return preadv(file, &(struct iovec){data, size}, 1, offset);
}

ssize_t pwritev(int file, const struct iovec *vectors, int count, off_t offset)
{
    watch(vectors, count, offset, false);
    return syscall(SYS_pwritev, file, vectors, count, offset, 0L);
}

/* Writes and reads back, in pieces of one size with an empty one first. */
static void copy_through(int file, uint64_t offset, const uint8_t *from, uint8_t *to, size_t piece)
{
    byte_view parts[ROWS + 1] = {{from, 0}};
    kv_destination into[ROWS + 1] = {{to, 0}};
    size_t count = 1;
    for (size_t at = 0; at < SIZE; at += piece, count++) {
        parts[count] = (byte_view){from + at, piece};
        into[count] = (kv_destination){to + at, piece};
    }
    error_report error;
    calls = aliased_bytes = 0;
    memset(to, 0, SIZE);
    assert_int_equal(local_file_write(file, offset, parts, count, &error), 0);
    assert_int_equal(local_file_read(file, offset, into, count, &error), 0);
    assert_memory_equal(to, from, SIZE);
    assert_int_equal(aliased_bytes, 0);
}

static void only_aliased_transfers_take_a_detour(void **state)
{
    (void)state;
    uint8_t *source = aligned_alloc(PAGE, SIZE + 2 * PAGE);
    uint8_t *target = aligned_alloc(PAGE, SIZE + 2 * PAGE);
    int file = open("file", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_true(source && target && file >= 0);
    for (size_t i = 0; i < SIZE + 2 * PAGE; i++)
        source[i] = (uint8_t)(i % 251);
    const size_t distances[] = {0, 1, 8, 16, 31, 32, 64, 2048, 4080};
    for (size_t i = 0; i < 4 * COUNT_OF(distances); i++) {
        size_t distance = distances[i / 4];
        uint64_t offset = i & 1 ? 1000 : 0;
        copy_through(file, offset, source + PAGE + offset - distance, target + offset + distance,
                     i & 2 ? ROW : SIZE);
        if (distance == 0 || distance >= 32)
            assert_int_equal(calls, 2);
    }
    error_report error;
    assert_int_equal(local_file_read(file, PAGE, &(kv_destination){target + 16, SIZE}, 1, &error),
                     -1);
    assert_contains(error.message, "truncated");
    assert_int_equal(close(file), 0);
    free(source);
    free(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(only_aliased_transfers_take_a_detour, scratch_enter,
                                        scratch_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
