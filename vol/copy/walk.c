#include "vol/copy/walk.h"

#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/dataset/chunks.h"
#include "vol/dataset/layout.h"
#include "vol/translate/netcdf.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

typedef struct chunk_iteration {
    const chunk_grid *grid;
    chunk_list *list;
    error_report *error;
    bool failed;
} chunk_iteration;

/* Of the block of this shape that holds an element, in C order. */
static uint64_t number_at(const chunk_grid *grid, const hsize_t *shape, const hsize_t *element)
{
    uint64_t number = 0;
    for (unsigned axis = 0; axis < grid->rank; axis++)
        number = number * howmany(grid->extent[axis], shape[axis]) + element[axis] / shape[axis];
    return number;
}

static int note_native_chunk(const hsize_t *start, unsigned mask, haddr_t address, hsize_t size,
                             void *context)
{
    (void)mask, (void)address, (void)size;
    chunk_iteration *iteration = context;
    chunk_list *list = iteration->list;
    for (unsigned axis = 0; axis < iteration->grid->rank; axis++)
        if (start[axis] >= iteration->grid->extent[axis])
            return H5_ITER_CONT;
    iteration->failed = array_reserve(&list->numbers, &list->capacity, list->count + 1,
                                      sizeof *list->numbers, iteration->error) < 0;
    if (iteration->failed)
        return H5_ITER_ERROR;
    list->numbers[list->count++] = number_at(iteration->grid, iteration->grid->shape, start);
    return H5_ITER_CONT;
}

static int list_written(hid_t dataset, const chunk_grid *grid, chunk_list *list,
                        error_report *error)
{
    const vol_handle *handle = store_handle_of_id(dataset);
    if (handle)
        return chunks_list(handle->object, grid, list, error);
    chunk_iteration iteration = {grid, list, error, false};
    if (H5Dchunk_iter(dataset, H5P_DEFAULT, note_native_chunk, &iteration) < 0)
        return iteration.failed ? -1 : error_from_hdf5(error, "cannot list its chunks");
    return 0;
}

typedef struct written_block {
    uint64_t group;
    uint64_t number;
} written_block;

static int compare_written(const void *a, const void *b)
{
    const written_block *first = a, *second = b;
    if (first->group != second->group)
        return first->group < second->group ? -1 : 1;
    return (first->number > second->number) - (first->number < second->number);
}

static int sort_by_group(const chunk_grid *grid, const hsize_t *group_shape, chunk_list *list,
                         error_report *error)
{
    written_block *blocks = calloc(list->count + 1, sizeof *blocks);
    if (!blocks)
        return error_no_memory(error);
    for (size_t i = 0; i < list->count; i++) {
        hsize_t start[MAX_RANK];
        grid_offset(grid, list->numbers[i], start);
        blocks[i] = (written_block){number_at(grid, group_shape, start), list->numbers[i]};
    }
    qsort(blocks, list->count, sizeof *blocks, compare_written);
    for (size_t i = 0; i < list->count; i++)
        list->numbers[i] = blocks[i].number;
    free(blocks);
    return 0;
}

static int visit_written(const block_walk *walk, error_report *error)
{
    int status = -1;
    chunk_list list = {0};
    chunk_grid grid = {.rank = walk->region.rank};
    memcpy(grid.extent, walk->region.shape, sizeof grid.extent);
    memcpy(grid.shape, walk->shape, grid.rank * sizeof *walk->shape);
    bool has_groups = walk->group_shape && walk->group_shape[0] > 0;
    if (list_written(walk->written_in, &grid, &list, error) < 0 ||
        (has_groups && sort_by_group(&grid, walk->group_shape, &list, error) < 0))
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

int block_walk_run(const block_walk *walk, error_report *error)
{
    return walk->written_in ? visit_written(walk, error) : visit_all(walk, error);
}
