#include "stores.h"

#include <H5VLzarr.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static herr_t append_message(unsigned depth, const H5E_error2_t *entry, void *text)
{
    error_report error;
    (void)depth;
    return buffer_printf(text, &error, "  %s\n", entry->desc);
}

static char *error_stack_text(void)
{
    byte_buffer text = {0};
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, append_message, &text);
    return text.data ? (char *)text.data : strdup("");
}

hid_t check_result(hid_t result, const char *call, const char *file, int line)
{
    if (result < 0) {
        char *stack = error_stack_text();
        print_error("%s failed:\n%s", call, stack);
        free(stack);
        _fail(file, line);
    }
    return result;
}

void check_failure(hid_t result, const char *part, const char *call, const char *file, int line)
{
    if (result >= 0) {
        print_error("%s succeeded\n", call);
        _fail(file, line);
    }
    char *stack = error_stack_text();
    check_contains(stack, part, file, line);
    free(stack);
}

const char *store_name(const char *name)
{
    static char names[8][2 * PATH_MAX];
    static size_t next;
    char directory[PATH_MAX];
    const char *url = getenv("VOL_ZARR_TEST_URL");
    char *result = names[next++ % COUNT_OF(names)];

    assert_non_null(getcwd(directory, sizeof directory));
    if (url)
        (void)snprintf(result, sizeof names[0], "%s%s/%s", url, strrchr(directory, '/'), name);
    else
        (void)snprintf(result, sizeof names[0], "%s%s", name, on_zips() ? ".zip" : "");
    return result;
}

/* CTest runs some programs a second time, with the option format=2. */
static bool on_zarr_2(void)
{
    const char *connector = getenv("HDF5_VOL_CONNECTOR");
    return connector && strstr(connector, "format=2");
}

hid_t store_access(const char *options)
{
    hid_t access = must_id(H5Pcreate(H5P_FILE_ACCESS));
    char all[256];
    (void)snprintf(all, sizeof all, "%s %s", on_zarr_2() ? "format=2" : "", options ? options : "");
    if (options)
        must(H5Pset_fapl_zarr(access, all));
    return access;
}

static hid_t create_with(const char *name, hid_t access)
{
    hid_t file = must_id(H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access));
    must(H5Pclose(access));
    return file;
}

static hid_t open_with(const char *name, unsigned flags, hid_t access)
{
    hid_t file = must_id(H5Fopen(name, flags, access));
    must(H5Pclose(access));
    return file;
}

void assert_is_store(const char *store)
{
    struct stat inode;
    const char *suffix = strrchr(store, '.');
    assert_true(store_has_key(store, on_zarr_2() ? ".zgroup" : "zarr.json"));
    if (!suffix || stat(store, &inode) < 0)
        return;
    assert_true(strcmp(suffix, ".zarr") != 0 || S_ISDIR(inode.st_mode));
    assert_true(strcmp(suffix, ".zip") != 0 || S_ISREG(inode.st_mode));
}

hid_t create_store(const char *store, const char *options)
{
    hid_t file = create_with(store, store_access(options));
    must(H5Fflush(file, H5F_SCOPE_LOCAL));
    assert_is_store(store);
    return file;
}

hid_t open_store(const char *store, unsigned flags, const char *options)
{
    return open_with(store, flags, store_access(options));
}

void restart_library(bool with_variable)
{
    must(H5close());
    assert_int_equal(with_variable ? setenv("HDF5_VOL_CONNECTOR", "zarr", 1)
                                   : unsetenv("HDF5_VOL_CONNECTOR"),
                     0);
}

hid_t native_access(void)
{
    hid_t access = must_id(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_vol(access, H5VL_NATIVE, NULL));
    return access;
}

hid_t create_native(const char *name)
{
    return create_with(name, native_access());
}

hid_t open_native(const char *name, unsigned flags)
{
    return open_with(name, flags, native_access());
}
