#include "vol/translate/selection/selection.h"

#include "vol/core/report.h"

#include <stdlib.h>
#include <string.h>

/* `first` is where the selection starts, its offset included. */
static int read_hyperslab(hid_t space, const hsize_t *first, vol_selection *selected,
                          error_report *error)
{
    selection *plain = &selected->plain;
    htri_t regular = H5Sis_regular_hyperslab(space);
    if (regular == 0)
        return selection_from_union(space, selected, error);
    hsize_t stride[MAX_RANK];
    hsize_t count[MAX_RANK];
    hsize_t block[MAX_RANK];
    if (regular < 0 || H5Sget_regular_hyperslab(space, NULL, stride, count, block) < 0)
        return error_from_hdf5(error, SELECTION_UNREADABLE);
    uint64_t total = 1;
    for (unsigned d = 0; d < plain->rank; d++) {
        plain->axes[d] = (selection_axis){first[d], stride[d], count[d], block[d], NULL};
        total *= count[d] * block[d];
    }
    /* HDF5 takes a few unions of strided hyperslabs for one hyperslab that they are not. Its own
     * reads then give the wrong elements, and no call gives the right ones. */
    if (total != plain->element_count)
        return error_set(error, ERROR_INVALID,
                         "HDF5 has miscounted this combination of hyperslabs: select it otherwise");
    return 0;
}

/* Sets the axes to the selection's bounding box, and says whether the selection fills that. */
static bool fills_bounds(selection *plain, const hsize_t *first, const hsize_t *last)
{
    uint64_t volume = 1;
    for (unsigned d = 0; d < plain->rank; d++) {
        plain->axes[d].start = first[d];
        plain->axes[d].count = last[d] - first[d] + 1;
        volume *= plain->axes[d].count;
    }
    return volume == plain->element_count;
}

/* Gives the selection, and the last position that it names on each axis. Each call into HDF5 costs
 * more than a small read from the cache does, so it asks no more than it must. */
static int read_space(hid_t space, vol_selection *selected, hsize_t *last, error_report *error)
{
    selection *plain = &selected->plain;
    hsize_t first[MAX_RANK];
    uint64_t extent[MAX_RANK];
    selected->list_count = 0;
    int rank = H5Sget_simple_extent_dims(space, last, NULL);
    hssize_t count = rank < 0 ? -1 : H5Sget_select_npoints(space);
    if (count < 0)
        return error_from_hdf5(error, SELECTION_UNREADABLE);
    for (int d = 0; d < rank; d++)
        extent[d] = last[d]--;
    selection_set_all(plain, (unsigned)rank, rank ? extent : NULL);
    plain->element_count = (uint64_t)count;
    if (count == 0 && rank == 0 && H5Sget_simple_extent_type(space) == H5S_SIMPLE)
        return error_set(error, ERROR_INVALID, "the dataspace has no extent");
    if (count == 0 || rank == 0)
        return 0;

    H5S_sel_type type = count == 1 ? H5S_SEL_HYPERSLABS : H5Sget_select_type(space);
    if (type == H5S_SEL_ALL)
        return 0;
    if (H5Sget_select_bounds(space, first, last) < 0)
        return error_from_hdf5(error, "selection + offset not within extent");
    for (int d = 0; d < rank; d++)
        if (last[d] >= extent[d])
            return error_set(error, ERROR_INVALID, "selection + offset not within extent");
    if (type == H5S_SEL_POINTS)
        return selection_from_points(space, selected, error);
    return fills_bounds(plain, first, last) ? 0 : read_hyperslab(space, first, selected, error);
}

int selection_of_space(hid_t space, vol_selection *selected, error_report *error)
{
    hsize_t last[MAX_RANK];
    return read_space(space, selected, last, error);
}

