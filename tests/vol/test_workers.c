/* Work that goes to the executor's and the network's threads while the program carries on.
 * ThreadSanitizer runs these too. */
#include "objects.h"

#include <stdio.h>
#include <stdlib.h>

#define DATASETS 200
#define ROWS 48
#define COLUMNS 2048

/* More workers than the machine may have cores, and a cache that the table overflows. */
static const char *const option_sets[] = {"threads=4", "threads=4 cache=64K", "threads=1",
                                          "threads=3 chunks=shard"};

static const char *dataset_name(const char *group, int number)
{
    static char name[32];
    (void)snprintf(name, sizeof name, "%s/%d/d%d", group, number % 3, number);
    return name;
}

/* Datasets that were closed a moment ago are read, deleted and moved while they are being stored.
 */
static void many_new_datasets_may_change_while_they_are_stored(void **state)
{
    const char *store = store_name("a.zarr");
    hid_t file = create_store(store, "threads=4");
    for (int i = 0; i < DATASETS; i++) {
        make_dataset(file, dataset_name("old", i), i);
        int earlier = i - 70;
        if (earlier >= 0 && earlier % 10 == 0)
            assert_int_equal(read_dataset(file, dataset_name("old", earlier)), earlier);
        if (earlier >= 0 && earlier % 25 == 0) {
            must(H5Ldelete(file, dataset_name("old", earlier), H5P_DEFAULT));
            make_dataset(file, dataset_name("old", earlier), earlier);
        }
    }
    must(H5Lmove(file, "old", file, "new", H5P_DEFAULT, H5P_DEFAULT));
    must(H5Fclose(file));

    assert_true(store_has_key(store, "new/0/d0/zarr.json"));
    assert_false(store_has_key(store, "old/0/d0/zarr.json"));
    file = open_store(store, H5F_ACC_RDONLY, NULL);
    for (int i = 0; i < DATASETS; i++)
        assert_int_equal(read_dataset(file, dataset_name("new", i)), i);
    must(H5Fclose(file));
}

static void two_stores_take_many_new_datasets_in_turn(void **state)
{
    const char *stores[] = {store_name("a.zarr"), store_name("b.zarr")};
    hid_t files[] = {create_store(stores[0], "threads=4"), create_store(stores[1], "threads=4")};
    for (int i = 0; i < DATASETS; i++)
        make_dataset(files[i % 2], dataset_name("g", i), i);
    for (int which = 0; which < 2; which++) {
        must(H5Fclose(files[which]));
        hid_t file = open_store(stores[which], H5F_ACC_RDONLY, NULL);
        for (int i = which; i < DATASETS; i += 2)
            assert_int_equal(read_dataset(file, dataset_name("g", i)), i);
        must(H5Fclose(file));
    }
}

static void append_rows(hid_t file, const int *values)
{
    hid_t list = held_chunked_list(2, SHAPE(2, COLUMNS / 4));
    must(H5Pset_deflate(list, 1));
    hid_t space = held_space(2, SHAPE(0, COLUMNS), SHAPE(H5S_UNLIMITED, COLUMNS));
    hid_t table = must_id(try_dataset(file, "table", H5T_NATIVE_INT, space, list));
    for (hsize_t row = 0; row < ROWS; row++) {
        must(H5Dset_extent(table, SHAPE(row + 1, COLUMNS)));
        write_ints(table, SHAPE(row, 0), SHAPE(1, COLUMNS), values + row * COLUMNS);
        if (row % 17 == 0)
            must(H5Fflush(file, H5F_SCOPE_LOCAL));
    }
}

/* Stops half way, so that the file closes with prefetched chunks still in flight. */
static void read_first_rows(hid_t table, const int *values)
{
    hid_t space = held(H5Dget_space(table));
    for (hsize_t row = 0; row < ROWS / 2; row++) {
        int found[COLUMNS];
        must(H5Sselect_hyperslab(space, H5S_SELECT_SET, SHAPE(row, 0), NULL, SHAPE(1, COLUMNS),
                                 NULL));
        must(H5Dread(table, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, found));
        assert_memory_equal(found, values + row * COLUMNS, sizeof found);
    }
}

static void appended_rows_are_written_behind_and_prefetched(void **state)
{
    static int values[ROWS * COLUMNS];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = (int)i;
    for (size_t i = 0; i < COUNT_OF(option_sets); i++) {
        const char *store = store_name("a.zarr");
        hid_t file = create_store(store, option_sets[i]);
        append_rows(file, values);
        close_with_objects(file);

        file = open_store(store, H5F_ACC_RDONLY, option_sets[i]);
        read_first_rows(must_id(H5Dopen2(file, "table", H5P_DEFAULT)), values);
        close_with_objects(file);
        file = open_store(store, H5F_ACC_RDONLY, option_sets[i]);
        assert_ints(must_id(H5Dopen2(file, "table", H5P_DEFAULT)), values, COUNT_OF(values));
        close_with_objects(file);
        release_held();
    }
}

/* Whole frames are stored together, and scattered rows wait in logs. Both are read meanwhile. */
static void uncompressed_frames_and_rows_are_stored_behind(void **state)
{
    enum {
        FRAMES = 400,
        ROW_STEP = 37
    };
    static int values[FRAMES * COLUMNS], sparse[FRAMES * COLUMNS];
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = (int)i;
        sparse[i] = i / COLUMNS % ROW_STEP == 0 ? (int)i : 0;
    }
    for (size_t i = 0; i < COUNT_OF(option_sets); i++) {
        const char *store = store_name("a.zarr");
        hid_t file = create_store(store, option_sets[i]);
        hid_t space = held_space(2, SHAPE(FRAMES, COLUMNS), NULL);
        hid_t frames = must_id(try_dataset(file, "frames", H5T_NATIVE_INT, space,
                                           held_chunked_list(2, SHAPE(2, COLUMNS))));
        hid_t rows = must_id(try_dataset(file, "rows", H5T_NATIVE_INT, space, H5P_DEFAULT));
        for (hsize_t row = 0; row < FRAMES; row++) {
            write_ints(frames, SHAPE(row, 0), SHAPE(1, COLUMNS), values + row * COLUMNS);
            if (row % ROW_STEP == 0)
                write_ints(rows, SHAPE(row, 0), SHAPE(1, COLUMNS), values + row * COLUMNS);
            if (row == FRAMES / 2)
                read_first_rows(rows, sparse);
        }
        assert_ints(frames, values, COUNT_OF(values));
        close_with_objects(file);

        file = open_store(store, H5F_ACC_RDONLY, NULL);
        assert_ints(must_id(H5Dopen2(file, "frames", H5P_DEFAULT)), values, COUNT_OF(values));
        assert_ints(must_id(H5Dopen2(file, "rows", H5P_DEFAULT)), sparse, COUNT_OF(sparse));
        close_with_objects(file);
        release_held();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(many_new_datasets_may_change_while_they_are_stored),
        scratch_test(two_stores_take_many_new_datasets_in_turn),
        scratch_test(appended_rows_are_written_behind_and_prefetched),
        scratch_test(uncompressed_frames_and_rows_are_stored_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
