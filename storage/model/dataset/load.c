/* A dataset from its document. Each hint is used only as far as it fits (invariant 1). */
#include "common/encoding.h"
#include "storage/model/dataset/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/value/value.h"

#include <stdlib.h>
#include <string.h>

static int load_type(model_object *dataset, const json *hints, error_report *error)
{
    dataset_state *state = dataset->dataset;
    const zarr_array *metadata = state->metadata;
    const json *description = json_get(hints, "type");
    if (description && type_from_json(description, &dataset->type, error)) {
        dataset->type = NULL;
        if (error->kind == ERROR_NO_MEMORY)
            return -1;
    }
    if (dataset->type && type_fits_zarr(dataset->type, &metadata->type, metadata->rank,
                                        metadata->shape, &state->element_axes))
        return hints_read_target(json_get(hints, "committed"), &state->committed, error);
    type_release(dataset->type);
    dataset->type = NULL;
    state->element_axes = 0;
    return type_from_zarr(&metadata->type, &dataset->type, error);
}

/* NCZarr gives a scalar the shape [1]. */
static bool is_nczarr_scalar(const json *document, const zarr_array *metadata)
{
    const json *attributes = json_get(document, "attributes");
    const json *holders[] = {json_get(attributes, "_nczarr_array"),
                             json_get(document, "_nczarr_array"),
                             json_get(document, "_NCZARR_ARRAY")};
    if (metadata->rank != 1 || metadata->shape[0] != 1 || metadata->chunk_shape[0] != 1)
        return false;
    for (size_t i = 0; i < COUNT_OF(holders); i++)
        if (json_get(holders[i], "scalar") ||
            json_is_text(json_get(holders[i], "storage"), "scalar"))
            return true;
    const json *names = json_get(attributes, "_ARRAY_DIMENSIONS");
    return json_kind_of(names) == JSON_ARRAY &&
           (json_count(names) == 0 || json_is_text(json_first(names), "_scalar_"));
}

static int load_fill(model_object *dataset, const char *unused, error_report *error)
{
    const dataset_state *state = dataset->dataset;
    const byte_buffer *one = &state->metadata->fill;
    byte_buffer *fill = &dataset->properties.fill;
    /* HDF5 reads an unwritten string as NULL. Only a scalar can, or Zarr users would see it. */
    if (dataset->properties.fill_state != FILL_GIVEN)
        return dataset->type->kind == TYPE_STRING && state->metadata->rank == 0 && one->size == 0
                   ? value_append_string(NULL, &state->metadata->fill, error)
                   : 0;
    if (state->metadata->unsupported) {
        dataset->properties.fill_state = FILL_DEFAULT;
        return 0;
    }
    if (unused && base64_decode(unused, fill, error) == 0 &&
        fill->size == type_stored_size(dataset->type))
        return 0;
    fill->size = 0;
    do {
        if (buffer_append(fill, one->data, one->size, error))
            return -1;
    } while (one->size && fill->size < type_stored_size(dataset->type));
    return 0;
}

