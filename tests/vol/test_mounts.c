/* Files that are mounted on a store's groups. */
#include "scenario.h"

#define DEFAULT H5P_DEFAULT

static hid_t make_child(const scene *at)
{
    hid_t child = must_id(H5Fcreate(at->other_name, H5F_ACC_TRUNC, DEFAULT, at->access));
    make_dataset(child, "inner/value", 2);
    make_dataset(at->file, "here/hidden", 1);
    make_dataset(at->file, "top", 3);
    return child;
}

static herr_t note_link(hid_t group, const char *name, const H5L_info2_t *info, void *context)
{
    note("link %s of class %d", name, info->type);
    return 0;
}

static herr_t note_object(hid_t start, const char *name, const H5O_info2_t *info, void *context)
{
    note("object %s of type %d, at home: %d", name, info->type,
         info->fileno == *(unsigned long *)context);
    return 0;
}

static void note_visits(hid_t file)
{
    unsigned long number;
    must(H5Fget_fileno(file, &number));
    must(H5Lvisit2(file, H5_INDEX_NAME, H5_ITER_INC, note_link, NULL));
    must(H5Ovisit3(file, H5_INDEX_NAME, H5_ITER_INC, note_object, &number, H5O_INFO_BASIC));
}

AS_NATIVE(a_mount_covers_a_group_until_it_is_unmounted)
{
    hid_t child = held(make_child(at)), point = held(H5Gopen2(at->file, "here", DEFAULT));
    hid_t hidden = held(H5Dopen2(point, "hidden", DEFAULT));
    H5G_info_t info;
    must(H5Lcreate_soft("/top", child, "up", DEFAULT, DEFAULT));
    must(H5Lcreate_soft("here/inner", at->file, "down", DEFAULT, DEFAULT));
    must(H5Fmount(at->file, "here", child, DEFAULT));
    assert_int_equal(read_dataset(at->file, "here/inner/value"), 2);
    note_result(read_dataset(at->file, "here/hidden"));
    note_result(read_dataset(point, "hidden"));
    note_result(read_dataset(at->file, "here/up"));
    note_result(read_dataset(at->file, "down/value"));
    note_result(read_dataset(child, "/top"));
    note_result(read_dataset(child, "top"));
    note_opened(H5Gopen2(at->file, "here", DEFAULT));
    must(H5Gget_info(point, &info));
    note("%d links, mounted: %d", (int)info.nlinks, info.mounted);
    note_visits(at->file);
    note_name(point);
    note_name(hidden);

    hid_t inner = held(H5Gopen2(at->file, "here/inner", DEFAULT));
    note_name(inner);
    make_dataset(at->file, "here/new", 4);
    note_result(H5Lcreate_hard(at->file, "top", at->file, "here/alias", DEFAULT, DEFAULT));
    note_result(H5Lmove(at->file, "here/new", at->file, "out", DEFAULT, DEFAULT));
    must(H5Fflush(child, H5F_SCOPE_GLOBAL));
    must(H5Lmove(at->file, "here", at->file, "there", DEFAULT, DEFAULT));
    note_name(inner);
    must(H5Funmount(at->file, "there"));
    note_name(inner);
    assert_int_equal(read_dataset(child, "new"), 4);
    assert_int_equal(read_dataset(at->file, "there/hidden"), 1);
}

AS_NATIVE(bad_mounts_are_refused)
{
    hid_t child = held(make_child(at)), point = held(H5Gopen2(at->file, "here", DEFAULT));
    hid_t second = held(H5Freopen(child));
    note_result(H5Fmount(at->file, "absent", child, DEFAULT));
    note_result(H5Fmount(at->file, "top", child, DEFAULT));
    note_result(H5Fmount(at->file, "here", at->file, DEFAULT));
    note_result(H5Funmount(at->file, "here"));
    must(H5Fmount(at->file, "here", child, DEFAULT));
    note_result(H5Fmount(at->file, "/", child, DEFAULT));
    note_result(H5Fmount(point, ".", second, DEFAULT));
    note_result(H5Fmount(at->file, "here/inner", at->file, DEFAULT));
    must(H5Ldelete(at->file, "here", DEFAULT));
    note_result(H5Funmount(at->file, "here"));
    must(H5Funmount(point, "."));
}

