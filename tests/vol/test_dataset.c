#include "scenario.h"

#include <string.h>

static hid_t open_dataset(const scene *at, const char *name)
{
    return must_id(H5Dopen2(at->file, name, H5P_DEFAULT));
}

static hid_t growing_table(const scene *at, int fill)
{
    hid_t list = held_chunked_list(2, SHAPE(2, 2));
    must(H5Pset_fill_value(list, H5T_NATIVE_INT, &fill));
    hid_t space = held_space(2, SHAPE(3, 3), SHAPE(H5S_UNLIMITED, 4));
    return must_id(try_dataset(at->file, "table", H5T_STD_I16BE, space, list));
}

AS_NATIVE(regrown_rows_and_columns_read_as_fill)
{
    hid_t table = growing_table(at, -7);
    write_ints(table, SHAPE(0, 0), SHAPE(3, 3), (const int[]){1, 2, 3, 4, 5, 6, 7, 8, 9});
    must(H5Dflush(table));
    must(H5Dset_extent(table, SHAPE(1, 2)));
    must(H5Dset_extent(table, SHAPE(2, 4)));
    const int expected[] = {1, 2, -7, -7, -7, -7, -7, -7};
    assert_ints(table, expected, 8);
    close_objects_and_reopen(at);
    assert_ints(open_dataset(at, "table"), expected, 8);
}

AS_NATIVE(the_maximum_survives_and_binds)
{
    growing_table(at, 0);
    close_objects_and_reopen(at);
    hid_t table = open_dataset(at, "table");
    must_fail(H5Dset_extent(table, SHAPE(9, 5)), "maximal size");
    hsize_t extent[2], maximum[2];
    must(H5Sget_simple_extent_dims(held(H5Dget_space(table)), extent, maximum));
    assert_memory_equal(extent, SHAPE(3, 3), sizeof extent);
    assert_memory_equal(maximum, SHAPE(H5S_UNLIMITED, 4), sizeof maximum);
}

AS_NATIVE(a_second_handle_sees_a_new_extent)
{
    hid_t first = growing_table(at, 5), second = open_dataset(at, "table");
    must(H5Dset_extent(first, SHAPE(1, 2)));
    assert_ints(second, (const int[]){5, 5}, 2);
}

AS_NATIVE(only_a_chunked_dataset_changes_its_extent)
{
    hid_t space = held_space(1, SHAPE(4), NULL);
    hid_t flat = must_id(try_dataset(at->file, "flat", H5T_NATIVE_INT, space, H5P_DEFAULT));
    must_fail(H5Dset_extent(flat, SHAPE(2)), "");
}

AS_NATIVE(null_scalar_and_empty_spaces_stay_apart)
{
    const hid_t spaces[] = {held(H5Screate(H5S_NULL)), held(H5Screate(H5S_SCALAR)),
                            held_space(2, SHAPE(0, 3), NULL)};
    const char *names[] = {"null", "scalar", "empty"};
    for (size_t i = 0; i < 3; i++)
        must(try_dataset(at->file, names[i], H5T_NATIVE_INT, spaces[i], H5P_DEFAULT));
    close_objects_and_reopen(at);
    for (size_t i = 0; i < 3; i++) {
        hid_t dataset = open_dataset(at, names[i]);
        assert_int_equal(H5Sextent_equal(held(H5Dget_space(dataset)), spaces[i]), 1);
        assert_int_equal(H5Dget_storage_size(dataset), 0);
    }
}

AS_NATIVE(a_fill_value_is_converted_to_the_datasets_type)
{
    hid_t list = held(H5Pcreate(H5P_DATASET_CREATE));
    double fill = 300.75;
    must(H5Pset_fill_value(list, H5T_NATIVE_DOUBLE, &fill));
    must(try_dataset(at->file, "bytes", H5T_STD_U8LE, held_space(1, SHAPE(2), NULL), list));
    close_objects_and_reopen(at);
    hid_t bytes = open_dataset(at, "bytes");
    must(H5Pget_fill_value(held(H5Dget_create_plist(bytes)), H5T_NATIVE_DOUBLE, &fill));
    assert_true(fill == 255);
    assert_ints(bytes, (const int[]){255, 255}, 2);
}

AS_NATIVE(a_padded_compound_is_a_fill_value)
{
    typedef struct {
        char flag;
        double level;
    } record;
    hid_t type = held(H5Tcreate(H5T_COMPOUND, sizeof(record)));
    must(H5Tinsert(type, "flag", offsetof(record, flag), H5T_NATIVE_CHAR));
    must(H5Tinsert(type, "level", offsetof(record, level), H5T_NATIVE_DOUBLE));
    hid_t list = held(H5Pcreate(H5P_DATASET_CREATE));
    must(H5Pset_fill_value(list, type, &(record){'x', -2.5}));
    must(try_dataset(at->file, "records", type, held(H5Screate(H5S_SCALAR)), list));

    close_objects_and_reopen(at);
    hid_t records = open_dataset(at, "records");
    record found[2] = {0};
    must(H5Dread(records, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &found[0]));
    must(H5Pget_fill_value(held(H5Dget_create_plist(records)), type, &found[1]));
    for (size_t i = 0; i < 2; i++)
        assert_true(found[i].flag == 'x' && found[i].level == -2.5);
}

