/* Reading a block of the original. A joined dataset's block is assembled from its sources, so
 * that each of the result's chunks is written once, however many sources it spans. */
#include "convert/convert.h"
#include "convert/inflate.h"
#include "source/source.h"

typedef struct block_reader {
    const dataset_pair *pair;
    bool inflates;
    inflate_queue queue;
} block_reader;

static int read_part(block_reader *reader, const char *source, const placed_dataset *from,
                     const dataset_block *part, error_report *error)
{
    if (block_elements(part) == 0)
        return 0;
    int status = reader->inflates ? inflate_read(&reader->queue, source, from, part, error)
                                  : source_read(from, part, reader->queue.into, error);
    return status < 0 ? -1 : convert_advance(reader->queue.into, part, error);
}

/* What the block has of a range along the join axis. */
static dataset_block part_between(const block_reader *reader, hsize_t start, hsize_t end)
{
    const dataset_block *block = &reader->queue.into->block;
    dataset_block range = *block;
    range.start[reader->pair->dataset->join_axis] = start;
    range.shape[reader->pair->dataset->join_axis] = end - start;
    return block_overlap(&range, block);
}

static int read_joined_part(block_reader *reader, size_t number, hid_t dataset,
                            const source_dataset *found, error_report *error)
{
    const dataset_pair *pair = reader->pair;
    int axis = pair->dataset->join_axis;
    hsize_t start = pair->job->join_starts[number], end = pair->job->join_starts[number + 1];
    if (found->whole.rank != pair->dataset->whole.rank || found->whole.shape[axis] > end - start ||
        found->element_size != pair->dataset->element_size)
        return error_set(error, ERROR_IO, "it has changed meanwhile");
    placed_dataset from = {.id = dataset};
    from.origin[axis] = start;
    dataset_block part = part_between(reader, start, start + found->whole.shape[axis]);
    if (read_part(reader, pair->job->source_names[number], &from, &part, error) < 0)
        return -1;
    /* A variable may be shorter than its dimension. The rest is read from the copy, which is still
     * unwritten there and so gives the fill value. */
    part = part_between(reader, start + found->whole.shape[axis], end);
    return block_elements(&part) == 0
               ? 0
               : block_read(&(placed_dataset){.id = pair->copy}, &part, reader->queue.into, error);
}

static int read_source(block_reader *reader, size_t number, error_report *error)
{
    const char *name = reader->pair->job->source_names[number];
    source_dataset found = {.path = reader->pair->dataset->path};
    hid_t file, dataset = 0;
    int status = -1;
    if (source_file_open(name, reader->pair->job->source_access_list, &file, error) < 0)
        return -1;
    if ((dataset = H5Dopen2(file, found.path, H5P_DEFAULT)) < 0) {
        report_take(error, "cannot open it");
        goto done;
    }
    if (source_measure(dataset, &found, error) < 0)
        goto done;
    status = read_joined_part(reader, number, dataset, &found, error);
done:
    id_close(dataset);
    id_close(file);
    return status < 0 ? error_wrap(error, "in %s", name) : 0;
}

static int read_sources(block_reader *reader, error_report *error)
{
    const convert_job *job = reader->pair->job;
    int axis = reader->pair->dataset->join_axis;
    hsize_t start = reader->queue.into->block.start[axis];
    hsize_t end = start + reader->queue.into->block.shape[axis];
    for (size_t number = 0; number < job->source_count && job->join_starts[number] < end; number++)
        if (job->join_starts[number + 1] > start && read_source(reader, number, error) < 0)
            return -1;
    return 0;
}

int read_original(const dataset_pair *pair, bool may_inflate, const block_buffer *into,
                  error_report *error)
{
    block_reader reader = {pair, may_inflate && pair->job->sources_are_native, {.into = into}};
    int status = -1;
    if ((pair->dataset->join_axis != NO_AXIS
             ? read_sources(&reader, error)
             : read_part(&reader, pair->job->first.name, &(placed_dataset){.id = pair->original},
                         &into->block, error)) < 0)
        goto done;
    status = inflate_finish(&reader.queue, error);
done:
    inflate_free(&reader.queue);
    return status;
}
