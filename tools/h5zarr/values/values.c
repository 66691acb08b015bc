/* Copies or compares a dataset's elements, in the blocks that plan.h chooses. */
#include "values/values.h"
#include "core/progress.h"
#include "source/part.h"
#include "source/source.h"
#include "values/plan.h"
#include "values/scratch.h"
#include "values/share.h"
#include "variable/inflate.h"
#include "vol/core/id.h"

#include <string.h>
#include <sys/param.h>

typedef struct value_walk {
    const dataset_pair *pair;
    bool compares;
    block_plan plan;
    block_buffer original;
    block_buffer copy; /* when comparing */
    placed_dataset scratch;
} value_walk;

/* A comparison leaves the decoding to HDF5, so that it checks variable/inflate.h too. */
static int read_sources(void *context, const block_buffer *buffer, error_report *error)
{
    const value_walk *walk = context;
    const block_buffer *held = walk->pair->held;
    if (held) {
        part_deliver(held->elements, &held->block, &buffer->block, buffer);
        return 0;
    }
    return read_original(walk->pair, !walk->compares && !type_is_variable(buffer->type), buffer,
                         error);
}

static int read_scratch(void *context, const block_buffer *buffer, error_report *error)
{
    const value_walk *walk = context;
    return block_read(&walk->scratch, &buffer->block, buffer, error) < 0
               ? scratch_file_explain(error)
               : 0;
}

static int write_scratch(void *context, const block_buffer *buffer, error_report *error)
{
    const value_walk *walk = context;
    return block_write(buffer, &buffer->block, &walk->scratch, error) < 0
               ? scratch_file_explain(error)
               : 0;
}

/* Waits for the blocks before, which have been stored while this one was read. They would otherwise
 * fill the cache, and so take more memory the more sources there are. */
static int settle(const dataset_pair *pair, error_report *error)
{
    gather_array *chunks;
    if (pair->dataset->join_axis == NO_AXIS || pair->job->to_native ||
        !share_has_chunks(pair->share))
        return 0;
    if (model_dataset_chunks(handle_of_id(pair->copy)->object, false, &chunks, error) < 0 ||
        gather_flush(&chunks, 1, error) < 0)
        return -1;
    gather_forget(chunks);
    return 0;
}

static int write_copy(void *context, const block_buffer *buffer, error_report *error)
{
    const value_walk *walk = context;
    if (settle(walk->pair, error) < 0)
        return -1;
    int status = walk->pair->kept ? kept_write(walk->pair->kept, &buffer->block, error) : 1;
    if (status <= 0)
        return status < 0 ? -1 : convert_advance(buffer, &buffer->block, error);

    dataset_block portion = block_first(&buffer->block, walk->plan.portion.shape);
    if (block_prepare_strings(buffer, walk->pair->copy, error) < 0)
        return -1;
    do {
        if (block_write(buffer, &portion, &(placed_dataset){.id = walk->pair->copy}, error) < 0 ||
            convert_advance(buffer, &portion, error) < 0)
            return -1;
    } while (block_next(&buffer->block, walk->plan.portion.shape, &portion));
    return 0;
}

static int compare_copy(void *context, const block_buffer *buffer, error_report *error)
{
    value_walk *walk = context;
    const dataset_block *block = &buffer->block;
    if (block_buffer_reset(&walk->copy, block, error) < 0 ||
        source_read(&(placed_dataset){.id = walk->pair->copy}, block, &walk->copy, error) < 0)
        return -1;
    if (blocks_compare(walk->pair->dataset->variable, buffer, &walk->copy, error) < 0)
        return -1;
    return convert_advance(buffer, block, error);
}

/* Each slab takes two walks: by pieces into the scratch file, and by blocks out of it. */
static int walk_through_scratch(value_walk *walk, block_walk blocks, error_report *error)
{
    const block_plan *plan = &walk->plan;
    const dataset_block *whole = &walk->pair->dataset->whole;
    /* What a piece and a block share is written in one go, and read in one go. */
    hsize_t chunk[MAX_RANK];
    for (unsigned axis = 0; axis < whole->rank; axis++)
        chunk[axis] = MIN(plan->piece.shape[axis], plan->block.shape[axis]);
    if (scratch_file_create(whole->rank, plan->slab.shape, chunk, walk->original.type_id,
                            &walk->scratch.id, error) < 0)
        return -1;

    block_walk pieces = blocks;
    pieces.shape = plan->piece.shape;
    pieces.use = write_scratch;
    blocks.read = read_scratch;
    dataset_block slab = block_first(whole, plan->slab.shape);
    do {
        memcpy(walk->scratch.origin, slab.start, sizeof slab.start);
        pieces.region = blocks.region = slab;
        if (share_wants(walk->pair->share, &slab) &&
            (block_walk_run(&pieces, error) < 0 ||
             share_walk(walk->pair->share, &blocks, error) < 0))
            return -1;
    } while (block_next(whole, plan->slab.shape, &slab));
    return 0;
}

