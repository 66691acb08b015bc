#include "vol/copy/block.h"

#include "vol/copy/record.h"
#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/dataset/layout.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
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

double block_count(const dataset_block *whole, const hsize_t *step)
{
    double count = 1;
    for (unsigned axis = 0; axis < whole->rank; axis++)
        count *= (double)howmany(whole->shape[axis], step[axis]);
    return count;
}

int block_of_dataset(hid_t dataset, dataset_block *whole, error_report *error)
{
    *whole = (dataset_block){0};
    hid_t space = H5Dget_space(dataset);
    int rank = space < 0 ? -1 : H5Sget_simple_extent_dims(space, whole->shape, NULL);
    int status = rank < 0 ? error_from_hdf5(error, "cannot get its shape") : 0;
    if (rank >= 0)
        whole->rank = H5Sget_simple_extent_type(space) == H5S_NULL ? 1 : (unsigned)rank;
    id_close(space);
    return status;
}

dataset_block block_of_chunk(hid_t dataset, const dataset_block *whole)
{
    hsize_t shape[MAX_RANK];
    const vol_handle *stored = store_handle_of_id(dataset);
    hid_t list = stored ? 0 : H5Dget_create_plist(dataset);
    if (stored ? !dataset_chunk_shape(stored->object, shape)
               : H5Pget_layout(list) != H5D_CHUNKED || H5Pget_chunk(list, MAX_RANK, shape) < 0)
        for (unsigned axis = 0; axis < whole->rank; axis++)
            shape[axis] = 1;
    id_close(list);
    return block_first(whole, shape);
}

void block_widen(dataset_block *block, const hsize_t *wanted, hsize_t most_elements)
{
    for (unsigned axis = block->rank; axis-- > 0 && block_elements(block) < most_elements;)
        block->shape[axis] *=
            MIN(howmany(wanted[axis], block->shape[axis]), most_elements / block_elements(block));
}

int block_buffer_init(block_buffer *buffer, hid_t object, error_report *error)
{
    hid_t type = H5Iget_type(object) == H5I_ATTR ? H5Aget_type(object) : H5Dget_type(object);
    *buffer = (block_buffer){.type_id = type};
    if (type < 0)
        return error_from_hdf5(error, "cannot get its type");
    buffer->type = type_from_hdf5(type, error);
    return buffer->type ? 0 : -1;
}

static void reclaim(const block_buffer *buffer)
{
    if (!buffer->elements || !type_is_variable(buffer->type))
        return;
    hsize_t count = block_elements(&buffer->block);
    hid_t space = H5Screate_simple(1, &count, NULL);
    H5Treclaim(buffer->type_id, space, H5P_DEFAULT, buffer->elements);
    id_close(space);
}

int block_buffer_reset(block_buffer *buffer, const dataset_block *block, error_report *error)
{
    reclaim(buffer);
    buffer->block = *block;
    size_t count = block_elements(block);
    if (buffer->elements && count <= buffer->capacity) {
        memset(buffer->elements, 0, count * buffer->type->size);
        return 0;
    }
    free(buffer->elements);
    buffer->capacity = MAX(count, 1);
    buffer->elements = calloc(buffer->capacity, buffer->type->size);
    return buffer->elements ? 0 : error_no_memory(error);
}

void block_buffer_free(block_buffer *buffer)
{
    reclaim(buffer);
    free(buffer->elements);
    type_release(buffer->type);
    id_close(buffer->type_id);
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
    id_close(space);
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
    id_close(list);
    return -1;
}

static int transfer(bool writes, const placed_dataset *dataset, const dataset_block *part,
                    const block_buffer *buffer, error_report *error)
{
    const dataset_block *block = &buffer->block;
    hid_t id = dataset->id, type = buffer->type_id;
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
    id_close(file);
    id_close(memory);
    return status;
}

/* A row of the part is dense in both blocks. */
static int convert_rows(bool writes, const block_buffer *buffer, const block_buffer *fixed,
                        error_report *error)
{
    const dataset_block *part = &fixed->block, *block = &buffer->block;
    hsize_t step[MAX_RANK];
    for (unsigned axis = 0; axis < part->rank; axis++)
        step[axis] = axis + 1 < part->rank ? 1 : part->shape[axis];
    dataset_block row = block_first(part, step);
    uint8_t *narrow = fixed->elements;
    do {
        size_t index = 0;
        for (unsigned axis = 0; axis < part->rank; axis++)
            index = index * block->shape[axis] + row.start[axis] - block->start[axis];
        uint8_t *record = (uint8_t *)buffer->elements + index * buffer->type->size;
        for (size_t left = block_elements(&row); left > 0; left--) {
            if ((writes ? record_to_fixed(buffer->type, record, fixed->type, narrow, error)
                        : record_from_fixed(buffer->type, record, fixed->type, narrow, error)) < 0)
                return -1;
            record += buffer->type->size;
            narrow += fixed->type->size;
        }
    } while (block_next(part, step, &row));
    return 0;
}

/* The dataset may have text of a fixed width where the buffer's records have strings. */
static int transfer_records(bool writes, const placed_dataset *dataset, const dataset_block *part,
                            const block_buffer *buffer, error_report *error)
{
    if (buffer->type->kind != TYPE_COMPOUND || !type_is_variable(buffer->type) ||
        block_elements(part) == 0)
        return transfer(writes, dataset, part, buffer, error);
    block_buffer fixed;
    int status = -1;
    if (block_buffer_init(&fixed, dataset->id, error) < 0)
        goto done;
    if (!record_is_fixed_form(buffer->type, fixed.type))
        status = transfer(writes, dataset, part, buffer, error);
    else if (block_buffer_reset(&fixed, part, error) == 0 &&
             (writes || transfer(false, dataset, part, &fixed, error) == 0) &&
             convert_rows(writes, buffer, &fixed, error) == 0)
        status = writes ? transfer(true, dataset, part, &fixed, error) : 0;
done:
    block_buffer_free(&fixed);
    return status;
}

int block_read(const placed_dataset *from, const dataset_block *part, const block_buffer *into,
               error_report *error)
{
    return transfer_records(false, from, part, into, error);
}

int block_write(const block_buffer *from, const dataset_block *part, const placed_dataset *to,
                error_report *error)
{
    return transfer_records(true, to, part, from, error);
}

int block_prepare_strings(const block_buffer *buffer, hid_t to, error_report *error)
{
    if (buffer->type->kind != TYPE_STRING || !store_handle_of_id(to))
        return 0;
    char **strings = (char **)buffer->elements;
    for (hsize_t i = block_elements(&buffer->block); i-- > 0;)
        if (!strings[i] && !(strings[i] = calloc(1, 1)))
            return error_no_memory(error);
    return 0;
}

int block_read_attribute(hid_t attribute, block_buffer *into, error_report *error)
{
    hid_t space = H5Aget_space(attribute);
    hssize_t count = space < 0 ? -1 : H5Sget_simple_extent_npoints(space);
    int status = count < 0 ? error_from_hdf5(error, "cannot count its elements")
                           : block_buffer_reset(into, &(dataset_block){1, .shape = {count}}, error);
    id_close(space);
    if (status < 0)
        return -1;
    if (count > 0 && H5Aread(attribute, into->type_id, into->elements) < 0)
        return error_from_hdf5(error, "cannot read it");
    return 0;
}
