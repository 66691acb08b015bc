/* Resizing. The stored shape is the extent, or larger where netCDF pads a variable. */
#include "storage/model/edit/edit.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/document.h"
#include "storage/model/save/node.h"

#include <string.h>

static int store_shape(model_object *dataset, error_report *error)
{
    if ((object_is_node(dataset) &&
         consolidation_before_change(dataset->stored_in, dataset->stored_name, error) < 0) ||
        node_write_early(dataset, document_edit_shape, error) < 0)
        return -1;
    /* An object that is unlinked, and linked again, is stored anew from this document. */
    if (document_edit_shape(dataset, dataset->document, true, error) < 0)
        return -1;
    dataset_shape_saved(dataset);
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

bool dataset_would_shrink(const model_object *dataset, const uint64_t *extent)
{
    const model_space *space = &dataset->dataset->space;
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (extent[axis] < space->extent[axis])
            return true;
    return false;
}

static void take_shrunk_shape(model_object *dataset, const uint64_t *extent)
{
    dataset_state *state = dataset->dataset;
    uint64_t shape[MAX_RANK];
    for (unsigned axis = 0; axis < state->space.rank; axis++) {
        bool shrinks = extent[axis] < state->space.extent[axis];
        shape[axis] = shrinks ? extent[axis] : state->shape[axis];
        if (shrinks)
            state->space.extent[axis] = extent[axis];
    }
    set_shape(dataset, shape);
}

/* Invariant 5. The shape is stored at once, and first, or readers would take the cleared elements
 * for fill. Only the axes that shrink change here: others may grow afterwards. */
static int shrink(model_object *dataset, const uint64_t *extent, error_report *error)
{
    dataset_state *state = dataset->dataset;
    uint64_t kept[MAX_RANK], end[MAX_RANK];
    if (!dataset_would_shrink(dataset, extent))
        return 0;
    const dataset_state before = *state;
    bool clears =
        file_writes_metadata(dataset->file) && (dataset->stored_in || dataset->life == LIFE_STAGED);
    if (clears && gather_prepare_shrink(state->chunks, end, error) < 0)
        return -1;
    for (unsigned axis = 0; clears && axis < state->space.rank; axis++)
        kept[axis] = extent[axis] < state->space.extent[axis] ? extent[axis] : end[axis];
    gather_forget(state->chunks);
    take_shrunk_shape(dataset, extent);

    bool has_document = object_is_node(dataset);
    if (has_document && store_shape(dataset, error) == 0)
        return clears ? gather_clear_between(state->chunks, kept, end, error) : 0;
    /* On a full disk, clearing makes the room for the document. */
    if ((!has_document || kv_lacks_space(error)) &&
        (!clears || gather_clear_between(state->chunks, kept, end, error) == 0) &&
        (!has_document || store_shape(dataset, error) == 0))
        return 0;
    state->space = before.space;
    set_shape(dataset, before.shape);
    state->shrunk_axes = before.shrunk_axes;
    return -1;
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

/* A virtual or external dataset has none. */
static int resize_chunks(model_object *dataset, const uint64_t *extent, error_report *error)
{
    if (dataset->properties.sources) {
        take_shrunk_shape(dataset, extent);
        return 0;
    }
    if (dataset_open_chunks(dataset, error) < 0 ||
        chain_check_writable(dataset->dataset->metadata->chain, error) < 0 ||
        fill_restore(dataset, error) < 0)
        return -1;
    return shrink(dataset, extent, error);
}

int edit_dataset_resize(model_object *dataset, const uint64_t *extent, error_report *error)
{
    dataset_state *state = dataset->dataset;
    model_space *space = &state->space;
    if (object_check_writable(dataset, error) < 0)
        return -1;
    if (memcmp(extent, space->extent, space->rank * sizeof *extent) == 0)
        return 0;
    if ((dataset->form != FORM_SYNTHETIC && check_extent(state, extent, error) < 0) ||
        resize_chunks(dataset, extent, error) < 0)
        return -1;

    uint64_t shape[MAX_RANK];
    for (unsigned axis = 0; axis < space->rank; axis++) {
        space->extent[axis] = extent[axis];
        shape[axis] = extent[axis] > state->shape[axis] ? extent[axis] : state->shape[axis];
        if (extent[axis] > space->maximum[axis])
            space->maximum[axis] = extent[axis];
    }
    set_shape(dataset, shape);
    const model_file *file = dataset->file;
    return file->communicator && file_writes_metadata(file) && state->chunks
               ? gather_claim_growth(state->chunks, error)
               : 0;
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
    if (object_check_writable(dataset, error) < 0 || fill_restore(dataset, error) < 0)
        return -1;
    set_shape(dataset, padded);
    return 0;
}
