/* What h5py cannot ask of H5Ocopy. The rest is in tests/interop/hdf5/test_copy.py. */
#include "scenario.h"

#include <stdio.h>
#include <unistd.h>

typedef struct file_pair {
    hid_t from;
    hid_t to;
} file_pair;

/* Through the connector, so that a copy may cross. */
static hid_t create_either(const char *stem, bool is_store)
{
    char name[32];
    (void)snprintf(name, sizeof name, "%s.%s", stem, is_store ? "zarr" : "h5");
    if (is_store)
        return create_store(store_name(name), NULL);
    must(H5Fclose(create_native(name)));
    return must_id(H5Fopen(name, H5F_ACC_RDWR, H5P_DEFAULT));
}

/* From 0, which is native HDF5's own copy. */
static void in_each_direction(int first, void (*test)(file_pair files))
{
    for (int kinds = first; kinds < 4; kinds++) {
        file_pair files = {create_either("from", kinds & 1), create_either("to", kinds & 2)};
        test(files);
        release_held();
        close_with_objects(files.from);
        close_with_objects(files.to);
    }
}

static herr_t copy_with(file_pair files, const char *name, const char *new_name, unsigned flags)
{
    hid_t list = held(H5Pcreate(H5P_OBJECT_COPY));
    must(H5Pset_copy_object(list, flags));
    return H5Ocopy(files.from, name, files.to, new_name, list, H5P_DEFAULT);
}

static H5O_info2_t info_of(hid_t object)
{
    H5O_info2_t info;
    must(H5Oget_info3(object, &info, H5O_INFO_BASIC));
    return info;
}

static bool are_one_object(hid_t a, hid_t b)
{
    H5O_info2_t first = info_of(a), second = info_of(b);
    int order;
    must(H5Otoken_cmp(a, &first.token, &second.token, &order));
    return first.fileno == second.fileno && order == 0;
}

static hid_t open_held(hid_t file, const char *name)
{
    return held(H5Oopen(file, name, H5P_DEFAULT));
}

