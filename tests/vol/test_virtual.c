/* Virtual datasets, through the calls that h5py lacks. */
#include "scenario.h"

/* Rows 0 and 2 of three are "x" in this file and in the other. */
static hid_t create_virtual(const scene *at)
{
    hid_t row = held_space(1, SHAPE(4), NULL), space = held_space(2, SHAPE(3, 4), NULL);
    hid_t list = held(H5Pcreate(H5P_DATASET_CREATE));
    hid_t other = must_id(H5Fcreate(at->other_name, H5F_ACC_TRUNC, H5P_DEFAULT, at->access));
    const hid_t files[] = {at->file, other};
    const char *const names[] = {".", at->other_name};
    for (int i = 0; i < 2; i++) {
        hid_t source = must_id(try_dataset(files[i], "x", H5T_NATIVE_INT, row, H5P_DEFAULT));
        write_ints(source, SHAPE(0), SHAPE(4), (const int[]){1, 2, 3, 400 + i});
        must(H5Dclose(source));
        must(H5Sselect_hyperslab(space, H5S_SELECT_SET, SHAPE(2 * i, 0), NULL, SHAPE(1, 4), NULL));
        must(H5Pset_virtual(list, space, names[i], "x", row));
    }
    must(H5Fclose(other));
    must(H5Pset_fill_value(list, H5T_NATIVE_INT, &(int){-1}));
    return must_id(try_dataset(at->file, "v", H5T_NATIVE_INT, space, list));
}

static H5T_conv_ret_t replace_overflow(H5T_conv_except_t exception, hid_t from, hid_t to,
                                       void *source, void *destination, void *context)
{
    *(signed char *)destination = 99;
    return H5T_CONV_HANDLED;
}

AS_NATIVE(the_transfer_list_reaches_the_sources)
{
    hid_t dataset = create_virtual(at), list = held(H5Pcreate(H5P_DATASET_XFER));
    signed char small[12];
    int values[12];
    must(H5Pset_type_conv_cb(list, replace_overflow, NULL));
    must(H5Dread(dataset, H5T_NATIVE_SCHAR, H5S_ALL, H5S_ALL, list, small));
    assert_memory_equal(small, ((signed char[]){1, 2, 3, 99, -1, -1, -1, -1, 1, 2, 3, 99}), 12);
    must(H5Pset_data_transform(list, "2*x"));
    must(H5Pset_dataset_io_hyperslab_selection(list, 2, H5S_SELECT_SET, SHAPE(1, 2), NULL,
                                               SHAPE(2, 2), NULL));
    must(H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, H5S_PLIST, list, values));
    assert_memory_equal(values, ((int[]){-1, -1, 6, 802}), 4 * sizeof *values);
}

AS_NATIVE(it_is_read_together_with_other_datasets)
{
    hid_t virtual = create_virtual(at), plain = must_id(H5Dopen2(at->file, "x", H5P_DEFAULT));
    hid_t all[] = {H5S_ALL, H5S_ALL, H5S_ALL};
    hid_t types[] = {H5T_NATIVE_INT, H5T_NATIVE_INT, H5T_NATIVE_INT};
    int values[3][12] = {0};
    must(H5Dread_multi(3, (hid_t[]){plain, virtual, plain}, types, all, all, H5P_DEFAULT,
                       (void *[]){values[0], values[1], values[2]}));
    assert_int_equal(values[1][11], 401);
    note_bytes(values, sizeof values);
    note_result(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET | H5F_OBJ_GROUP));
}

AS_NATIVE(it_describes_itself_and_is_refreshed)
{
    H5D_space_status_t status;
    H5D_alloc_time_t when;
    must(H5Dclose(create_virtual(at)));
    reopen(at, H5F_ACC_RDONLY);
    hid_t dataset = must_id(H5Dopen2(at->file, "v", H5P_DEFAULT));
    must(H5Dget_space_status(dataset, &status));
    must(H5Pget_alloc_time(held(H5Dget_create_plist(dataset)), &when));
    note("%d %d %llu", status, when, (unsigned long long)H5Dget_storage_size(dataset));
    for (int pass = 0; pass < 2; pass++) {
        assert_ints(dataset, (const int[]){1, 2, 3, 400, -1, -1, -1, -1, 1, 2, 3, 401}, 12);
        must(H5Drefresh(dataset));
    }
}

static void what_was_written_is_stored_when_hdf5_closes_with_it_open(void **state)
{
    scene at = {store_name("a.zarr"), store_name("b.zarr"), H5P_DEFAULT, 0};
    at.file = create_store(at.name, NULL);
    write_ints(create_virtual(&at), SHAPE(2, 0), SHAPE(1, 1), &(int){7});
    release_held();
    restart_library(true);
    hid_t file = open_store(at.name, H5F_ACC_RDONLY, NULL);
    assert_ints(must_id(H5Dopen2(file, "v", H5P_DEFAULT)),
                (const int[]){1, 2, 3, 400, -1, -1, -1, -1, 7, 2, 3, 401}, 12);
    close_with_objects(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_transfer_list_reaches_the_sources),
        scratch_test(it_is_read_together_with_other_datasets),
        scratch_test(it_describes_itself_and_is_refreshed),
        scratch_test(what_was_written_is_stored_when_hdf5_closes_with_it_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
