/* Reading a block of the original. A joined dataset's block is assembled from its sources, so
 * that each of the result's chunks is written once, however many sources it spans. */
#include "source/source.h"
#include "values/values.h"
#include "variable/inflate.h"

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

/* The join's _FillValue or, where it has none, what netCDF reads past the end of the source's. */
static int find_padding(source_variable *opened, void *padding, error_report *error)
{
    const cf_encoding *from = &opened->encoding, *to = &opened->variable->encoding;
    uint8_t stored[8];
    if (to->has_fill) {
        element_store(&to->number, to->masks[0], padding);
        return 0;
    }
    hid_t list = H5Dget_create_plist(opened->id), type = H5Dget_type(opened->id);
    if (from->has_fill)
        element_store(&from->number, from->masks[0], stored);
    else if (H5Pget_fill_value(list, type, stored) < 0)
        memset(stored, 0, sizeof stored);
    id_close(type);
    id_close(list);
    if (opened->variable->is_recoded)
        return cf_recode(from, stored, 1, to, padding, &opened->misfit, error);
    memcpy(padding, stored, to->number.size);
    return 0;
}

/* A variable may be shorter than its dimension. For the rest of one that holds no numbers, the copy
 * is read, which is still unwritten there. */
static int pad(const block_reader *reader, source_variable *opened, const dataset_block *part,
               error_report *error)
{
    const block_buffer *into = reader->queue.into;
    uint8_t fill[8];
    hsize_t start[MAX_RANK];
    if (block_elements(part) == 0)
        return 0;
    if (opened->variable->encoding.kind != CF_NUMBER)
        return block_read(&(placed_dataset){.id = reader->pair->copy}, part, into, error);
    if (find_padding(opened, fill, error) < 0)
        return -1;
    for (unsigned axis = 0; axis < part->rank; axis++)
        start[axis] = part->start[axis] - into->block.start[axis];
    hid_t space = H5Screate_simple((int)part->rank, into->block.shape, NULL);
    bool failed = H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, part->shape, NULL) < 0 ||
                  H5Dfill(fill, into->type_id, into->elements, into->type_id, space) < 0;
    int status = failed ? error_from_hdf5(error, "cannot pad it") : 0;
    id_close(space);
    return status;
}

static int read_joined_part(block_reader *reader, const join_part *source, source_variable *opened,
                            error_report *error)
{
    const join_variable *variable = opened->variable;
    int axis = variable->dataset->join_axis;
    hsize_t length = opened->is_repeated ? source->length : opened->whole.shape[axis];
    hsize_t end = source->start + length;
    if (length > source->length)
        return error_set(error, ERROR_IO, "it has changed meanwhile");
    placed_dataset from = {.id = opened->id};
    from.origin[axis] = source->start;
    dataset_block part = part_between(reader, source->start, end);
    if (!variable->is_recoded || variable_is_plain(opened) || block_elements(&part) == 0) {
        if (read_part(reader, source->name, &from, &part, error) < 0)
            return -1;
    } else if (variable_read(opened, from.origin, &part, reader->inflates, reader->queue.into,
                             error) < 0 ||
               convert_advance(reader->queue.into, &part, error) < 0) {
        return -1;
    }
    part = part_between(reader, end, source->start + source->length);
    return pad(reader, opened, &part, error);
}

/* Where no source needs converting, its attributes need not be read again. */
static int open_as_stored(const convert_source *source, source_variable *opened,
                          error_report *error)
{
    const source_dataset *dataset = opened->variable->dataset;
    source_dataset found = {.path = dataset->path};
    opened->id = H5Dopen2(source->file, found.path, H5P_DEFAULT);
    if (source_measure(opened->id, &found, error) < 0)
        return -1;
    opened->whole = found.whole;
    return found.whole.rank == dataset->whole.rank && found.element_size == dataset->element_size
               ? 0
               : error_set(error, ERROR_IO, "it has changed meanwhile");
}

static int read_source(block_reader *reader, const join_part *part, error_report *error)
{
    const convert_job *job = reader->pair->job;
    const join_variable *variable = reader->pair->dataset->variable;
    convert_source source = {.name = part->name};
    source_variable opened = {.variable = variable};
    int status = variable->is_rearranged
                     ? source_open(job, part->name, &source, error)
                     : source_file_open(part->name, job->source_access_list, &source.file, error);
    if (status < 0)
        goto done;
    if ((variable->is_recoded
             ? variable_open(job, variable, &source, variable->is_rearranged, &opened, error)
             : open_as_stored(&source, &opened, error)) < 0 ||
        read_joined_part(reader, part, &opened, error) < 0)
        status = error_wrap(error, "in %s", part->name);
done:
    id_close(opened.id);
    source_close(&source);
    return status;
}

static int read_sources(block_reader *reader, error_report *error)
{
    const convert_job *job = reader->pair->job;
    int axis = reader->pair->dataset->join_axis;
    hsize_t start = reader->queue.into->block.start[axis];
    hsize_t end = start + reader->queue.into->block.shape[axis];
    for (const join_part *part = job->parts;
         part < job->parts + job->source_count && part->start < end; part++)
        if (part->length > 0 && part->start + part->length > start &&
            read_source(reader, part, error) < 0)
            return -1;
    return 0;
}

int read_original(const dataset_pair *pair, bool may_inflate, const block_buffer *into,
                  error_report *error)
{
    block_reader reader = {pair, may_inflate, {into, .kept = pair->kept}};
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
