#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"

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
    buffer_free(&state->link_table_text);
    state->trusted_path = NULL;
    state->link_table = NULL;
    state->is_listed = state->has_link_table = state->is_loaded = state->is_verified = false;
    group->file->is_loaded = false;
}

static void take_shape(model_object *dataset, const zarr_array *current)
{
    dataset_state *state = dataset->dataset;
    memcpy(state->shape, current->shape, state->space.rank * sizeof(uint64_t));
    dataset_shape_saved(dataset);
    if (state->chunks)
        gather_forget(state->chunks);
    dataset_load_space(dataset, state->shape);
    dataset->dimensions.is_as_loaded = true;
}

/* Owns `document`. */
static int take_document(model_object *object, json *document, error_report *error)
{
    int status = -1;
    char *comment = NULL;
    zarr_array *current = NULL;
    bool is_array = object->dataset && zarr_is_array(document);
    if (is_array && zarr_array_parse(document, &current, error) < 0) {
        current = NULL;
        goto done;
    }
    /* xarray's append leaves a group without its hints. */
    bool is_stripped = object->group && !zarr_is_array(document) && !hints_of(document);
    bool is_same = (is_stripped || object_check_identity(object, document, error) == 0) &&
                   (!is_array || (zarr_array_same_layout(current, object->dataset->metadata) &&
                                  json_equal(json_get(document, "fill_value"),
                                             json_get(object->document, "fill_value"))));
    if (!is_same && is_array) {
        status = object_load_again(object, document, error);
        document = NULL;
    }
    if (!is_same ||
        hints_read_text(json_text(json_get(hints_of(document), "comment")), &comment, error) < 0)
        goto done;
    free(object->comment);
    json_free(object->document);
    object->comment = comment;
    object->document = document;
    document = NULL;
    object->text_hash = object->size_bound = 0;
    attribute_set_unload(&object->attributes);
    if (is_array)
        take_shape(object, current);
    else
        forget_listing(object);
    status = 0;
done:
    zarr_array_free(current);
    json_free(document);
    return status;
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
