#include "convert/block.h"

#include "convert/convert.h"
#include "vol/report.h"

#include <string.h>
#include <sys/param.h>

hsize_t block_elements(const dataset_block *block)
{
    hsize_t count = 1;
    for (unsigned axis = 0; axis < block->rank; axis++)
        if (__builtin_mul_overflow(count, block->shape[axis], &count))
            count = UINT64_MAX;
    return count;
}

dataset_block block_overlap(const dataset_block *a, const dataset_block *b)
{
    dataset_block overlap = {.rank = a->rank};
    for (unsigned axis = 0; axis < a->rank; axis++) {
        hsize_t start = MAX(a->start[axis], b->start[axis]);
        hsize_t end = MIN(a->start[axis] + a->shape[axis], b->start[axis] + b->shape[axis]);
        overlap.start[axis] = start;
        overlap.shape[axis] = end > start ? end - start : 0;
    }
    return overlap;
}

dataset_block block_first(const dataset_block *whole, const hsize_t *step)
{
    dataset_block part = *whole;
    for (unsigned axis = 0; axis < whole->rank; axis++)
        part.shape[axis] = MIN(step[axis], whole->shape[axis]);
    return part;
}

bool block_next(const dataset_block *whole, const hsize_t *step, dataset_block *part)
{
    for (unsigned axis = whole->rank; axis-- > 0;) {
        hsize_t end = whole->start[axis] + whole->shape[axis];
        hsize_t next = part->start[axis] + part->shape[axis];
        part->start[axis] = next < end ? next : whole->start[axis];
        part->shape[axis] = MIN(step[axis], end - part->start[axis]);
        if (next < end)
            return true;
    }
    return false;
}

bool dataset_chunk_shape(hid_t dataset, hsize_t *shape)
{
    hid_t list = H5Dget_create_plist(dataset);
    bool is_chunked =
        H5Pget_layout(list) == H5D_CHUNKED && H5Pget_chunk(list, MAX_RANK, shape) >= 0;
    for (unsigned axis = 0; !is_chunked && axis < MAX_RANK; axis++)
        shape[axis] = 1;
    convert_close(list);
    return is_chunked;
}

/* Takes the space, and gives it back with the part selected, or a negative ID. */
static hid_t select_part(hid_t space, const hsize_t *origin, const dataset_block *part)
{
    hsize_t start[MAX_RANK];
    for (unsigned axis = 0; axis < part->rank; axis++)
        start[axis] = part->start[axis] - origin[axis];
    if (space < 0 || part->rank == 0 ||
        H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, part->shape, NULL) >= 0)
        return space;
    convert_close(space);
    return H5I_INVALID_HID;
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

static int transfer(bool writes, const placed_dataset *dataset, const dataset_block *part,
                    const block_buffer *buffer, error_report *error)
{
    const dataset_block *block = &buffer->block;
    hid_t id = dataset->id, type = buffer->type;
    hid_t memory =
        select_part(H5Screate_simple((int)block->rank, block->shape, NULL), block->start, part);
    hid_t file = select_part(H5Dget_space(id), dataset->origin, part);
    int status = 0;
    if (memory < 0 || file < 0)
        status = error_from_hdf5(error, "cannot select a block");
    else if (writes && H5Dwrite(id, type, memory, file, H5P_DEFAULT, buffer->elements) < 0)
        status = error_from_hdf5(error, "cannot write its copy");
    else if (!writes && H5Dread(id, type, memory, file, H5P_DEFAULT, buffer->elements) < 0)
        status = cannot_read(id, error);
    convert_close(file);
    convert_close(memory);
    return status;
}

int block_read(const placed_dataset *from, const dataset_block *part, const block_buffer *into,
               error_report *error)
{
    return transfer(false, from, part, into, error);
}

int block_write(const block_buffer *from, const dataset_block *part, const placed_dataset *to,
                error_report *error)
{
    return transfer(true, to, part, from, error);
}
