#include "stores.h"

#include <stdlib.h>
#include <string.h>

enum {
    TO_GROUP,
    TO_ATTRIBUTE,
    TO_NOTHING,
    TO_POINTS,
    TO_REGULAR,
    TO_BLOCKS,
    TO_ALL,
    REFERENCE_COUNT
};

static void save(hid_t file, const char *name, hid_t type, hsize_t count, const void *elements)
{
    hid_t space = must_id(H5Screate_simple(1, &count, NULL));
    hid_t dataset =
        must_id(H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hid_t attribute = must_id(H5Acreate2(dataset, "same", type, space, H5P_DEFAULT, H5P_DEFAULT));
    must(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements));
    must(H5Awrite(attribute, type, elements));
    must(H5Aclose(attribute) | H5Dclose(dataset) | H5Sclose(space));
}

static void load(hid_t file, const char *name, bool from_attribute, hid_t type, void *elements)
{
    hid_t dataset = must_id(H5Dopen2(file, name, H5P_DEFAULT));
    hid_t attribute = must_id(H5Aopen(dataset, "same", H5P_DEFAULT));
    must(from_attribute ? H5Aread(attribute, type, elements)
                        : H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements));
    must(H5Aclose(attribute) | H5Dclose(dataset));
}

static hid_t region(int which)
{
    hid_t space = must_id(H5Screate_simple(1, &(hsize_t){10}, NULL));
    hsize_t one = 1, two = 2, three = 3, seven = 7;
    if (which == TO_POINTS)
        must(H5Sselect_elements(space, H5S_SELECT_SET, 3, (hsize_t[]){9, 0, 4}));
    else if (which != TO_ALL)
        must(H5Sselect_hyperslab(space, H5S_SELECT_SET, &one, &three, &two, &two));
    if (which == TO_BLOCKS)
        must(H5Sselect_hyperslab(space, H5S_SELECT_OR, &seven, NULL, &three, NULL));
    return space;
}

