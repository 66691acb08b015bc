#include "storage/model/object/object.h"

#include "common/encoding.h"
#include "storage/model/format/hints.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint64_t token_from_pair(uint64_t first, uint64_t second)
{
    uint8_t bytes[16];
    for (unsigned i = 0; i < 8; i++) {
        bytes[i] = (uint8_t)(first >> 8 * i);
        bytes[8 + i] = (uint8_t)(second >> 8 * i);
    }
    uint64_t token = stored_hash(bytes, sizeof bytes) & INT64_MAX;
    return token ? token : 1;
}

uint64_t token_from_name(const model_object *group, const char *name)
{
    bool is_top = !group || group == group->file->root;
    return token_from_pair(is_top ? 0 : group->token, stored_hash(name, strlen(name)));
}

model_object *object_with_token(const model_file *file, uint64_t token)
{
    model_object *object = map_get(&file->objects, &token, sizeof token);
    return object && object->life != LIFE_DELETED ? object : NULL;
}

model_object *object_new(model_file *file, object_kind kind, uint64_t token, error_report *error)
{
    model_object *object = malloc(sizeof *object);
    group_state *group = kind == OBJECT_GROUP ? calloc(1, sizeof *group) : NULL;
    dataset_state *dataset = kind == OBJECT_DATASET ? calloc(1, sizeof *dataset) : NULL;
    if (!object || (kind != OBJECT_TYPE && !group && !dataset)) {
        (void)error_no_memory(error);
        goto fail;
    }
    if (token == 0)
        token = token_from_pair(file->token_seed, file->token_count++);
    /* A node that another program has copied brings its original's token. */
    while (map_get(&file->objects, &token, sizeof token))
        token = token % INT64_MAX + 1;
    *object = (model_object){
        .file = file, .kind = kind, .token = token, .group = group, .dataset = dataset};
    if (group)
        group->next_order = NO_ORDER;
    if (array_reserve((void *)&file->changed, &file->changed_capacity, file->objects.count + 1,
                      sizeof(model_object *), error) < 0 ||
        map_put(&file->objects, &object->token, sizeof token, object, error) < 0)
        goto fail;
    return object;
fail:
    free(dataset);
    free(group);
    free(object);
    return NULL;
}

void object_clear(model_object *object)
{
    attribute_set_clear(&object->attributes);
    if (object->dataset)
        dataset_state_clear(object->dataset);
    properties_clear(&object->properties);
    type_release(object->type);
    if (object->unparsed)
        zarr_node_clear(object->unparsed);
    free(object->unparsed);
    json_free(object->document);
    json_free(object->dimensions.first_names);
    free(object->damage);
    free(object->comment);
    object->dimensions = (dimension_state){0};
    object->type = NULL;
    object->document = NULL;
    object->unparsed = NULL;
    object->text_hash = 0;
    object->size_bound = 0;
    object->damage = object->comment = NULL;
}

void object_free(model_object *object)
{
    object_unmark(object, object->changes);
    map_remove(&object->file->objects, &object->token, sizeof object->token);
    map_remove(&object->file->orphans, &object->token, sizeof object->token);
    object_clear(object);
    group_state_free(object->group);
    free(object->dataset);
    free(object->stored_name);
    free(object);
}

void object_mark(model_object *object, unsigned changes)
{
    model_file *file = object->file;
    assert(object->life != LIFE_UNLOADED && object->life != LIFE_COMMITTING);
    if (object->form == FORM_SYNTHETIC || object->damage || object->is_newer ||
        object->life == LIFE_FAILED || object->life == LIFE_DELETED)
        return;
    if (object->changes == 0) {
        object->changed_position = file->changed_count;
        file->changed[file->changed_count++] = object;
    }
    object->changes |= changes;
    if (object->properties.track_times && (changes & CHANGED_DOCUMENT))
        object->change_time = time(NULL);
}

void object_unmark(model_object *object, unsigned changes)
{
    model_file *file = object->file;
    if (object->changes && !(object->changes & ~changes)) {
        model_object *last = file->changed[--file->changed_count];
        file->changed[object->changed_position] = last;
        last->changed_position = object->changed_position;
    }
    object->changes &= ~changes;
}

void object_set_link_count(model_object *object, unsigned count)
{
    /* Only a count above one is stored. */
    bool is_stored = count > 1 || object->link_count > 1;
    object->link_count = count;
    /* Other programs wipe a group's hints, so its count is kept in its link table. */
    if (is_stored && object->group)
        object->group->has_new_link_count = true;
    if (is_stored)
        object_mark(object, object->group ? CHANGED_LINK_TABLE : CHANGED_LINK_COUNT);
}

model_object *object_parent(const model_object *object)
{
    return object->primary ? object->primary->group : NULL;
}

bool object_is_attached(const model_object *object)
{
    while (object->primary)
        object = object->primary->group;
    return object == object->file->root;
}

static int append_path(const model_object *object, byte_buffer *path, error_report *error)
{
    const group_link *link = object->primary;
    if (!link)
        return 0;
    if (append_path(link->group, path, error) < 0 || buffer_append(path, "/", 1, error) < 0)
        return -1;
    return buffer_append(path, link->name, strlen(link->name), error);
}

int object_target(const model_object *object, model_target *target, error_report *error)
{
    byte_buffer path = {0};
    *target = (model_target){.token = object->token};
    if (!object_is_attached(object) || (object->primary && link_is_hidden(object->primary)))
        return 0;
    int status =
        object->primary ? append_path(object, &path, error) : buffer_append(&path, "/", 1, error);
    if (status < 0)
        buffer_free(&path);
    target->path = (char *)path.data;
    return status;
}

int object_list_append(object_list *list, model_object *object, error_report *error)
{
    if (array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(model_object *),
                      error) < 0)
        return -1;
    list->items[list->count++] = object;
    return 0;
}

object_json object_stored_json(const model_object *object)
{
    const json *document = object->damage ? NULL : object->document;
    const json *attributes = json_get(document, "attributes");
    bool was_stored = object->life == LIFE_STORED || object->life == LIFE_UNLINKED;
    return (object_json){object->dataset && was_stored ? document : NULL,
                         json_kind_of(attributes) == JSON_OBJECT ? attributes : NULL,
                         hints_of(document)};
}
