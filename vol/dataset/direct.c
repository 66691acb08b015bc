#include "vol/dataset/direct.h"

#include "vol/core/report.h"
#include "vol/dataset/layout.h"
#include "vol/dataset/properties.h"
#include "vol/dataset/transfer.h"
#include "vol/translate/conversion/conversion.h"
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
}

static int check_request(const direct_chunks *direct, const hsize_t *offset, error_report *error)
{
    for (unsigned axis = 0; axis < direct->grid.rank; axis++) {
        if (offset[axis] >= direct->grid.extent[axis])
            return error_set(error, ERROR_INVALID, "the chunk's offset lies outside the dataset");
        if (offset[axis] % direct->grid.shape[axis])
            return error_set(error, ERROR_INVALID,
                             "the offset does not fall on a chunk's boundary");
    }
    if (type_is_variable(model_object_type(direct->dataset->object)))
        return error_set(
            error, ERROR_UNSUPPORTED,
            "direct chunk I/O is not supported for variable-length data or references");
    return 0;
}

static int open_creation_list(direct_chunks *direct, error_report *error)
{
    return direct->creation_list > 0
               ? 0
               : dataset_properties_to_hdf5(direct->dataset, &direct->creation_list, error);
}

/* Describes the filters that a mask leaves. */
static int describe(direct_chunks *direct, uint32_t mask, error_report *error)
{
    const model_object *dataset = direct->dataset->object;
    const model_type *type = model_object_type(dataset);
    bool is_foreign = dataset_foreign_array(dataset);
    model_properties shown = {0};
    int status = -1;
    if ((direct->type <= 0 && (direct->type = type_to_hdf5(type, error)) < 0) ||
        (is_foreign && (open_creation_list(direct, error) < 0 ||
                        filters_from_hdf5(direct->creation_list, &shown, error) < 0)))
        goto done;
    direct->pipeline =
        (filter_pipeline){.chunk_size = direct->chunk_size, .element_size = type->size};
    direct->is_known = layout_describe_filters(
        is_foreign ? &shown : model_object_properties(dataset), mask, &direct->pipeline);
    status = 0;
done:
    properties_clear(&shown);
    return status;
}

static int open_scratch(direct_chunks *direct, error_report *error)
{
    if (direct->scratch.dataset > 0)
        return 0;
    model_properties own = {0};
    int status = -1;
    if (open_creation_list(direct, error) < 0)
        return -1;
    hid_t list = direct->creation_list;
    if (filters_prepend_size_check(list, (unsigned)direct->chunk_size, &own, error) == 0)
        status = scratch_dataset_open(direct->type, list, &direct->scratch, error);
    properties_clear(&own);
    return status;
}

/* Whether stored elements have the bytes that they would have in an HDF5 file. */
static bool has_stored_elements(const direct_chunks *direct)
{
    const model_type *type = model_object_type(direct->dataset->object);
    conversion_request request = {direct->dataset->file, type, direct->type, H5P_DEFAULT};
    vol_conversion *conversion;
    element_map map;
    if (type_stored_size(type) != type->size ||
        conversion_open(&request, true, &conversion, &map, ERROR_IGNORED) < 0)
        return false;
    bool is_same = !map.converter;
    for (size_t i = 0; i < map.step_count; i++)
        is_same &= map.steps[i].action == STEP_COPY &&
                   map.steps[i].stored_offset == map.steps[i].memory_offset;
    conversion_close(conversion);
    return is_same;
}

/* Whether the chunk is one of the store's, and if so, its position. One that reaches past an edge
 * which may move does not count, since what lies there must read as the fill value afterwards. */
