/* Working through a dataset a block at a time, to copy it or to compare it. */
#include "convert/scratch.h"
#include "vol/report.h"

#include <stdlib.h>
#include <string.h>

typedef struct block_walk {
    const dataset_pair *pair;
    bool compares;
    bool is_variable;
    dataset_block whole;
    walk_plan plan;
    block_buffer original;
    block_buffer copy; /* when comparing */
    placed_dataset scratch;
    error_report *error;
    bool failed;
} block_walk;

/* H5Tdetect_class does not tell the two kinds of string apart. */
static bool may_hold_pointers(hid_t type)
{
    if (H5Tget_class(type) == H5T_STRING)
        return H5Tis_variable_str(type) > 0;
    return H5Tdetect_class(type, H5T_VLEN) > 0 || H5Tdetect_class(type, H5T_STRING) > 0;
}

/* With no fill value, HDF5 leaves unwritten elements as the buffer had them. */
static void begin_block(block_buffer *buffer, const dataset_block *block)
{
    buffer->block = *block;
    if (buffer->elements)
        memset(buffer->elements, 0, block_elements(block) * buffer->element_size);
}

static void reclaim(const block_buffer *buffer)
{
    hsize_t count = block_elements(&buffer->block);
    hid_t space = H5Screate_simple(1, &count, NULL);
    if (buffer->elements)
        H5Treclaim(buffer->type, space, H5P_DEFAULT, buffer->elements);
    convert_close(space);
}

/* A comparison leaves the decoding to HDF5, so that it checks ours. */
static int read_from_original(const block_walk *walk, error_report *error)
{
    return read_original(walk->pair, !walk->compares && !walk->is_variable, &walk->original, error);
}

typedef int (*part_visitor)(block_walk *walk, const dataset_block *part, error_report *error);

static int visit_parts(block_walk *walk, const dataset_block *whole, const hsize_t *step,
                       part_visitor visit, error_report *error)
{
    dataset_block part = block_first(whole, step);
    do {
        if (visit(walk, &part, error) < 0)
            return -1;
    } while (block_next(whole, step, &part));
    return 0;
}

static int write_portion(block_walk *walk, const dataset_block *portion, error_report *error)
{
    if (block_write(&walk->original, portion, &(placed_dataset){.id = walk->pair->copy}, error) < 0)
        return -1;
    return convert_advance(&walk->original, portion, error);
}

static int compare_block(const block_walk *walk, error_report *error)
{
    const block_buffer *copy = &walk->copy;
    if (block_read(&(placed_dataset){.id = walk->pair->copy}, &copy->block, copy, error) < 0)
        return -1;
    if (!elements_equal(copy->type, walk->original.elements, copy->elements,
                        block_elements(&copy->block)))
        return error_set(error, ERROR_CORRUPT, "its values differ");
    return convert_advance(copy, &copy->block, error);
}

static int visit_block(block_walk *walk, const dataset_block *block, error_report *error)
{
    begin_block(&walk->original, block);
    begin_block(&walk->copy, block);
    int status = 0;
    if (!walk->plan.is_staged)
        status = read_from_original(walk, error);
    else if (block_read(&walk->scratch, block, &walk->original, error) < 0)
        status = scratch_explain(error);
    if (status == 0)
        status = walk->compares
                     ? compare_block(walk, error)
                     : visit_parts(walk, block, walk->plan.portion, write_portion, error);
    if (walk->is_variable) {
        reclaim(&walk->original);
        reclaim(&walk->copy);
    }
    return status;
}

static int stage_piece(block_walk *walk, const dataset_block *piece, error_report *error)
{
    begin_block(&walk->original, piece);
    if (read_from_original(walk, error) < 0)
        return -1;
    if (block_write(&walk->original, piece, &walk->scratch, error) < 0)
        return scratch_explain(error);
    return 0;
}

static int visit_slab(block_walk *walk, const dataset_block *slab, error_report *error)
{
    memcpy(walk->scratch.origin, slab->start, sizeof slab->start);
    if (walk->plan.is_staged && visit_parts(walk, slab, walk->plan.piece, stage_piece, error) < 0)
        return -1;
    return visit_parts(walk, slab, walk->plan.block, visit_block, error);
}

static int visit_chunk(const hsize_t *start, unsigned mask, haddr_t address, hsize_t size,
                       void *context)
{
    (void)mask, (void)address, (void)size;
    block_walk *walk = context;
    dataset_block chunk = {.rank = walk->whole.rank};
    memcpy(chunk.start, start, chunk.rank * sizeof *start);
    memcpy(chunk.shape, walk->plan.block, sizeof chunk.shape);
    chunk = block_overlap(&chunk, &walk->whole);
    walk->failed = visit_block(walk, &chunk, walk->error) < 0;
    return walk->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

static int allocate(const block_walk *walk, block_buffer *buffer, error_report *error)
{
    buffer->elements = calloc(walk->plan.buffer_elements, buffer->element_size);
    return buffer->elements ? 0 : error_no_memory(error);
}

static int visit_all(block_walk *walk, dataset_coverage coverage, error_report *error)
{
    const dataset_pair *pair = walk->pair;
    if (coverage == COVERAGE_SPARSE)
        plan_sparse(pair, &walk->plan);
    else
        plan_dense(pair, walk->is_variable, &walk->plan);
    if (allocate(walk, &walk->original, error) < 0 ||
        (walk->compares && allocate(walk, &walk->copy, error) < 0))
        return -1;
    if (walk->plan.is_staged && scratch_create(&walk->plan, walk->whole.rank, walk->original.type,
                                               &walk->scratch.id, error) < 0)
        return -1;
    if (coverage != COVERAGE_SPARSE)
        return visit_parts(walk, &walk->whole, walk->plan.slab, visit_slab, error);
    if (H5Dchunk_iter(pair->original, H5P_DEFAULT, visit_chunk, walk) < 0)
        return walk->failed ? -1 : error_from_hdf5(error, "cannot list its chunks");
    return 0;
}

static int run(const dataset_pair *pair, dataset_coverage coverage, bool compares,
               error_report *error)
{
    if (coverage == COVERAGE_NONE || source_bytes(pair->dataset) == 0)
        return 0;
    const block_buffer empty = {.type = H5Dget_type(pair->original),
                                .element_size = pair->dataset->element_size};
    if (empty.type < 0)
        return error_from_hdf5(error, "cannot get its type");
    block_walk walk = {.pair = pair,
                       .compares = compares,
                       .is_variable = may_hold_pointers(empty.type),
                       .whole = source_whole(pair->dataset),
                       .original = empty,
                       .copy = empty,
                       .error = error};
    int status = type_holds_references(empty.type) ? 0 : visit_all(&walk, coverage, error);
    free(walk.original.elements);
    free(walk.copy.elements);
    convert_close(walk.scratch.id);
    convert_close(empty.type);
    return status;
}

int walk_copy(const dataset_pair *pair, dataset_coverage coverage, error_report *error)
{
    return run(pair, coverage, false, error);
}

int walk_compare(const dataset_pair *pair, dataset_coverage coverage, error_report *error)
{
    return run(pair, coverage, true, error);
}
