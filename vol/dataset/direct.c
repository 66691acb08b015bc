#include "vol/dataset/direct.h"

#include "storage/model/dataset/dataset.h"
#include "vol/dataset/properties.h"
#include "vol/dataset/transfer.h"
#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/settings.h"
#include "vol/core/report.h"
#include "vol/translate/type/type.h"

#include <string.h>

/* Of a mask, taken by the filter that the twin has before the dataset's own. */
enum {
    SIZE_CHECK_BITS = 1
};

int direct_open(const vol_handle *dataset, direct_chunks *direct, error_report *error)
{
    *direct = (direct_chunks){.dataset = dataset};
    if (chunks_grid(dataset->object, &direct->grid, error))
        return -1;
    direct->chunk_size = direct->grid.chunk_elements * model_object_type(dataset->object)->size;
    return 0;
}

void direct_close(direct_chunks *direct)
{
    twin_close(&direct->twin);
    if (direct->type > 0)
        H5Tclose(direct->type);
    if (direct->creation_list > 0)
        H5Pclose(direct->creation_list);
    buffer_free(&direct->elements);
    buffer_free(&direct->encoded);
}

/* What only reading and writing need, made on first use. */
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
    if (type_to_hdf5(type, &direct->type, error) ||
        dataset_properties_to_hdf5(direct->dataset, &direct->creation_list, error))
        return -1;
    if (dataset_has_filters(direct->dataset->object) &&
        (filters_prepend_size_check(direct->creation_list, (unsigned)direct->chunk_size, error) ||
         twin_open(direct->type, direct->creation_list, &direct->twin, error)))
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

/* Moves the part of a chunk that lies inside the dataset: out of `from`, or else into `to`. */
static int move_elements(const direct_chunks *direct, const hsize_t *offset, const void *from,
                         void *to, error_report *error)
{
    static const hsize_t origin[MAX_RANK];
    const chunk_grid *grid = &direct->grid;
    hsize_t count[MAX_RANK];
    grid_clip(grid, offset, count);
    hid_t in_memory = select_box(grid->rank, grid->shape, origin, count);
    hid_t in_file = select_box(grid->rank, grid->extent, offset, count);

    vol_handle *dataset = (vol_handle *)direct->dataset;
    transfer_batch batch = {1,          &dataset, &direct->type,
                            &in_memory, &in_file, H5P_DATASET_XFER_DEFAULT};
    int status;
    if (in_memory < 0 || in_file < 0)
        status = error_set(error, ERROR_NO_MEMORY, "cannot select the chunk");
    else
        status = from ? transfer_write(&batch, &from, error) : transfer_read(&batch, &to, error);
    if (in_memory >= 0)
        H5Sclose(in_memory);
    if (in_file >= 0)
        H5Sclose(in_file);
    return status;
}

/* Native HDF5 holds the fill value in what lies outside the dataset. */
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
    if (prepare(direct, offset, error) || clear_elements(direct, offset, error) ||
        move_elements(direct, offset, NULL, direct->elements.data, error))
        return -1;
    *mask = 0;
    *encoded = (byte_view){direct->elements.data, direct->chunk_size};
    if (!is_filtered(direct, offset))
        return 0;
    if (twin_encode(&direct->twin, direct->elements.data, &direct->encoded, mask, error))
        return -1;
    *mask >>= SIZE_CHECK_BITS;
    *encoded = buffer_view(&direct->encoded);
    return 0;
}

int direct_write(direct_chunks *direct, const hsize_t *offset, byte_view encoded, uint32_t mask,
                 error_report *error)
{
    if (prepare(direct, offset, error))
        return -1;
    if (is_filtered(direct, offset)) {
        if (twin_decode(&direct->twin, encoded, mask << SIZE_CHECK_BITS, direct->elements.data,
                        error))
            return -1;
        return move_elements(direct, offset, direct->elements.data, NULL, error);
    }
    if (encoded.size != direct->chunk_size)
        return error_set(error, ERROR_INVALID, "an unfiltered chunk has %zu bytes, not %zu",
                         direct->chunk_size, encoded.size);
    return move_elements(direct, offset, encoded.data, NULL, error);
}

int direct_measure(direct_chunks *direct, const hsize_t *offset, hsize_t *size, uint32_t *mask,
                   error_report *error)
{
    const model_type *type = model_object_type(direct->dataset->object);
    byte_view encoded = {.size = direct->grid.chunk_elements * type_size_in_file(type)};
    *mask = 0;
    if (is_filtered(direct, offset) && !type_is_variable(type) &&
        direct_read(direct, offset, &encoded, mask, error))
        return -1;
    *size = encoded.size;
    return 0;
}