static hid_t string_type(void)
{
    hid_t type = held(H5Tcopy(H5T_C_S1));
    must(H5Tset_size(type, H5T_VARIABLE));
    return type;
}

AS_NATIVE(a_string_of_any_length_is_a_fill_value)
{
    hid_t type = string_type(), list = held(H5Pcreate(H5P_DATASET_CREATE));
    must(H5Pset_fill_value(list, type, &(const char *){"unknown"}));
    must(try_dataset(at->file, "names", type, held_space(1, SHAPE(1), NULL), list));

    close_objects_and_reopen(at);
    hid_t names = open_dataset(at, "names");
    char *found[2];
    must(H5Dread(names, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, &found[0]));
    must(H5Pget_fill_value(held(H5Dget_create_plist(names)), type, &found[1]));
    for (size_t i = 0; i < 2; i++) {
        assert_string_equal(found[i], "unknown");
        H5free_memory(found[i]);
    }
}

AS_NATIVE(the_buffer_size_counts_the_selected_strings)
{
    hid_t type = string_type(), space = held_space(1, SHAPE(3), NULL);
    hid_t names = must_id(try_dataset(at->file, "names", type, space, H5P_DEFAULT));
    must(H5Dwrite(names, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, (const char *[]){"a", "bcd", ""}));
    hsize_t size;
    must(H5Dvlen_get_buf_size(names, type, space, &size));
    assert_int_equal(size, 7);
    must(H5Sselect_elements(space, H5S_SELECT_SET, 1, SHAPE(1)));
    must(H5Dvlen_get_buf_size(names, type, space, &size));
    assert_int_equal(size, 4);
    hid_t no_extent = held(H5Screate(H5S_SIMPLE));
    note_result(H5Dvlen_get_buf_size(names, type, no_extent, &size));
    note_result(H5Dread(names, type, no_extent, no_extent, H5P_DEFAULT, &size));
}

static void assert_allocation(hid_t dataset, H5D_space_status_t expected, hsize_t size)
{
    H5D_space_status_t status;
    must(H5Dget_space_status(dataset, &status));
    assert_int_equal(status, expected);
    assert_int_equal(H5Dget_storage_size(dataset), size);
}

AS_NATIVE(space_is_allocated_by_the_first_write_even_of_fill)
{
    hid_t space = held_space(1, SHAPE(4096), NULL);
    hid_t flat = must_id(try_dataset(at->file, "flat", H5T_STD_I32LE, space, H5P_DEFAULT));
    hid_t list = held_chunked_list(1, SHAPE(2048));
    hid_t chunked = must_id(try_dataset(at->file, "chunked", H5T_STD_I32LE, space, list));
    assert_allocation(flat, H5D_SPACE_STATUS_NOT_ALLOCATED, 0);
    assert_allocation(chunked, H5D_SPACE_STATUS_NOT_ALLOCATED, 0);

    write_ints(flat, SHAPE(7), SHAPE(1), (const int[]){0});
    write_ints(chunked, SHAPE(7), SHAPE(1), (const int[]){0});
    assert_allocation(flat, H5D_SPACE_STATUS_ALLOCATED, 16384);
    assert_allocation(chunked, H5D_SPACE_STATUS_PART_ALLOCATED, 8192);
    write_ints(chunked, SHAPE(4095), SHAPE(1), (const int[]){1});
    assert_allocation(chunked, H5D_SPACE_STATUS_ALLOCATED, 16384);
    assert_int_equal(H5Dget_offset(chunked), HADDR_UNDEF);

    must(H5Pset_alloc_time(list, H5D_ALLOC_TIME_EARLY));
    hid_t early = must_id(try_dataset(at->file, "early", H5T_STD_I32LE, space, list));
    assert_allocation(early, H5D_SPACE_STATUS_ALLOCATED, 16384);
}

static void assert_not_created(const scene *at, hid_t type, hid_t space, hid_t list)
{
    must_fail(try_dataset(at->file, "bad", type, space, list), "");
    assert_int_equal(H5Lexists(at->file, "bad", H5P_DEFAULT), 0);
}

