#include "scenario.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT H5P_DEFAULT

static void make_target(const char *name, hid_t access, int value)
{
    hid_t file = must_id(H5Fcreate(name, H5F_ACC_TRUNC, DEFAULT, access));
    make_dataset(file, "g/data", value);
    must(H5Lcreate_soft("/g/data", file, "g/soft", DEFAULT, DEFAULT));
    must(H5Fclose(file));
}

static void external_link(hid_t group, const char *name, const char *file, const char *path)
{
    must(H5Lcreate_external(file, path, group, name, DEFAULT, DEFAULT));
}

static void work_through_link(scene *at, const char *target)
{
    make_target(target, at->access, 9);
    external_link(at->file, "out", target, "/g");
    must(H5Lcreate_soft("out/soft", at->file, "soft", DEFAULT, DEFAULT));
    note_result(read_dataset(at->file, "out/data"));
    note_result(read_dataset(at->file, "soft"));
    note_opened(H5Oopen(at->file, "out", DEFAULT));
    note_opened(H5Oopen_by_idx(at->file, "out", H5_INDEX_NAME, H5_ITER_INC, 0, DEFAULT));
    note_result(H5Lexists(at->file, "out/data", DEFAULT));
    note_result(H5Oexists_by_name(at->file, "out/missing", DEFAULT));

    char name[16] = "";
    hid_t space = must_id(H5Screate(H5S_SCALAR));
    make_dataset(at->file, "out/deep/er/new", 10);
    note_opened(H5Acreate_by_name(at->file, "out/data", "a", H5T_NATIVE_INT, space, DEFAULT,
                                  DEFAULT, DEFAULT));
    must(H5Sclose(space));
    note_result(H5Arename_by_name(at->file, "out/data", "a", "b", DEFAULT));
    note_result(H5Aget_name_by_idx(at->file, "out/data", H5_INDEX_NAME, H5_ITER_INC, 0, name,
                                   sizeof name, DEFAULT));
    note("%s", name);
    note_result(H5Lcreate_hard(at->file, "out/data", at->file, "out/hard", DEFAULT, DEFAULT));
    note_result(H5Lcreate_hard(at->file, "out/data", at->file, "hard", DEFAULT, DEFAULT));
    note_result(H5Lmove(at->file, "out/hard", at->file, "out/deep/moved", DEFAULT, DEFAULT));
    note_result(H5Ldelete(at->file, "out/soft", DEFAULT));
    note_result(H5Oset_comment_by_name(at->file, "out", "remark", DEFAULT));

    hid_t group = must_id(H5Gopen2(at->file, "out", DEFAULT));
    must(H5Fclose(at->file));
    note_result(read_dataset(group, "/g/deep/er/new"));
    must(H5Gclose(group));
    hid_t file = must_id(H5Fopen(target, H5F_ACC_RDONLY, at->access));
    note_tree(file);
    must(H5Fclose(file));
    must(H5Fclose(must_id(H5Fcreate(target, H5F_ACC_TRUNC, DEFAULT, at->access))));
}

AS_NATIVE(calls_go_through_a_link_to_a_file_of_the_same_kind)
{
    work_through_link(at, at->other_name);
}

AS_NATIVE(calls_go_through_a_link_to_an_ordinary_file)
{
    work_through_link(at, "plain.h5");
}

AS_NATIVE(links_that_lead_nowhere_or_in_circles_fail)
{
    make_target(at->other_name, at->access, 1);
    external_link(at->file, "no_file", "missing.h5", "/");
    external_link(at->file, "no_object", at->other_name, "/missing");
    external_link(at->file, "circle", at->name, "/circle");
    external_link(at->file, "itself", at->name, "/");
    static const char *const names[] = {"no_file", "no_object", "circle", "itself/itself"};
    for (size_t i = 0; i < 4; i++) {
        note("%s exists: %d", names[i], H5Lexists(at->file, names[i], DEFAULT));
        note_opened(H5Oopen(at->file, names[i], DEFAULT));
    }
}

