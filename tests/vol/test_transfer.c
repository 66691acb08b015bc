/* Selections and transfers that the random comparison with native HDF5 does not reach. */
#include "stores.h"

#include <H5VLzarr.h>
#include <string.h>

static const hsize_t SHAPE[] = {6, 8};

static hid_t create_ints(hid_t file, int rank, const hsize_t *shape, const hsize_t *chunk)
{
    hid_t space = must_id(H5Screate_simple(rank, shape, NULL));
    hid_t list = must_id(H5Pcreate(H5P_DATASET_CREATE));
    if (chunk)
        must(H5Pset_chunk(list, rank, chunk));
    hid_t dataset =
        must_id(H5Dcreate2(file, "values", H5T_NATIVE_INT, space, H5P_DEFAULT, list, H5P_DEFAULT));
    must(H5Pclose(list));
    must(H5Sclose(space));
    return dataset;
}

/* Each element holds its offset. Closing the dataset closes the file. */
static hid_t create_counting(hid_t file)
{
    int values[6 * 8];
    for (int i = 0; i < 6 * 8; i++)
        values[i] = i;
    hid_t dataset = create_ints(file, 2, SHAPE, NULL);
    must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    must(H5Fclose(file));
    return dataset;
}

static hid_t counting_store(void)
{
    return create_counting(create_store(store_name("a.zarr"), NULL));
}

static hid_t select_block(int rank, const hsize_t *extent, const hsize_t *start,
                          const hsize_t *count)
{
    hid_t space = must_id(H5Screate_simple(rank, extent, NULL));
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL));
    return space;
}

static herr_t read_ints(hid_t dataset, hid_t file_space, int *values)
{
    return H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, file_space, H5P_DEFAULT, values);
}

static void the_transfer_list_can_hold_the_selection(void **state)
{
    hid_t dataset = counting_store();
    hid_t list = must_id(H5Pcreate(H5P_DATASET_XFER));
    int values[4] = {0};
    must_fail(H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, H5S_PLIST, list, values), "selection");

    must(H5Pset_dataset_io_hyperslab_selection(list, 2, H5S_SELECT_SET, (hsize_t[]){1, 2},
                                               (hsize_t[]){1, 2}, (hsize_t[]){1, 3}, NULL));
    must(H5Pset_dataset_io_hyperslab_selection(list, 2, H5S_SELECT_OR, (hsize_t[]){5, 7}, NULL,
                                               (hsize_t[]){1, 1}, NULL));
    must(H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, H5S_PLIST, list, values));
    assert_memory_equal(values, ((int[]){10, 12, 14, 47}), sizeof values);

    must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_BLOCK, H5S_PLIST, list, (int[]){-1, -2, -3, -4}));
    hid_t space = select_block(2, SHAPE, (hsize_t[]){1, 1}, (hsize_t[]){1, 4});
    must(read_ints(dataset, space, values));
    assert_memory_equal(values, ((int[]){9, -1, 11, -2}), sizeof values);

    must(H5Pset_dataset_io_hyperslab_selection(list, 2, H5S_SELECT_SET, (hsize_t[]){6, 0}, NULL,
                                               (hsize_t[]){1, 1}, NULL));
    must_fail(H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, H5S_PLIST, list, values), "extent");
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 1);
    must(H5Sclose(space));
    must(H5Pclose(list));
    must(H5Dclose(dataset));
}

