/* Working through a dataset in blocks that are made of the copy's whole chunks. */
#include "convert/convert.h"
#include "progress.h"
#include "vol/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_BLOCK_SIZE = 32 << 20,
    /* What one element that points to more is taken to weigh. */
    VARIABLE_ELEMENT_SIZE = 1024
};

typedef enum walk_purpose {
    WALK_COPY,
    WALK_COMPARE,
    WALK_COMPARE_WRITTEN
} walk_purpose;

typedef struct block_walk {
    const dataset_pair *pair;
    walk_purpose purpose;
    unsigned rank;
    dataset_block at;
    size_t element_size;
    bool is_variable;
    hsize_t block[MAX_RANK];
    hsize_t block_elements;
    void *elements[2]; /* the original's and, when comparing, the copy's */
    error_report *error;
    bool failed;
} block_walk;

static hsize_t least(hsize_t a, hsize_t b)
{
    return a < b ? a : b;
}

/* Gives false, and all ones, for a dataset that has no chunks. */
static bool chunk_of(hid_t dataset, hsize_t *chunk)
{
    hid_t list = H5Dget_create_plist(dataset);
    bool is_chunked =
        H5Pget_layout(list) == H5D_CHUNKED && H5Pget_chunk(list, MAX_RANK, chunk) >= 0;
    for (unsigned axis = 0; !is_chunked && axis < MAX_RANK; axis++)
        chunk[axis] = 1;
    convert_close(list);
    return is_chunked;
}

/* Multiplies the block's lengths, fastest axis first, until they cover `wanted`. */
static void widen(block_walk *walk, const hsize_t *wanted, hsize_t most_elements)
{
    for (unsigned axis = walk->rank; axis-- > 0 && walk->block_elements < most_elements;) {
        hsize_t length = least(wanted[axis], walk->pair->dataset->extent[axis]);
        hsize_t factor =
            least((length - 1) / walk->block[axis] + 1, most_elements / walk->block_elements);
        walk->block[axis] *= factor;
        walk->block_elements *= factor;
    }
}

static void start_block(block_walk *walk, hid_t chunked_like)
{
    chunk_of(chunked_like, walk->block);
    walk->block_elements = 1;
    for (unsigned axis = 0; axis < walk->rank; axis++) {
        walk->block[axis] = least(walk->block[axis], walk->pair->dataset->extent[axis]);
        walk->block_elements *= walk->block[axis];
    }
}

static void widen_block(block_walk *walk)
{
    hsize_t original_chunk[MAX_RANK];
    chunk_of(walk->pair->original, original_chunk);
    size_t weight = walk->element_size + (walk->is_variable ? VARIABLE_ELEMENT_SIZE : 0);
    /* Keeping the original's chunks whole, so that each is decoded once, is worth more memory. */
    widen(walk, original_chunk, walk->pair->job->options.cache / weight);
    widen(walk, walk->pair->dataset->extent, USUAL_BLOCK_SIZE / weight);
}

/* H5Tdetect_class does not tell the two kinds of string apart. */
static bool may_hold_pointers(hid_t type)
{
    if (H5Tget_class(type) == H5T_STRING)
        return H5Tis_variable_str(type) > 0;
    return H5Tdetect_class(type, H5T_VLEN) > 0 || H5Tdetect_class(type, H5T_STRING) > 0;
}

static int copy_block(const block_walk *walk, error_report *error)
{
    hid_t copy = walk->pair->copy, space = block_select(copy, &walk->at);
    int status = 0;
    if (space < 0 || H5Dwrite(copy, walk->at.type, walk->at.memory_space, space, H5P_DEFAULT,
                              walk->elements[0]) < 0)
        status = error_from_hdf5(error, "cannot write its copy");
    convert_close(space);
    return status;
}

static int compare_block(const block_walk *walk, size_t count, error_report *error)
{
    if (block_read(walk->pair->copy, &walk->at, walk->elements[1], error) < 0)
        return -1;
    if (!elements_equal(walk->at.type, walk->elements[0], walk->elements[1], count))
        return error_set(error, ERROR_CORRUPT, "its values differ");
    return 0;
}

