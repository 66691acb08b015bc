#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/document.h"

#include <stdlib.h>
#include <string.h>

/* Links that are loaded stay, and the rest are looked for again. */
static void forget_listing(model_object *group)
{
    group_state *state = group->group;
    size_t cursor = 0;
    if (!group->file->capabilities.can_list)
        return;
    for (group_child *child; (child = map_next(&state->children, &cursor));)
        child->is_read = child->object != NULL;
    free(state->trusted_path);
    json_free(state->link_table);
    state->trusted_path = NULL;
    state->link_table = NULL;
    state->is_listed = state->has_link_table = state->is_loaded = state->is_verified = false;
    group->file->is_loaded = false;
}

static int take_shape(dataset_state *state, const json *document, error_report *error)
{
    zarr_array *current = NULL;
    if (zarr_array_parse(document, &current, error) < 0)
        return -1;
    bool is_same = zarr_array_same_layout(current, state->metadata);
    if (is_same)
        memcpy(state->shape, current->shape, state->space.rank * sizeof(uint64_t));
    zarr_array_free(current);
    if (!is_same)
        return error_set(error, ERROR_EXISTS, "another program has replaced it");
    dataset_shape_saved(state);
    if (state->chunks) {
        gather_forget(state->chunks);
        gather_adopt_shape(state->chunks, state->shape);
    }
    return 0;
}

/* Owns `document`. */
static int take_document(model_object *object, json *document, error_report *error)
{
    char *comment = NULL;
    if (document_check_identity(object, document, error) < 0 ||
        hints_read_text(json_text(json_get(hints_of(document), "comment")), &comment, error) < 0 ||
        (object->dataset && take_shape(object->dataset, document, error) < 0)) {
        free(comment);
        json_free(document);
        return -1;
    }
    free(object->comment);
    json_free(object->document);
    object->comment = comment;
    object->document = document;
    object->size_bound = 0;
    attribute_set_unload(&object->attributes);
    if (object->group) {
        forget_listing(object);
    } else {
        dataset_load_space(object, object->dataset->shape);
        object->dimensions.is_as_loaded = true;
    }
    return 0;
}

int object_refresh(model_object *object, error_report *error)
{
    if (object->form != FORM_NODE || object->life != LIFE_STORED || object->damage ||
        object->changes)
        return 0;
    json *document = object_read_document(object, error);
    if (!document || take_document(object, document, error) < 0)
        return object_explain(object, "refresh", error);
    return 0;
}
