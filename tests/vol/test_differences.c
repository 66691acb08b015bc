/* Where a store refuses a call, or answers it otherwise than a native file: docs/support.md. */
#include "scenario.h"

#include <stdlib.h>
#include <sys/stat.h>

#define DEFAULT H5P_DEFAULT

static void what_needs_hdf5s_address_space_is_refused(void **state)
{
    hid_t store = create_store(store_name("a.zarr"), NULL);
    haddr_t end;
    void *descriptor;
    if (!on_zips())
        must_fail(H5Fget_vfd_handle(store, DEFAULT, &descriptor), "no file driver handle");
    if (!on_zips())
        must_fail(H5Fget_eoa(store, &end), "no address space");
    must_fail(H5Fincrement_filesize(store, 512), "no address space");
    must(H5Fclose(store));
}

static void one_file_ends_where_its_addresses_do(void **state)
{
    hid_t store = create_store("a.zip", NULL);
    haddr_t end;
    struct stat file;
    make_dataset(store, "data", 1);
    must(H5Fflush(store, H5F_SCOPE_LOCAL));
    must(H5Fget_eoa(store, &end));
    assert_int_equal(stat("a.zip", &file), 0);
    assert_int_equal(end, file.st_size);
    must(H5Fclose(store));
}

static void the_image_of_a_store_is_a_native_file(void **state)
{
    hid_t store = create_store(store_name("a.zarr"), NULL);
    make_dataset(store, "g/data", 7);
    must(H5Lcreate_soft("g/data", store, "link", DEFAULT, DEFAULT));
    size_t size = (size_t)must_id(H5Fget_file_image(store, NULL, 0));
    void *image = malloc(size);
    must_fail(H5Fget_file_image(store, image, size - 1), "too small");
    assert_int_equal(H5Fget_file_image(store, image, size), size);
    must(H5Fclose(store));

    hid_t access = native_access();
    must(H5Pset_fapl_core(access, 4096, false) | H5Pset_file_image(access, image, size));
    hid_t file = must_id(H5Fopen("in memory", H5F_ACC_RDONLY, access));
    assert_int_equal(read_dataset(file, "link"), 7);
    must(H5Fclose(file) | H5Pclose(access));
    free(image);
}

static void what_needs_hdf5s_own_format_or_caches_is_refused(void **state)
{
    hid_t store = create_store(store_name("a.zarr"), NULL);
    unsigned counts[5][2];
    make_dataset(store, "data", 1);
    hid_t data = must_id(H5Dopen2(store, "data", DEFAULT));
    must_fail(
        H5Fget_page_buffering_stats(store, counts[0], counts[1], counts[2], counts[3], counts[4]),
        "no page buffer");
    must_fail(H5Fstart_mdc_logging(store), "no metadata cache log");
    must_fail(H5Odisable_mdc_flushes(data), "no metadata cache");
    must_fail(H5Fformat_convert(store), "no HDF5 format version");
    must_fail(H5Dformat_convert(data), "no HDF5 format version");
    close_with_objects(store);
}

static void the_capability_flags_leave_out_what_is_refused(void **state)
{
    static const uint64_t supported =
        H5VL_CAP_FLAG_HARD_LINKS | H5VL_CAP_FLAG_SOFT_LINKS | H5VL_CAP_FLAG_EXTERNAL_LINKS |
        H5VL_CAP_FLAG_OBJ_REF | H5VL_CAP_FLAG_REG_REF | H5VL_CAP_FLAG_ATTR_REF |
        H5VL_CAP_FLAG_STORED_DATATYPES | H5VL_CAP_FLAG_CREATION_ORDER | H5VL_CAP_FLAG_FILTERS |
        H5VL_CAP_FLAG_FILL_VALUES | H5VL_CAP_FLAG_FLUSH_REFRESH | H5VL_CAP_FLAG_MOUNT |
        H5VL_CAP_FLAG_UD_LINKS;
    uint64_t claimed;
    must(H5Pget_vol_cap_flags(held(H5Pcreate(H5P_FILE_ACCESS)), &claimed));
    assert_int_equal(claimed & supported, supported);
    assert_false(claimed & (H5VL_CAP_FLAG_NATIVE_FILES | H5VL_CAP_FLAG_ASYNC));
    release_held();
}

static void headers_heaps_and_free_lists_take_no_space(void **state)
{
    hid_t store = create_store(store_name("a.zarr"), NULL);
    H5O_native_info_t object = {.hdr.nmesgs = 1, .hdr.space.total = 1};
    H5F_info2_t file = {.super.super_size = 1};
    make_dataset(store, "gone", 1);
    must(H5Ldelete(store, "gone", DEFAULT));
    must(H5Oget_native_info(store, &object, H5O_NATIVE_INFO_ALL));
    must(H5Fget_info2(store, &file));
    assert_true(object.hdr.nmesgs == 0 && object.hdr.space.total == 0 &&
                file.super.super_size == 0);
    assert_int_equal(H5Fget_freespace(store), 0);
    must(H5Fclose(store));
}

