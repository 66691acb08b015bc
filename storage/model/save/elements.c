#include "storage/model/save/elements.h"

#include "storage/model/object/failure.h"

#include <stdlib.h>

static void note_failure(void *datasets, size_t index, const error_report *cause)
{
    model_object *dataset = ((model_object *const *)datasets)[index];
    const dataset_state *state = dataset->dataset;
    /* Invariant 3. */
    bool would_expose =
        !object_is_node(dataset) || gather_has_writes_outside(state->chunks, state->saved_shape);
    object_mark(dataset, CHANGED_ELEMENTS);
    object_hold_back(dataset, CHANGED_ELEMENTS | (would_expose ? CHANGED_DOCUMENT : 0), cause);
}

void elements_clear_growth(model_object *dataset)
{
    const dataset_state *state = dataset->dataset;
    error_report cause;
    /* No chunk of an array that we cannot decode can be cleared, or read. */
    if (!state || dataset->form != FORM_NODE || !object_is_node(dataset) ||
        state->metadata->unsupported)
        return;
    if (dataset_open_chunks(dataset, &cause) < 0 || gather_clear_growth(state->chunks, &cause) < 0)
        object_hold_back(dataset, CHANGED_DOCUMENT, &cause);
}

/* Other readers would take such a value for true, or refuse it. The chunks stay as they are. */
static int store_bools_as_integers(model_object *dataset, error_report *error)
{
    dataset_state *state = dataset->dataset;
    type_in_zarr mapped;
    if (!state->chunks || !gather_take_invalid_bool(state->chunks) || state->is_foreign)
        return 0;
    if (type_to_zarr(dataset->type, state->element_axes, false, &mapped, error) < 0)
        return -1;
    gather_drain(state->chunks);
    zarr_type_clear(&state->metadata->type);
    state->metadata->type = mapped.type;
    object_mark(dataset, CHANGED_TYPE | CHANGED_FILL);
    return 0;
}

int elements_store(model_object *const *datasets, size_t count, error_report *error)
{
    gather_array **arrays = (gather_array **)calloc(count + 1, sizeof(gather_array *));
    if (!arrays)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        arrays[i] = datasets[i]->dataset->chunks;
        object_unmark(datasets[i], CHANGED_ELEMENTS);
    }
    (void)!gather_flush_each(arrays, count, note_failure, (void *)datasets);
    free((void *)arrays);
    for (size_t i = 0; i < count; i++)
        if (store_bools_as_integers(datasets[i], error) < 0)
            note_failure((void *)datasets, i, error);
    return 0;
}
