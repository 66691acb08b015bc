#include "convert/plan.h"

#include "convert/scratch.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* A block is as large as the cache, within these. */
    SMALL_BLOCK_SIZE = 64 << 10,
    USUAL_BLOCK_SIZE = 32 << 20,
    /* Less than this from one source, and opening it or seeking in it costs more than reading. */
    SMALLEST_READ = 1 << 20,
    /* What one element that points to more is taken to weigh. */
    VARIABLE_ELEMENT_SIZE = 1024,
    /* Decoding the original this often costs more than a trip through the scratch file. */
    PASSES_WORTH_STAGING = 4
};

static dataset_block chunk_within(hid_t dataset, const dataset_block *whole)
{
    hsize_t chunk[MAX_RANK];
    dataset_chunk_shape(dataset, chunk);
    return block_first(whole, chunk);
}

/* Multiplies the block's lengths, fastest axis first, until they cover `wanted`. */
static void widen(dataset_block *block, const hsize_t *wanted, hsize_t most_elements)
{
    for (unsigned axis = block->rank; axis-- > 0 && block_elements(block) < most_elements;)
        block->shape[axis] *=
            MIN(howmany(wanted[axis], block->shape[axis]), most_elements / block_elements(block));
}

/* The least of the original that is worth reading. */
static dataset_block grain_of(const dataset_pair *pair, size_t weight)
{
    const source_dataset *dataset = pair->dataset;
    dataset_block source = source_whole(dataset);
    int axis = dataset->join_axis;
    if (axis != NO_AXIS)
        source.shape[axis] = howmany(source.shape[axis], pair->job->source_count);
    dataset_block grain = chunk_within(pair->original, &source);
    widen(&grain, source.shape, SMALLEST_READ / weight);
    return block_first(&source, grain.shape);
}

/* How many times each grain is read, at least. */
static double count_passes(const dataset_block *grain, const dataset_block *block)
{
    double passes = 1;
    for (unsigned axis = 0; axis < grain->rank; axis++)
        passes *= (double)howmany(grain->shape[axis], block->shape[axis]);
    return passes;
}

static void set_blocks(walk_plan *plan, const dataset_block *block)
{
    *plan = (walk_plan){.buffer_elements = block_elements(block)};
    memcpy(plan->block, block->shape, sizeof plan->block);
    memcpy(plan->portion, block->shape, sizeof plan->portion);
    memcpy(plan->slab, block->shape, sizeof plan->slab);
}

static void stage(walk_plan *plan, const dataset_block *slab, const dataset_block *grain,
                  hsize_t usual_elements)
{
    dataset_block piece = block_first(slab, grain->shape);
    widen(&piece, slab->shape, usual_elements);
    piece = block_first(slab, piece.shape);
    plan->is_staged = true;
    plan->buffer_elements = MAX(plan->buffer_elements, block_elements(&piece));
    memcpy(plan->slab, slab->shape, sizeof plan->slab);
    memcpy(plan->piece, piece.shape, sizeof plan->piece);
}

void plan_dense(const dataset_pair *pair, bool is_variable, walk_plan *plan)
{
    const source_dataset *dataset = pair->dataset;
    const dataset_block whole = source_whole(dataset);
    size_t weight = dataset->element_size + (is_variable ? VARIABLE_ELEMENT_SIZE : 0);
    uint64_t cache = pair->job->options.cache;
    hsize_t usual_elements = MIN(MAX(cache, SMALL_BLOCK_SIZE), USUAL_BLOCK_SIZE) / weight;
    const dataset_block grain = grain_of(pair, weight);
    dataset_block block = chunk_within(pair->copy, &whole);
    /* Keeping grains whole is worth more memory than usual. */
    widen(&block, grain.shape, cache / weight);
    widen(&block, dataset->extent, usual_elements);
    block = block_first(&whole, block.shape);
    set_blocks(plan, &block);
    dataset_block portion = chunk_within(pair->copy, &whole);
    widen(&portion, block.shape, usual_elements);
    memcpy(plan->portion, portion.shape, sizeof plan->portion);

    double passes = count_passes(&grain, &block);
    if (is_variable || passes < PASSES_WORTH_STAGING)
        return;
    dataset_block slab = block;
    widen(&slab, grain.shape, scratch_room() / weight);
    slab = block_first(&whole, slab.shape);
    if (passes >= PASSES_WORTH_STAGING * count_passes(&grain, &slab))
        stage(plan, &slab, &grain, usual_elements);
}

void plan_sparse(const dataset_pair *pair, walk_plan *plan)
{
    const dataset_block whole = source_whole(pair->dataset);
    const dataset_block chunk = chunk_within(pair->original, &whole);
    set_blocks(plan, &chunk);
}
