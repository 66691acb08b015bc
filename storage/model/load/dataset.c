/* A dataset from its document. Each hint is used only as far as it fits (invariant 1). */
#include "common/encoding.h"
#include "storage/model/format/fill.h"
#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"

#include <stdlib.h>
#include <string.h>

static int load_type(model_object *dataset, const json *hints, error_report *error)
{
    dataset_state *state = dataset->dataset;
    const zarr_array *metadata = state->metadata;
    const json *description = json_get(hints, "type");
    bool fits = false;
    if (description && type_from_json(description, &dataset->type, error) < 0) {
        dataset->type = NULL;
        if (error->kind == ERROR_NO_MEMORY)
            return -1;
    }
    if (dataset->type && type_match_zarr(dataset->type, &metadata->type, metadata->rank,
                                         metadata->shape, &fits, &state->element_axes, error) < 0)
        return -1;
    if (fits)
        return hints_read_target(json_get(hints, "committed"), &state->committed_type, error);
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

static int load_fill(model_object *dataset, const char *unused_fill, error_report *error)
{
    const dataset_state *state = dataset->dataset;
    const byte_buffer *one = state->own_fill.size ? &state->own_fill : &state->metadata->fill;
    byte_buffer *fill = &dataset->properties.fill;
    /* HDF5 reads an unwritten string as NULL. Only a scalar does so here: in an array, a partial
     * write would store the marker for NULL, where Zarr readers would see it. */
    if (dataset->properties.fill_state != FILL_GIVEN)
        return dataset->type->kind == TYPE_STRING && state->metadata->rank == 0 && one->size == 0
                   ? value_append_string(NULL, &state->metadata->fill, error)
                   : 0;
    if (state->metadata->unsupported && !dataset->properties.sources) {
        dataset->properties.fill_state = FILL_DEFAULT;
        return 0;
    }
    if (unused_fill && base64_decode(unused_fill, fill, error) == 0 &&
        fill->size == type_stored_size(dataset->type))
        return 0;
    fill->size = 0;
    do {
        if (buffer_append(fill, one->data, one->size, error) < 0)
            return -1;
    } while (one->size && fill->size < type_stored_size(dataset->type));
    return 0;
}

static int load_properties(model_object *dataset, const json *hints, error_report *error)
{
    dataset_state *state = dataset->dataset;
    int status = properties_from_json(json_get(hints, "properties"), state->space.rank,
                                      &dataset->properties, error);
    /* An array that has chunks takes its elements from nowhere else. */
    if (status == 0 && (!dataset->properties.sources || state->metadata->unsupported))
        return load_fill(dataset, json_text(json_get(hints, "unused_fill")), error);
    properties_clear(&dataset->properties);
    dataset->properties = properties_of_foreign_node();
    state->is_foreign = true;
    return status < 0 && error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

void dataset_load_space(model_object *dataset, const uint64_t *extent)
{
    dataset_state *state = dataset->dataset;
    model_space *space = &state->space;
    const json *maximum = json_get(hints_of(dataset->document), "maximum");
    memcpy(space->extent, extent, space->rank * sizeof *extent);
    if (!hints_read_lengths(maximum, space->rank, space->maximum))
        memcpy(space->maximum, state->shape, space->rank * sizeof *extent);
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (space->maximum[axis] < extent[axis])
            space->maximum[axis] = extent[axis];
}

int dataset_load(model_object *dataset, error_report *error)
{
    const json *hints = hints_of(dataset->document);
    dataset_state *state = dataset->dataset;
    if (zarr_array_parse(dataset->document, &state->metadata, error) < 0) {
        state->metadata = NULL;
        return -1;
    }
    const zarr_array *metadata = state->metadata;
    if (load_type(dataset, hints, error) < 0 ||
        fill_read_hints(hints, state->metadata, &state->own_fill, error) < 0)
        return -1;
    if (!hints && is_nczarr_scalar(dataset->document, metadata))
        state->element_axes = 1;
    state->space.rank = metadata->rank - state->element_axes;
    if (json_is_true(json_get(hints, "null")) && state->space.rank == 1 && metadata->shape[0] == 0)
        state->space = (model_space){.is_null = true};
    memcpy(state->shape, metadata->shape, state->space.rank * sizeof(uint64_t));
    dataset_shape_saved(dataset);
    dataset_load_space(dataset, state->shape);
    return load_properties(dataset, hints, error);
}

/* The dataset gets one element, so that programs try to read it, and learn the cause. */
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