static void the_file_size_is_the_sum_of_the_keys(void **state)
{
    static const char *const keys[] = {"zarr.json", "data/zarr.json", "data/c"};
    const char *name = store_name("a.zarr");
    hid_t store = create_store(name, NULL);
    make_dataset(store, "data", 1);
    must(H5Fflush(store, H5F_SCOPE_LOCAL));
    hsize_t found, sum = 0;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t size;
        free(store_read_key(name, keys[i], &size));
        sum += size;
    }
    must(H5Fget_filesize(store, &found));
    assert_int_equal(found, sum);
    must(H5Fclose(store));
}

AS_NATIVE(bounds_alignment_and_locking_read_back)
{
    must(H5Pset_alignment(at->access, 100, 4096));
    must(H5Pset_file_locking(at->access, false, true));
    reopen(at, H5F_ACC_RDWR);
    must(H5Fset_libver_bounds(at->file, H5F_LIBVER_V18, H5F_LIBVER_V112));
    hid_t kept = must_id(H5Fget_access_plist(at->file));
    H5F_libver_t low, high;
    hsize_t threshold, alignment;
    hbool_t locks, ignores;
    must(H5Pget_libver_bounds(kept, &low, &high));
    must(H5Pget_alignment(kept, &threshold, &alignment));
    must(H5Pget_file_locking(kept, &locks, &ignores));
    note("%d to %d, %d from %d, %d", low, high, (int)alignment, (int)threshold, locks);
    must(H5Pclose(kept));
}

static void opens_with_different_lock_settings_do_not_clash(void **state)
{
    hid_t first = create_store(store_name("a.zarr"), NULL), access = H5Pcreate(H5P_FILE_ACCESS);
    make_dataset(first, "data", 5);
    must(H5Pset_file_locking(access, false, false));
    hid_t second = must_id(H5Fopen(store_name("a.zarr"), H5F_ACC_RDONLY, access));
    assert_int_equal(read_dataset(second, "data"), 5);
    must(H5Fclose(second) | H5Fclose(first) | H5Pclose(access));
}

static void starting_swmr_writing_flushes(void **state)
{
    hid_t store = create_store(store_name("a.zarr"), NULL);
    make_group(store, "waiting");
    assert_false(store_has_key(store_name("a.zarr"), "waiting/zarr.json"));
    must(H5Fstart_swmr_write(store));
    assert_true(store_has_key(store_name("a.zarr"), "waiting/zarr.json"));
    must(H5Fclose(store));
}

static void an_empty_directory_does_not_open_and_becomes_a_store(void **state)
{
    assert_int_equal(mkdir("empty", 0777), 0);
    must_fail(H5Fopen("empty", H5F_ACC_RDWR, DEFAULT), "Zarr");
    must(H5Fclose(create_store("empty", NULL)));
}

static void a_link_in_an_ordinary_file_does_not_lead_to_a_store(void **state)
{
    hid_t store = create_store(local_name("a.zarr"), NULL);
    make_dataset(store, "data", 1);
    must(H5Fclose(store) | H5Fclose(create_native("plain.h5")));
    hid_t plain = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, DEFAULT));
    must(H5Lcreate_external(local_name("a.zarr"), "/data", plain, "far", DEFAULT, DEFAULT));
    must_fail(H5Dopen2(plain, "far", DEFAULT), "external file");
    must(H5Fclose(plain));
}

/* A store that is one file answers these as a native file does. */
#define many_files_test(test) scratch_test_if(!on_zips(), test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(what_needs_hdf5s_address_space_is_refused),
        directory_test(one_file_ends_where_its_addresses_do),
        scratch_test(the_image_of_a_store_is_a_native_file),
        scratch_test(what_needs_hdf5s_own_format_or_caches_is_refused),
        scratch_test(the_capability_flags_leave_out_what_is_refused),
        scratch_test(headers_heaps_and_free_lists_take_no_space),
        many_files_test(the_file_size_is_the_sum_of_the_keys),
        scratch_test(bounds_alignment_and_locking_read_back),
        many_files_test(opens_with_different_lock_settings_do_not_clash),
        scratch_test(starting_swmr_writing_flushes),
        directory_test(an_empty_directory_does_not_open_and_becomes_a_store),
        disk_test(a_link_in_an_ordinary_file_does_not_lead_to_a_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
