#include "vol/translate/selection/space.h"

int space_check(const model_space *space, error_report *error)
{
    uint64_t count = 1;
    bool overflows = false;
    for (unsigned axis = 0; axis < space->rank; axis++) {
        if (space->extent[axis] == 0)
            return 0;
        overflows |= __builtin_mul_overflow(count, space->extent[axis], &count);
    }
    return overflows ? error_set(error, ERROR_INVALID, "the shape has 2^64 elements or more") : 0;
}

int space_from_hdf5(hid_t space_id, model_space *space, error_report *error)
{
    H5S_class_t space_class = H5Sget_simple_extent_type(space_id);
    if (space_class == H5S_NO_CLASS)
        return error_set(error, ERROR_INVALID, "the dataspace has no extent");
    *space = (model_space){.is_null = space_class == H5S_NULL};
    if (space_class != H5S_SIMPLE)
        return 0;

    hsize_t extent[H5S_MAX_RANK];
    hsize_t maximum[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space_id, extent, maximum);
    if (rank <= 0)
        return error_set(error, ERROR_INVALID, "the dataspace has no extent");
    space->rank = (unsigned)rank;
    for (int axis = 0; axis < rank; axis++) {
        space->extent[axis] = extent[axis];
        space->maximum[axis] = maximum[axis];
    }
    return space_check(space, error);
}

static hid_t create_simple(const model_space *space)
{
    hsize_t extent[H5S_MAX_RANK];
    hsize_t maximum[H5S_MAX_RANK];
    for (unsigned axis = 0; axis < space->rank; axis++) {
        extent[axis] = space->extent[axis];
        maximum[axis] = space->maximum[axis];
    }
    return H5Screate_simple((int)space->rank, extent, maximum);
}

int space_to_hdf5(const model_space *space, hid_t *space_id, error_report *error)
{
    if (space_check(space, error) < 0)
        return -1;
    if (space->rank == 0)
        *space_id = H5Screate(space->is_null ? H5S_NULL : H5S_SCALAR);
    else
        *space_id = create_simple(space);
    return *space_id < 0 ? error_set(error, ERROR_INVALID, "HDF5 does not accept the shape") : 0;
}
