#include "scenario.h"

#include <string.h>

enum {
    ORDERED = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED
};

#define assert_pair(getter, list, first, second)                                                   \
    do {                                                                                           \
        unsigned pair[2];                                                                          \
        must(getter(list, &pair[0], &pair[1]));                                                    \
        assert_memory_equal(pair, ((unsigned[]){first, second}), sizeof pair);                     \
    } while (0)

static hid_t object_list(hid_t list_class)
{
    hid_t list = held(H5Pcreate(list_class));
    must(H5Pset_attr_creation_order(list, ORDERED));
    must(H5Pset_attr_phase_change(list, 3, 2));
    must(H5Pset_obj_track_times(list, false));
    return list;
}

static void assert_object_list(hid_t list)
{
    unsigned order;
    hbool_t tracks_times;
    must(H5Pget_attr_creation_order(list, &order));
    must(H5Pget_obj_track_times(list, &tracks_times));
    assert_int_equal(order, ORDERED);
    assert_false(tracks_times);
    assert_pair(H5Pget_attr_phase_change, list, 3, 2);
}

static hid_t group_list(hid_t list_class)
{
    hid_t list = object_list(list_class);
    must(H5Pset_link_creation_order(list, H5P_CRT_ORDER_TRACKED));
    must(H5Pset_link_phase_change(list, 20, 10));
    must(H5Pset_est_link_info(list, 11, 12));
    return list;
}

static void assert_group_list(hid_t list)
{
    unsigned order;
    assert_object_list(list);
    must(H5Pget_link_creation_order(list, &order));
    assert_int_equal(order, H5P_CRT_ORDER_TRACKED);
    assert_pair(H5Pget_link_phase_change, list, 20, 10);
    assert_pair(H5Pget_est_link_info, list, 11, 12);
}

AS_NATIVE(the_lists_of_groups_and_types_read_back)
{
    must(H5Gcreate2(at->file, "g", H5P_DEFAULT, group_list(H5P_GROUP_CREATE), H5P_DEFAULT));
    must(H5Tcommit2(at->file, "t", held(H5Tcopy(H5T_NATIVE_INT)), H5P_DEFAULT,
                    object_list(H5P_DATATYPE_CREATE), H5P_DEFAULT));
    close_objects_and_reopen(at);
    assert_group_list(held(H5Gget_create_plist(H5Gopen2(at->file, "g", H5P_DEFAULT))));
    assert_object_list(held(H5Tget_create_plist(H5Topen2(at->file, "t", H5P_DEFAULT))));
}

static void a_files_list_reads_back(void **state)
{
    hid_t list = group_list(H5P_FILE_CREATE);
    must(H5Pset_sizes(list, 4, 2));
    must(H5Pset_sym_k(list, 7, 9));
    must(H5Pset_file_space_strategy(list, H5F_FSPACE_STRATEGY_PAGE, true, 5));
    must(H5Pset_shared_mesg_nindexes(list, 2));
    must(H5Pset_shared_mesg_index(list, 1, H5O_SHMESG_ATTR_FLAG, 40));
    must(H5Fclose(must_id(H5Fcreate(store_name("a.zarr"), H5F_ACC_EXCL, list, H5P_DEFAULT))));
    assert_is_store(store_name("a.zarr"));

    hid_t file = open_store(store_name("a.zarr"), H5F_ACC_RDONLY, NULL);
    hid_t found = held(H5Fget_create_plist(file));
    assert_int_equal(H5Pequal(found, list), 1);
    assert_group_list(held(H5Gget_create_plist(H5Gopen2(file, "/", H5P_DEFAULT))));
    close_with_objects(file);
    release_held();
}

