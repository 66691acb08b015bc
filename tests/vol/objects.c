#include "objects.h"

#include <stdlib.h>

static id_list held_ids;

void close_ids(id_list *list)
{
    while (list->count)
        if (H5Iis_valid(list->ids[--list->count]) > 0)
            must(H5Idec_ref(list->ids[list->count]));
}

hid_t held(hid_t id)
{
    assert_true(held_ids.count < MOST_IDS);
    return held_ids.ids[held_ids.count++] = must_id(id);
}

void release_held(void)
{
    close_ids(&held_ids);
}

id_list objects_of(hid_t file)
{
    id_list objects;
    unsigned kinds = H5F_OBJ_LOCAL | (H5F_OBJ_ALL & ~H5F_OBJ_FILE);
    objects.count = (size_t)must_id(H5Fget_obj_ids(file, kinds, MOST_IDS, objects.ids));
    return objects;
}

void close_with_objects(hid_t file)
{
    id_list objects = objects_of(file);
    close_ids(&objects);
    must(H5Fclose(file));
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

static hid_t making_groups(void)
{
    hid_t list = must_id(H5Pcreate(H5P_LINK_CREATE));
    must(H5Pset_create_intermediate_group(list, 1));
    return list;
}

void make_group(hid_t parent, const char *path)
{
    hid_t list = making_groups();
    must(H5Gclose(must_id(H5Gcreate2(parent, path, list, H5P_DEFAULT, H5P_DEFAULT))));
    must(H5Pclose(list));
}

void make_dataset(hid_t parent, const char *path, int value)
{
    hid_t list = making_groups();
    hid_t space = must_id(H5Screate(H5S_SCALAR));
    hid_t dataset =
        must_id(H5Dcreate2(parent, path, H5T_NATIVE_INT, space, list, H5P_DEFAULT, H5P_DEFAULT));
    must(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value));
    must(H5Dclose(dataset));
    must(H5Sclose(space));
    must(H5Pclose(list));
}

int read_dataset(hid_t parent, const char *path)
{
    int value = -1;
    hid_t dataset = H5Dopen2(parent, path, H5P_DEFAULT);
    if (dataset < 0)
        return -1;
    must(H5Dread(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value));
    must(H5Dclose(dataset));
    return value;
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
