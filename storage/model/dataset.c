#include "storage/model/hierarchy.h"
#include "storage/model/hints.h"

#include <stdlib.h>
#include <string.h>

void dataset_state_free(dataset_state *state)
{
    if (!state)
        return;
    gather_array_close(state->chunks);
    zarr_array_free(state->metadata);
    free(state->committed.path);
    free(state);
}

void dataset_shape_saved(dataset_state *state)
{
    memcpy(state->saved_shape, state->shape, sizeof state->shape);
    state->shrunk_axes = 0;
}

static int describe_type(const model_type_use *use, json *hints, error_report *error)
{
    json *description = NULL;
    model_target target = {0};
    if (type_to_json(use->type, &description, error) || json_set(hints, "type", description, error))
        return -1;
    if (!use->committed)
        return 0;
    int result = model_target_of(use->committed, &target, error) ||
                 json_set(hints, "committed", hints_new_target(&target), error);
    free(target.path);
    return result ? -1 : 0;
}

static int describe_space(const model_space *space, const model_properties *properties, json *hints,
                          error_report *error)
{
    if (space->is_null)
        return json_set(hints, "null", json_new_boolean(true), error);
    if (properties->layout != LAYOUT_CHUNKED &&
        memcmp(space->extent, space->maximum, space->rank * sizeof(uint64_t)) == 0)
        return 0;
    return json_set(hints, "maximum", hints_new_lengths(space->maximum, space->rank), error);
}

static int describe_fill(const model_properties *properties, json *hints, error_report *error)
{
    if (properties->fill_state != FILL_GIVEN || layout_applies_fill(properties))
        return 0;
    return json_set(hints, "unused_fill", hints_new_bytes(buffer_view(&properties->fill)), error);
}

/* Gives an object with one user and no link. */
static model_object *build(model_file *file, const model_type_use *type, const model_space *space,
                           const model_properties *properties, uint64_t token, error_report *error)
{
    json *document = NULL;
    if (layout_document(file, type->type, space, properties, &document, error))
        return NULL;
    model_object *dataset = object_create(file, OBJECT_DATASET, token, document, NULL, error);
    if (!dataset)
        return NULL;
    json *hints = hints_of(document);
    if (describe_type(type, hints, error) || describe_space(space, properties, hints, error) ||
        describe_fill(properties, hints, error) ||
        properties_to_json(properties, space->rank, json_get(hints, "properties"), error) ||
        dataset_load(dataset, hints, error)) {
        object_free(dataset);
        return NULL;
    }
    return dataset;
}

static int create(model_file *file, const model_place *place, const model_type_use *type,
                  const model_space *space, const model_properties *properties,
                  model_object **dataset, error_report *error)
{
    if (file_check_writable(file, error))
        return -1;
    model_object *object = build(file, type, space, properties, 0, error);
    if (!object)
        return -1;
    const char *unsupported = object->dataset->metadata->unsupported;
    bool failed =
        unsupported ? error_set(error, ERROR_UNSUPPORTED, "%s", unsupported)
                    : type->committed && model_object_adjust_link_count(type->committed, 1, error);
    return object_deliver(object, failed, place, dataset, error);
}

int model_dataset_create(model_file *file, const model_place *place, const model_type_use *type,
                         const model_space *space, const model_properties *properties,
                         model_object **dataset, error_report *error)
{
    *dataset = NULL;
    if (team_begin(file, error))
        return -1;
    int status = create(file, place, type, space, properties, dataset, error);
    /* Any member may be the first to write, and only the leader can make the place ready. */
    if (status == 0 && file->options.team)
        status = placement_prepare(*dataset, error);
    if (team_wait(file, status, error) == 0)
        return 0;
    model_object_release(*dataset);
    *dataset = NULL;
    return -1;
}

const model_space *model_dataset_space(const model_object *dataset)
{
    return &dataset->dataset->space;
}

bool model_dataset_is_foreign(const model_object *dataset)
{
    return dataset->dataset->is_foreign;
}

const zarr_array *model_dataset_metadata(const model_object *dataset)
{
    return dataset->dataset->space.is_null ? NULL : dataset->dataset->metadata;
}

int model_dataset_committed_type(model_object *dataset, model_object **committed,
                                 error_report *error)
{
    const model_target *target = &dataset->dataset->committed;
    *committed = NULL;
    if (target->token && target_seek(dataset->file, target, committed, error))
        return -1;
    if (*committed &&
        ((*committed)->kind != OBJECT_TYPE || !type_equal((*committed)->type, dataset->type)))
        *committed = NULL;
    if (*committed)
        model_object_retain(*committed);
    return 0;
}

int dataset_open_chunks(model_object *dataset, error_report *error)
{
    dataset_state *state = dataset->dataset;
    if (state->chunks)
        return 0;
    if (dataset->damage)
        return error_set(error, ERROR_CORRUPT, "%s", dataset->damage);
    if (state->metadata->unsupported)
        return error_set(error, ERROR_UNSUPPORTED, "%s", state->metadata->unsupported);
    char *prefix = placement_prefix(dataset, error);
    gather_source source = {dataset->file->store, prefix, state->metadata, state->element_axes,
                            !dataset->is_stored};
    int result = prefix ? gather_array_open(&source, &state->chunks, error) : -1;
    if (result == 0)
        gather_adopt_shape(state->chunks, state->shape);
    if (result == 0 && !dataset->home)
        gather_make_provisional(state->chunks);
    free(prefix);
    return result;
}

