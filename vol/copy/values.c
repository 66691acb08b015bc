/* Copies a dataset's elements, leaving out chunks that were never written. */
#include "vol/copy/job.h"
#include "vol/copy/walk.h"

enum {
    BLOCK_SIZE = 32 << 20,
    /* What variable-length elements point to is not known before they are read. */
    VARIABLE_BLOCK_ELEMENTS = 4096
};

static int read_block(void *context, const block_buffer *buffer, error_report *error)
{
    const copy_pair *pair = context;
    return block_read(&(placed_dataset){.id = pair->original}, &buffer->block, buffer, error);
}

static int write_block(void *context, const block_buffer *buffer, error_report *error)
{
    const copy_pair *pair = context;
    if (pair->pass == PASS_REFERENCES && copy_redirect_references(pair, NULL, buffer, error) < 0)
        return -1;
    if (block_prepare_strings(buffer, pair->copy, error) < 0)
        return -1;
    return block_write(buffer, &buffer->block, &(placed_dataset){.id = pair->copy}, error);
}

static int copy_blocks(const copy_pair *pair, block_buffer *buffer, error_report *error)
{
    block_walk walk = {
        .buffer = buffer, .read = read_block, .use = write_block, .context = (void *)pair};
    block_coverage coverage;
    if (block_of_dataset(pair->original, &walk.region, error) < 0 ||
        block_coverage_of(pair->original, &coverage, error) < 0)
        return -1;
    if (block_elements(&walk.region) == 0 || coverage == COVERAGE_NONE)
        return 0;

    dataset_block block = block_of_chunk(pair->original, &walk.region);
    if (coverage == COVERAGE_ALL)
        block_widen(&block, walk.region.shape,
                    type_is_variable(buffer->type) ? VARIABLE_BLOCK_ELEMENTS
                                                   : BLOCK_SIZE / buffer->type->size);
    walk.shape = block.shape;
    /* A store keeps even a contiguous dataset in chunks, of which few may be written. */
    if (coverage == COVERAGE_SOME_CHUNKS || store_handle_of_id(pair->original))
        walk.written_in = pair->original;
    return block_walk_run(&walk, error);
}

int copy_dataset_values(const copy_pair *pair, error_report *error)
{
    const copy_callbacks *callbacks = pair->job->callbacks;
    block_buffer buffer;
    int status = -1;
    if (block_buffer_init(&buffer, pair->original, error) < 0)
        goto done;
    if (pair->object->shares_sources || !copy_is_due(pair, buffer.type))
        status = 0;
    else if (callbacks && !type_has_references(buffer.type))
        status = callbacks->copy_values(callbacks->context, pair->object->path, pair->original,
                                        pair->copy, error);
    else
        status = copy_blocks(pair, &buffer, error);
done:
    block_buffer_free(&buffer);
    return status;
}
