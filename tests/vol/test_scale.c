/* Cost follows what is stored and asked for. Work is counted, never timed.
 *
 * With VOL_ZARR_TEST_FULL_SIZE set, these run at the sizes of docs/guarantees.md and print what
 * they measured. That writes 20 GiB under /tmp. */
#include "objects.h"

#include <H5VLzarr.h>
#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#define MIB (UINT64_C(1) << 20)

static bool full_size;

typedef struct cost {
    uint64_t requests;
    uint64_t bytes;
    clock_t processor;
} cost;

static cost cost_so_far(void)
{
    H5zarr_stats_t stats;
    must(H5zarr_get_stats(&stats, sizeof stats));
    return (cost){stats.requests, stats.bytes_read + stats.bytes_written, clock()};
}

static cost cost_since(cost start, const char *work, uint64_t size)
{
    cost now = cost_so_far();
    cost spent = {now.requests - start.requests, now.bytes - start.bytes,
                  now.processor - start.processor};
    if (full_size)
        print_message("%s %" PRIu64 ": %" PRIu64 " requests, %" PRIu64 " bytes, %.3f s of CPU\n",
                      work, size, spent.requests, spent.bytes,
                      (double)spent.processor / CLOCKS_PER_SEC);
    return spent;
}

static void stream(hid_t dataset, int *buffer, hsize_t rows, hsize_t columns, bool writing)
{
    hid_t space = held(H5Dget_space(dataset));
    for (hsize_t row = 0; row < rows; row++) {
        must(H5Sselect_hyperslab(space, H5S_SELECT_SET, SHAPE(row, 0), NULL, SHAPE(1, columns),
                                 NULL));
        for (hsize_t i = 0; i < columns; i += 1024)
            buffer[i] = writing ? (int)(row + i) : -1;
        if (writing)
            must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, buffer));
        else
            must(H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, buffer));
        for (hsize_t i = 0; i < columns; i += 1024)
            assert_int_equal(buffer[i], row + i);
    }
}

/* First, since a process's peak memory never falls. Each write covers half of its chunks. */
static void streaming_stays_within_the_buffer_the_cache_and_128_mib(void **state)
{
    const hsize_t rows = full_size ? 320 : 6, columns = 64 * MIB / sizeof(int);
    const uint64_t cache_mib = full_size ? 256 : 16;
    const char *options = full_size ? NULL : "cache=16M";
    int *buffer = calloc(columns, sizeof *buffer);
    assert_non_null(buffer);
    for (hsize_t i = 0; i < columns; i++)
        buffer[i] = 1;

    cost start = cost_so_far();
    hid_t file = create_store(local_name("a.zarr"), options);
    stream(must_id(try_dataset(file, "d", H5T_NATIVE_INT, held_space(2, SHAPE(rows, columns), NULL),
                               held_chunked_list(2, SHAPE(2, MIB / 2)))),
           buffer, rows, columns, true);
    close_with_objects(file);
    file = open_store(local_name("a.zarr"), H5F_ACC_RDONLY, options);
    stream(must_id(H5Dopen2(file, "d", H5P_DEFAULT)), buffer, rows, columns, false);
    close_with_objects(file);
    release_held();
    free(buffer);

    struct rusage usage;
    assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
    cost_since(start, "streamed, with a peak in MiB of", (uint64_t)usage.ru_maxrss / 1024);
    /* A sanitizer holds on to freed memory, and hides the heap from mallinfo. */
    if (mallinfo2().arena)
        assert_in_range(usage.ru_maxrss / 1024, 64, 64 + cache_mib + 128);
}

static int read_element(hid_t dataset, const hsize_t *at)
{
    int value;
    hid_t space = held(H5Dget_space(dataset));
    must(H5Sselect_elements(space, H5S_SELECT_SET, 1, at));
    must(H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, &value));
    return value;
}

static void a_trillion_elements_cost_only_the_chunks_written(void **state)
{
    const hsize_t side = 1000000, last = side - 1;
    cost start = cost_so_far();
    hid_t file = create_store(store_name("a.zarr"), NULL);
    hid_t vast =
        must_id(try_dataset(file, "vast", H5T_NATIVE_INT, held_space(2, SHAPE(side, side), NULL),
                            held_chunked_list(2, SHAPE(100, 100))));
    write_ints(vast, SHAPE(1, 1), SHAPE(1, 1), (const int[]){1});
    write_ints(vast, SHAPE(side / 2, 7), SHAPE(1, 1), (const int[]){2});
    write_ints(vast, SHAPE(last, last), SHAPE(1, 1), (const int[]){3});
    close_with_objects(file);

    file = open_store(store_name("a.zarr"), H5F_ACC_RDWR, NULL);
    vast = must_id(H5Dopen2(file, "vast", H5P_DEFAULT));
    assert_int_equal(read_element(vast, SHAPE(last, last)), 3);
    assert_int_equal(H5Dget_storage_size(vast), 3 * sizeof(int[100][100]));
    must(H5Dset_extent(vast, SHAPE(side / 2 + 1, side / 2 + 1)));
    must(H5Dset_extent(vast, SHAPE(side, side)));
    assert_int_equal(read_element(vast, SHAPE(side / 2, 7)), 2);
    assert_int_equal(read_element(vast, SHAPE(last, last)), 0);
    must(H5Ldelete(file, "vast", H5P_DEFAULT));
    close_with_objects(file);
    release_held();
    assert_false(store_has_key(store_name("a.zarr"), "vast/c/0/0"));
    assert_in_range(cost_since(start, "elements", side * side).requests, 1, 100);
}

