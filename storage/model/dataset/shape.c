/* Resizing. The stored shape is the extent, or larger where netCDF pads a variable. */
#include "storage/model/dataset/internal.h"
#include "storage/model/file/internal.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <string.h>

void dataset_shape_saved(dataset_state *state)
{
    memcpy(state->saved_shape, state->shape, sizeof state->shape);
    state->shrunk_axes = 0;
}

/* So that the store does not show fill in place of the cleared elements until the next flush. */
static int store_shape(model_object *dataset, error_report *error)
{
    if ((dataset->is_published && copies_before_shrink(dataset, error)) ||
        node_write_early(dataset, document_edit_shape, error))
        return -1;
    /* An object that is unlinked, and linked again, is stored anew from this document. */
    if (document_edit_shape(dataset, dataset->document, true, error))
        return -1;
    dataset_shape_saved(dataset->dataset);
    return 0;
}

static void set_shape(model_object *dataset, const uint64_t *shape)
{
    dataset_state *state = dataset->dataset;
    for (unsigned axis = 0; axis < state->space.rank; axis++) {
        if (shape[axis] < state->shape[axis])
            state->shrunk_axes |= UINT32_C(1) << axis;
        state->shape[axis] = shape[axis];
    }
    state->revision++;
    if (state->chunks)
        gather_adopt_shape(state->chunks, state->shape);
    object_mark(dataset, CHANGED_SHAPE);
}

/* Invariant 5. It is cut at the new extent first, since another axis may grow at the same time. */
static int shrink(model_object *dataset, const uint64_t *extent, error_report *error)
{
    dataset_state *state = dataset->dataset;
    model_space *space = &state->space;
    uint64_t shape[MAX_RANK];
    bool shrinks = false;
    for (unsigned axis = 0; axis < space->rank; axis++) {
        shrinks |= extent[axis] < space->extent[axis];
        shape[axis] = extent[axis] < space->extent[axis] ? extent[axis] : state->shape[axis];
    }
    if (!shrinks)
        return 0;
    if (team_follows(dataset->file))
        gather_forget(state->chunks);
    else if ((dataset->stored_in || state->has_elements) &&
             gather_resize(state->chunks, shape, error))
        return -1;
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (extent[axis] < space->extent[axis])
            space->extent[axis] = extent[axis];
    set_shape(dataset, shape);
    return dataset->is_stored ? store_shape(dataset, error) : 0;
}

static int check_extent(const dataset_state *state, const uint64_t *extent, error_report *error)
{
    for (unsigned axis = 0; axis < state->space.rank; axis++) {
        if (extent[axis] > INT64_MAX)
            return error_set(error, ERROR_INVALID, "axis %u would be longer than 2^63", axis);
        if (!state->is_foreign && extent[axis] > state->space.maximum[axis])
            return error_set(error, ERROR_INVALID,
                             "dimension cannot exceed the existing maximal size");
    }
    return 0;
}

static int resize(model_object *dataset, const uint64_t *extent, error_report *error)
{
    dataset_state *state = dataset->dataset;
    model_space *space = &state->space;
    if (object_check_writable(dataset, error))
        return -1;
    if (memcmp(extent, space->extent, space->rank * sizeof *extent) == 0)
        return 0;
    if ((dataset->storage != STORED_NOWHERE && check_extent(state, extent, error)) ||
        dataset_open_chunks(dataset, error) || shrink(dataset, extent, error))
        return -1;

    uint64_t shape[MAX_RANK];
    for (unsigned axis = 0; axis < space->rank; axis++) {
        space->extent[axis] = extent[axis];
        shape[axis] = extent[axis] > state->shape[axis] ? extent[axis] : state->shape[axis];
        if (extent[axis] > space->maximum[axis])
            space->maximum[axis] = extent[axis];
    }
    set_shape(dataset, shape);
    return 0;
}

int model_dataset_resize(model_object *dataset, const uint64_t *extent, error_report *error)
{
    const model_space *space = &dataset->dataset->space;
    bool shrinks = false;
    for (unsigned axis = 0; axis < space->rank; axis++)
        shrinks |= extent[axis] < space->extent[axis];
    dataset->dataset->revision++;
    if (shrinks && team_begin(dataset->file, error))
        return -1;
    return team_wait(dataset->file, resize(dataset, extent, error), error);
}

int dataset_pad_shape(model_object *dataset, const uint64_t *shape, error_report *error)
{
    dataset_state *state = dataset->dataset;
    uint64_t padded[MAX_RANK];
    for (unsigned axis = 0; axis < state->space.rank; axis++)
        padded[axis] =
            shape[axis] > state->space.extent[axis] ? shape[axis] : state->space.extent[axis];
    if (memcmp(padded, state->shape, state->space.rank * sizeof *padded) == 0)
        return 0;
    if (object_check_writable(dataset, error))
        return -1;
    set_shape(dataset, padded);
    return 0;
}
