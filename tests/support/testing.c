#include "testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SKIPPED_STATUS 77 /* CTest's SKIP_RETURN_CODE */

static char scratch[64];
static bool skipped;

void skip_test(const char *file, int line)
{
    const char *ci = getenv("CI");
    if (ci && strcmp(ci, "true") == 0) {
        print_error("With CI=true, a skipped test fails.\n");
        _fail(file, line);
    }
    skipped = true;
    _skip(file, line);
}

int exit_status(int failures)
{
    if (failures != 0)
        return EXIT_FAILURE;
    return skipped ? SKIPPED_STATUS : EXIT_SUCCESS;
}

int scratch_enter(void **state)
{
    (void)state;
    (void)snprintf(scratch, sizeof scratch, "/tmp/vol-zarr-test-XXXXXX");
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int scratch_leave(void **state)
{
    (void)state;
    return chdir("/") < 0 ? -1 : nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool on_zips(void)
{
    const char *container = getenv("VOL_ZARR_TEST_CONTAINER");
    return container && strcmp(container, "zip") == 0;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(data, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

char *read_file(const char *path, size_t *size)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    size_t length = (size_t)status.st_size;
    char *content = calloc(length + 1, 1);
    FILE *file = fopen(path, "rb");
    assert_true(content && file);
    assert_int_equal(fread(content, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
    if (size)
        *size = length;
    return content;
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" is not in \"%s\"\n", part, text ? text : "(null)");
    _fail(file, line);
}

uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}
