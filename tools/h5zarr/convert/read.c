/* Reading a block. One of a joined dataset is put together from its sources, so that each of the
 * result's chunks is written once, however many sources it spans. */
#include "convert/convert.h"
#include "vol/report.h"

#include <string.h>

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

hid_t block_select(hid_t dataset, const dataset_block *block)
{
    hid_t space = H5Dget_space(dataset);
    if (space < 0 || H5Sget_simple_extent_ndims(space) == 0 ||
        H5Sselect_hyperslab(space, H5S_SELECT_SET, block->start, NULL, block->shape, NULL) >= 0)
        return space;
    convert_close(space);
    return H5I_INVALID_HID;
}

int block_read(hid_t dataset, const dataset_block *block, void *elements, error_report *error)
{
    hid_t space = block_select(dataset, block);
    int status = 0;
    if (space < 0 ||
        H5Dread(dataset, block->type, block->memory_space, space, H5P_DEFAULT, elements) < 0)
        status = cannot_read(dataset, error);
    convert_close(space);
    return status;
}

/* Positions along the join axis of the result, up to but not including `end`. */
typedef struct axis_range {
    hsize_t start;
    hsize_t end;
} axis_range;

static axis_range clip_to_block(axis_range range, const dataset_block *block, int axis)
{
    hsize_t start = block->start[axis], end = start + block->shape[axis];
    return (axis_range){range.start > start ? range.start : start,
                        range.end < end ? range.end : end};
}

/* Fills a range of the block from a dataset that begins at `origin`. */
static int read_range(hid_t dataset, hsize_t origin, axis_range range, const dataset_block *block,
                      int axis, void *elements, error_report *error)
{
    range = clip_to_block(range, block, axis);
    if (range.start >= range.end)
        return 0;
    dataset_block part = *block;
    hsize_t in_block[MAX_RANK] = {0};
    in_block[axis] = range.start - block->start[axis];
    part.start[axis] = range.start - origin;
    part.shape[axis] = range.end - range.start;
    part.memory_space = H5Scopy(block->memory_space);
    int status =
        H5Sselect_hyperslab(part.memory_space, H5S_SELECT_SET, in_block, NULL, part.shape, NULL) < 0
            ? error_from_hdf5(error, "cannot select a block")
            : block_read(dataset, &part, elements, error);
    convert_close(part.memory_space);
    return status;
}

static int read_source(const dataset_pair *pair, size_t number, const dataset_block *block,
                       void *elements, error_report *error)
{
    const convert_job *job = pair->job;
    int axis = pair->dataset->join_axis, status;
    hsize_t start = job->join_starts[number], end = job->join_starts[number + 1], extent[MAX_RANK];
    hid_t file = H5Fopen(job->source_names[number], H5F_ACC_RDONLY, job->access_list);
    hid_t dataset = -1, space = -1;
    if (file < 0 || (dataset = H5Dopen2(file, pair->dataset->path, H5P_DEFAULT)) < 0 ||
        (space = H5Dget_space(dataset)) < 0 || H5Sget_simple_extent_dims(space, extent, NULL) < 0)
        status = error_from_hdf5(error, "cannot open it");
    else if (H5Sget_simple_extent_ndims(space) != (int)pair->dataset->rank ||
             extent[axis] > end - start)
        status = error_set(error, ERROR_IO, "it has changed meanwhile");
    else
        status = read_range(dataset, start, (axis_range){start, start + extent[axis]}, block, axis,
                            elements, error);
    /* Past the end of a short variable, the copy has the fill value to give. */
    if (status == 0)
        status = read_range(pair->copy, 0, (axis_range){start + extent[axis], end}, block, axis,
                            elements, error);
    convert_close(space);
    convert_close(dataset);
    convert_close(file);
    return status < 0 ? error_wrap(error, "in %s", job->source_names[number]) : 0;
}

int block_read_original(const dataset_pair *pair, const dataset_block *block, void *elements,
                        error_report *error)
{
    const hsize_t *starts = pair->job->join_starts;
    int axis = pair->dataset->join_axis;
    if (axis == NO_AXIS)
        return block_read(pair->original, block, elements, error);
    for (size_t number = 0; number < pair->job->source_count; number++) {
        axis_range range =
            clip_to_block((axis_range){starts[number], starts[number + 1]}, block, axis);
        if (range.start < range.end && (read_source(pair, number, block, elements, error) < 0 ||
                                        convert_check_interrupt(error) < 0))
            return -1;
    }
    return 0;
}
