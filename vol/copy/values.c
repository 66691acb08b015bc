/* Copies a dataset's elements a block at a time, leaving out chunks that were never written. */
#include "vol/copy/job.h"
#include "vol/dataset/chunks.h"
#include "vol/core/report.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 32 << 20,
    /* What variable-length elements point to is not known before they are read. */
    VARIABLE_BLOCK_ELEMENTS = 4096
};

int copy_buffer_describe(const copy_pair *pair, hid_t type, copy_buffer *buffer,
                         error_report *error)
{
    model_type *described;
    if (type_from_hdf5(type, &described, error))
        return -1;
    bool waits = type_has_references(described) &&
                 (pair->job->flags & H5O_COPY_EXPAND_REFERENCE_FLAG ||
                  pair->object->original.file_number != pair->job->destination_number);
    pair->object->awaits_references |= waits;
    *buffer = (copy_buffer){
        .type = H5Tcopy(type),
        .element_size = described->size,
        .is_variable = type_is_variable(described),
        .is_due = waits == (pair->pass == PASS_REFERENCES),
    };
    type_release(described);
    return buffer->type < 0 ? error_from_hdf5(error, "cannot copy the datatype") : 0;
}

typedef struct block_copy {
    const copy_pair *pair;
    copy_buffer buffer;
    hid_t file_space;
    chunk_grid grid;
    void *elements;
} block_copy;

static int move_block(const block_copy *blocks, hid_t memory_space, size_t count,
                      error_report *error)
{
    const copy_pair *pair = blocks->pair;
    hid_t type = blocks->buffer.type;
    if (H5Dread(pair->original, type, memory_space, blocks->file_space, H5P_DEFAULT,
                blocks->elements) < 0)
        return error_from_hdf5(error, "cannot read the original");
    if (pair->pass == PASS_REFERENCES &&
        copy_redirect_references(pair, type, blocks->elements, count, error))
        return -1;
    if (H5Dwrite(pair->copy, type, memory_space, blocks->file_space, H5P_DEFAULT,
                 blocks->elements) < 0)
        return error_from_hdf5(error, "cannot write the copy");
    return 0;
}

static int copy_block(const block_copy *blocks, uint64_t number, error_report *error)
{
    const chunk_grid *grid = &blocks->grid;
    hsize_t offset[MAX_RANK], shape[MAX_RANK];
    grid_offset(grid, number, offset);
    grid_clip(grid, offset, shape);
    if (grid->rank &&
        H5Sselect_hyperslab(blocks->file_space, H5S_SELECT_SET, offset, NULL, shape, NULL) < 0)
        return error_from_hdf5(error, "cannot select a block");
    hid_t memory_space = H5Screate_simple((int)grid->rank, shape, NULL);
    if (memory_space < 0)
        return error_from_hdf5(error, "cannot select a block");

    size_t count = (size_t)H5Sget_simple_extent_npoints(memory_space);
    int status = move_block(blocks, memory_space, count, error);
    if (blocks->buffer.is_variable) {
        H5Treclaim(blocks->buffer.type, memory_space, H5P_DEFAULT, blocks->elements);
        memset(blocks->elements, 0, count * blocks->buffer.element_size);
    }
    copy_close(memory_space);
    return status;
}

/* Multiplies the shape along the fastest axes first, so a block is still made of whole chunks. */
static void widen_blocks(chunk_grid *grid, uint64_t most_elements)
{
    for (unsigned axis = grid->rank; axis-- > 0 && grid->chunk_elements < most_elements;) {
        uint64_t whole = (grid->extent[axis] - 1) / grid->shape[axis] + 1;
        uint64_t room = most_elements / grid->chunk_elements;
        uint64_t factor = whole < room ? whole : room;
        grid->shape[axis] *= factor;
        grid->chunk_elements *= factor;
    }
}

