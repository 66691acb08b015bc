#include "vol/copy/walk.h"

#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/dataset/chunks.h"
#include "vol/dataset/layout.h"
#include "vol/translate/netcdf.h"

#include <stdlib.h>
#include <string.h>

/* Native HDF5 (1.14.6 and 2.2 at least) lists wrong offsets for the chunks of an extensible array
 * that grows along any axis but the first. */
static bool can_list_chunks(hid_t dataset)
{
    H5D_chunk_index_t index;
    hsize_t maximum[MAX_RANK];
    hid_t space = H5Dget_space(dataset);
    bool can = H5Dget_chunk_index_type(dataset, &index) >= 0 &&
               H5Sget_simple_extent_dims(space, NULL, maximum) > 0 &&
               (index != H5D_CHUNK_IDX_EARRAY || maximum[0] == H5S_UNLIMITED);
    id_close(space);
    return can;
}

/* Where the copy gets no fill value, and for a variable-length string, whose fill value native HDF5
 * cannot read from a read-only file. */
static bool must_write_fill(const vol_handle *dataset)
{
    const zarr_array *array =
        dataset && dataset->tag == HANDLE_STORE ? dataset_foreign_array(dataset->object) : NULL;
    if (!array || view_is_zero(buffer_view(&array->fill)))
        return false;
    return array->type.kind == ZARR_STRING || netcdf_needs_variable_text(dataset->object);
}

int block_coverage_of(hid_t dataset, block_coverage *coverage, error_report *error)
{
    const vol_handle *handle = handle_of_id(dataset);
    /* A web server does not tell which chunks it has, so all are read. */
    bool is_known =
        !handle || handle->tag != HANDLE_STORE || model_dataset_can_list_chunks(handle->object);
    H5D_space_status_t allocation = H5D_SPACE_STATUS_ALLOCATED;
    if (is_known && !must_write_fill(handle) && H5Dget_space_status(dataset, &allocation) < 0)
        return error_from_hdf5(error, "cannot describe it");
    if (allocation == H5D_SPACE_STATUS_NOT_ALLOCATED)
        *coverage = COVERAGE_NONE;
    else if (allocation == H5D_SPACE_STATUS_PART_ALLOCATED && can_list_chunks(dataset))
        *coverage = COVERAGE_SOME_CHUNKS;
    else
        *coverage = COVERAGE_ALL;
    return 0;
}

static int visit(const block_walk *walk, const hsize_t *start, error_report *error)
{
    dataset_block block = {.rank = walk->region.rank};
    memcpy(block.start, start, block.rank * sizeof *start);
    memcpy(block.shape, walk->shape, block.rank * sizeof *walk->shape);
    block = block_overlap(&block, &walk->region);
    if (block_buffer_reset(walk->buffer, &block, error) < 0 ||
        walk->read(walk->context, walk->buffer, error) < 0)
        return -1;
    return walk->use(walk->context, walk->buffer, error);
}

static int visit_all(const block_walk *walk, error_report *error)
{
    dataset_block block = block_first(&walk->region, walk->shape);
    do {
        if (visit(walk, block.start, error) < 0)
            return -1;
    } while (block_next(&walk->region, walk->shape, &block));
    return 0;
}

static int visit_stored(const block_walk *walk, model_object *dataset, error_report *error)
{
    int status = -1;
    chunk_list list = {0};
    chunk_grid grid = {.rank = walk->region.rank};
    memcpy(grid.extent, walk->region.shape, sizeof grid.extent);
    memcpy(grid.shape, walk->shape, grid.rank * sizeof *walk->shape);
    if (chunks_list(dataset, &grid, &list, error) < 0)
        goto done;
    for (size_t i = 0; i < list.count; i++) {
        hsize_t start[MAX_RANK];
        grid_offset(&grid, list.numbers[i], start);
        if (visit(walk, start, error) < 0)
            goto done;
    }
    status = 0;
done:
    free(list.numbers);
    return status;
}

typedef struct chunk_iteration {
    const block_walk *walk;
    error_report *error;
    bool failed;
} chunk_iteration;

static int visit_native_chunk(const hsize_t *start, unsigned mask, haddr_t address, hsize_t size,
                              void *context)
{
    (void)mask, (void)address, (void)size;
    chunk_iteration *iteration = context;
    iteration->failed = visit(iteration->walk, start, iteration->error) < 0;
    return iteration->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

int block_walk_run(const block_walk *walk, error_report *error)
{
    if (!walk->written_in)
        return visit_all(walk, error);
    const vol_handle *handle = handle_of_id(walk->written_in);
    if (handle && handle->tag == HANDLE_STORE)
        return visit_stored(walk, handle->object, error);
    chunk_iteration iteration = {walk, error, false};
    if (H5Dchunk_iter(walk->written_in, H5P_DEFAULT, visit_native_chunk, &iteration) < 0)
        return iteration.failed ? -1 : error_from_hdf5(error, "cannot list its chunks");
    return 0;
}