AS_NATIVE(the_size_of_a_user_block_reads_back)
{
    hid_t list = held(H5Pcreate(H5P_FILE_CREATE));
    hsize_t size;
    must(H5Pset_userblock(list, 2048));
    for (int run = 0; run < 3; run++) {
        hid_t file = must_id(run == 0 ? H5Fcreate(at->other_name, H5F_ACC_TRUNC, list, at->access)
                                      : H5Fopen(at->other_name, H5F_ACC_RDWR, at->access));
        make_group(file, (const char *[]){"a", "b", "c"}[run]);
        must(H5Pget_userblock(held(H5Fget_create_plist(file)), &size) | H5Fclose(file));
        assert_int_equal(size, 2048);
    }
    hid_t truncated = held(H5Fcreate(at->other_name, H5F_ACC_TRUNC, H5P_DEFAULT, at->access));
    must(H5Pget_userblock(held(H5Fget_create_plist(truncated)), &size));
    assert_int_equal(size, 0);
}

static hid_t list_after_reopening(scene *at, hid_t type, hid_t list)
{
    must(try_dataset(at->file, "d", type, held_space(2, SHAPE(64, 64), NULL), list));
    close_objects_and_reopen(at);
    hid_t found = held(H5Dget_create_plist(must_id(H5Dopen2(at->file, "d", H5P_DEFAULT))));
    must(H5Ldelete(at->file, "d", H5P_DEFAULT));
    return found;
}

AS_NATIVE(a_datasets_list_reads_back_whatever_chunks_are_stored)
{
    hid_t list = object_list(H5P_DATASET_CREATE);
    must(H5Pset_chunk(list, 2, SHAPE(1, 3)));
    must(H5Pset_alloc_time(list, H5D_ALLOC_TIME_LATE));
    must(H5Pset_fill_time(list, H5D_FILL_TIME_NEVER));
    must(H5Pset_fill_value(list, H5T_NATIVE_INT, NULL));
    hid_t found = list_after_reopening(at, H5T_NATIVE_INT, list);

    hsize_t chunk[2];
    H5D_alloc_time_t allocation;
    H5D_fill_time_t filling;
    H5D_fill_value_t fill;
    assert_object_list(found);
    assert_int_equal(H5Pget_chunk(found, 2, chunk), 2);
    assert_memory_equal(chunk, SHAPE(1, 3), sizeof chunk);
    must(H5Pget_alloc_time(found, &allocation));
    must(H5Pget_fill_time(found, &filling));
    must(H5Pfill_value_defined(found, &fill));
    assert_int_equal(allocation, H5D_ALLOC_TIME_LATE);
    assert_int_equal(filling, H5D_FILL_TIME_NEVER);
    assert_int_equal(fill, H5D_FILL_VALUE_UNDEFINED);
}

AS_NATIVE(contiguous_and_compact_layouts_read_back)
{
    hid_t list = held(H5Pcreate(H5P_DATASET_CREATE));
    assert_int_equal(H5Pget_layout(list_after_reopening(at, H5T_STD_I8LE, list)), H5D_CONTIGUOUS);
    must(H5Pset_layout(list, H5D_COMPACT));
    assert_int_equal(H5Pget_layout(list_after_reopening(at, H5T_STD_I8LE, list)), H5D_COMPACT);
}

typedef struct pipeline {
    struct {
        H5Z_filter_t id;
        unsigned flags;
        size_t count;
        unsigned values[32];
    } filters[4];
} pipeline;

static void read_pipeline(hid_t list, pipeline *found)
{
    memset(found, 0, sizeof *found);
    for (unsigned i = 0; i < must_id(H5Pget_nfilters(list)); i++) {
        found->filters[i].count = 32;
        found->filters[i].id =
            H5Pget_filter2(list, i, &found->filters[i].flags, &found->filters[i].count,
                           found->filters[i].values, 0, NULL, NULL);
    }
}

