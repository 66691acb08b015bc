/* A classic variable's elements, which are big-endian and in C order. */
#include "source/classic.h"

#include "source/part.h"
#include "vol/core/report.h"

#include <stdlib.h>
#include <sys/param.h>

/* Reads the part, which is in the variable's own coordinates, as dense bytes. */
static int read_runs(const classic_file *file, const classic_variable *variable,
                     const dataset_block *part, uint8_t *bytes, error_report *error)
{
    uint64_t strides[MAX_RANK], stride = variable->element_size;
    hsize_t run_shape[MAX_RANK];
    uint64_t run_size = stride;
    for (unsigned axis = part->rank; axis-- > 0; stride *= variable->shape[axis]) {
        strides[axis] = axis == 0 && variable->has_records ? file->record_size : stride;
        run_shape[axis] = strides[axis] == run_size ? part->shape[axis] : 1;
        run_size *= run_shape[axis];
    }
    dataset_block run = block_first(part, run_shape);
    do {
        uint64_t offset = variable->start;
        for (unsigned axis = 0; axis < part->rank; axis++)
            offset += run.start[axis] * strides[axis];
        if (bytes_read(file->bytes, offset, bytes, run_size, true, error) < 0)
            return -1;
        bytes += run_size;
    } while (block_next(part, run_shape, &run));
    return bytes_confirm(file->bytes, error);
}

static int convert_elements(hid_t dataset, hid_t wanted_type, size_t count, void *elements,
                            error_report *error)
{
    hid_t type = H5Dget_type(dataset), stored = classic_stored_type(type);
    bool failed = H5Tconvert(stored, wanted_type, count, elements, NULL, H5P_DEFAULT) < 0;
    int status = failed ? error_from_hdf5(error, "cannot read it") : 0;
    id_close(stored);
    id_close(type);
    return status;
}

/* Where the part lies in the buffer, if it is one run there. Else NULL. */
static uint8_t *run_in_buffer(const dataset_block *part, const block_buffer *into)
{
    size_t offset = 0, stride = 1, count = 1;
    for (unsigned axis = part->rank; axis-- > 0; stride *= into->block.shape[axis]) {
        if (part->shape[axis] > 1 && count != stride)
            return NULL;
        count *= part->shape[axis];
        offset += (part->start[axis] - into->block.start[axis]) * stride;
    }
    return (uint8_t *)into->elements + offset * into->type->size;
}

int classic_read(const classic_file *file, const classic_variable *variable,
                 const placed_dataset *from, const dataset_block *part, const block_buffer *into,
                 error_report *error)
{
    dataset_block own = *part;
    size_t count = block_elements(part), size = MAX(variable->element_size, into->type->size);
    if (count == 0)
        return 0;
    for (unsigned axis = 0; axis < part->rank; axis++) {
        own.start[axis] -= from->origin[axis];
        if (part->rank != variable->rank || own.start[axis] > variable->shape[axis] ||
            own.shape[axis] > variable->shape[axis] - own.start[axis])
            return error_set(error, ERROR_INVALID, "cannot read past its extent");
    }
    uint8_t *in_place = size == into->type->size ? run_in_buffer(part, into) : NULL;
    uint8_t *elements = in_place ? in_place : malloc(count * size);
    int status = -1;
    if (!elements)
        return error_no_memory(error);
    if (read_runs(file, variable, &own, elements, error) < 0 ||
        convert_elements(from->id, into->type_id, count, elements, error) < 0)
        goto done;
    if (!in_place)
        part_deliver(elements, part, part, into);
    status = 0;
done:
    if (!in_place)
        free(elements);
    return status;
}
