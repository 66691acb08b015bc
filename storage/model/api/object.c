#include "storage/model/api/object.h"

#include "storage/model/dimension/view.h"
#include "storage/model/edit/edit.h"
#include "storage/model/file/flush.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/model/parallel/ranks.h"

#include <stdlib.h>

int model_group_create(model_file *file, const model_place *place,
                       const model_properties *properties, model_object **group,
                       error_report *error)
{
    if (dimensions_show_place(place, error) < 0)
        return -1;
    *group = edit_group_create(file, place, properties, error);
    return *group ? 0 : -1;
}

int model_type_commit(model_file *file, const model_place *place, model_type *type,
                      const model_properties *properties, model_object **committed,
                      error_report *error)
{
    if (dimensions_show_place(place, error) < 0)
        return -1;
    *committed = edit_type_commit(file, place, type, properties, error);
    return *committed ? 0 : -1;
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
    if (object->link_count == 0) {
        if (orphan_collect(object, &error) < 0)
            file_defer_failure(file, NULL, &error);
    } else if (ranks_sync_dataset(object, &error) < 0) {
        object_defer_failure(object, &error);
    }
}

object_kind model_object_kind(const model_object *object)
{
    return object->kind;
}

const model_properties *model_object_properties(const model_object *object)
{
    return &object->properties;
}

model_type *model_object_type(const model_object *object)
{
    return object->type;
}

int model_object_path(const model_object *object, char **path, error_report *error)
{
    model_target target;
    int status = object_target(object, &target, error);
    *path = target.path;
    return status;
}

uint64_t model_object_token(const model_object *object)
{
    return object->token;
}

int model_object_open_token(model_file *file, uint64_t token, model_object **object,
                            error_report *error)
{
    model_target target = target_for_token(file, token);
    return model_target_resolve(file, &target, object, error);
}

int model_object_link_count(model_object *object, unsigned *count, error_report *error)
{
    if (object->group && link_table_load(object, error) < 0)
        return -1;
    *count = object->link_count;
    return 0;
}

int model_object_adjust_link_count(model_object *object, int change, error_report *error)
{
    return object_adjust_link_count(object, change, error);
}

int64_t model_object_change_time(const model_object *object)
{
    return object->change_time;
}

const char *model_object_comment(const model_object *object)
{
    return object->comment;
}

int model_object_set_comment(model_object *object, const char *comment, error_report *error)
{
    char *copy = NULL;
    if (object_check_writable(object, error) < 0)
        return -1;
    if (comment && *comment &&
        (limits_reserve_text(object, comment, error) < 0 ||
         !(copy = text_format(error, "%s", comment))))
        return -1;
    free(object->comment);
    object->comment = copy;
    object_mark(object, CHANGED_COMMENT);
    return 0;
}

int model_object_refresh(model_object *object, error_report *error)
{
    model_file *file = object->file;
    if (object->dataset)
        object->dataset->revision++;
    /* A refresh need not be collective, and a flush is. */
    int status = file->communicator ? ranks_sync_dataset(object, error)
                                    : flush_file(file, FLUSH_PLAIN, error);
    if (status < 0 || object_refresh(object, error) < 0)
        return -1;
    return dimensions_show_object(object, error);
}

int model_target_of(const model_object *object, model_target *target, error_report *error)
{
    return object_target(object, target, error);
}

int model_target_resolve(model_file *file, const model_target *target, model_object **object,
                         error_report *error)
{
    model_object *found = NULL;
    if (dimensions_show_target(file, target, error) < 0 ||
        target_find(file, target, &found, error) < 0)
        return -1;
    if (!found)
        return error_set(error, ERROR_NOT_FOUND, "the object%s%s that is referred to is not in %s",
                         target->path ? " " : "", target->path ? target->path : "",
                         kv_location(file->store));
    if (dimensions_show_object(found, error) < 0)
        return -1;
    *object = model_object_retain(found);
    return 0;
}

int model_target_token(model_file *file, const model_target *target, uint64_t *token,
                       error_report *error)
{
    *token = target->token;
    return target_remember(file, target, error);
}
