/* Showing what other writers have stored since an object was loaded. */
#include "storage/model/dataset/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>

/* Links that are loaded stay, and the rest are looked for again. */
static void forget_listing(model_object *group)
{
    group_state *state = group->group;
    size_t cursor = 0;
    if (!kv_can_list(group->file->store))
        return;
    for (group_child *child; (child = map_next(&state->children, &cursor));)
        child->is_read = child->object != NULL;
    free(state->index_path);
    json_free(state->extras);
    state->index_path = NULL;
    state->extras = NULL;
    state->is_listed = state->has_extras = state->is_loaded = state->is_verified = false;
    group->file->is_loaded = false;
}

/* Owns `document`. */
static int take_document(model_object *object, json *document, error_report *error)
{
    char *comment = NULL;
    if (document_check_identity(object, document, error) ||
        (object->dataset && dataset_reload(object, document, error)) ||
        hints_read_text(json_text(json_get(hints_of(document), "comment")), &comment, error)) {
        json_free(document);
        return -1;
    }
    free(object->comment);
    json_free(object->document);
    object->comment = comment;
    object->document = document;
    attributes_reload(object);
    if (object->group)
        forget_listing(object);
    return 0;
}

int model_object_refresh(model_object *object, error_report *error)
{
    model_file *file = object->file;
    if (object->dataset)
        object->dataset->revision++;
    /* A refresh need not be collective, and a flush is. */
    if (file->options.team ? team_show_dataset(object, error) : model_file_flush(file, error))
        return -1;
    if (object->storage != STORED_AS_NODE || !object->is_stored || object->damage ||
        object->is_implicit || object->changes)
        return 0;

    json *document = object_read_document(object, error);
    return document && take_document(object, document, error) == 0
               ? 0
               : object_blame(object, "refresh", error);
}
