/* Old-style region references. */
#include "scenario.h"

#define DEFAULT H5P_DEFAULT
#define REGION H5R_DATASET_REGION

enum {
    POINTS,
    REGULAR,
    BLOCKS,
    ALL,
    NONE,
    NOTHING,
    COUNT
};

static void make_grid(hid_t file, const char *path)
{
    hid_t space = held_space(2, SHAPE(6, 8), SHAPE(H5S_UNLIMITED, 8));
    held(try_dataset(file, path, H5T_NATIVE_INT, space, held_chunked_list(2, SHAPE(2, 8))));
}

static void make_references(hid_t file, const char *path, hdset_reg_ref_t *references)
{
    memset(&references[NOTHING], 0, sizeof *references);
    for (int i = 0; i < NOTHING; i++) {
        hid_t space = held_space(2, SHAPE(6, 8), NULL);
        if (i == POINTS)
            must(H5Sselect_elements(space, H5S_SELECT_SET, 3, SHAPE(5, 7, 0, 0, 2, 3)));
        else if (i == NONE)
            must(H5Sselect_none(space));
        else if (i != ALL)
            must(H5Sselect_hyperslab(space, H5S_SELECT_SET, SHAPE(0, 1), SHAPE(3, 4), SHAPE(2, 2),
                                     SHAPE(1, 2)));
        if (i == BLOCKS)
            must(H5Sselect_hyperslab(space, H5S_SELECT_OR, SHAPE(5, 0), NULL, SHAPE(1, 3), NULL));
        must(H5Rcreate(&references[i], file, path, REGION, space));
    }
}

static void note_space(hid_t space)
{
    hsize_t extent[2][H5S_MAX_RANK] = {0}, numbers[64] = {0};
    note_result(H5Sget_simple_extent_dims(space, extent[0], extent[1]));
    note_result(H5Sget_select_npoints(space));
    H5S_sel_type kind = H5Sget_select_type(space);
    if (kind == H5S_SEL_POINTS)
        must(H5Sget_select_elem_pointlist(space, 0, 3, numbers));
    if (kind == H5S_SEL_HYPERSLABS)
        must(H5Sget_select_hyper_blocklist(space, 0, (hsize_t)H5Sget_select_hyper_nblocks(space),
                                           numbers));
    note("kind %d", kind);
    note_bytes(extent, sizeof extent);
    note_bytes(numbers, sizeof numbers);
    must(H5Sclose(space));
}

static void note_reference(hid_t file, const hdset_reg_ref_t *reference)
{
    char name[64] = "";
    H5O_type_t type;
    note_space(must_id(H5Rget_region(file, REGION, reference)));
    must(H5Rget_obj_type2(file, REGION, reference, &type));
    must(H5Rget_name(file, REGION, reference, name, sizeof name));
    note("%s is a %d", name, type);
    note_opened(H5Rdereference2(file, DEFAULT, REGION, reference));
}

static void note_references(hid_t file, const hdset_reg_ref_t *references)
{
    for (int i = 0; i < NOTHING; i++)
        note_reference(file, &references[i]);
    assert_memory_equal(&references[NOTHING], &(hdset_reg_ref_t){0}, sizeof *references);
}

static void save(hid_t file, const char *path, hid_t type, hsize_t count, const void *elements)
{
    hid_t space = held_space(1, &count, NULL);
    hid_t dataset = held(try_dataset(file, path, type, space, DEFAULT));
    must(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, DEFAULT, elements));
    must(
        H5Awrite(held(H5Acreate2(dataset, "same", type, space, DEFAULT, DEFAULT)), type, elements));
}

static void load(hid_t file, const char *path, hid_t type, void *elements)
{
    must(H5Dread(held(H5Dopen2(file, path, DEFAULT)), type, H5S_ALL, H5S_ALL, DEFAULT, elements));
}