static bool is_stored_chunk(const direct_chunks *direct, const hsize_t *offset, uint64_t *position)
{
    const model_object *dataset = direct->dataset->object;
    const model_space *space = model_dataset_space(dataset);
    const zarr_array *array = model_dataset_metadata(dataset);
    const chunk_grid *grid = &direct->grid;
    if (!direct->is_known || !array || array->unsupported ||
        model_file_is_parallel(direct->dataset->file->model))
        return false;
    for (unsigned axis = 0; axis < grid->rank; axis++) {
        bool may_move =
            model_dataset_is_foreign(dataset) || space->maximum[axis] > grid->extent[axis];
        if (array->chunk_shape[axis] != grid->shape[axis] ||
            (may_move && grid->extent[axis] - offset[axis] < grid->shape[axis]))
            return false;
        position[axis] = offset[axis] / grid->shape[axis];
    }
    return has_stored_elements(direct);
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
    if (!is_partial(&direct->grid, offset))
        return 0;
    memset(elements, 0, element_size);
    if (open_creation_list(direct, error) < 0)
        return -1;
    if (H5Pfill_value_defined(direct->creation_list, &state) < 0 ||
        (state == H5D_FILL_VALUE_USER_DEFINED &&
         H5Pget_fill_value(direct->creation_list, direct->type, elements) < 0))
        return error_from_hdf5(error, "cannot get the fill value");
    for (size_t at = element_size; at < direct->chunk_size; at += element_size)
        memcpy(elements + at, elements, element_size);
    return 0;
}

static uint32_t skipped_filters(const direct_chunks *direct, const hsize_t *offset, uint32_t mask)
{
    return is_filtered(direct, offset) ? mask : UINT32_MAX;
}

static int read_recoded(direct_chunks *direct, const hsize_t *offset, direct_read_cache *last,
                        error_report *error)
{
    if (buffer_reserve(&direct->elements, direct->chunk_size, error) < 0 ||
        clear_elements(direct, offset, error) < 0 ||
        move_elements(direct, offset, false, direct->elements.data, error) < 0)
        return -1;
    const uint8_t *elements = direct->elements.data;
    if (!(direct->is_known && filters_encode(&direct->pipeline, elements, &last->buffer)) &&
        (open_scratch(direct, error) < 0 ||
         scratch_dataset_encode(&direct->scratch, elements, &last->buffer, &last->mask, error) < 0))
        return -1;
    last->mask >>= SIZE_CHECK_BITS;
    last->bytes = buffer_view(&last->buffer);
    return 0;
}

static kv_status read_anew(direct_chunks *direct, const hsize_t *offset, direct_read_cache *last,
                           error_report *error)
{
    model_object *dataset = direct->dataset->object;
    const zarr_array *array = model_dataset_metadata(dataset);
    uint64_t position[MAX_RANK];
    gather_array *stored;
    bool exists;
    if (describe(direct, skipped_filters(direct, offset, 0), error) < 0)
        return KV_FAILED;
    if (is_stored_chunk(direct, offset, position) &&
        filters_fit_chain(&direct->pipeline, array->chain)) {
        kv_status status = model_dataset_chunks(dataset, false, &stored, error) < 0
                               ? KV_FAILED
                               : gather_get_encoded(stored, position, &last->buffer, error);
        if (status == KV_FAILED ||
            (status == KV_OK &&
             filters_from_stored(&direct->pipeline, array->chain, &last->buffer, &last->bytes)))
            return status;
        exists = status == KV_OK || dataset_is_allocated_early(dataset);
    } else if (chunks_has(dataset, offset, &exists, error) < 0) {
        return KV_FAILED;
    }
    return exists ? read_recoded(direct, offset, last, error) : KV_ABSENT;
}

/* A program asks for a chunk's size and then for its bytes. Keeping them spares a second read, and
 * they still fit the program's buffer if another process replaces the chunk in between. */
