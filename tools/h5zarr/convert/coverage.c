/* How much of a dataset was ever written. */
#include "convert/convert.h"
#include "vol/report.h"

#include <sys/param.h>

/* Native HDF5 lists wrong offsets for the chunks of some datasets that grow along a later axis. */
static bool lists_chunks_truly(hid_t space, unsigned rank)
{
    hsize_t maximum[MAX_RANK];
    bool does = H5Sget_simple_extent_dims(space, NULL, maximum) >= 0;
    for (unsigned axis = 1; does && axis < rank; axis++)
        does = maximum[axis] != H5S_UNLIMITED;
    return does;
}

static int judge_chunks(const dataset_pair *pair, const hsize_t *chunk, dataset_coverage *coverage,
                        error_report *error)
{
    double possible = 1;
    for (unsigned axis = 0; axis < pair->dataset->rank; axis++)
        possible *= (double)howmany(pair->dataset->extent[axis], chunk[axis]);
    hid_t space = H5Dget_space(pair->original);
    hsize_t written = 0;
    int status = 0;
    if (space < 0 || H5Dget_num_chunks(pair->original, space, &written) < 0)
        status = error_from_hdf5(error, "cannot count its chunks");
    else if ((double)written > possible / 2)
        *coverage = COVERAGE_DENSE;
    else if (lists_chunks_truly(space, pair->dataset->rank))
        *coverage = COVERAGE_SPARSE;
    convert_close(space);
    return status;
}

int coverage_of(const dataset_pair *pair, dataset_coverage *coverage, error_report *error)
{
    H5D_space_status_t allocation = H5D_SPACE_STATUS_ALLOCATED;
    if (pair->dataset->join_axis == NO_AXIS && H5Dget_space_status(pair->original, &allocation) < 0)
        return error_from_hdf5(error, "cannot describe it");
    *coverage = allocation == H5D_SPACE_STATUS_ALLOCATED       ? COVERAGE_DENSE
                : allocation == H5D_SPACE_STATUS_NOT_ALLOCATED ? COVERAGE_NONE
                                                               : COVERAGE_UNKNOWN;
    hsize_t chunk[MAX_RANK];
    if (*coverage == COVERAGE_UNKNOWN && dataset_chunk_shape(pair->original, chunk))
        return judge_chunks(pair, chunk, coverage, error);
    return 0;
}