AS_NATIVE(regions_are_stored_and_follow_their_dataset)
{
    hdset_reg_ref_t made[COUNT], read[COUNT];
    make_grid(at->file, "grid");
    make_references(at->file, "grid", made);
    note_references(at->file, made);
    save(at->file, "regions", H5T_STD_REF_DSETREG, COUNT, made);
    must(H5Dset_extent(held(H5Dopen2(at->file, "grid", DEFAULT)), SHAPE(9, 8)));
    note_references(at->file, made);
    must(H5Lmove(at->file, "grid", at->file, "moved", DEFAULT, DEFAULT));
    release_held();
    reopen(at, H5F_ACC_RDONLY);

    note_references(at->file, made);
    load(at->file, "regions", H5T_STD_REF_DSETREG, read);
    note_references(at->file, read);
    hid_t attribute = held(H5Aopen_by_name(at->file, "regions", "same", DEFAULT, DEFAULT));
    assert_true(H5Tequal(held(H5Aget_type(attribute)), H5T_STD_REF_DSETREG) > 0);
    must(H5Aread(attribute, H5T_STD_REF_DSETREG, read));
    note_references(at->file, read);
    note_result(H5Aget_storage_size(attribute));
    note_result(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE));
}

AS_NATIVE(they_are_read_as_new_references)
{
    hdset_reg_ref_t made[COUNT];
    H5R_ref_t read[NOTHING];
    make_grid(at->file, "grid");
    make_references(at->file, "grid", made);
    save(at->file, "regions", H5T_STD_REF_DSETREG, NOTHING, made);
    load(at->file, "regions", H5T_STD_REF, read);
    for (int i = 0; i < NOTHING; i++) {
        note_space(must_id(H5Ropen_region(&read[i], DEFAULT, DEFAULT)));
        must(H5Rdestroy(&read[i]));
    }
}

AS_NATIVE(they_nest_in_records_and_sequences)
{
    struct record {
        char tag;
        hdset_reg_ref_t one;
        hvl_t many;
    } written = {.tag = 'x'}, read;
    hdset_reg_ref_t made[COUNT];
    hid_t type = held(H5Tcreate(H5T_COMPOUND, sizeof written));
    must(H5Tinsert(type, "tag", 0, H5T_NATIVE_CHAR));
    must(H5Tinsert(type, "one", HOFFSET(struct record, one), H5T_STD_REF_DSETREG));
    must(H5Tinsert(type, "many", HOFFSET(struct record, many),
                   held(H5Tvlen_create(H5T_STD_REF_DSETREG))));
    make_grid(at->file, "grid");
    make_references(at->file, "grid", made);
    written.one = made[BLOCKS];
    written.many = (hvl_t){COUNT, made};
    save(at->file, "record", type, 1, &written);
    load(at->file, "record", type, &read);
    note_reference(at->file, &read.one);
    note_references(at->file, read.many.p);
    free(read.many.p);
}

/* More datasets than the connector describes to HDF5 at once, up to the longest description. */
AS_NATIVE(targets_have_any_rank_and_number)
{
    hdset_reg_ref_t made[H5S_MAX_RANK + 8];
    hsize_t extent[H5S_MAX_RANK];
    for (size_t axis = 0; axis < H5S_MAX_RANK; axis++)
        extent[axis] = 1 + axis % 11 / 10;
    for (int i = 0; i < (int)COUNT_OF(made); i++) {
        char name[16];
        snprintf(name, sizeof name, "d%d", i);
        hid_t space = held_space(i % (H5S_MAX_RANK + 1), extent, NULL);
        held(try_dataset(at->file, name, H5T_NATIVE_INT, space, DEFAULT));
        must(H5Rcreate(&made[i], at->file, name, REGION, space));
    }
    save(at->file, "regions", H5T_STD_REF_DSETREG, COUNT_OF(made), made);
    load(at->file, "regions", H5T_STD_REF_DSETREG, made);
    for (size_t i = 0; i < COUNT_OF(made); i++)
        note_reference(at->file, &made[i]);
}

AS_NATIVE(a_copy_that_expands_references_keeps_their_regions)
{
    hdset_reg_ref_t made[COUNT];
    hid_t other = held(H5Fcreate(at->other_name, H5F_ACC_TRUNC, DEFAULT, at->access));
    hid_t plain = held(H5Fcreate("plain.h5", H5F_ACC_TRUNC, DEFAULT, held(native_access())));
    hid_t list = held(H5Pcreate(H5P_OBJECT_COPY));
    must(H5Pset_copy_object(list, H5O_COPY_EXPAND_REFERENCE_FLAG));
    make_grid(at->file, "grid");
    make_references(at->file, "grid", made);
    save(at->file, "regions", H5T_STD_REF_DSETREG, COUNT, made);
    must(H5Ocopy(at->file, "regions", other, "copy", list, DEFAULT));
    load(other, "copy", H5T_STD_REF_DSETREG, made);
    for (int i = 0; i < NOTHING; i++)
        note_space(must_id(H5Rget_region(other, REGION, &made[i])));
    /* Those of an ordinary file stay in that file. */
    make_grid(plain, "grid");
    make_references(plain, "grid", made);
    note_references(plain, made);
}

