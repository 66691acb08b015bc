#include "vol/dataset/direct.h"

#include "vol/core/report.h"
#include "vol/dataset/layout.h"
#include "vol/dataset/properties.h"
#include "vol/dataset/transfer.h"
#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/properties.h"
#include "vol/translate/type/type.h"

#include <string.h>

/* The lowest bit of the scratch dataset's filter mask is that of its size check. */
enum {
    SIZE_CHECK_BITS = 1
};

int direct_open(const vol_handle *dataset, direct_chunks *direct, error_report *error)
{
    *direct = (direct_chunks){.dataset = dataset};
    if (chunks_grid(dataset->object, &direct->grid, error) < 0)
        return -1;
    direct->chunk_size = direct->grid.chunk_elements * model_object_type(dataset->object)->size;
    return 0;
}

void direct_close(direct_chunks *direct)
{
    scratch_dataset_close(&direct->scratch);
    id_close(direct->type);
    id_close(direct->creation_list);
    buffer_free(&direct->elements);
    buffer_free(&direct->encoded);
}

/* Checks the offset, and on first use makes what only reading and writing need. */
static int prepare(direct_chunks *direct, const hsize_t *offset, error_report *error)
{
    const model_type *type = model_object_type(direct->dataset->object);
    for (unsigned axis = 0; axis < direct->grid.rank; axis++) {
        if (offset[axis] >= direct->grid.extent[axis])
            return error_set(error, ERROR_INVALID, "the chunk's offset lies outside the dataset");
        if (offset[axis] % direct->grid.shape[axis])
            return error_set(error, ERROR_INVALID,
                             "the offset does not fall on a chunk's boundary");
    }
    if (direct->elements.data)
        return 0;
    if (type_is_variable(type))
        return error_set(
            error, ERROR_UNSUPPORTED,
            "direct chunk I/O is not supported for variable-length data or references");
    direct->type = type_to_hdf5(type, error);
    if (direct->type < 0 ||
        dataset_properties_to_hdf5(direct->dataset, &direct->creation_list, error) < 0)
        return -1;
    hid_t list = direct->creation_list;
    if (dataset_has_filters(direct->dataset->object) &&
        (filters_prepend_size_check(list, (unsigned)direct->chunk_size, error) < 0 ||
         scratch_dataset_open(direct->type, list, &direct->scratch, error) < 0))
        return -1;
    return buffer_reserve(&direct->elements, direct->chunk_size, error);
}

static bool is_partial(const chunk_grid *grid, const hsize_t *offset)
{
    hsize_t count[MAX_RANK];
    grid_clip(grid, offset, count);
    return memcmp(count, grid->shape, grid->rank * sizeof *count) != 0;
}

static bool is_filtered(const direct_chunks *direct, const hsize_t *offset)
{
    const model_object *dataset = direct->dataset->object;
    bool spares_partial = settings_find(model_object_properties(dataset), "chunk_options", 0) &
                          H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS;
    return dataset_has_filters(dataset) && !(spares_partial && is_partial(&direct->grid, offset));
}

static hid_t select_box(unsigned rank, const hsize_t *extent, const hsize_t *start,
                        const hsize_t *count)
{
    hid_t space = H5Screate_simple((int)rank, extent, NULL);
    if (space < 0 || H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL) >= 0)
        return space;
    H5Sclose(space);
    return H5I_INVALID_HID;
}

/* Reads or writes the part of a chunk that lies inside the dataset. */
static int move_elements(direct_chunks *direct, const hsize_t *offset, bool writing, void *elements,
                         error_report *error)
{
    static const hsize_t origin[MAX_RANK];
    const chunk_grid *grid = &direct->grid;
    hsize_t count[MAX_RANK];
    grid_clip(grid, offset, count);
    hid_t in_memory = select_box(grid->rank, grid->shape, origin, count);
    hid_t in_file = select_box(grid->rank, grid->extent, offset, count);

    void *dataset = (void *)direct->dataset;
    transfer_batch batch = {.count = 1,
                            .datasets = &dataset,
                            .memory_types = &direct->type,
                            .memory_spaces = &in_memory,
                            .file_spaces = &in_file,
                            .transfer_list = H5P_DATASET_XFER_DEFAULT,
                            .buffers = &elements,
                            .writing = writing};
    int status = in_memory < 0 || in_file < 0
                     ? error_set(error, ERROR_NO_MEMORY, "cannot select the chunk")
                     : transfer_run(&batch, error);
    id_close(in_memory);
    id_close(in_file);
    return status;
}

/* As in native HDF5, the part of a chunk that lies outside the dataset has the fill value. */
static int clear_elements(direct_chunks *direct, const hsize_t *offset, error_report *error)
{
    uint8_t *elements = direct->elements.data;
    size_t element_size = direct->chunk_size / direct->grid.chunk_elements;
    H5D_fill_value_t state;
    memset(elements, 0, direct->chunk_size);
    if (!is_partial(&direct->grid, offset))
        return 0;
    if (H5Pfill_value_defined(direct->creation_list, &state) < 0 ||
        (state == H5D_FILL_VALUE_USER_DEFINED &&
         H5Pget_fill_value(direct->creation_list, direct->type, elements) < 0))
        return error_from_hdf5(error, "cannot get the fill value");
    for (size_t at = element_size; at < direct->chunk_size; at += element_size)
        memcpy(elements + at, elements, element_size);
    return 0;
}

int direct_read(direct_chunks *direct, const hsize_t *offset, byte_view *encoded, uint32_t *mask,
                error_report *error)
{
    if (prepare(direct, offset, error) < 0 || clear_elements(direct, offset, error) < 0 ||
        move_elements(direct, offset, false, direct->elements.data, error) < 0)
        return -1;
    *mask = 0;
    *encoded = (byte_view){direct->elements.data, direct->chunk_size};
    if (!is_filtered(direct, offset))
        return 0;
    if (scratch_dataset_encode(&direct->scratch, direct->elements.data, &direct->encoded, mask,
                               error) < 0)
        return -1;
    *mask >>= SIZE_CHECK_BITS;
    *encoded = buffer_view(&direct->encoded);
    return 0;
}

int direct_write(direct_chunks *direct, const hsize_t *offset, byte_view encoded, uint32_t mask,
                 error_report *error)
{
    if (prepare(direct, offset, error) < 0)
        return -1;
    if (is_filtered(direct, offset)) {
        if (scratch_dataset_decode(&direct->scratch, encoded, mask << SIZE_CHECK_BITS,
                                   direct->elements.data, error) < 0)
            return -1;
        return move_elements(direct, offset, true, direct->elements.data, error);
    }
    if (encoded.size != direct->chunk_size)
        return error_set(error, ERROR_INVALID, "an unfiltered chunk has %zu bytes, not %zu",
                         direct->chunk_size, encoded.size);
    return move_elements(direct, offset, true, (void *)encoded.data, error);
}

int direct_measure(direct_chunks *direct, const hsize_t *offset, hsize_t *size, uint32_t *mask,
                   error_report *error)
{
    const model_type *type = model_object_type(direct->dataset->object);
    byte_view encoded = {.size = direct->grid.chunk_elements * type_size_in_file(type)};
    *mask = 0;
    if (is_filtered(direct, offset) && !type_is_variable(type) &&
        direct_read(direct, offset, &encoded, mask, error) < 0)
        return -1;
    *size = encoded.size;
    return 0;
}
