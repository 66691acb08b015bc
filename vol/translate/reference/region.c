#include "vol/translate/reference/reference.h"

#include "vol/core/report.h"

#include <stdlib.h>

static region_form form_of(hid_t space_id, hssize_t *rows)
{
    *rows = 0;
    switch (H5Sget_select_type(space_id)) {
    case H5S_SEL_ALL:
        return REGION_ALL;
    case H5S_SEL_POINTS:
        *rows = H5Sget_select_elem_npoints(space_id);
        return *rows ? REGION_POINTS : REGION_NONE;
    case H5S_SEL_HYPERSLABS:
        if (H5Sis_regular_hyperslab(space_id) > 0) {
            *rows = 4;
            return REGION_REGULAR;
        }
        *rows = 2 * H5Sget_select_hyper_nblocks(space_id);
        return *rows ? REGION_BLOCKS : REGION_NONE;
    default:
        return REGION_NONE;
    }
}

int region_from_space(hid_t space_id, value_reference *reference, error_report *error)
{
    hssize_t rows;
    reference->region = form_of(space_id, &rows);
    ssize_t rank = H5Sget_simple_extent_ndims(space_id);
    if (rows < 0 || rank < 0)
        return error_set(error, ERROR_INVALID, "cannot read a region reference's selection");
    reference->rank = (unsigned)rank;
    reference->number_count = (size_t)rows * (size_t)rank;
    reference->numbers = calloc(reference->number_count + 1, sizeof *reference->numbers);
    if (!reference->numbers)
        return error_no_memory(error);

    hsize_t *numbers = reference->numbers;
    herr_t status = 0;
    if (reference->region == REGION_POINTS)
        status = H5Sget_select_elem_pointlist(space_id, 0, (hsize_t)rows, numbers);
    else if (reference->region == REGION_BLOCKS)
        status = H5Sget_select_hyper_blocklist(space_id, 0, (hsize_t)rows / 2, numbers);
    else if (reference->region == REGION_REGULAR)
        status = H5Sget_regular_hyperslab(space_id, numbers, numbers + rank, numbers + 2 * rank,
                                          numbers + 3 * rank);
    return status < 0 ? error_from_hdf5(error, "cannot read a region reference's selection") : 0;
}

static herr_t select_blocks(const value_reference *reference, hid_t space_id)
{
    size_t rank = reference->rank;
    herr_t status = H5Sselect_none(space_id);
    for (size_t at = 0; status >= 0 && at < reference->number_count; at += 2 * rank) {
        const hsize_t *first = reference->numbers + at, *last = first + rank;
        hsize_t count[MAX_RANK], block[MAX_RANK];
        for (size_t axis = 0; axis < rank; axis++) {
            count[axis] = 1;
            block[axis] = last[axis] - first[axis] + 1;
        }
        status = H5Sselect_hyperslab(space_id, H5S_SELECT_OR, first, NULL, count, block);
    }
    return status;
}

int region_select(const value_reference *reference, hid_t space_id, error_report *error)
{
    const hsize_t *numbers = reference->numbers;
    size_t rank = reference->rank;
    herr_t status;
    if (reference->region == REGION_POINTS)
        status =
            H5Sselect_elements(space_id, H5S_SELECT_SET, reference->number_count / rank, numbers);
    else if (reference->region == REGION_REGULAR)
        status = H5Sselect_hyperslab(space_id, H5S_SELECT_SET, numbers, numbers + rank,
                                     numbers + 2 * rank, numbers + 3 * rank);
    else if (reference->region == REGION_ALL)
        status = H5Sselect_all(space_id);
    else
        status = select_blocks(reference, space_id);
    return status < 0 ? error_from_hdf5(error, "cannot make a region reference's selection") : 0;
}