static int plan_blocks(block_copy *blocks, const model_space *space, bool *sparse,
                       error_report *error)
{
    chunk_grid *grid = &blocks->grid;
    *grid = (chunk_grid){.rank = space->rank, .chunk_elements = 1};
    hid_t list = H5Dget_create_plist(blocks->pair->original);
    if (list < 0)
        return error_from_hdf5(error, "cannot get the dataset's layout");
    bool chunked =
        H5Pget_layout(list) == H5D_CHUNKED && H5Pget_chunk(list, MAX_RANK, grid->shape) > 0;
    copy_close(list);

    for (unsigned axis = 0; axis < space->rank; axis++) {
        grid->extent[axis] = space->extent[axis];
        if (!chunked)
            grid->shape[axis] = 1;
        else if (grid->shape[axis] > space->extent[axis])
            grid->shape[axis] = space->extent[axis];
        grid->chunk_elements *= grid->shape[axis];
    }
    *sparse &= chunked;
    if (!*sparse)
        widen_blocks(grid, blocks->buffer.is_variable ? VARIABLE_BLOCK_ELEMENTS
                                                      : BLOCK_SIZE / blocks->buffer.element_size);
    blocks->elements = calloc(grid->chunk_elements, blocks->buffer.element_size);
    return blocks->elements ? 0 : error_no_memory(error);
}

typedef struct native_listing {
    const chunk_grid *grid;
    chunk_list *list;
    error_report *error;
} native_listing;

static int note_native_chunk(const hsize_t *offset, unsigned mask, haddr_t address, hsize_t size,
                             void *context)
{
    (void)mask, (void)address, (void)size;
    const native_listing *listing = context;
    chunk_list *list = listing->list;
    if (array_reserve(&list->numbers, &list->capacity, list->count + 1, sizeof *list->numbers,
                      listing->error))
        return H5_ITER_ERROR;
    list->numbers[list->count++] = grid_number(listing->grid, offset);
    return H5_ITER_CONT;
}

static int copy_listed_blocks(const block_copy *blocks, error_report *error)
{
    hid_t original = blocks->pair->original;
    const vol_handle *handle = handle_of_id(original);
    chunk_list list = {0};
    int status = 0;
    if (handle && handle->tag == HANDLE_STORE)
        status = chunks_list(handle->object, &blocks->grid, &list, error);
    else if (H5Dchunk_iter(original, H5P_DEFAULT, note_native_chunk,
                           &(native_listing){&blocks->grid, &list, error}) < 0)
        status = error_from_hdf5(error, "cannot list the chunks");
    for (size_t i = 0; status == 0 && i < list.count; i++)
        status = copy_block(blocks, list.numbers[i], error);
    free(list.numbers);
    return status;
}

/* Native HDF5 (1.14.6 and 2.2 at least) lists wrong offsets for the chunks of an extensible array
 * that grows along any axis but the first. */
static bool lists_chunks_wrongly(hid_t dataset, const model_space *space)
{
    H5D_chunk_index_t index;
    return space->maximum[0] != MODEL_UNLIMITED &&
           (H5Dget_chunk_index_type(dataset, &index) < 0 || index == H5D_CHUNK_IDX_EARRAY);
}

static int copy_blocks(block_copy *blocks, error_report *error)
{
    hid_t original = blocks->pair->original;
    model_space space;
    H5D_space_status_t allocation;
    if ((blocks->file_space = H5Dget_space(original)) < 0 ||
        H5Dget_space_status(original, &allocation) < 0)
        return error_from_hdf5(error, "cannot describe the dataset");
    if (space_from_hdf5(blocks->file_space, &space, error))
        return -1;
    if (space_element_count(&space) == 0 || allocation == H5D_SPACE_STATUS_NOT_ALLOCATED)
        return 0;

    bool sparse =
        allocation == H5D_SPACE_STATUS_PART_ALLOCATED && !lists_chunks_wrongly(original, &space);
    if (plan_blocks(blocks, &space, &sparse, error))
        return -1;
    const vol_handle *handle = handle_of_id(original);
    if (sparse || (handle && handle->tag == HANDLE_STORE))
        return copy_listed_blocks(blocks, error);
    for (uint64_t number = 0; number < grid_chunk_count(&blocks->grid); number++)
        if (copy_block(blocks, number, error))
            return -1;
    return 0;
}

int copy_dataset_values(const copy_pair *pair, error_report *error)
{
    block_copy blocks = {.pair = pair};
    hid_t type = H5Dget_type(pair->original);
    if (type < 0)
        return error_from_hdf5(error, "cannot get the dataset's type");
    int status = copy_buffer_describe(pair, type, &blocks.buffer, error);
    if (status == 0 && blocks.buffer.is_due)
        status = copy_blocks(&blocks, error);
    free(blocks.elements);
    copy_close(blocks.file_space);
    copy_close(blocks.buffer.type);
    copy_close(type);
    return status;
}