static int begin_writing(model_object *dataset, error_report *error)
{
    bool is_alone = !dataset->file->options.team;
    if (!is_alone && dataset_is_placeholder(dataset))
        return error_set(error, ERROR_UNSUPPORTED,
                         "it stands for a dimension, and cannot be written in parallel");
    if (dataset_set_placeholder(dataset, false, error) ||
        (is_alone && !dataset->is_stored && placement_prepare(dataset, error)) ||
        dataset_open_chunks(dataset, error))
        return -1;
    dataset->dataset->has_elements = true;
    object_mark(dataset, CHANGED_ELEMENTS);
    return 0;
}

int model_dataset_chunks(model_object *dataset, bool for_writing, gather_array **chunks,
                         error_report *error)
{
    if (for_writing && object_check_writable(dataset, error))
        return -1;
    if (for_writing && !(dataset->changes & CHANGED_ELEMENTS) ? begin_writing(dataset, error)
                                                              : dataset_open_chunks(dataset, error))
        return -1;
    *chunks = dataset->dataset->chunks;
    return 0;
}

/* So that the store does not show fill in place of the cleared elements until the next flush. */
static int store_shape(model_object *dataset, error_report *error)
{
    model_file *file = dataset->file;
    zarr_write write = {.prefix = placement_prefix(dataset, error),
                        .known = dataset->document,
                        .edit = document_edit_shape,
                        .context = dataset};
    int result = !write.prefix || (dataset->is_published && copies_before_shrink(dataset, error)) ||
                 flush_nodes(file, &write, 1, error);
    if (result == 0)
        dataset_shape_saved(dataset->dataset);
    json_free(write.written);
    free(write.prefix);
    return result ? -1 : 0;
}

static void set_shape(model_object *dataset, const uint64_t *shape)
{
    dataset_state *state = dataset->dataset;
    for (unsigned axis = 0; axis < state->space.rank; axis++) {
        if (shape[axis] < state->shape[axis])
            state->shrunk_axes |= UINT32_C(1) << axis;
        state->shape[axis] = shape[axis];
    }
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
    else if (dataset->stored_in && gather_resize(state->chunks, shape, error))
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

int dataset_set_placeholder(model_object *dataset, bool placeholder, error_report *error)
{
    if (placeholder == dataset_is_placeholder(dataset) || dataset->is_stored ||
        dataset->dataset->has_elements)
        return 0;
    if (object_check_writable(dataset, error) ||
        (!placeholder && dataset->home && object_check_writable(dataset->home->group, error)) ||
        (!placeholder && dataset->home && extras_erase(dataset->home, error)))
        return -1;
    placement_leave(dataset);
    dataset->storage = placeholder ? STORED_IN_PARENT : STORED_AS_NODE;
    object_mark(dataset, CHANGED_LINK | (dataset->dataset->space.is_null ? 0 : CHANGED_SHAPE));
    return 0;
}

bool dataset_is_placeholder(const model_object *dataset)
{
    return dataset->dataset && dataset->storage != STORED_AS_NODE;
}

static model_object *make_up(model_object *group, const char *name, const model_space *space,
                             error_report *error)
{
    model_properties properties = properties_of_foreign_node();
    properties.link_order = 0;
    properties.layout = LAYOUT_CHUNKED;
    for (unsigned axis = 0; axis < space->rank; axis++)
        properties.chunk[axis] = 1;
    model_type_use use = {type_new_float(4, ENDIAN_BIG, error), NULL};
    model_object *dataset =
        use.type ? build(group->file, &use, space, &properties, token_from_name(group, name), error)
                 : NULL;
    type_release(use.type);
    group_link *link = dataset ? group_add_link(group, name, LINK_HARD, error) : NULL;
    if (!link) {
        if (dataset)
            object_free(dataset);
        return NULL;
    }
    link->resident = dataset;
    dataset->home = link;
    dataset->storage = STORED_NOWHERE;
    dataset->link_count = 1;
    dataset->users = 0;
    return dataset;
}

int dataset_make_up(model_object *group, const char *name, const model_space *space,
                    model_object **dataset, error_report *error)
{
    group_link *link = NULL;
    if (group_find(group, name, &link, error))
        return -1;
    if (!link || !link->resident || !dataset_is_placeholder(link->resident) ||
        link->resident->dataset->space.rank != space->rank)
        return (*dataset = make_up(group, name, space, error)) ? 0 : -1;

    dataset_state *state = link->resident->dataset;
    state->space = *space;
    memcpy(state->shape, space->extent, sizeof state->shape);
    if (state->chunks)
        gather_adopt_shape(state->chunks, state->shape);
    *dataset = link->resident;
    return 0;
}
