/* Working through a dataset in blocks that are made of the copy's whole chunks. */
#include "convert.h"
#include "progress.h"
#include "vol/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_BLOCK_SIZE = 32 << 20,
    /* Worth spending to keep the original's chunks whole too, so that each is decoded once. */
    LARGEST_BLOCK_SIZE = 256 << 20,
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
    hid_t type;
    size_t element_size;
    bool is_variable;
    hid_t original_space;
    hid_t copy_space;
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
    widen(walk, original_chunk, LARGEST_BLOCK_SIZE / weight);
    widen(walk, walk->pair->dataset->extent, USUAL_BLOCK_SIZE / weight);
}

/* H5Tdetect_class does not tell the two kinds of string apart. */
static bool may_hold_pointers(hid_t type)
{
    if (H5Tget_class(type) == H5T_STRING)
        return H5Tis_variable_str(type) > 0;
    return H5Tdetect_class(type, H5T_VLEN) > 0 || H5Tdetect_class(type, H5T_STRING) > 0;
}

/* HDF5's own message says that a plugin is missing, but not which. */
static int cannot_read(hid_t dataset, error_report *error)
{
    report_take(error, "cannot read it");
    hid_t list = strstr(error->message, "plugin") ? H5Dget_create_plist(dataset) : H5I_INVALID_HID;
    for (int i = 0; list >= 0 && i < H5Pget_nfilters(list); i++) {
        H5Z_filter_t filter = H5Pget_filter2(list, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            error_format(error, ERROR_UNSUPPORTED,
                         "it needs HDF5 filter %d, whose plugin is not in HDF5_PLUGIN_PATH",
                         filter);
    }
    convert_close(list);
    return -1;
}

static int visit_block(const block_walk *walk, hid_t memory, error_report *error)
{
    const dataset_pair *pair = walk->pair;
    void *const *elements = walk->elements;
    if (H5Dread(pair->original, walk->type, memory, walk->original_space, H5P_DEFAULT,
                elements[0]) < 0)
        return cannot_read(pair->original, error);
    if (!elements[1])
        return H5Dwrite(pair->copy, walk->type, memory, walk->copy_space, H5P_DEFAULT,
                        elements[0]) < 0
                   ? error_from_hdf5(error, "cannot write its copy")
                   : 0;
    if (H5Dread(pair->copy, walk->type, memory, walk->copy_space, H5P_DEFAULT, elements[1]) < 0)
        return cannot_read(pair->copy, error);
    size_t count = (size_t)H5Sget_simple_extent_npoints(memory);
    if (!elements_equal(walk->type, elements[0], elements[1], count))
        return error_set(error, ERROR_CORRUPT, "its values differ");
    return 0;
}

static int select_and_visit(const block_walk *walk, const hsize_t *start, const hsize_t *shape,
                            error_report *error)
{
    hsize_t shifted[MAX_RANK];
    for (unsigned axis = 0; axis < walk->rank; axis++)
        shifted[axis] =
            start[axis] + ((int)axis == walk->pair->dataset->join_axis ? walk->pair->offset : 0);
    if (walk->rank > 0 &&
        (H5Sselect_hyperslab(walk->original_space, H5S_SELECT_SET, start, NULL, shape, NULL) < 0 ||
         H5Sselect_hyperslab(walk->copy_space, H5S_SELECT_SET, shifted, NULL, shape, NULL) < 0))
        return error_from_hdf5(error, "cannot select a block");
    hid_t memory = H5Screate_simple((int)walk->rank, shape, NULL);
    if (memory < 0)
        return error_from_hdf5(error, "cannot select a block");

    size_t size = (size_t)H5Sget_simple_extent_npoints(memory) * walk->element_size;
    int status = visit_block(walk, memory, error);
    for (size_t i = 0; walk->is_variable && i < COUNT_OF(walk->elements) && walk->elements[i];
         i++) {
        H5Treclaim(walk->type, memory, H5P_DEFAULT, walk->elements[i]);
        memset(walk->elements[i], 0, size);
    }
    convert_close(memory);
    progress_add(size);
    return status < 0 ? -1 : convert_check_interrupt(error);
}

/* Blocks lie on the copy's grid, so the first along the join axis may be short. */
static int visit_blocks(const block_walk *walk, unsigned axis, hsize_t *start, hsize_t *shape,
                        error_report *error)
{
    const source_dataset *dataset = walk->pair->dataset;
    if (axis == walk->rank)
        return select_and_visit(walk, start, shape, error);
    hsize_t block = walk->block[axis], extent = dataset->extent[axis];
    hsize_t offset = (int)axis == dataset->join_axis && block < extent ? walk->pair->offset : 0;
    for (start[axis] = 0; start[axis] < extent; start[axis] += shape[axis]) {
        shape[axis] = least(block - (start[axis] + offset) % block, extent - start[axis]);
        if (visit_blocks(walk, axis + 1, start, shape, error) < 0)
            return -1;
    }
    return 0;
}

static int visit_chunk(const hsize_t *start, unsigned mask, haddr_t address, hsize_t size,
                       void *context)
{
    (void)mask, (void)address, (void)size;
    block_walk *walk = context;
    hsize_t shape[MAX_RANK];
    for (unsigned axis = 0; axis < walk->rank; axis++)
        shape[axis] = least(walk->block[axis], walk->pair->dataset->extent[axis] - start[axis]);
    walk->failed = select_and_visit(walk, start, shape, walk->error) < 0;
    return walk->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

/* Native HDF5 lists wrong offsets for the chunks of some datasets that grow along a later axis. */
static bool can_list_chunks(const block_walk *walk)
{
    hsize_t chunk[MAX_RANK], maximum[MAX_RANK];
    if (H5Sget_simple_extent_dims(walk->original_space, NULL, maximum) < 0)
        return false;
    for (unsigned axis = 1; axis < walk->rank; axis++)
        if (maximum[axis] == H5S_UNLIMITED)
            return false;
    return chunk_of(walk->pair->original, chunk);
}

static int walk_blocks(block_walk *walk, error_report *error)
{
    const dataset_pair *pair = walk->pair;
    hsize_t start[MAX_RANK] = {0}, shape[MAX_RANK] = {0};
    H5D_space_status_t allocation = H5D_SPACE_STATUS_ALLOCATED;
    if ((walk->type = H5Dget_type(pair->original)) < 0 ||
        (walk->original_space = H5Dget_space(pair->original)) < 0 ||
        (walk->copy_space = H5Dget_space(pair->copy)) < 0 ||
        (walk->purpose == WALK_COMPARE_WRITTEN &&
         H5Dget_space_status(pair->original, &allocation) < 0))
        return error_from_hdf5(error, "cannot describe it");
    if (type_holds_references(walk->type) || allocation == H5D_SPACE_STATUS_NOT_ALLOCATED)
        return 0;
    walk->element_size = H5Tget_size(walk->type);
    walk->is_variable = may_hold_pointers(walk->type);
    bool is_sparse = allocation == H5D_SPACE_STATUS_PART_ALLOCATED && can_list_chunks(walk);
    start_block(walk, is_sparse ? pair->original : pair->copy);
    if (!is_sparse)
        widen_block(walk);
    for (int i = 0; i <= (walk->purpose != WALK_COPY); i++)
        if (!(walk->elements[i] = calloc(walk->block_elements, walk->element_size)))
            return error_no_memory(error);
    if (!is_sparse)
        return visit_blocks(walk, 0, start, shape, error);
    if (H5Dchunk_iter(pair->original, H5P_DEFAULT, visit_chunk, walk) < 0)
        return walk->failed ? -1 : error_from_hdf5(error, "cannot list its chunks");
    return 0;
}

static int run(const dataset_pair *pair, walk_purpose purpose, error_report *error)
{
    block_walk walk = {
        .pair = pair, .purpose = purpose, .rank = pair->dataset->rank, .error = error};
    int status = pair->dataset->bytes > 0 ? walk_blocks(&walk, error) : 0;
    free(walk.elements[0]);
    free(walk.elements[1]);
    convert_close(walk.copy_space);
    convert_close(walk.original_space);
    convert_close(walk.type);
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