static int visit_block(block_walk *walk, error_report *error)
{
    dataset_block *at = &walk->at;
    size_t count = 1;
    for (unsigned axis = 0; axis < walk->rank; axis++) {
        at->shape[axis] =
            least(walk->block[axis], walk->pair->dataset->extent[axis] - at->start[axis]);
        count *= at->shape[axis];
    }
    at->memory_space = H5Screate_simple((int)walk->rank, at->shape, NULL);
    if (at->memory_space < 0)
        return error_from_hdf5(error, "cannot select a block");

    int status = block_read_original(walk->pair, at, walk->elements[0], error);
    if (status == 0)
        status = walk->elements[1] ? compare_block(walk, count, error) : copy_block(walk, error);
    for (size_t i = 0; walk->is_variable && i < COUNT_OF(walk->elements) && walk->elements[i];
         i++) {
        H5Treclaim(at->type, at->memory_space, H5P_DEFAULT, walk->elements[i]);
        memset(walk->elements[i], 0, count * walk->element_size);
    }
    convert_close(at->memory_space);
    progress_add(count * walk->element_size);
    return status < 0 ? -1 : convert_check_interrupt(error);
}

static int visit_blocks(block_walk *walk, unsigned axis, error_report *error)
{
    if (axis == walk->rank)
        return visit_block(walk, error);
    hsize_t *start = &walk->at.start[axis];
    for (*start = 0; *start < walk->pair->dataset->extent[axis]; *start += walk->block[axis])
        if (visit_blocks(walk, axis + 1, error) < 0)
            return -1;
    return 0;
}

static int visit_chunk(const hsize_t *start, unsigned mask, haddr_t address, hsize_t size,
                       void *context)
{
    (void)mask, (void)address, (void)size;
    block_walk *walk = context;
    memcpy(walk->at.start, start, walk->rank * sizeof *start);
    walk->failed = visit_block(walk, walk->error) < 0;
    return walk->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

/* Native HDF5 lists wrong offsets for the chunks of some datasets that grow along a later axis. */
static bool can_list_chunks(const block_walk *walk)
{
    hsize_t chunk[MAX_RANK], maximum[MAX_RANK];
    hid_t space = H5Dget_space(walk->pair->original);
    bool can = H5Sget_simple_extent_dims(space, NULL, maximum) >= 0;
    convert_close(space);
    for (unsigned axis = 1; can && axis < walk->rank; axis++)
        can = maximum[axis] != H5S_UNLIMITED;
    return can && chunk_of(walk->pair->original, chunk);
}

static int walk_blocks(block_walk *walk, error_report *error)
{
    const dataset_pair *pair = walk->pair;
    H5D_space_status_t allocation = H5D_SPACE_STATUS_ALLOCATED;
    if ((walk->at.type = H5Dget_type(pair->original)) < 0 ||
        (walk->purpose == WALK_COMPARE_WRITTEN && pair->dataset->join_axis == NO_AXIS &&
         H5Dget_space_status(pair->original, &allocation) < 0))
        return error_from_hdf5(error, "cannot describe it");
    if (type_holds_references(walk->at.type) || allocation == H5D_SPACE_STATUS_NOT_ALLOCATED)
        return 0;
    walk->element_size = pair->dataset->element_size;
    walk->is_variable = may_hold_pointers(walk->at.type);
    bool is_sparse = allocation == H5D_SPACE_STATUS_PART_ALLOCATED && can_list_chunks(walk);
    start_block(walk, is_sparse ? pair->original : pair->copy);
    if (!is_sparse)
        widen_block(walk);
    for (int i = 0; i <= (walk->purpose != WALK_COPY); i++)
        if (!(walk->elements[i] = calloc(walk->block_elements, walk->element_size)))
            return error_no_memory(error);
    if (!is_sparse)
        return visit_blocks(walk, 0, error);
    if (H5Dchunk_iter(pair->original, H5P_DEFAULT, visit_chunk, walk) < 0)
        return walk->failed ? -1 : error_from_hdf5(error, "cannot list its chunks");
    return 0;
}

static int run(const dataset_pair *pair, walk_purpose purpose, error_report *error)
{
    block_walk walk = {
        .pair = pair, .purpose = purpose, .rank = pair->dataset->rank, .error = error};
    int status = source_bytes(pair->dataset) > 0 ? walk_blocks(&walk, error) : 0;
    free(walk.elements[0]);
    free(walk.elements[1]);
    convert_close(walk.at.type);
    return status;
}

int blocks_copy(const dataset_pair *pair, error_report *error)
{
    return run(pair, WALK_COPY, error);
}

int blocks_compare(const dataset_pair *pair, error_report *error)
{
    return run(pair, WALK_COMPARE, error);
}

int blocks_verify(const dataset_pair *pair, error_report *error)
{
    return run(pair, WALK_COMPARE_WRITTEN, error);
}