AS_NATIVE(filters_read_back_with_the_parameters_that_hdf5_works_out)
{
    hid_t lists[6];
    for (size_t i = 0; i < 6; i++)
        lists[i] = held_chunked_list(2, SHAPE(32, 32));
    must(H5Pset_shuffle(lists[0]));
    must(H5Pset_deflate(lists[0], 7));
    must(H5Pset_fletcher32(lists[0]));
    must(H5Pset_scaleoffset(lists[1], H5Z_SO_FLOAT_DSCALE, 2));
    must(H5Pset_nbit(lists[2]));
    must(H5Pset_filter(lists[3], 399, H5Z_FLAG_OPTIONAL, 2, (unsigned[]){1, 4000000000}));
    must(H5Pset_filter(lists[4], 32015, H5Z_FLAG_MANDATORY, 1, (unsigned[]){(unsigned)-3}));
    must(H5Pset_filter(lists[5], 32001, 0, 7, (unsigned[]){0, 0, 0, 0, 4, 2, 1}));

    /* The connector's filters arrive with the first store. */
    must(H5Fclose(create_store(store_name("first.zarr"), NULL)));
    for (size_t i = 0; i < 6; i++) {
        pipeline found;
        read_pipeline(list_after_reopening(at, H5T_IEEE_F32LE, lists[i]), &found);
        assert_true(found.filters[0].id > 0);
        note_bytes(&found, sizeof found);
    }
}

static void a_lossy_filter_loses_nothing_in_a_store(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL), list = held_chunked_list(1, SHAPE(2));
    must(H5Pset_scaleoffset(list, H5Z_SO_FLOAT_DSCALE, 1));
    hid_t dataset = try_dataset(file, "d", H5T_IEEE_F64LE, held_space(1, SHAPE(2), NULL), list);
    double values[] = {1.23456, 7.65432}, found[2];
    must(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    close_with_objects(file);

    file = open_store(store_name("a.zarr"), H5F_ACC_RDONLY, NULL);
    dataset = H5Dopen2(file, "d", H5P_DEFAULT);
    must(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, found));
    assert_memory_equal(found, values, sizeof found);
    close_with_objects(file);
    release_held();
}

AS_NATIVE(an_access_list_reads_back)
{
    hid_t access = held(H5Pcreate(H5P_DATASET_ACCESS));
    must(H5Pset_chunk_cache(access, 101, 12345, 0.5));
    hid_t dataset = H5Dcreate2(at->file, "d", H5T_NATIVE_INT, held_space(1, SHAPE(4), NULL),
                               H5P_DEFAULT, held_chunked_list(1, SHAPE(2)), access);
    size_t slots, bytes;
    double weight;
    must(H5Pget_chunk_cache(held(H5Dget_access_plist(dataset)), &slots, &bytes, &weight));
    assert_true(slots == 101 && bytes == 12345 && weight == 0.5);
}

AS_NATIVE(a_dataset_shows_its_files_chunk_cache)
{
    must(try_dataset(at->file, "d", H5T_NATIVE_INT, held_space(1, SHAPE(4), NULL),
                     held_chunked_list(1, SHAPE(2))));
    close_with_objects(at->file);
    hid_t access = held(H5Pcreate(H5P_FILE_ACCESS));
    must(H5Pset_cache(access, 0, 103, 54321, 0.25));
    at->file = must_id(H5Fopen(at->name, H5F_ACC_RDONLY, access));
    size_t slots, bytes;
    double weight;
    hid_t found = held(H5Dget_access_plist(H5Dopen2(at->file, "d", H5P_DEFAULT)));
    must(H5Pget_chunk_cache(found, &slots, &bytes, &weight));
    assert_true(slots == 103 && bytes == 54321 && weight == 0.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_lists_of_groups_and_types_read_back),
        scratch_test(a_files_list_reads_back),
        scratch_test(the_size_of_a_user_block_reads_back),
        scratch_test(a_datasets_list_reads_back_whatever_chunks_are_stored),
        scratch_test(contiguous_and_compact_layouts_read_back),
        scratch_test(filters_read_back_with_the_parameters_that_hdf5_works_out),
        scratch_test(a_lossy_filter_loses_nothing_in_a_store),
        scratch_test(an_access_list_reads_back),
        scratch_test(a_dataset_shows_its_files_chunk_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