AS_NATIVE(a_layout_that_does_not_fit_the_space_is_refused)
{
    hid_t type = H5T_STD_I32LE, fixed = held_space(1, SHAPE(4), NULL);
    hid_t growing = held_space(1, SHAPE(4), SHAPE(8));
    hid_t compact = held(H5Pcreate(H5P_DATASET_CREATE));
    must(H5Pset_layout(compact, H5D_COMPACT));
    assert_not_created(at, type, growing, H5P_DEFAULT);
    assert_not_created(at, type, growing, compact);
    assert_not_created(at, type, held_space(1, SHAPE(16384), NULL), compact);
    assert_not_created(at, type, fixed, held_chunked_list(1, SHAPE(5)));
    assert_not_created(at, type, fixed, held_chunked_list(2, SHAPE(2, 2)));
    assert_not_created(at, type, held(H5Screate(H5S_SCALAR)), held_chunked_list(1, SHAPE(1)));
    assert_not_created(at, type, held(H5Screate(H5S_SIMPLE)), H5P_DEFAULT);
    must(H5Pset_alloc_time(compact, H5D_ALLOC_TIME_LATE));
    assert_not_created(at, type, fixed, compact);
}

AS_NATIVE(filters_and_fill_that_cannot_work_are_refused)
{
    hid_t space = held_space(1, SHAPE(4), NULL);
    hid_t lists[5];
    for (size_t i = 0; i < 5; i++)
        lists[i] = i == 0 ? held(H5Pcreate(H5P_DATASET_CREATE)) : held_chunked_list(1, SHAPE(2));
    must(H5Pset_deflate(lists[0], 1));
    must(H5Pset_filter(lists[1], 399, H5Z_FLAG_MANDATORY, 0, NULL));
    must(H5Pset_fill_value(lists[2], H5T_NATIVE_INT, NULL));
    must(H5Pset_fill_time(lists[2], H5D_FILL_TIME_ALLOC));
    must(H5Pset_fill_value(lists[3], H5T_C_S1, "x"));
    for (size_t i = 0; i < 4; i++)
        assert_not_created(at, H5T_STD_I32LE, space, lists[i]);
    must(H5Pset_fill_time(lists[4], H5D_FILL_TIME_NEVER));
    assert_not_created(at, held(H5Tvlen_create(H5T_NATIVE_INT)), space, lists[4]);
}

AS_NATIVE(variable_length_elements_count_as_pointers_into_a_heap)
{
    static const char nothing[5 * sizeof(H5R_ref_t)];
    hid_t text = held(H5Tcopy(H5T_C_S1)), record = held(H5Tcreate(H5T_COMPOUND, 24));
    must(H5Tset_size(text, H5T_VARIABLE));
    must(H5Tinsert(record, "text", 8, text));
    const hid_t types[] = {text,
                           record,
                           held(H5Tarray_create2(text, 1, SHAPE(3))),
                           held(H5Tvlen_create(H5T_NATIVE_INT)),
                           H5T_STD_REF,
                           H5T_STD_REF_OBJ};
    const hsize_t sizes[] = {16, 32, 48, 16, 18, 8};
    hid_t space = held_space(1, SHAPE(5), NULL), list = held_chunked_list(1, SHAPE(5));
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        hid_t dataset = held(H5Dcreate_anon(at->file, types[i], space, list, H5P_DEFAULT));
        hid_t attribute = held(H5Acreate2(dataset, "a", types[i], space, H5P_DEFAULT, H5P_DEFAULT));
        hsize_t chunk_size;
        must(H5Dwrite(dataset, types[i], H5S_ALL, H5S_ALL, H5P_DEFAULT, nothing));
        must(H5Dget_chunk_info(dataset, H5S_ALL, 0, NULL, NULL, NULL, &chunk_size));
        assert_int_equal(chunk_size, 5 * sizes[i]);
        assert_int_equal(H5Dget_storage_size(dataset), 5 * sizes[i]);
        assert_int_equal(H5Aget_storage_size(attribute), 5 * sizes[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(regrown_rows_and_columns_read_as_fill),
        scratch_test(the_maximum_survives_and_binds),
        scratch_test(a_second_handle_sees_a_new_extent),
        scratch_test(only_a_chunked_dataset_changes_its_extent),
        scratch_test(null_scalar_and_empty_spaces_stay_apart),
        scratch_test(a_fill_value_is_converted_to_the_datasets_type),
        scratch_test(a_padded_compound_is_a_fill_value),
        scratch_test(a_string_of_any_length_is_a_fill_value),
        scratch_test(the_buffer_size_counts_the_selected_strings),
        scratch_test(space_is_allocated_by_the_first_write_even_of_fill),
        scratch_test(a_layout_that_does_not_fit_the_space_is_refused),
        scratch_test(filters_and_fill_that_cannot_work_are_refused),
        scratch_test(variable_length_elements_count_as_pointers_into_a_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