/* The oldest encoding lists each block, and these would not fit in it. */
AS_NATIVE(a_strided_region_is_kept_whatever_its_size)
{
    const hsize_t blocks = 1 << 30;
    hsize_t found[4];
    hdset_reg_ref_t reference;
    must(H5Fset_libver_bounds(at->file, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST));
    hid_t space = held_space(1, SHAPE(2 * blocks), NULL);
    hid_t data =
        held(try_dataset(at->file, "d", H5T_NATIVE_CHAR, space, held_chunked_list(1, SHAPE(4096))));
    hid_t attribute = held(H5Acreate2(data, "odd", H5T_STD_REF_DSETREG, held(H5Screate(H5S_SCALAR)),
                                      DEFAULT, DEFAULT));
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, SHAPE(1), SHAPE(2), &blocks, NULL));
    must(H5Rcreate(&reference, at->file, "d", REGION, space));
    must(H5Awrite(attribute, H5T_STD_REF_DSETREG, &reference));
    must(H5Aread(attribute, H5T_STD_REF_DSETREG, memset(&reference, 0, sizeof reference)));
    must(H5Sget_regular_hyperslab(held(H5Rget_region(data, REGION, &reference)), &found[0],
                                  &found[1], &found[2], &found[3]));
    assert_memory_equal(found, SHAPE(1, 2, blocks, 1), sizeof found);
}

static void a_region_whose_dataset_is_gone_fails_only_when_followed(void **state)
{
    hdset_reg_ref_t made[COUNT];
    hid_t file = create_store(store_name("a.zarr"), NULL);
    make_grid(file, "grid");
    make_references(file, "grid", made);
    save(file, "regions", H5T_STD_REF_DSETREG, COUNT, made);
    release_held();
    must(H5Ldelete(file, "grid", DEFAULT));
    make_grid(file, "grid");
    load(file, "regions", H5T_STD_REF_DSETREG, made);
    save(file, "again", H5T_STD_REF_DSETREG, COUNT, made);
    load(file, "again", H5T_STD_REF_DSETREG, made);
    assert_memory_not_equal(&made[POINTS], &made[NOTHING], sizeof *made);
    must_fail(H5Rget_region(file, REGION, &made[POINTS]), "");
    must_fail(H5Rdereference2(file, DEFAULT, REGION, &made[POINTS]), "");

    memset(made, 0x11, sizeof made);
    hid_t regions = held(H5Dopen2(file, "regions", DEFAULT));
    must_fail(H5Dwrite(regions, H5T_STD_REF_DSETREG, H5S_ALL, H5S_ALL, DEFAULT, made),
              "not one of this store");
    must_fail(H5Dread(regions, H5T_STD_REF_OBJ, H5S_ALL, H5S_ALL, DEFAULT, made),
              "cannot hold a region");
    release_held();
    must(H5Fclose(file));
}

static void regions_work_after_hdf5_has_started_again(void **state)
{
    for (int run = 0; run < 2; run++) {
        hdset_reg_ref_t made[COUNT];
        hid_t file = create_store(store_name("a.zarr"), NULL);
        make_grid(file, "grid");
        make_references(file, "grid", made);
        assert_int_equal(H5Sget_select_npoints(held(H5Rget_region(file, REGION, made))), 3);
        release_held();
        restart_library(true);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(regions_are_stored_and_follow_their_dataset),
        scratch_test(they_are_read_as_new_references),
        scratch_test(they_nest_in_records_and_sequences),
        scratch_test(targets_have_any_rank_and_number),
        scratch_test(a_copy_that_expands_references_keeps_their_regions),
        scratch_test(a_strided_region_is_kept_whatever_its_size),
        scratch_test(a_region_whose_dataset_is_gone_fails_only_when_followed),
        scratch_test(regions_work_after_hdf5_has_started_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
