/* Attributes and dimension scales: each scenario must leave a store and a native file alike. */
#include "stores.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static herr_t print_attribute(hid_t owner, const char *name, const H5A_info_t *info, void *out)
{
    hid_t attribute = must_id(H5Aopen(owner, name, H5P_DEFAULT));
    hid_t type = must_id(H5Aget_type(attribute));
    hid_t space = must_id(H5Aget_space(attribute));
    hsize_t extent[H5S_MAX_RANK];
    hsize_t maximum[H5S_MAX_RANK];
    char text[512] = "";
    size_t length = sizeof text;
    must(H5LTdtype_to_text(type, text, H5LT_DDL, &length));
    (void)fprintf(out, "%s encoding %d committed %d space %d %s", name, info->cset,
                  H5Tcommitted(type), H5Sget_simple_extent_type(space), text);
    for (int axis = 0; axis < H5Sget_simple_extent_dims(space, extent, maximum); axis++)
        (void)fprintf(out, " %llu/%llu", (unsigned long long)extent[axis],
                      (unsigned long long)maximum[axis]);
    if (!H5Tdetect_class(type, H5T_REFERENCE) && !H5Tis_variable_str(type)) {
        unsigned char bytes[256] = {0};
        assert_true(info->data_size <= sizeof bytes);
        must(H5Aread(attribute, type, bytes));
        for (size_t i = 0; i < info->data_size; i++)
            (void)fprintf(out, " %02x", bytes[i]);
    }
    (void)fputc('\n', out);
    must(H5Sclose(space));
    must(H5Tclose(type));
    return H5Aclose(attribute);
}

static herr_t print_scale(hid_t dataset, unsigned axis, hid_t scale, void *out)
{
    char path[64];
    must(H5Iget_name(scale, path, sizeof path));
    (void)fprintf(out, "axis %u: %s attached %d\n", axis, path,
                  H5DSis_attached(dataset, scale, axis));
    return 0;
}

static herr_t print_object(hid_t root, const char *name, const H5O_info2_t *info, void *out)
{
    hid_t object = must_id(H5Oopen(root, name, H5P_DEFAULT));
    (void)fprintf(out, "%s: %u links, %d attributes\n", name, info->rc, (int)info->num_attrs);
    must(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, print_attribute, out));
    if (info->type == H5O_TYPE_DATASET) {
        hid_t space = must_id(H5Dget_space(object));
        for (int axis = 0; axis < H5Sget_simple_extent_ndims(space); axis++)
            if (H5DSget_num_scales(object, axis) > 0)
                must(H5DSiterate_scales(object, axis, NULL, print_scale, out));
        must(H5Sclose(space));
    }
    return H5Oclose(object);
}

static void print_and_close(hid_t file, FILE *out)
{
    must(H5Ovisit3(file, H5_INDEX_NAME, H5_ITER_INC, print_object, out, H5O_INFO_ALL));
    must(H5Fclose(file));
}

typedef void (*scenario)(hid_t file, FILE *out);

/* The second part, which may be NULL, runs after a reopen. */
static void expect_same_as_native(scenario first, scenario second)
{
    char *texts[2] = {NULL, NULL};
    const char *store = store_name("a.zarr");
    for (int native = 0; native < 2; native++) {
        size_t size = 0;
        FILE *out = open_memstream(&texts[native], &size);
        assert_non_null(out);
        for (int round = 0; round < 3; round++) {
            hid_t file = round == 0 ? (native ? create_native("a.h5") : create_store(store, NULL))
                         : native   ? open_native("a.h5", H5F_ACC_RDWR)
                                    : open_store(store, H5F_ACC_RDWR, NULL);
            scenario step = round == 0 ? first : round == 1 ? second : NULL;
            if (step)
                step(file, out);
            print_and_close(file, out);
        }
        assert_int_equal(fclose(out), 0);
    }
    assert_string_equal(texts[0], texts[1]);
    free(texts[0]);
    free(texts[1]);
}

