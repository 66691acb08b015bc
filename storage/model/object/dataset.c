#include "storage/model/object/failure.h"

#include <stdlib.h>
#include <string.h>

const zarr_array *dataset_metadata(const model_object *object)
{
    const dataset_state *state = object->dataset;
    return state && !state->space.is_null ? state->metadata : NULL;
}

bool dataset_is_placeholder(const model_object *object)
{
    return object->dataset && object->form != FORM_NODE;
}

int dataset_open_chunks(model_object *dataset, error_report *error)
{
    dataset_state *state = dataset->dataset;
    if (state->chunks)
        return 0;
    if (object_check_usable(dataset, error) < 0)
        return -1;
    if (state->metadata->unsupported)
        return error_set(error, ERROR_UNSUPPORTED, "%s", state->metadata->unsupported);
    char *prefix = dataset_chunk_prefix(dataset, error);
    if (!prefix)
        return -1;
    gather_source source = {dataset->file->store, prefix, state->metadata, state->element_axes,
                            !object_is_node(dataset)};
    int status = gather_array_open(&source, &state->chunks, error);
    free(prefix);
    if (status < 0)
        return -1;
    gather_adopt_shape(state->chunks, state->shape);
    if (!dataset->primary && !state->has_staging_prefix)
        gather_mark_staged(state->chunks);
    return 0;
}

void dataset_close_chunks(model_object *dataset)
{
    gather_array_close(dataset->dataset->chunks);
    dataset->dataset->chunks = NULL;
}

void dataset_leave_staging_prefix(model_object *dataset)
{
    if (dataset->dataset->has_staging_prefix)
        dataset_close_chunks(dataset);
    dataset->dataset->has_staging_prefix = false;
}

void dataset_shape_saved(dataset_state *state)
{
    memcpy(state->saved_shape, state->shape, sizeof state->shape);
    state->shrunk_axes = 0;
}

void dataset_state_clear(dataset_state *state)
{
    gather_array_close(state->chunks);
    zarr_array_free(state->metadata);
    free(state->committed_type.path);
    *state = (dataset_state){.revision = state->revision};
}
