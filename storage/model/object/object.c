#include "storage/model/dataset/internal.h"
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

model_object *object_new(model_file *file, object_kind kind, uint64_t token, error_report *error)
{
    model_object *object = calloc(1, sizeof *object);
    group_state *group = kind == OBJECT_GROUP ? calloc(1, sizeof *group) : NULL;
    dataset_state *dataset = kind == OBJECT_DATASET ? calloc(1, sizeof *dataset) : NULL;
    if (!object || (kind != OBJECT_TYPE && !group && !dataset)) {
        error_format(error, ERROR_NO_MEMORY, "out of memory");
        goto fail;
    }
    if (token == 0)
        token = token_new(file);
    /* A node that another program has copied brings its original's token. */
    while (map_get(&file->objects, &token, sizeof token))
        token = token % INT64_MAX + 1;
    *object = (model_object){
        .file = file, .kind = kind, .token = token, .group = group, .dataset = dataset};
    if (group)
        group->next_order = NO_ORDER;
    if (array_reserve((void *)&file->changed, &file->changed_capacity, file->objects.count + 1,
                      sizeof(model_object *), error) == 0 &&
        map_put(&file->objects, &object->token, sizeof token, object, error) == 0)
        return object;
fail:
    free(dataset);
    free(group);
    free(object);
    return NULL;
}

void object_clear(model_object *object)
{
    attributes_free(object->attributes);
    if (object->dataset)
        dataset_state_clear(object->dataset);
    properties_clear(&object->properties);
    type_release(object->type);
    json_free(object->document);
    free(object->damage);
    free(object->comment);
    object->attributes = NULL;
    object->type = NULL;
    object->document = NULL;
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

int file_check_writable(const model_file *file, error_report *error)
{
    if (!file->writable)
        return error_set(error, ERROR_READ_ONLY, "%s is open read-only", kv_location(file->store));
    if (file_is_inherited(file))
        return error_set(error, ERROR_READ_ONLY,
                         "%s was opened before this process was forked: open it again to write",
                         kv_location(file->store));
    return 0;
}

int object_blame(const model_object *object, const char *action, error_report *error)
{
    error_report unused;
    char *path = NULL;
    if (model_object_path((model_object *)object, &path, &unused))
        path = NULL;
    error_prepend(error, "cannot %s %s in %s", action, path ? path : "an unlinked object",
                  kv_location(object->file->store));
    free(path);
    return -1;
}

static bool is_abandoned(const model_object *object)
{
    return object->dataset && object->dataset->is_abandoned;
}

int object_check_writable(const model_object *object, error_report *error)
{
    if (file_check_writable(object->file, error))
        return -1;
    if (object->damage)
        error_format(error, ERROR_CORRUPT, "%s", object->damage);
    else if (is_abandoned(object))
        error_format(error, ERROR_EXISTS, ABANDONED);
    else if (object->is_newer)
        error_format(error, ERROR_READ_ONLY, "a later version of vol-zarr wrote it");
    else if (object->storage == STORED_NOWHERE && object->group)
        error_format(error, ERROR_UNSUPPORTED, "the store is a single array, with no group");
    else
        return 0;
    return object_blame(object, "change", error);
}

void object_mark(model_object *object, unsigned changes)
{
    model_file *file = object->file;
    if (object->storage == STORED_NOWHERE || object->damage || object->is_newer ||
        object->is_dead || is_abandoned(object))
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

int object_touch(model_object *object, error_report *error)
{
    if (object_check_writable(object, error))
        return -1;
    object_mark(object, CHANGED_NODE);
    return 0;
}

bool object_is_attached(const model_object *object)
{
    while (object->home)
        object = object->home->group;
    return object == object->file->root;
}

model_object *model_object_retain(model_object *object)
{
    object->users++;
    return object;
}

void model_object_release(model_object *object)
{
    if (!object || --object->users > 0)
        return;
    model_file *file = object->file;
    error_report error;
    ahead_note_closed(object);
    if (object->link_count > 0 ? team_show_dataset(object, &error) : orphan_collect(object, &error))
        file_keep_late_error(file, &error);
}

object_kind model_object_kind(const model_object *object)
{
    return object->kind;
}

model_file *model_object_file(const model_object *object)
{
    return object->file;
}

const model_properties *model_object_properties(const model_object *object)
{
    return &object->properties;
}

model_type *model_object_type(const model_object *object)
{
    return object->type;
}

uint64_t model_object_token(const model_object *object)
{
    return object->token;
}

int64_t model_object_change_time(const model_object *object)
{
    return object->change_time;
}

static int append_path(const model_object *object, byte_buffer *path, error_report *error)
{
    if (!object->home)
        return 0;
    if (append_path(object->home->group, path, error) || buffer_append(path, "/", 1, error))
        return -1;
    return buffer_append(path, object->home->name, strlen(object->home->name), error);
}

int model_object_path(model_object *object, char **path, error_report *error)
{
    byte_buffer text = {0};
    *path = NULL;
    if (!object_is_attached(object) || (object->home && object->home->name[0] == '/'))
        return 0;
    if (object->home ? append_path(object, &text, error) : buffer_append(&text, "/", 1, error)) {
        buffer_free(&text);
        return -1;
    }
    *path = (char *)text.data;
    return 0;
}

int model_object_link_count(model_object *object, unsigned *count, error_report *error)
{
    if (object->group && extras_load(object, error))
        return -1;
    *count = object->link_count;
    return 0;
}

void object_set_link_count(model_object *object, unsigned count)
{
    /* A count of one is not stored, and nor is an object with none. */
    bool shows = count > 1 || object->link_count > 1;
    object->link_count = count;
    /* A group's hints can be lost, so its count is kept with its other links. */
    if (shows)
        object_mark(object,
                    object->group ? CHANGED_EXTRAS | CHANGED_GROUP_COUNT : CHANGED_LINK_COUNT);
}

int model_object_adjust_link_count(model_object *object, int change, error_report *error)
{
    unsigned count = 0;
    if (object_check_writable(object, error) || model_object_link_count(object, &count, error))
        return -1;
    if ((int64_t)count + change < 0 || (int64_t)count + change > INT32_MAX)
        return error_set(error, ERROR_INVALID, "the link count would leave its range");
    object_set_link_count(object, (unsigned)((int64_t)count + change));
    return orphan_collect(object, error);
}

const char *model_object_comment(const model_object *object)
{
    return object->comment;
}

int model_object_set_comment(model_object *object, const char *comment, error_report *error)
{
    char *copy = NULL;
    if (object_check_writable(object, error) ||
        (comment && *comment && !(copy = text_format(error, "%s", comment))))
        return -1;
    free(object->comment);
    object->comment = copy;
    object_mark(object, CHANGED_COMMENT);
    return 0;
}

int object_list_append(object_list *list, model_object *object, error_report *error)
{
    if (array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(model_object *),
                      error))
        return -1;
    list->items[list->count++] = object;
    return 0;
}

object_json object_stored_json(const model_object *object)
{
    const json *document = object->damage ? NULL : object->document;
    const json *attributes = json_get(document, "attributes");
    return (object_json){
        object->file->format, object->dataset && !object->is_unsaved ? document : NULL,
        json_kind_of(attributes) == JSON_OBJECT ? attributes : NULL, hints_of(document)};
}

attribute_set **object_attribute_slot(model_object *object)
{
    return &object->attributes;
}

model_object *object_parent(const model_object *object)
{
    return object->home ? object->home->group : NULL;
}

const char *object_link_name(const model_object *object)
{
    return object->home ? object->home->name : NULL;
}

const model_options *object_options(const model_object *object)
{
    return &object->file->options;
}