AS_NATIVE(mounted_files_stay_open_with_their_last_object)
{
    hid_t child = make_child(at);
    must(H5Fmount(at->file, "here", child, DEFAULT));
    must(H5Fclose(child));
    hid_t inner = must_id(H5Gopen2(at->file, "here/inner", DEFAULT));
    must(H5Fclose(at->file));
    make_dataset(inner, "/late", 5);
    make_dataset(inner, "late", 6);
    must(H5Gclose(inner));
    note_result(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL));

    at->file = must_id(H5Fopen(at->name, H5F_ACC_RDONLY, at->access));
    child = must_id(H5Fopen(at->other_name, H5F_ACC_RDONLY, at->access));
    assert_int_equal(read_dataset(at->file, "here/hidden"), 1);
    assert_int_equal(read_dataset(at->file, "late"), 5);
    assert_int_equal(read_dataset(child, "inner/late"), 6);
    must(H5Fclose(child));
    /* An open file could not be truncated. */
    must(H5Fclose(must_id(H5Fcreate(at->other_name, H5F_ACC_TRUNC, DEFAULT, at->access))));
}

/* A file that closes makes HDF5 look at every dataset's ID, that of the closing one included. */
AS_NATIVE(a_dataset_may_be_the_last_to_close)
{
    must(H5Fclose(H5Fcreate("plain.h5", H5F_ACC_TRUNC, DEFAULT, held(native_access()))));
    hid_t child = make_child(at), plain = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, at->access));
    make_group(child, "there");
    must(H5Fmount(at->file, "here", child, DEFAULT));
    must(H5Fmount(at->file, "here/there", plain, DEFAULT));
    hid_t data = must_id(H5Dopen2(at->file, "here/inner/value", DEFAULT));
    must(H5Fclose(plain) | H5Fclose(child) | H5Fclose(at->file));
    must(H5Dwrite(data, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, DEFAULT, &(int){9}));
    must(H5Dclose(data));
    at->file = must_id(H5Fopen(at->other_name, H5F_ACC_RDONLY, at->access));
    assert_int_equal(read_dataset(at->file, "inner/value"), 9);
}

static void stores_and_ordinary_files_mount_in_a_chain(void **state)
{
    hid_t top = create_store(store_name("a.zarr"), NULL);
    hid_t middle = create_store(store_name("b.zarr"), NULL);
    must(H5Fclose(create_native("plain.h5")));
    hid_t plain = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, DEFAULT));
    make_group(top, "b");
    make_group(middle, "c");
    make_dataset(plain, "g/value", 7);
    must_fail(H5Fmount(plain, "g", top, DEFAULT), "cannot be mounted on an ordinary");
    must(H5Fmount(top, "b", middle, DEFAULT) | H5Fmount(top, "b/c", plain, DEFAULT));
    assert_int_equal(read_dataset(top, "b/c/g/value"), 7);
    must(H5Funmount(top, "b/c"));
    assert_int_equal(read_dataset(top, "b/c/g/value"), -1);

    must(H5Fmount(top, "b/c", plain, DEFAULT) | H5Fclose(plain) | H5Fclose(middle));
    make_dataset(top, "b/c/new", 8);
    must(H5Fflush(top, H5F_SCOPE_GLOBAL) | H5Fclose(top));
    plain = open_native("plain.h5", H5F_ACC_RDONLY);
    assert_int_equal(read_dataset(plain, "new"), 8);
    must(H5Fclose(plain) | H5Fclose(create_store(store_name("b.zarr"), NULL)));
}

AS_NATIVE(a_visit_enters_an_ordinary_file)
{
    must(H5Fclose(H5Fcreate("plain.h5", H5F_ACC_TRUNC, DEFAULT, held(native_access()))));
    hid_t plain = held(H5Fopen("plain.h5", H5F_ACC_RDWR, at->access));
    make_dataset(plain, "g/value", 7);
    make_group(at->file, "a/here");
    make_group(at->file, "z");
    must(H5Fmount(at->file, "a/here", plain, DEFAULT));
    note_visits(at->file);
    must(H5Funmount(at->file, "a/here"));
}

static void what_is_mounted_when_hdf5_closes_is_stored(void **state)
{
    hid_t top = create_store(store_name("a.zarr"), NULL);
    hid_t child = create_store(store_name("b.zarr"), NULL);
    make_group(top, "b");
    must(H5Fmount(top, "b", child, DEFAULT) | H5Fclose(child));
    must(H5Gcreate2(top, "b/left_open", DEFAULT, DEFAULT, DEFAULT));
    restart_library(true);
    child = open_store(store_name("b.zarr"), H5F_ACC_RDONLY, NULL);
    assert_int_equal(H5Lexists(child, "left_open", DEFAULT), 1);
    must(H5Fclose(child));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_mount_covers_a_group_until_it_is_unmounted),
        scratch_test(bad_mounts_are_refused),
        scratch_test(mounted_files_stay_open_with_their_last_object),
        scratch_test(a_dataset_may_be_the_last_to_close),
        scratch_test(stores_and_ordinary_files_mount_in_a_chain),
        scratch_test(a_visit_enters_an_ordinary_file),
        scratch_test(what_is_mounted_when_hdf5_closes_is_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
