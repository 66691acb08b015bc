#include "values/plan.h"

#include "values/scratch.h"
#include "values/share.h"

#include <string.h>
#include <sys/param.h>

enum {
    /* A block is as large as the cache, within these. */
    SMALL_BLOCK_SIZE = 64 << 10,
    USUAL_BLOCK_SIZE = 32 << 20,
    /* For a smaller read, opening the source or seeking in it costs more than the bytes. */
    SMALLEST_READ = 1 << 20,
    /* Decoding the original this often costs more than a trip through the scratch file. */
    PASSES_WORTH_SCRATCH = 4
};

static dataset_block grain_of(const dataset_pair *pair, size_t weight)
{
    const source_dataset *dataset = pair->dataset;
    dataset_block source = dataset->whole;
    int axis = dataset->join_axis;
    if (axis != NO_AXIS)
        source.shape[axis] = howmany(source.shape[axis], pair->job->source_count);
    dataset_block grain = block_of_chunk(pair->original, &source);
    block_widen(&grain, source.shape, SMALLEST_READ / weight);
    return block_first(&source, grain.shape);
}

static void plan_scratch(const dataset_block *whole, const dataset_block *grain,
                         hsize_t usual_elements, size_t weight, block_plan *plan)
{
    /* Each grain is read once for each block that it meets. */
    double passes = block_count(grain, plan->block.shape);
    if (passes < PASSES_WORTH_SCRATCH)
        return;
    dataset_block slab = plan->block;
    block_widen(&slab, grain->shape, scratch_file_room() / weight);
    plan->slab = block_first(whole, slab.shape);
    plan->uses_scratch = passes >= PASSES_WORTH_SCRATCH * block_count(grain, plan->slab.shape);

    dataset_block piece = block_first(&plan->slab, grain->shape);
    block_widen(&piece, plan->slab.shape, usual_elements);
    plan->piece = block_first(&plan->slab, piece.shape);
}

/* No elements, unless the copy has shards. */
static dataset_block shard_of(const dataset_pair *pair)
{
    const zarr_array *array = sharded_array_of(pair->copy);
    dataset_block shard = {.rank = pair->dataset->whole.rank}, none = shard;
    if (array)
        memcpy(shard.shape, array->object_shape, shard.rank * sizeof *shard.shape);
    shard = block_first(&pair->dataset->whole, shard.shape);
    /* When sources are compared, the copy is one of them, and may have shards of any size. */
    return (double)block_elements(&shard) * (double)pair->dataset->element_size > LARGEST_SHARD
               ? none
               : shard;
}

/* What is stored may be larger than the chunk that HDF5 shows, and must be written in one call. */
static dataset_block chunk_of(const dataset_pair *pair, bool has_large_elements)
{
    const dataset_block *whole = &pair->dataset->whole;
    if (share_has_chunks(pair->share))
        return block_first(whole, pair->share->chunk);
    /* A chunk that HDF5 shows may then be of any size. */
    dataset_block chunk = block_of_chunk(pair->copy, whole);
    for (unsigned axis = 0; has_large_elements && axis < chunk.rank; axis++)
        chunk.shape[axis] = 1;
    return chunk;
}

int convert_plan(const dataset_pair *pair, bool is_sparse, bool is_variable, block_plan *plan,
                 error_report *error)
{
    size_t sampled = 0;
    if (is_variable && source_sample_size(pair->original, &sampled, error) < 0)
        return -1;
    const dataset_block *whole = &pair->dataset->whole;
    const dataset_block shard = shard_of(pair);
    bool has_shards = shard.rank > 0 && block_elements(&shard) > 0;
    const dataset_block unit = is_sparse    ? block_of_chunk(pair->original, whole)
                               : has_shards ? shard
                                            : chunk_of(pair, sampled > USUAL_VARIABLE_SIZE);
    *plan = (block_plan){.block = unit, .portion = unit, .shard = shard};
    if (is_sparse)
        return 0;

    size_t weight =
        pair->dataset->element_size + (is_variable ? MAX(sampled, USUAL_VARIABLE_SIZE) : 0);
    uint64_t cache = pair->job->options.cache;
    hsize_t usual_elements = MIN(MAX(cache, SMALL_BLOCK_SIZE), USUAL_BLOCK_SIZE) / weight;
    const dataset_block grain = grain_of(pair, weight);
    /* Keeping grains whole is worth more memory than usual. */
    block_widen(&plan->block, grain.shape, cache / weight);
    block_widen(&plan->block, whole->shape, usual_elements);
    plan->block = block_first(whole, plan->block.shape);
    block_widen(&plan->portion, plan->block.shape, usual_elements);
    if (!is_variable)
        plan_scratch(whole, &grain, usual_elements, weight, plan);
    return 0;
}