static void selections_that_do_not_fit_are_refused(void **state)
{
    hid_t dataset = counting_store();
    int values[6 * 8];
    hid_t spaces[] = {
        select_block(2, SHAPE, (hsize_t[]){5, 0}, (hsize_t[]){2, 1}),
        select_block(2, (hsize_t[]){9, 9}, (hsize_t[]){0, 8}, (hsize_t[]){1, 1}),
        select_block(2, SHAPE, (hsize_t[]){0, 0}, (hsize_t[]){1, 1}),
        select_block(2, SHAPE, (hsize_t[]){0, 0}, (hsize_t[]){1, 1}),
    };
    must(H5Soffset_simple(spaces[2], (hssize_t[]){0, -1}));
    must(H5Sselect_elements(spaces[3], H5S_SELECT_SET, 1, (hsize_t[]){0, 8}));
    for (int i = 0; i < 4; i++) {
        must_fail(read_ints(dataset, spaces[i], values), "not within extent");
        must_fail(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_BLOCK, spaces[i], H5P_DEFAULT, values),
                  "cannot write /values");
    }
    must_fail(H5Dread(dataset, H5T_NATIVE_INT, spaces[0], H5S_ALL, H5P_DEFAULT, values), "memory");
    must_fail(H5Dread(dataset, H5T_NATIVE_INT, spaces[1], H5S_ALL, H5P_DEFAULT, values),
              "different number of elements");
    must_fail(read_ints(dataset, H5S_ALL, NULL), "buf");
    for (int i = 0; i < 4; i++)
        must(H5Sclose(spaces[i]));
    must(H5Dclose(dataset));
}

static void a_file_space_of_another_extent_selects_by_position(void **state)
{
    hid_t dataset = counting_store();
    for (hsize_t side = 4; side <= 20; side += 16) {
        hid_t space = must_id(H5Screate_simple(2, (hsize_t[]){side, side}, NULL));
        must(H5Sselect_elements(space, H5S_SELECT_SET, 2, (hsize_t[]){3, 1, 2, 3}));
        int values[2];
        must(read_ints(dataset, space, values));
        assert_memory_equal(values, ((int[]){25, 19}), sizeof values);
        must(H5Sclose(space));
    }
    must(H5Dclose(dataset));
}

static void a_file_space_of_another_rank_selects_by_offset(void **state)
{
    hid_t datasets[] = {counting_store(), create_counting(create_native("a.h5"))};
    hid_t space = select_block(1, (hsize_t[]){48}, (hsize_t[]){14}, (hsize_t[]){3});
    for (int i = 0; i < 2; i++) {
        int values[3];
        must(read_ints(datasets[i], space, values));
        assert_memory_equal(values, ((int[]){14, 15, 16}), sizeof values);
        must(H5Dclose(datasets[i]));
    }
    must(H5Sclose(space));
}

static void positions_past_32_bits_reach_their_elements(void **state)
{
    const hsize_t far = (UINT64_C(1) << 32) + 5;
    const hsize_t shape[] = {300, 4 * far};
    const char *store = store_name("a.zarr");
    hid_t file = create_store(store, "chunks=exact");
    hid_t dataset = create_ints(file, 2, shape, (hsize_t[]){2, 16});
    hid_t space = must_id(H5Dget_space(dataset));
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){299, 5}, (hsize_t[]){1, far},
                             (hsize_t[]){1, 4}, NULL));
    must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, (int[]){1, 2, 3, 4}));
    must(H5Fflush(file, H5F_SCOPE_GLOBAL));
    assert_true(store_has_key(store, "values/c/149/268435456"));

    int values[4];
    must(H5Sselect_elements(space, H5S_SELECT_SET, 4,
                            (hsize_t[]){299, 3 * far + 5, 299, 10, 299, far + 5, 0, far + 5}));
    must(read_ints(dataset, space, values));
    assert_memory_equal(values, ((int[]){4, 0, 2, 0}), sizeof values);

    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){298, far + 5}, NULL,
                             (hsize_t[]){2, 1}, NULL));
    must(H5Sselect_hyperslab(space, H5S_SELECT_OR, (hsize_t[]){299, 2 * far + 4}, NULL,
                             (hsize_t[]){1, 2}, NULL));
    must(read_ints(dataset, space, values));
    assert_memory_equal(values, ((int[]){0, 2, 0, 3}), sizeof values);

    const hsize_t *index[] = {(hsize_t[]){299}, (hsize_t[]){3 * far + 5, 5, 5, 2 * far + 5}};
    must(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, index, (hsize_t[]){1, 4}, values));
    assert_memory_equal(values, ((int[]){4, 1, 1, 3}), sizeof values);
    must(H5Sclose(space));
    must(H5Dclose(dataset));
    must(H5Fclose(file));
}

