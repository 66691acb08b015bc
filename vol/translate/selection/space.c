#include "vol/translate/selection/space.h"

_Static_assert(sizeof(hsize_t) == sizeof(uint64_t) && H5S_MAX_RANK == MAX_RANK,
               "shapes and coordinates cross as they are");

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

    int rank = H5Sget_simple_extent_dims(space_id, space->extent, space->maximum);
    if (rank <= 0)
        return error_set(error, ERROR_INVALID, "the dataspace has no extent");
    space->rank = (unsigned)rank;
    return space_check(space, error);
}

int space_to_hdf5(const model_space *space, hid_t *space_id, error_report *error)
{
    if (space_check(space, error) < 0)
        return -1;
    if (space->rank == 0)
        *space_id = H5Screate(space->is_null ? H5S_NULL : H5S_SCALAR);
    else
        *space_id = H5Screate_simple((int)space->rank, space->extent, space->maximum);
    return *space_id < 0 ? error_set(error, ERROR_INVALID, "HDF5 does not accept the shape") : 0;
}