static int init_buffer(const dataset_pair *pair, block_buffer *buffer, error_report *error)
{
    return pair->dataset->join_axis == NO_AXIS
               ? block_buffer_init(buffer, pair->original, error)
               : variable_buffer_init(pair->dataset->variable, buffer, error);
}

static int walk_values(const dataset_pair *pair, bool compares, bool is_sparse, error_report *error)
{
    dataset_pair keeping = *pair;
    kept_chunks kept = {0};
    value_walk walk = {&keeping, .compares = compares};
    const block_walk blocks = {.region = pair->dataset->whole,
                               .shape = walk.plan.block.shape,
                               .written_in = is_sparse ? pair->original : 0,
                               .group_shape = walk.plan.shard.shape,
                               .buffer = &walk.original,
                               .read = read_sources,
                               .use = compares ? compare_copy : write_copy,
                               .context = &walk};
    int status = -1;
    if (init_buffer(pair, &walk.original, error) < 0 ||
        (compares && init_buffer(pair, &walk.copy, error) < 0) ||
        convert_plan(pair, is_sparse, type_is_variable(walk.original.type), &walk.plan, error) < 0)
        goto done;
    walk.plan.uses_scratch &= !pair->held;
    if (!compares && !walk.plan.uses_scratch && !pair->job->options.has_compression &&
        kept_start(&kept, pair->copy, &walk.original))
        keeping.kept = &kept;
    status = walk.plan.uses_scratch ? walk_through_scratch(&walk, blocks, error)
                                    : share_walk(pair->share, &blocks, error);
done:
    block_buffer_free(&walk.original);
    block_buffer_free(&walk.copy);
    scratch_file_close(walk.scratch.id);
    kept_free(&kept);
    return status;
}

static int walk_dataset(const dataset_pair *pair, bool compares, bool whole, error_report *error)
{
    block_coverage coverage = COVERAGE_ALL;
    /* Writing to what only stands for a dimension would make a coordinate of it. */
    if (source_bytes(pair->dataset) == 0 ||
        (pair->dataset->join_axis != NO_AXIS && !variable_is_joined(pair->dataset->variable)))
        return 0;
    if ((!whole && source_choose_coverage(pair->dataset, pair->original, &coverage, &(hsize_t){0},
                                          error) < 0) ||
        (coverage != COVERAGE_NONE &&
         walk_values(pair, compares, coverage == COVERAGE_SOME_CHUNKS, error) < 0))
        return -1;
    if (coverage != COVERAGE_ALL)
        progress_add(source_bytes(pair->dataset));
    return 0;
}

int convert_copy_values(const dataset_pair *pair, error_report *error)
{
    return walk_dataset(pair, false, false, error);
}

int convert_compare_values(const dataset_pair *pair, bool whole, error_report *error)
{
    return walk_dataset(pair, true, whole, error);
}

static int walk_steps(const convert_job *job, const join_variable *variable, const join_run *run,
                      bool compares, error_report *error)
{
    if (run->start >= run->end)
        return 0;
    convert_job narrowed = *job;
    narrowed.parts = run->parts;
    narrowed.source_count = run->count;
    source_dataset steps = *variable->dataset;
    steps.whole.start[steps.join_axis] = run->start;
    steps.whole.shape[steps.join_axis] = run->end - run->start;
    dataset_pair pair = {&narrowed, &steps,
                         .copy = H5Dopen2(job->first.file, steps.path, H5P_DEFAULT)};
    hid_t file = 0;
    /* The original only lends its chunks to the plan. */
    int status = source_file_open(run->parts->name, job->source_access_list, &file, error);
    if (status == 0) {
        bool has_other_axes = variable->is_rearranged || variable->is_repeated;
        pair.original = H5Dopen2(has_other_axes ? job->first.file : file, steps.path, H5P_DEFAULT);
        status = walk_dataset(&pair, compares, true, error);
    }
    id_close(pair.original);
    id_close(pair.copy);
    source_file_close(file);
    return status < 0 ? error_wrap(error, "%s", steps.path) : 0;
}

int join_copy(const convert_job *job, const join_variable *variable, const join_run *run,
              error_report *error)
{
    return walk_steps(job, variable, run, false, error);
}

int join_compare(const convert_job *job, const join_variable *variable, const join_run *run,
                 error_report *error)
{
    return walk_steps(job, variable, run, true, error);
}