typedef void (*member_step)(hid_t group, const char *name, int value);

static void add_dataset(hid_t group, const char *name, int value)
{
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t dataset = must_id(try_dataset(group, name, H5T_NATIVE_INT, space, H5P_DEFAULT));
    must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value));
    must(H5Dclose(dataset));
    must(H5Sclose(space));
}

static void check_dataset(hid_t group, const char *name, int value)
{
    int found;
    hid_t dataset = must_id(H5Dopen2(group, name, H5P_DEFAULT));
    must(H5Dread(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &found));
    assert_int_equal(found, value);
    must(H5Dclose(dataset));
}

static void add_attribute(hid_t group, const char *name, int value)
{
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute =
        must_id(H5Acreate2(group, name, H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT));
    must(H5Awrite(attribute, H5T_NATIVE_INT, &value));
    must(H5Aclose(attribute));
    must(H5Sclose(space));
}

static void check_attribute(hid_t group, const char *name, int value)
{
    int found;
    hid_t attribute = must_id(H5Aopen(group, name, H5P_DEFAULT));
    must(H5Aread(attribute, H5T_NATIVE_INT, &found));
    assert_int_equal(found, value);
    must(H5Aclose(attribute));
}

static void for_each_member(hid_t file, int count, member_step step)
{
    for (int i = 0; i < count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "member%06d", (int)(i * INT64_C(7919) % count));
        step(file, name, i);
    }
    must(H5Fclose(file));
}

static void check_linear(const char *members, int count, member_step add, member_step check)
{
    cost costs[2];
    for (int large = 0; large < 2; large++) {
        const char *store = store_name(large ? "large.zarr" : "small.zarr");
        int size = large ? count : count / 10;
        cost start = cost_so_far();
        for_each_member(create_store(store, NULL), size, add);
        for_each_member(open_store(store, H5F_ACC_RDONLY, NULL), size, check);
        costs[large] = cost_since(start, members, (uint64_t)size);
    }
    assert_in_range(costs[1].requests, 1, 12 * costs[0].requests);
    assert_in_range(costs[1].bytes, 1, 12 * costs[0].bytes);
}

static void ten_times_the_datasets_cost_at_most_twelve_times_as_much(void **state)
{
    check_linear("datasets", full_size ? 100000 : 500, add_dataset, check_dataset);
}

static void ten_times_the_attributes_cost_at_most_twelve_times_as_much(void **state)
{
    check_linear("attributes", 10000, add_attribute, check_attribute);
}

static size_t open_descriptors(void)
{
    size_t count = 0;
    DIR *directory = opendir("/proc/self/fd");
    assert_non_null(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static void open_and_close(int times)
{
    for (int i = 0; i < times; i++) {
        hid_t file = open_store(local_name("a.zarr"), i % 2 ? H5F_ACC_RDWR : H5F_ACC_RDONLY, NULL);
        check_dataset(file, "dataset", 1);
        check_attribute(file, "attribute", 2);
        must(H5Fclose(file));
    }
}

/* Under AddressSanitizer the C library counts nothing, and the check at exit takes over. */
static void opening_and_closing_leaks_nothing(void **state)
{
    hid_t file = create_store(local_name("a.zarr"), NULL);
    add_dataset(file, "dataset", 1);
    add_attribute(file, "attribute", 2);
    must(H5Fclose(file));

    open_and_close(100);
    size_t heap = mallinfo2().uordblks, descriptors = open_descriptors();
    int times = 10000;
    cost start = cost_so_far();
    open_and_close(times);
    size_t growth = mallinfo2().uordblks > heap ? mallinfo2().uordblks - heap : 0;
    cost_since(start, "opened, with a growth in heap bytes of", growth);
    /* Less than the smallest allocation for each time. */
    assert_in_range(growth, 0, 16 * times);
    assert_int_equal(open_descriptors(), descriptors);
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        disk_test(streaming_stays_within_the_buffer_the_cache_and_128_mib),
        scratch_test(a_trillion_elements_cost_only_the_chunks_written),
        scratch_test(ten_times_the_datasets_cost_at_most_twelve_times_as_much),
        scratch_test(ten_times_the_attributes_cost_at_most_twelve_times_as_much),
        disk_test(opening_and_closing_leaks_nothing),
    };
    full_size = getenv("VOL_ZARR_TEST_FULL_SIZE");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
