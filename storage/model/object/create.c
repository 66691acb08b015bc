/* New objects. Each starts as a document, so it is the same now as after the file is reopened. */
#include "storage/model/link/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"

#include <stdlib.h>

model_object *object_create(model_file *file, object_kind kind, uint64_t token, json *document,
                            const model_properties *properties, error_report *error)
{
    model_object *object = document ? object_new(file, kind, token, error) : NULL;
    if (!object) {
        error_format(error, ERROR_NO_MEMORY, "out of memory");
        json_free(document);
        return NULL;
    }
    object->document = document;
    object->users = 1;
    object->is_unsaved = true;
    json *hints = hints_begin(document, error);
    if (!hints || json_set(hints, "id", hints_new_token(object->token), error) ||
        json_set(hints, "properties", json_new_object(), error) ||
        (properties &&
         (properties_to_json(properties, 0, json_get(hints, "properties"), error) ||
          properties_from_json(json_get(hints, "properties"), 0, &object->properties, error)))) {
        object_free(object);
        return NULL;
    }
    if (object->group) {
        group_state *state = object->group;
        state->is_listed = state->has_extras = state->is_loaded = state->is_created_here = true;
        state->copy.is_known = true;
        state->next_order = 0;
    }
    return object;
}

int object_deliver(model_object *object, bool failed, const model_place *place,
                   model_object **result, error_report *error)
{
    if (!object)
        return -1;
    if (failed ||
        (object->file->single_array && object_check_writable(object->file->root, error)) ||
        orphan_add(object, error)) {
        object_free(object);
        return -1;
    }
    object_mark(object, CHANGED_NODE);
    if (place && link_create_hard(place, object, error)) {
        model_object_release(object);
        return -1;
    }
    *result = object;
    return 0;
}

int model_group_create(model_file *file, const model_place *place,
                       const model_properties *properties, model_object **group,
                       error_report *error)
{
    if (file_check_writable(file, error))
        return -1;
    model_object *object =
        object_create(file, OBJECT_GROUP, 0, zarr_group_document(file->format), properties, error);
    return object_deliver(object, false, place, group, error);
}

int model_type_commit(model_file *file, const model_place *place, model_type *type,
                      const model_properties *properties, model_object **committed,
                      error_report *error)
{
    if (file_check_writable(file, error))
        return -1;
    model_object *object =
        object_create(file, OBJECT_TYPE, 0, json_new_object(), properties, error);
    if (!object)
        return -1;
    object->storage = STORED_IN_PARENT;
    object->type = type_retain(type);
    json *description = NULL;
    bool failed = type_to_json(type, &description, error) ||
                  json_set(hints_of(object->document), "type", description, error);
    return object_deliver(object, failed, place, committed, error);
}