kv_status direct_read(direct_chunks *direct, const hsize_t *offset, byte_view *encoded,
                      uint32_t *mask, error_report *error)
{
    const model_object *dataset = direct->dataset->object;
    direct_read_cache *last = &direct->dataset->file->last_chunk;
    size_t offset_size = direct->grid.rank * sizeof *offset;
    if (check_request(direct, offset, error) < 0)
        return KV_FAILED;
    if (last->token != model_object_token(dataset) ||
        last->revision != model_dataset_revision(dataset) ||
        memcmp(last->offset, offset, offset_size) != 0) {
        last->token = last->mask = 0;
        kv_status status = read_anew(direct, offset, last, error);
        if (status != KV_OK)
            return status;
        last->token = model_object_token(dataset);
        last->revision = model_dataset_revision(dataset);
        memcpy(last->offset, offset, offset_size);
    }
    *encoded = last->bytes;
    *mask = last->mask;
    return KV_OK;
}

/* Gives 1 if the chunk must be recoded instead. */
static int write_as_given(direct_chunks *direct, const hsize_t *offset, byte_view encoded,
                          error_report *error)
{
    model_object *dataset = direct->dataset->object;
    uint64_t position[MAX_RANK];
    gather_array *chunks;
    byte_buffer stored;
    if (!is_stored_chunk(direct, offset, position) ||
        !filters_to_stored(&direct->pipeline, model_dataset_metadata(dataset)->chain, encoded,
                           &stored))
        return 1;
    int status = model_dataset_chunks(dataset, true, &chunks, error) < 0
                     ? -1
                     : gather_put_encoded(chunks, position, &stored, error);
    buffer_free(&stored);
    return status;
}

static int write_recoded(direct_chunks *direct, const hsize_t *offset, byte_view encoded,
                         uint32_t mask, error_report *error)
{
    if (buffer_reserve(&direct->elements, direct->chunk_size, error) < 0)
        return -1;
    uint8_t *elements = direct->elements.data;
    if (!(direct->is_known && filters_decode(&direct->pipeline, encoded, elements)) &&
        (open_scratch(direct, error) < 0 ||
         scratch_dataset_decode(&direct->scratch, encoded, mask << SIZE_CHECK_BITS, elements,
                                error) < 0))
        return -1;
    return move_elements(direct, offset, true, elements, error);
}

int direct_write(direct_chunks *direct, const hsize_t *offset, byte_view encoded, uint32_t mask,
                 error_report *error)
{
    model_object *dataset = direct->dataset->object;
    if (check_request(direct, offset, error) < 0 ||
        describe(direct, skipped_filters(direct, offset, mask), error) < 0)
        return -1;
    if (!is_filtered(direct, offset))
        return encoded.size == direct->chunk_size
                   ? move_elements(direct, offset, true, (void *)encoded.data, error)
                   : error_set(error, ERROR_INVALID, "an unfiltered chunk has %zu bytes, not %zu",
                               encoded.size, direct->chunk_size);
    if (model_dataset_expect(dataset, &direct->dataset->file->options,
                             &(layout_forecast){.comes_filtered = true}, error) < 0)
        return -1;
    int status = write_as_given(direct, offset, encoded, error);
    return status > 0 ? write_recoded(direct, offset, encoded, mask, error) : status;
}

kv_status direct_measure(direct_chunks *direct, const hsize_t *offset, bool exists, hsize_t *size,
                         uint32_t *mask, error_report *error)
{
    model_object *dataset = direct->dataset->object;
    const model_type *type = model_object_type(dataset);
    byte_view encoded = {.size = direct->grid.chunk_elements * type_size_in_file(type)};
    kv_status status = KV_OK;
    *mask = 0;
    for (unsigned axis = 0; axis < direct->grid.rank; axis++)
        if (offset[axis] >= direct->grid.extent[axis])
            return KV_ABSENT;
    if (!type_is_variable(type) && (is_filtered(direct, offset) || !exists))
        status = direct_read(direct, offset, &encoded, mask, error);
    else if (!exists)
        status = chunks_has(dataset, offset, &exists, error) < 0 ? KV_FAILED
                 : exists                                        ? KV_OK
                                                                 : KV_ABSENT;
    *size = encoded.size;
    return status;
}