static void make_targets(hid_t file)
{
    must(H5Gclose(must_id(H5Gcreate2(file, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT))));
    save(file, "g/d", H5T_NATIVE_INT, 10, (int[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
}

static void destroy(H5R_ref_t *references)
{
    for (int i = 0; i < REFERENCE_COUNT; i++)
        if (i != TO_NOTHING)
            must(H5Rdestroy(&references[i]));
}

static void save_new_style(hid_t file, hid_t targets)
{
    H5R_ref_t references[REFERENCE_COUNT] = {0};
    must(H5Rcreate_object(targets, "g", H5P_DEFAULT, &references[TO_GROUP]));
    must(H5Rcreate_attr(targets, "g/d", "same", H5P_DEFAULT, &references[TO_ATTRIBUTE]));
    for (int i = TO_POINTS; i < REFERENCE_COUNT; i++) {
        hid_t space = region(i);
        must(H5Rcreate_region(targets, "g/d", space, H5P_DEFAULT, &references[i]));
        must(H5Sclose(space));
    }
    save(file, "new", H5T_STD_REF, REFERENCE_COUNT, references);
    destroy(references);
}

static void make_store(const char *store)
{
    hid_t file = create_store(store, NULL), nested = H5Tvlen_create(H5T_STD_REF_OBJ);
    hobj_ref_t old[2] = {0};
    make_targets(file);
    must(H5Rcreate(&old[1], file, "g", H5R_OBJECT, -1));
    save(file, "old", H5T_STD_REF_OBJ, 2, old);
    save(file, "nested", nested, 1, &(hvl_t){2, old});
    save_new_style(file, file);
    must(H5Tclose(nested) | H5Fclose(file));
}

/* Closes the object. */
static void assert_named(hid_t object, const char *expected)
{
    char name[64];
    must(H5Iget_name(must_id(object), name, sizeof name));
    assert_string_equal(name, expected);
    must(H5Oclose(object));
}

static void assert_selects(H5R_ref_t *reference, const char *digits)
{
    hid_t dataset = must_id(H5Ropen_object(reference, H5P_DEFAULT, H5P_DEFAULT));
    hid_t space = must_id(H5Ropen_region(reference, H5P_DEFAULT, H5P_DEFAULT));
    int values[10];
    assert_int_equal(H5Sget_select_npoints(space), strlen(digits));
    must(H5Dread(dataset, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, values));
    for (size_t i = 0; digits[i]; i++)
        assert_int_equal(values[i], digits[i] - '0');
    must(H5Sclose(space) | H5Dclose(dataset));
}

static void check_new_style(hid_t file, bool from_attribute, const char *group)
{
    H5R_ref_t references[REFERENCE_COUNT];
    load(file, "new", from_attribute, H5T_STD_REF, references);
    assert_named(H5Ropen_object(&references[TO_GROUP], H5P_DEFAULT, H5P_DEFAULT), group);
    must(H5Aclose(must_id(H5Ropen_attr(&references[TO_ATTRIBUTE], H5P_DEFAULT, H5P_DEFAULT))));
    assert_memory_equal(&references[TO_NOTHING], &(H5R_ref_t){0}, sizeof(H5R_ref_t));
    assert_selects(&references[TO_POINTS], "904");
    assert_selects(&references[TO_REGULAR], "1245");
    assert_selects(&references[TO_BLOCKS], "1245789");
    assert_selects(&references[TO_ALL], "0123456789");
    destroy(references);
}

static void check_store(const char *store, const char *group)
{
    hid_t file = open_store(store, H5F_ACC_RDONLY, NULL), nested = H5Tvlen_create(H5T_STD_REF_OBJ);
    for (int from_attribute = 0; from_attribute < 2; from_attribute++) {
        hobj_ref_t old[2];
        H5R_ref_t upgraded[2];
        hvl_t sequence;
        load(file, "old", from_attribute, H5T_STD_REF_OBJ, old);
        assert_int_equal(old[0], 0);
        assert_named(H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &old[1]), group);
        load(file, "nested", from_attribute, nested, &sequence);
        assert_memory_equal(sequence.p, old, sizeof old);
        free(sequence.p);
        load(file, "old", from_attribute, H5T_STD_REF, upgraded);
        assert_named(H5Ropen_object(&upgraded[1], H5P_DEFAULT, H5P_DEFAULT), group);
        must(H5Rdestroy(&upgraded[1]));
        check_new_style(file, from_attribute, group);
    }
    must(H5Tclose(nested) | H5Fclose(file));
    assert_int_equal(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), 0);
}

static void references_survive_reopening_and_renaming(void **state)
{
    const char *store = store_name("a.zarr");
    make_store(store);
    check_store(store, "/g");
    char *document = store_read_key(store, "old/zarr.json", NULL);
    assert_contains(document, "\"path\":\"/g\"");
    free(document);

    hid_t file = open_store(store, H5F_ACC_RDWR, NULL);
    must(H5Lmove(file, "g", file, "moved", H5P_DEFAULT, H5P_DEFAULT));
    make_targets(file);
    must(H5Fclose(file));
    check_store(store, "/moved");
}

static void references_survive_a_copy_of_the_store(void **state)
{
    make_store(local_name("a.zarr"));
    assert_int_equal(system("mkdir b && cp -r a.* b && rm -r a.*"), 0);
    check_store(local_name("b/a.zarr"), "/g");
}

static void a_deleted_target_is_not_confused_with_its_successor(void **state)
{
    const char *store = store_name("a.zarr");
    make_store(store);
    hid_t file = open_store(store, H5F_ACC_RDWR, NULL);
    must(H5Ldelete(file, "g", H5P_DEFAULT));
    make_targets(file);
    must(H5Fclose(file));

    hobj_ref_t old[2];
    H5R_ref_t references[REFERENCE_COUNT];
    file = open_store(store, H5F_ACC_RDWR, NULL);
    load(file, "old", false, H5T_STD_REF_OBJ, old);
    save(file, "again", H5T_STD_REF_OBJ, 2, old);
    load(file, "again", false, H5T_STD_REF_OBJ, old);
    assert_int_not_equal(old[1], 0);
    must_fail(H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &old[1]), "object");
    load(file, "new", false, H5T_STD_REF, references);
    must_fail(H5Ropen_object(&references[TO_GROUP], H5P_DEFAULT, H5P_DEFAULT), "object");
    must_fail(H5Ropen_object(&references[TO_POINTS], H5P_DEFAULT, H5P_DEFAULT), "object");
    destroy(references);
    must(H5Fclose(file));
}

static void references_lead_into_other_files(void **state)
{
    for (int native = 0; native < 2; native++) {
        hid_t file = create_store(local_name("a.zarr"), NULL);
        hid_t other = native ? create_native("b.h5") : create_store(local_name("b.zarr"), NULL);
        make_targets(other);
        save_new_style(file, other);
        must(H5Fclose(other) | H5Fclose(file));
        file = open_store(local_name("a.zarr"), H5F_ACC_RDONLY, NULL);
        check_new_style(file, false, "/g");
        must(H5Fclose(file));
    }
}

static void references_lead_into_other_stores_without_the_variable(void **state)
{
    restart_library(false);
    hid_t file = create_store(local_name("a.zarr"), ""),
          other = create_store(local_name("b.zarr"), "");
    make_targets(other);
    save_new_style(file, other);
    must(H5Fclose(other) | H5Fclose(file));
    file = open_store(local_name("a.zarr"), H5F_ACC_RDONLY, "");
    check_new_style(file, false, "/g");
    must(H5Fclose(file));
    restart_library(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(references_survive_reopening_and_renaming),
        disk_test(references_survive_a_copy_of_the_store),
        scratch_test(a_deleted_target_is_not_confused_with_its_successor),
        disk_test(references_lead_into_other_files),
        disk_test(references_lead_into_other_stores_without_the_variable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