static void commit_with_note(hid_t file, const char *name, int note)
{
    hid_t type = held(H5Tcopy(H5T_STD_I16BE));
    must(H5Tcommit2(file, name, type, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hid_t attribute = held(H5Acreate2(type, "note", H5T_NATIVE_INT, held(H5Screate(H5S_SCALAR)),
                                      H5P_DEFAULT, H5P_DEFAULT));
    must(H5Awrite(attribute, H5T_NATIVE_INT, &note));
}

static void check_merging(file_pair files)
{
    commit_with_note(files.from, "type", 1);
    must(H5Tcommit2(files.to, "different", held(H5Tcopy(H5T_STD_I16LE)), H5P_DEFAULT, H5P_DEFAULT,
                    H5P_DEFAULT));
    commit_with_note(files.to, "equal", 2);
    held(try_dataset(files.from, "d", open_held(files.from, "type"), held(H5Screate(H5S_SCALAR)),
                     H5P_DEFAULT));
    must(copy_with(files, "d", "merged", H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG));
    must(copy_with(files, "d", "apart", 0));

    hid_t equal = open_held(files.to, "equal");
    assert_true(are_one_object(held(H5Dget_type(open_held(files.to, "merged"))), equal));
    hid_t own = held(H5Dget_type(open_held(files.to, "apart")));
    assert_false(are_one_object(own, equal));
    assert_int_equal(H5Aexists(own, "note"), 1);
}

static void merging_shares_an_equal_committed_type(void **state)
{
    in_each_direction(0, check_merging);
}

static void write_references(hid_t file)
{
    hid_t group = held(H5Gcreate2(file, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hid_t space = held_space(1, SHAPE(5), NULL);
    hid_t inside = held(try_dataset(group, "inside", H5T_NATIVE_INT, space, H5P_DEFAULT));
    hid_t outside = held(try_dataset(file, "outside", H5T_NATIVE_INT, space, H5P_DEFAULT));
    write_ints(outside, SHAPE(0), SHAPE(5), (const int[]){1, 2, 3, 4, 5});
    held(H5Acreate2(inside, "unit", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT));
    hid_t holder = held(try_dataset(group, "holder", H5T_STD_REF, space, H5P_DEFAULT));

    H5R_ref_t references[5] = {0};
    must(H5Sselect_elements(space, H5S_SELECT_SET, 2, SHAPE(3, 1)));
    must(H5Rcreate_object(group, "inside", H5P_DEFAULT, &references[0]));
    must(H5Rcreate_region(group, "inside", space, H5P_DEFAULT, &references[1]));
    must(H5Rcreate_attr(group, "inside", "unit", H5P_DEFAULT, &references[2]));
    must(H5Rcreate_object(file, "outside", H5P_DEFAULT, &references[3]));
    must(H5Dwrite(holder, H5T_STD_REF, H5S_ALL, H5S_ALL, H5P_DEFAULT, references));
    for (size_t i = 0; i < 4; i++)
        must(H5Rdestroy(&references[i]));
}

static void check_references(file_pair files, const char *name, unsigned flags)
{
    static const H5R_ref_t null_reference;
    must(copy_with(files, "g", name, flags));
    hid_t group = open_held(files.to, name), inside = open_held(group, "inside");
    H5R_ref_t found[5];
    must(H5Dread(open_held(group, "holder"), H5T_STD_REF, H5S_ALL, H5S_ALL, H5P_DEFAULT, found));
    for (size_t i = 0; i < 3; i++)
        assert_true(
            are_one_object(held(H5Ropen_object(&found[i], H5P_DEFAULT, H5P_DEFAULT)), inside));

    hsize_t points[2];
    hid_t region = held(H5Ropen_region(&found[1], H5P_DEFAULT, H5P_DEFAULT));
    must(H5Sget_select_elem_pointlist(region, 0, 2, points));
    assert_memory_equal(points, SHAPE(3, 1), sizeof points);
    held(H5Ropen_attr(&found[2], H5P_DEFAULT, H5P_DEFAULT));
    if (flags) {
        hid_t target = held(H5Ropen_object(&found[3], H5P_DEFAULT, H5P_DEFAULT));
        assert_int_equal(info_of(target).fileno, info_of(inside).fileno);
        assert_ints(target, (const int[]){1, 2, 3, 4, 5}, 5);
    }
    for (size_t i = flags ? 4 : 3; i < 5; i++)
        assert_memory_equal(&found[i], &null_reference, sizeof null_reference);
    must(H5Treclaim(H5T_STD_REF, held_space(1, SHAPE(5), NULL), H5P_DEFAULT, found));
}

static void check_new_references(file_pair files)
{
    write_references(files.from);
    check_references(files, "plain", 0);
    check_references(files, "expanded", H5O_COPY_EXPAND_REFERENCE_FLAG);
}

static void region_and_attribute_references_lead_to_the_copies(void **state)
{
    in_each_direction(1, check_new_references);
}

static void check_failures(file_pair files)
{
    held(H5Gcreate2(files.from, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hid_t taken = held(H5Gcreate2(files.to, "taken", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    must_fail(copy_with(files, "g", "taken", 0), "already exists");
    must_fail(copy_with(files, "absent", "new", 0), "absent");
    must_fail(copy_with(files, "g", "no/parent", 0), "");
    assert_true(are_one_object(open_held(files.to, "taken"), taken));
    H5G_info_t root;
    must(H5Gget_info(files.to, &root));
    assert_int_equal(root.nlinks, 1);
}

static void a_copy_that_cannot_start_changes_nothing(void **state)
{
    in_each_direction(0, check_failures);
}

static void check_ids(file_pair files)
{
    write_references(files.from);
    commit_with_note(files.from, "g/type", 1);
    release_held();
    must(copy_with(files, "/", "all", H5O_COPY_ALL & ~H5O_COPY_SHALLOW_HIERARCHY_FLAG));
    assert_int_equal(H5Lexists(files.to, "all/g/type", H5P_DEFAULT), 1);
    assert_int_equal(H5Fget_obj_count(files.from, H5F_OBJ_ALL), 1);
    assert_int_equal(H5Fget_obj_count(files.to, H5F_OBJ_ALL), 1);
    assert_int_equal(H5Iget_ref(files.from), 1);
    assert_int_equal(H5Iget_ref(files.to), 1);
}

static void a_copy_leaves_no_id_open(void **state)
{
    in_each_direction(1, check_ids);
}

/* A link to itself is a file that can be neither read nor called missing. */
static void a_target_that_cannot_be_read_is_not_taken_for_one_that_is_gone(void **state)
{
    hid_t file = create_store("from.zarr", NULL), scalar = held(H5Screate(H5S_SCALAR));
    hobj_ref_t reference;
    must(H5Gcreate2(file, "target", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    must(H5Gcreate2(file, "links", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    must(H5Lcreate_soft("/target", file, "links/soft", H5P_DEFAULT, H5P_DEFAULT));
    must(H5Rcreate(&reference, file, "target", H5R_OBJECT, H5I_INVALID_HID));
    hid_t sequences = held(H5Tvlen_create(H5T_STD_REF_OBJ));
    must(H5Dwrite(try_dataset(file, "holder", sequences, scalar, H5P_DEFAULT), sequences, H5S_ALL,
                  H5S_ALL, H5P_DEFAULT, &(hvl_t){1, &reference}));
    close_with_objects(file);
    assert_int_equal(unlink("from.zarr/target/zarr.json"), 0);
    assert_int_equal(symlink("zarr.json", "from.zarr/target/zarr.json"), 0);

    file_pair files = {open_store("from.zarr", H5F_ACC_RDONLY, NULL),
                       create_store("to.zarr", NULL)};
    must_fail(copy_with(files, "holder", "a", H5O_COPY_EXPAND_REFERENCE_FLAG), "target/zarr.json");
    must_fail(copy_with(files, "links", "b", H5O_COPY_EXPAND_SOFT_LINK_FLAG), "target/zarr.json");
    release_held();
    must(H5Fclose(files.from) | H5Fclose(files.to));
}

static H5O_mcdt_search_ret_t forbid_searching(void *calls)
{
    ++*(int *)calls;
    return H5O_MCDT_SEARCH_STOP;
}

static void check_suggestions(file_pair files)
{
    int calls = 0;
    commit_with_note(files.from, "type", 1);
    commit_with_note(files.to, "equal", 2);
    hid_t list = held(H5Pcreate(H5P_OBJECT_COPY));
    must(H5Pset_copy_object(list, H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG));
    must(H5Padd_merge_committed_dtype_path(list, "/elsewhere"));
    must(H5Pset_mcdt_search_cb(list, forbid_searching, &calls));
    must(H5Ocopy(files.from, "type", files.to, "copy", list, H5P_DEFAULT));
    assert_true(are_one_object(open_held(files.to, "copy"), open_held(files.to, "equal")));
    assert_int_equal(calls, 0);
}

static void merging_searches_the_whole_file_without_asking(void **state)
{
    in_each_direction(1, check_suggestions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(merging_shares_an_equal_committed_type),
        scratch_test(region_and_attribute_references_lead_to_the_copies),
        scratch_test(a_copy_that_cannot_start_changes_nothing),
        scratch_test(a_copy_leaves_no_id_open),
        directory_test(a_target_that_cannot_be_read_is_not_taken_for_one_that_is_gone),
        scratch_test(merging_searches_the_whole_file_without_asking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