/* Few blocks of many rows each: a product, and then with one block too many to be one. */
static void unions_of_tall_blocks_are_read_at_their_offset(void **state)
{
    enum {
        IMAGE = 20 * 3
    };
    const hsize_t shape[] = {9, 20, 3};
    int stored[9 * IMAGE], values[9 * IMAGE];
    for (int i = 0; i < 9 * IMAGE; i++)
        stored[i] = i;
    hid_t file = create_store(store_name("a.zarr"), "chunks=exact");
    hid_t dataset = create_ints(file, 3, shape, (hsize_t[]){2, 7, 3});
    must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, stored));
    hid_t space = select_block(3, shape, (hsize_t[]){0, 0, 0}, (hsize_t[]){2, 18, 2});
    const hsize_t starts[][3] = {{3, 0, 0}, {6, 0, 0}, {4, 1, 0}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        must(H5Soffset_simple(space, (hssize_t[]){0, 0, 0}));
        must(H5Sselect_hyperslab(space, H5S_SELECT_OR, starts[i], NULL, (hsize_t[]){1, 18, 2},
                                 NULL));
        must(H5Soffset_simple(space, (hssize_t[]){2, 1, 1}));
        int expected[COUNT_OF(values)];
        must(H5Dgather(space, stored, H5T_NATIVE_INT, sizeof expected, expected, NULL, NULL));
        must(read_ints(dataset, space, values));
        assert_memory_equal(values, expected, (size_t)H5Sget_select_npoints(space) * sizeof(int));
    }
    must(H5Sclose(space));
    must(H5Dclose(dataset));
    must(H5Fclose(file));
}

static void bad_index_lists_are_refused(void **state)
{
    hid_t dataset = counting_store();
    int values[8] = {-1};
    const hsize_t *index[] = {(hsize_t[]){2, 6}, NULL};
    must_fail(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, index, (hsize_t[]){2, 0}, values),
              "index 6 is outside axis 0");
    must_fail(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, index, NULL, values), "NULL");
    must_fail(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, NULL, SHAPE, values), "NULL");
    must_fail(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, index, (hsize_t[]){1, 0}, NULL), "buf");
    must(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, index, (hsize_t[]){0, 0}, values));
    assert_int_equal(values[0], -1);
    must(H5Dclose(dataset));

    dataset = create_counting(create_native("a.h5"));
    must_fail(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, index, (hsize_t[]){1, 0}, values),
              "store");
    must(H5Dclose(dataset));
    hid_t file = must_id(H5Fopen("a.h5", H5F_ACC_RDONLY, H5P_DEFAULT));
    dataset = must_id(H5Dopen2(file, "values", H5P_DEFAULT));
    must(H5Fclose(file));
    must_fail(H5zarr_read_indexed(dataset, H5T_NATIVE_INT, index, (hsize_t[]){1, 0}, values),
              "store");
    must(H5Dclose(dataset));
}

static void a_damaged_chunk_is_named_and_never_reads_as_fill(void **state)
{
    must(H5Dclose(create_counting(create_store(local_name("a.zarr"), NULL))));
    store_write_key(local_name("a.zarr"), "values/c.0.0", "short");
    hid_t file = open_store(local_name("a.zarr"), H5F_ACC_RDONLY, NULL);
    hid_t dataset = must_id(H5Dopen2(file, "values", H5P_DEFAULT));
    int values[6 * 8];
    must_fail(read_ints(dataset, H5S_ALL, values), "cannot read /values: chunk values/c.0.0 of");
    must(H5Dclose(dataset));
    must(H5Fclose(file));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_transfer_list_can_hold_the_selection),
        scratch_test(selections_that_do_not_fit_are_refused),
        scratch_test(a_file_space_of_another_extent_selects_by_position),
        scratch_test(a_file_space_of_another_rank_selects_by_offset),
        scratch_test(positions_past_32_bits_reach_their_elements),
        scratch_test(unions_of_tall_blocks_are_read_at_their_offset),
        scratch_test(bad_index_lists_are_refused),
        disk_test(a_damaged_chunk_is_named_and_never_reads_as_fill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
