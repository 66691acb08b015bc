#include "subject.h"

#include <stdlib.h>

enum {
    MOST_IDS = 256
};

static hid_t held_ids[MOST_IDS];
static size_t held_count;

hid_t held(hid_t id)
{
    assert_true(held_count < MOST_IDS);
    return held_ids[held_count++] = must_id(id);
}

void release_held(void)
{
    while (held_count)
        if (H5Iis_valid(held_ids[--held_count]) > 0)
            must(H5Idec_ref(held_ids[held_count]));
}

void close_with_objects(hid_t file)
{
    hid_t ids[MOST_IDS];
    unsigned kinds = H5F_OBJ_LOCAL | (H5F_OBJ_ALL & ~H5F_OBJ_FILE);
    for (ssize_t i = must_id(H5Fget_obj_ids(file, kinds, MOST_IDS, ids)); i-- > 0;)
        must(H5Idec_ref(ids[i]));
    must(H5Fclose(file));
}

void subject_run_both(void (*test)(subject *it))
{
    for (int is_store = 0; is_store <= 1; is_store++) {
        subject it = {is_store,
                      is_store ? create_store(store_name("a.zarr"), NULL) : create_native("a.h5")};
        test(&it);
        close_with_objects(it.file);
        release_held();
    }
}

void subject_reopen(subject *it)
{
    close_with_objects(it->file);
    it->file = it->is_store ? open_store(store_name("a.zarr"), H5F_ACC_RDWR, NULL)
                            : open_native("a.h5", H5F_ACC_RDWR);
}

hid_t held_space(int rank, const hsize_t *extent, const hsize_t *maximum)
{
    return held(H5Screate_simple(rank, extent, maximum));
}

hid_t held_chunked_list(int rank, const hsize_t *chunk)
{
    hid_t list = held(H5Pcreate(H5P_DATASET_CREATE));
    must(H5Pset_chunk(list, rank, chunk));
    return list;
}

hid_t try_dataset(hid_t group, const char *name, hid_t type, hid_t space, hid_t list)
{
    return H5Dcreate2(group, name, type, space, H5P_DEFAULT, list, H5P_DEFAULT);
}

void write_ints(hid_t dataset, const hsize_t *start, const hsize_t *count, const int *values)
{
    hid_t space = must_id(H5Dget_space(dataset));
    must(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL));
    must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_BLOCK, space, H5P_DEFAULT, values));
    must(H5Sclose(space));
}

void assert_ints(hid_t dataset, const int *expected, size_t count)
{
    assert_int_equal(H5Sget_simple_extent_npoints(held(H5Dget_space(dataset))), count);
    int *found = test_calloc(count, sizeof *found);
    must(H5Dread(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, found));
    assert_memory_equal(found, expected, count * sizeof *found);
    test_free(found);
}