/* Native HDF5 takes a space of another rank as offsets into a dataset that is not chunked. */
static int adopt_rank(const model_space *dataset, vol_selection *selected, error_report *error)
{
    selection *plain = &selected->plain;
    selection whole;
    selection_set_all(&whole, plain->rank, plain->extent);
    uint64_t dataset_count = value_count(dataset);
    if (whole.element_count > dataset_count)
        return error_set(error, ERROR_INVALID,
                         "the file dataspace has %u dimensions, and the dataset %u", plain->rank,
                         dataset->rank);
    if (plain->form == SELECTION_PRODUCT && plain->element_count == dataset_count) {
        selection_set_all(plain, dataset->rank, dataset->extent);
        return 0;
    }
    if (plain->form == SELECTION_PRODUCT) {
        uint64_t *points = calloc(plain->element_count, sizeof *points);
        if (!points)
            return error_no_memory(error);
        for (uint64_t i = 0; i < plain->element_count; i++)
            points[i] = selection_product_offset(plain, i);
        plain->form = SELECTION_POINTS;
        plain->points = selected->lists[selected->list_count++] = points;
    }
    plain->rank = dataset->rank;
    memcpy(plain->extent, dataset->extent, dataset->rank * sizeof plain->extent[0]);
    return 0;
}

static int read_file_space(hid_t space, const model_space *dataset, vol_selection *selected,
                           error_report *error)
{
    const selection *plain = &selected->plain;
    hsize_t last[MAX_RANK];
    if (read_space(space, selected, last, error) < 0)
        return -1;
    if (plain->element_count == 0)
        return 0;
    if (dataset->is_null)
        return error_set(error, ERROR_INVALID, "the dataset has no elements to select");
    if (plain->rank != dataset->rank)
        return adopt_rank(dataset, selected, error);
    for (unsigned d = 0; d < plain->rank; d++)
        if (last[d] >= dataset->extent[d])
            return error_set(
                error, ERROR_INVALID,
                "selection not within extent: it reaches %llu on axis %u, of length %llu",
                (unsigned long long)last[d], d, (unsigned long long)dataset->extent[d]);
    return 0;
}

static int read_listed_space(hid_t transfer_list, const model_space *dataset,
                             vol_selection *selected, error_report *error)
{
    hid_t space = H5I_INVALID_HID;
    if (selection_space_in_list(transfer_list, dataset, &space, error) < 0)
        return -1;
    int status = read_file_space(space, dataset, selected, error);
    H5Sclose(space);
    return status;
}

int selection_of_file(hid_t space, hid_t transfer_list, const model_space *dataset,
                      vol_selection *selected, error_report *error)
{
    selected->list_count = 0;
    if (space == H5S_BLOCK)
        return error_set(error, ERROR_INVALID, "H5S_BLOCK is not allowed for file dataspace");
    if (space == H5S_PLIST)
        return read_listed_space(transfer_list, dataset, selected, error);
    if (space != H5S_ALL)
        return read_file_space(space, dataset, selected, error);
    selection_set_all(&selected->plain, dataset->rank, dataset->extent);
    if (dataset->is_null)
        selected->plain.element_count = 0;
    return 0;
}

static int select_axis(vol_selection *selected, unsigned d, const hsize_t *index, hsize_t count,
                       error_report *error)
{
    uint64_t *positions = calloc(count ? count : 1, sizeof *positions);
    if (!positions)
        return error_no_memory(error);
    selected->lists[selected->list_count++] = positions;
    selected->plain.axes[d] = (selection_axis){.count = count, .index = positions};
    for (hsize_t i = 0; i < count; i++) {
        positions[i] = index[i];
        if (index[i] >= selected->plain.extent[d])
            return error_set(error, ERROR_INVALID, "index %llu is outside axis %u, of length %llu",
                             (unsigned long long)index[i], d,
                             (unsigned long long)selected->plain.extent[d]);
    }
    return 0;
}

int selection_of_lists(const hsize_t *const index[], const hsize_t count[],
                       const model_space *space, vol_selection *selected, error_report *error)
{
    selection *plain = &selected->plain;
    selected->list_count = 0;
    if (space->rank > 0 && !index)
        return error_set(error, ERROR_INVALID, "the array of index lists is NULL");
    selection_set_all(plain, space->rank, space->extent);
    plain->element_count = space->is_null ? 0 : 1;
    for (unsigned d = 0; d < space->rank; d++) {
        if (index[d] && !count)
            return error_set(error, ERROR_INVALID, "the array of counts is NULL");
        if (index[d] && select_axis(selected, d, index[d], count[d], error) < 0)
            return -1;
        if (__builtin_mul_overflow(plain->element_count, plain->axes[d].count,
                                   &plain->element_count))
            return error_set(error, ERROR_INVALID, "the lists select over 2^64 elements");
    }
    return 0;
}