static herr_t ask_for_writing(const char *parent_file, const char *parent_group, const char *file,
                              const char *path, unsigned *flags, hid_t access, void *answer)
{
    note("from %s to %s with %u", parent_group, path, *flags);
    *flags = H5F_ACC_RDWR;
    return *(herr_t *)answer;
}

AS_NATIVE(the_access_list_decides_how_the_file_is_opened)
{
    make_target(at->other_name, at->access, 1);
    make_group(at->file, "inner");
    external_link(at->file, "inner/out", at->other_name, "/g");
    reopen(at, H5F_ACC_RDONLY);
    hid_t list = must_id(H5Pcreate(H5P_GROUP_ACCESS));
    note_opened(H5Gcreate2(at->file, "inner/out/a", DEFAULT, DEFAULT, list));
    must(H5Pset_elink_acc_flags(list, H5F_ACC_RDWR));
    note_opened(H5Gcreate2(at->file, "inner/out/b", DEFAULT, DEFAULT, list));
    must(H5Pset_elink_acc_flags(list, H5F_ACC_DEFAULT));
    for (herr_t answer = -1; answer <= 0; answer++) {
        must(H5Pset_elink_cb(list, ask_for_writing, &answer));
        note_opened(H5Gcreate2(at->file, "inner/out/c", DEFAULT, DEFAULT, list));
    }
    must(H5Pclose(list));
}

static int read_with_prefix(hid_t file, const char *prefix)
{
    hid_t list = must_id(H5Pcreate(H5P_LINK_ACCESS));
    must(H5Pset_elink_prefix(list, prefix));
    hid_t group = must_id(H5Oopen(file, "relative", list));
    int value = read_dataset(group, "data");
    must(H5Oclose(group));
    must(H5Pclose(list));
    return value;
}

static void the_file_is_sought_by_prefix_then_beside_the_store_then_here(void **state)
{
    assert_int_equal(mkdir("home", 0777) | mkdir("listed", 0777) | mkdir("named", 0777), 0);
    make_target(local_name("t.zarr"), DEFAULT, 1);
    hid_t file = create_store(local_name("home/a.zarr"), NULL);
    external_link(file, "relative", local_name("t.zarr"), "/g");
    external_link(file, "absolute", local_name("/no/such/place/t.zarr"), "/g");
    assert_int_equal(read_dataset(file, "relative/data"), 1);

    make_target(local_name("home/t.zarr"), DEFAULT, 2);
    make_target(local_name("listed/t.zarr"), DEFAULT, 3);
    make_target(local_name("named/t.zarr"), DEFAULT, 4);
    assert_int_equal(read_dataset(file, "relative/data"), 2);
    assert_int_equal(read_dataset(file, "absolute/data"), 2);
    assert_int_equal(read_with_prefix(file, "listed"), 3);
    assert_int_equal(setenv("HDF5_EXT_PREFIX", "missing::named/", 1), 0);
    assert_int_equal(read_with_prefix(file, "listed"), 4);
    assert_int_equal(unsetenv("HDF5_EXT_PREFIX"), 0);
    must(H5Fclose(file));
}

static void a_damaged_target_is_not_reported_as_missing(void **state)
{
    make_target(local_name("t.zarr"), DEFAULT, 1);
    store_write_key(local_name("t.zarr"), "zarr.json", "{");
    hid_t file = create_store(local_name("a.zarr"), NULL);
    external_link(file, "damaged", local_name("t.zarr"), "/g");
    external_link(file, "missing", "m.zarr", "/g");
    must_fail(H5Oopen(file, "damaged", DEFAULT), "zarr.json");
    must_fail(H5Oopen(file, "missing", DEFAULT), "unable to find external file m.zarr");
    must(H5Fclose(file));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(calls_go_through_a_link_to_a_file_of_the_same_kind),
        scratch_test(calls_go_through_a_link_to_an_ordinary_file),
        scratch_test(links_that_lead_nowhere_or_in_circles_fail),
        scratch_test(the_access_list_decides_how_the_file_is_opened),
        disk_test(the_file_is_sought_by_prefix_then_beside_the_store_then_here),
        disk_test(a_damaged_target_is_not_reported_as_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
