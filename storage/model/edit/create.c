/* New objects. Each starts as a document, so it is the same now as after the file is reopened. */
#include "storage/model/edit/edit.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/layout.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/staging.h"

#include <stdlib.h>
#include <string.h>

/* Owns `document`, which may be a failed allocation, and adds the hints that every object has. */
static model_object *build(model_file *file, object_kind kind, uint64_t token, json *document,
                           const model_properties *properties, unsigned rank, error_report *error)
{
    model_object *object = document ? object_new(file, kind, token, error) : NULL;
    if (!object) {
        (void)error_no_memory(error);
        json_free(document);
        return NULL;
    }
    object->document = document;
    json *hints = hints_begin(document, error);
    if (!hints || json_set(hints, "id", hints_new_token(object->token), error) < 0 ||
        json_set(hints, "properties", json_new_object(), error) < 0)
        goto fail;
    json *described = json_get(hints, "properties");
    if (properties && properties_to_json(properties, rank, described, error) < 0)
        goto fail;
    /* dataset_load does this for a dataset. */
    if (!object->dataset && properties_from_json(described, 0, &object->properties, error) < 0)
        goto fail;
    return object;
fail:
    object_free(object);
    return NULL;
}

static int describe_type(const model_type *type, json *hints, error_report *error)
{
    json *description = NULL;
    if (type_to_json(type, &description, error) < 0)
        return -1;
    return json_set(hints, "type", description, error);
}

static int describe_committed(const model_object *committed, json *hints, error_report *error)
{
    model_target target;
    if (object_target(committed, &target, error) < 0)
        return -1;
    int status = json_set(hints, "committed", hints_new_target(&target), error);
    free(target.path);
    return status;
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
    if (properties->fill_state != FILL_GIVEN ||
        (layout_applies_fill(properties) && !properties->sources))
        return 0;
    return json_set(hints, "unused_fill", json_new_base64(buffer_view(&properties->fill)), error);
}

layout_request dataset_layout_request(const model_file *file, const dataset_request *request)
{
    return (layout_request){.format = file->format,
                            .spares_directories = file->capabilities.has_readers,
                            .is_local = file->capabilities.has_readers && !file->options.is_draft,
                            .is_one_file = kv_descriptor(file->store) != NULL,
                            .options = request->options,
                            .type = request->type->type,
                            .space = request->space,
                            .properties = request->properties};
}

model_object *dataset_build(model_file *file, uint64_t token, const dataset_request *request,
                            error_report *error)
{
    const model_type_use *type = request->type;
    const model_space *space = request->space;
    layout_request layout = dataset_layout_request(file, request);
    json *document = NULL;
    if (layout_document(&layout, &document, error) < 0)
        return NULL;
    model_object *dataset =
        build(file, OBJECT_DATASET, token, document, request->properties, space->rank, error);
    if (!dataset)
        return NULL;
    json *hints = hints_of(document);
    if (describe_type(type->type, hints, error) < 0 ||
        (type->committed && describe_committed(type->committed, hints, error) < 0) ||
        describe_space(space, request->properties, hints, error) < 0 ||
        describe_fill(request->properties, hints, error) < 0 || dataset_load(dataset, error) < 0) {
        object_free(dataset);
        return NULL;
    }
    return dataset;
}

model_object *group_build(model_file *file, uint64_t token, const model_properties *properties,
                          error_report *error)
{
    model_object *group =
        build(file, OBJECT_GROUP, token, zarr_group_document(file->format), properties, 0, error);
    if (!group)
        return NULL;
    group_set_loaded(group);
    group->group->is_created_here = true;
    group->group->consolidation.is_known = true;
    group->group->next_order = 0;
    return group;
}

/* Gives a new object its user and its link, or frees it. `committed` is a type that it uses. */
static model_object *add_to_file(model_object *object, const model_place *place,
                                 model_object *committed, error_report *error)
{
    if (limits_reserve_document(object, error) < 0 ||
        (object->file->lone_array && object_check_writable(object->file->root, error) < 0) ||
        orphan_add(object, error) < 0 ||
        (committed && object_adjust_link_count(committed, 1, error) < 0)) {
        object_free(object);
        return NULL;
    }
    object->users = 1;
    object_mark(object, CHANGED_NODE);
    if (place && edit_link_create_hard(place, object, error) < 0) {
        object->users = 0;
        (void)!orphan_collect(object, ERROR_IGNORED);
        return NULL;
    }
    return object;
}

model_object *edit_group_create(model_file *file, const model_place *place,
                                const model_properties *properties, error_report *error)
{
    if (file_check_writable(file, error) < 0)
        return NULL;
    model_object *group = group_build(file, 0, properties, error);
    return group ? add_to_file(group, place, NULL, error) : NULL;
}

model_object *edit_type_commit(model_file *file, const model_place *place, model_type *type,
                               const model_properties *properties, error_report *error)
{
    if (file_check_writable(file, error) < 0)
        return NULL;
    model_object *object = build(file, OBJECT_TYPE, 0, json_new_object(), properties, 0, error);
    if (!object)
        return NULL;
    object->form = FORM_EMBEDDED;
    object->type = type_retain(type);
    if (describe_type(type, hints_of(object->document), error) < 0) {
        object_free(object);
        return NULL;
    }
    return add_to_file(object, place, NULL, error);
}

model_object *edit_dataset_create(model_file *file, const model_place *place,
                                  const dataset_request *request, error_report *error)
{
    if (file_check_writable(file, error) < 0)
        return NULL;
    model_object *dataset = dataset_build(file, 0, request, error);
    if (!dataset)
        return NULL;
    if (dataset->properties.sources) {
        dataset->form = FORM_EMBEDDED;
        return add_to_file(dataset, place, request->type->committed, error);
    }
    const char *unsupported = dataset->dataset->metadata->unsupported;
    if (unsupported) {
        error_format(error, ERROR_UNSUPPORTED, "%s", unsupported);
        object_free(dataset);
        return NULL;
    }
    staging_choose(dataset, place ? place->group : NULL);
    dataset->dataset->fill_is_due = true;
    return add_to_file(dataset, place, request->type->committed, error);
}