/* Closes the space. */
static void put(hid_t owner, const char *name, hid_t type, hid_t space, const void *value)
{
    hid_t attribute = must_id(H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
    if (value)
        must(H5Awrite(attribute, type, value));
    must(H5Aclose(attribute));
    must(H5Sclose(space));
}

static void put_number(hid_t owner, const char *name, int value)
{
    put(owner, name, H5T_NATIVE_INT, H5Screate(H5S_SCALAR), &value);
}

static hid_t vector(hsize_t length)
{
    return must_id(H5Screate_simple(1, &length, NULL));
}

static hid_t make_dataset(hid_t file, const char *name, int rank, const hsize_t *extent)
{
    hid_t space = must_id(H5Screate_simple(rank, extent, NULL));
    hid_t dataset = must_id(
        H5Dcreate2(file, name, H5T_NATIVE_FLOAT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    must(H5Sclose(space));
    return dataset;
}

static void write_every_shape(hid_t file, FILE *out)
{
    const short numbers[6] = {1, -2, 3, -4, 5, -6};
    put(file, "scalar", H5T_STD_I16BE, H5Screate(H5S_SCALAR), numbers);
    put(file, "one", H5T_NATIVE_SHORT, vector(1), numbers);
    put(file, "one by one", H5T_NATIVE_SHORT, H5Screate_simple(2, (hsize_t[]){1, 1}, NULL),
        numbers);
    put(file, "grid", H5T_NATIVE_SHORT, H5Screate_simple(2, (hsize_t[]){2, 3}, NULL), numbers);
    put(file, "growable", H5T_NATIVE_SHORT,
        H5Screate_simple(2, (hsize_t[]){2, 3}, (hsize_t[]){H5S_UNLIMITED, 4}), numbers);
    put(file, "empty", H5T_NATIVE_SHORT, H5Screate_simple(2, (hsize_t[]){0, 3}, NULL), NULL);
    put(file, "null", H5T_NATIVE_SHORT, H5Screate(H5S_NULL), NULL);
    put(file, "null text", H5T_C_S1, H5Screate(H5S_NULL), NULL);
    put(file, "unwritten", H5T_NATIVE_DOUBLE, vector(3), NULL);
}

static void every_shape_comes_back(void **state)
{
    expect_same_as_native(write_every_shape, NULL);
}

static void write_what_json_lacks(hid_t file, FILE *out)
{
    const uint32_t floats[] = {0x7fc00123, 0xffc00000, 0x7f800000, 0x80000000, 1};
    const uint64_t largest = UINT64_MAX;
    hid_t dataset = make_dataset(file, "d", 1, (hsize_t[]){2});
    hid_t text = must_id(H5Tcopy(H5T_C_S1));
    must(H5Tset_size(text, 6));
    put(dataset, "floats", H5T_NATIVE_FLOAT, vector(5), floats);
    put(dataset, "_FillValue", H5T_NATIVE_FLOAT, vector(1), floats);
    put(dataset, "missing_value", H5T_NATIVE_FLOAT, vector(1), floats + 1);
    put(dataset, "largest", H5T_NATIVE_UINT64, vector(1), &largest);
    put(dataset, "after the end", text, H5Screate(H5S_SCALAR), "ab\0cd");
    put(dataset, "latin", text, H5Screate(H5S_SCALAR), "caf\xe9!");
    must(H5Tclose(text));
    must(H5Dclose(dataset));
}

static void bits_that_json_cannot_spell_come_back(void **state)
{
    expect_same_as_native(write_what_json_lacks, NULL);
}

static void write_awkward_names(hid_t file, FILE *out)
{
    const char *names[] = {"_nc_hdf5",
                           "_nc_hdf5_",
                           "_nc_hdf5_consolidating",
                           "_ARRAY_DIMENSIONS",
                           "_nczarr_attr",
                           "caf\xe9",
                           "caf\xc3\xa9",
                           "a/b \"c\"\\",
                           "Case",
                           "case",
                           "CLASS",
                           "NAME"};
    hid_t dataset = make_dataset(file, "d", 1, (hsize_t[]){2});
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        put_number(file, names[i], (int)i);
        put_number(dataset, names[i], (int)i);
    }
    must(H5Adelete(dataset, "CLASS"));
    must(H5Dclose(dataset));
    hid_t list = must_id(H5Pcreate(H5P_ATTRIBUTE_CREATE));
    hid_t space = vector(1);
    must(H5Pset_char_encoding(list, H5T_CSET_UTF8));
    must(H5Aclose(H5Acreate2(file, "\xc2\xb0", H5T_NATIVE_INT, space, list, H5P_DEFAULT)));
    must(H5Sclose(space));
    must(H5Pclose(list));
}

static void any_name_comes_back(void **state)
{
    expect_same_as_native(write_awkward_names, NULL);
}

static herr_t print_name_until_c(hid_t owner, const char *name, const H5A_info_t *info, void *out)
{
    (void)fprintf(out, "%s %d %d ", name, info->corder_valid, (int)info->corder);
    return name[0] == 'c' ? 7 : 0;
}

static void print_every_order(hid_t group, FILE *out)
{
    for (H5_index_t index = H5_INDEX_NAME; index <= H5_INDEX_CRT_ORDER; index++)
        for (H5_iter_order_t order = H5_ITER_INC; order <= H5_ITER_DEC; order++) {
            hsize_t position = 1;
            char name[3];
            herr_t result = H5Aiterate2(group, index, order, &position, print_name_until_c, out);
            ssize_t length =
                H5Aget_name_by_idx(group, ".", index, order, 2, name, sizeof name, H5P_DEFAULT);
            (void)fprintf(out, "gave %d at %d; %s of %d\n", result, (int)position, name,
                          (int)length);
        }
}

static void write_in_order(hid_t file, FILE *out)
{
    hid_t list = must_id(H5Pcreate(H5P_GROUP_CREATE));
    must(H5Pset_attr_creation_order(list, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    hid_t group = must_id(H5Gcreate2(file, "g", H5P_DEFAULT, list, H5P_DEFAULT));
    const char *names[] = {"fig", "bean", "elm", "cherry", "apple", "date"};
    for (int i = 0; i < 6; i++)
        put_number(group, names[i], i);
    must(H5Adelete(group, "bean"));
    print_every_order(group, out);
    must(H5Gclose(group));
    must(H5Pclose(list));
}

static void change_the_order(hid_t file, FILE *out)
{
    hid_t group = must_id(H5Gopen2(file, "g", H5P_DEFAULT));
    must(H5Arename(group, "fig", "acorn"));
    must(H5Adelete_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_DEC, 0, H5P_DEFAULT));
    put_number(group, "fig", 9);
    print_every_order(group, out);
    must(H5Gclose(group));
}

static void order_survives_deletes_renames_and_reopening(void **state)
{
    expect_same_as_native(write_in_order, change_the_order);
}

static void use_up_the_creation_order(hid_t file, FILE *out)
{
    hid_t list = must_id(H5Pcreate(H5P_GROUP_CREATE));
    must(H5Pset_attr_creation_order(list, H5P_CRT_ORDER_TRACKED));
    hid_t group = must_id(H5Gcreate2(file, "g", H5P_DEFAULT, list, H5P_DEFAULT));
    hid_t space = vector(1);
    put_number(group, "stays", 0);
    for (int i = 1; i < UINT16_MAX; i++) {
        put(group, "goes", H5T_NATIVE_INT, H5Scopy(space), NULL);
        must(H5Adelete(group, "goes"));
    }
    must_fail(H5Acreate2(group, "goes", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT),
              "creation index");
    must(H5Sclose(space));
    must(H5Gclose(group));
    must(H5Pclose(list));
}

static void tracked_creation_order_runs_out_as_it_does_natively(void **state)
{
    expect_same_as_native(use_up_the_creation_order, NULL);
}

static void write_with_committed_type(hid_t file, FILE *out)
{
    hid_t type = must_id(H5Tcopy(H5T_NATIVE_INT));
    must(H5Tcommit2(file, "t", type, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    hid_t group = must_id(H5Gcreate2(file, "g", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    put(file, "a", type, vector(1), (int[]){4});
    put(file, "b", type, vector(1), (int[]){5});
    put(group, "c", type, vector(1), (int[]){6});
    put_number(type, "on a type", 7);
    must(H5Gclose(group));
    must(H5Tclose(type));
}

static void stop_using_committed_type(hid_t file, FILE *out)
{
    must(H5Adelete(file, "a"));
    must(H5Ldelete(file, "g", H5P_DEFAULT));
    must(H5Lmove(file, "t", file, "u", H5P_DEFAULT, H5P_DEFAULT));
}

static void attributes_count_as_users_of_a_committed_type(void **state)
{
    expect_same_as_native(write_with_committed_type, stop_using_committed_type);
}

static void attach_scales(hid_t file, FILE *out)
{
    hid_t grid = make_dataset(file, "grid", 2, (hsize_t[]){2, 3});
    const char *names[] = {"y", "x", "short", "other x"};
    const hsize_t lengths[] = {2, 3, 1, 3};
    for (unsigned i = 0; i < 4; i++) {
        hid_t scale = make_dataset(file, names[i], 1, &lengths[i]);
        must(H5DSset_scale(scale, names[i]));
        must(H5DSattach_scale(grid, scale, i > 0));
        must(H5Dclose(scale));
    }
    must(H5DSset_label(grid, 1, "across"));
    must(H5Dclose(grid));
}

static void move_and_detach_scales(hid_t file, FILE *out)
{
    must(H5Lmove(file, "y", file, "row", H5P_DEFAULT, H5P_DEFAULT));
    hid_t grid = must_id(H5Dopen2(file, "grid", H5P_DEFAULT));
    hid_t scale = must_id(H5Dopen2(file, "x", H5P_DEFAULT));
    must(H5DSdetach_scale(grid, scale, 1));
    must(H5Dclose(scale));
    must(H5Dclose(grid));
}

static void scales_attach_move_and_detach(void **state)
{
    expect_same_as_native(attach_scales, move_and_detach_scales);
    char *document = store_read_key(store_name("a.zarr"), "grid/zarr.json", NULL);
    assert_contains(document, "\"dimension_names\":[\"row\",\"other x\"]");
    free(document);
}

static void an_unwritten_string_is_a_null_pointer(void **state)
{
    const char *store = store_name("a.zarr");
    hid_t file = create_store(store, NULL);
    hid_t type = must_id(H5Tcopy(H5T_C_S1));
    char *text = "not read";
    must(H5Tset_size(type, H5T_VARIABLE));
    put(file, "unwritten", type, H5Screate(H5S_SCALAR), NULL);
    must(H5Fclose(file));
    file = open_store(store, H5F_ACC_RDONLY, NULL);
    hid_t attribute = must_id(H5Aopen(file, "unwritten", H5P_DEFAULT));
    must(H5Aread(attribute, type, &text));
    assert_null(text);
    must(H5Aclose(attribute));
    must(H5Tclose(type));
    must(H5Fclose(file));
}

static void mistakes_are_named(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL);
    hid_t space = vector((hsize_t)1 << 40);
    put_number(file, "a", 1);
    put_number(file, "b", 2);
    must_fail(H5Acreate2(file, "a", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT), "exists");
    must_fail(H5Acreate2(file, "c", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT), "256 MiB");
    must_fail(H5Aopen(file, "c", H5P_DEFAULT), "'c'");
    must_fail(H5Adelete(file, "c"), "'c'");
    must_fail(H5Arename(file, "a", "b"), "exists");
    must_fail(H5Aopen_by_idx(file, ".", H5_INDEX_NAME, H5_ITER_INC, 2, H5P_DEFAULT, H5P_DEFAULT),
              "index");
    must(H5Sclose(space));
    must(H5Fclose(file));
}

static void an_open_attribute_is_still_written_after_a_rename_and_a_refresh(void **state)
{
    const char *store = store_name("a.zarr");
    hid_t file = create_store(store, NULL);
    hid_t dataset = make_dataset(file, "d", 1, (hsize_t[]){2});
    put_number(dataset, "old", 1);
    hid_t attribute = must_id(H5Aopen(dataset, "old", H5P_DEFAULT));
    must(H5Arename(dataset, "old", "new"));
    must(H5Drefresh(dataset));
    must(H5Awrite(attribute, H5T_NATIVE_INT, (int[]){2}));
    must(H5Aclose(attribute));
    must(H5Dclose(dataset));
    must(H5Fclose(file));
    char *document = store_read_key(store, "d/zarr.json", NULL);
    assert_contains(document, "\"attributes\":{\"new\":2}");
    free(document);
}

static herr_t delete_visited(hid_t owner, const char *name, const H5A_info_t *info, void *count)
{
    ++*(int *)count;
    return H5Adelete(owner, name);
}

static void ten_thousand_attributes_are_stored_and_deleted_while_iterating(void **state)
{
    const char *store = store_name("a.zarr");
    hid_t file = create_store(store, NULL);
    for (int i = 0; i < 10000; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "a%d", i);
        put_number(file, name, i);
    }
    must(H5Fclose(file));
    file = open_store(store, H5F_ACC_RDWR, NULL);
    int number = 0;
    must(H5LTget_attribute_int(file, ".", "a9876", &number));
    assert_int_equal(number, 9876);
    number = 0;
    must(H5Aiterate2(file, H5_INDEX_NAME, H5_ITER_INC, NULL, delete_visited, &number));
    assert_int_equal(number, 10000);
    must(H5Fclose(file));
    char *document = store_read_key(store, "zarr.json", NULL);
    assert_null(strstr(document, "a9876"));
    free(document);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_shape_comes_back),
        scratch_test(bits_that_json_cannot_spell_come_back),
        scratch_test(any_name_comes_back),
        scratch_test(order_survives_deletes_renames_and_reopening),
        scratch_test(tracked_creation_order_runs_out_as_it_does_natively),
        scratch_test(attributes_count_as_users_of_a_committed_type),
        scratch_test(scales_attach_move_and_detach),
        scratch_test(an_unwritten_string_is_a_null_pointer),
        scratch_test(mistakes_are_named),
        scratch_test(an_open_attribute_is_still_written_after_a_rename_and_a_refresh),
        scratch_test(ten_thousand_attributes_are_stored_and_deleted_while_iterating),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