static int load_properties(model_object *dataset, const json *hints, error_report *error)
{
    dataset_state *state = dataset->dataset;
    if (properties_from_json(json_get(hints, "properties"), state->space.rank, &dataset->properties,
                             error) == 0)
        return load_fill(dataset, json_text(json_get(hints, "unused_fill")), error);
    dataset->properties = properties_of_foreign_node();
    state->is_foreign = true;
    return error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

static int load_padding(model_object *dataset, const json *padded, error_report *error)
{
    dataset_state *state = dataset->dataset;
    model_space space = state->space;
    uint64_t shape[MAX_RANK];
    bool blank = true;
    if (!hints_read_lengths(json_get(padded, "shape"), space.rank, shape) ||
        !hints_read_lengths(json_get(padded, "extent"), space.rank, space.extent) ||
        state->metadata->unsupported)
        return 0;
    for (unsigned axis = 0; axis < space.rank; axis++)
        if (shape[axis] != state->shape[axis] || space.extent[axis] > shape[axis])
            return 0;
    if (dataset->storage == STORED_AS_NODE &&
        (dataset_open_chunks(dataset, error) ||
         dimensions_padding_is_blank(state->chunks, state->metadata, &space, &blank, error))) {
        /* A damaged chunk is reported when it is read. */
        if (error->kind != ERROR_CORRUPT)
            return -1;
        blank = false;
    }
    if (blank)
        state->space = space;
    return 0;
}

/* Sets the extent and the maximum from the stored shape. */
static int load_space(model_object *dataset, const json *hints, error_report *error)
{
    dataset_state *state = dataset->dataset;
    model_space *space = &state->space;
    size_t size = space->rank * sizeof(uint64_t);
    dataset_shape_saved(state);
    memcpy(space->extent, state->shape, size);
    if (!hints_read_lengths(json_get(hints, "maximum"), space->rank, space->maximum)) {
        memcpy(space->maximum, state->shape, size);
        if (state->is_foreign && dataset->storage == STORED_AS_NODE)
            dimensions_foreign_maximum(dataset, space);
    }
    if (load_padding(dataset, json_get(hints, "padded"), error))
        return -1;
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (space->maximum[axis] < space->extent[axis])
            space->maximum[axis] = space->extent[axis];
    return 0;
}

int dataset_load(model_object *dataset, const json *hints, error_report *error)
{
    dataset_state *state = dataset->dataset;
    if (zarr_array_parse(dataset->document, &state->metadata, error)) {
        state->metadata = NULL;
        return -1;
    }
    const zarr_array *metadata = state->metadata;
    const model_file *file = dataset->file;
    state->is_draft = !dataset->is_stored && !kv_is_remote(file->store) && !file->options.team;
    if (load_type(dataset, hints, error))
        return -1;
    if (!hints && is_nczarr_scalar(dataset->document, metadata))
        state->element_axes = 1;
    state->space.rank = metadata->rank - state->element_axes;
    if (json_is_true(json_get(hints, "null")) && state->space.rank == 1 && metadata->shape[0] == 0)
        state->space = (model_space){.is_null = true};
    memcpy(state->shape, metadata->shape, state->space.rank * sizeof(uint64_t));
    return load_properties(dataset, hints, error) || load_space(dataset, hints, error) ? -1 : 0;
}

/* It gets one element, so that reading it is tried, and fails with the cause. */
int dataset_load_damaged(model_object *dataset, error_report *error)
{
    dataset_state *state = dataset->dataset;
    dataset_state_clear(state);
    state->space = (model_space){.rank = 1, .extent = {1}, .maximum = {1}};
    state->shape[0] = 1;
    properties_clear(&dataset->properties);
    dataset->properties = properties_of_foreign_node();
    type_release(dataset->type);
    dataset->type = type_new_integer(1, false, ENDIAN_LITTLE, error);
    return dataset->type ? 0 : -1;
}

int dataset_reload(model_object *dataset, const json *document, error_report *error)
{
    dataset_state *state = dataset->dataset;
    zarr_array *current = NULL;
    if (zarr_array_parse(document, &current, error))
        return -1;
    const zarr_array *known = state->metadata;
    size_t size = known->rank * sizeof(uint64_t);
    bool same = current->rank == known->rank && current->type.kind == known->type.kind &&
                current->type.size == known->type.size &&
                current->type.big_endian == known->type.big_endian &&
                current->compression.compressor == known->compression.compressor &&
                memcmp(current->chunk_shape, known->chunk_shape, size) == 0 &&
                memcmp(current->object_shape, known->object_shape, size) == 0;
    if (same)
        memcpy(state->shape, current->shape, state->space.rank * sizeof(uint64_t));
    zarr_array_free(current);
    if (!same)
        return error_set(error, ERROR_EXISTS, "another program has replaced it");
    if (state->chunks) {
        gather_forget(state->chunks);
        gather_adopt_shape(state->chunks, state->shape);
    }
    return load_space(dataset, hints_of(document), error);
}
