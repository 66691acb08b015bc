/* The objects that references lead to. A target that is no longer at its path is found by loading
 * the whole hierarchy, once, so a move need leave no record behind. */
#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"

#include <stdlib.h>
#include <string.h>

int target_follow_path(model_file *file, const char *path, size_t length, model_object **object,
                       error_report *error)
{
    int status = -1;
    char *state = NULL;
    char *names = strndup(path, length);
    if (!names)
        return error_no_memory(error);
    *object = file->root;
    for (char *name = strtok_r(names, "/", &state); name && *object;
         name = strtok_r(NULL, "/", &state)) {
        group_link *link = NULL;
        if ((*object)->group && group_find(*object, name, &link, error) < 0)
            goto done;
        *object = link ? link->owned : NULL;
    }
    status = 0;
done:
    free(names);
    return status;
}

static bool is_at(const model_object *object, const char *path)
{
    size_t end = strlen(path);
    for (; object->primary; object = object->primary->group) {
        size_t length = strlen(object->primary->name);
        if (end <= length || path[end - length - 1] != '/' ||
            memcmp(path + end - length, object->primary->name, length) != 0)
            return false;
        end -= length + 1;
    }
    return end == 0 || strcmp(path, "/") == 0;
}

static int find(model_file *file, const model_target *target, model_object **object,
                error_report *error)
{
    model_object *at_path = NULL;
    *object = object_with_token(file, target->token);
    if (*object && (!target->path || is_at(*object, target->path)))
        return 0;
    if (target->path &&
        (target_follow_path(file, target->path, strlen(target->path), &at_path, error) < 0 ||
         object_reload(at_path, error) < 0))
        return -1;
    const json *id = at_path ? json_get(hints_of(at_path->document), "id") : NULL;
    /* The path wins, since a copy of the node, with the same id, may have been loaded first. */
    if (at_path && hints_read_token(id) == target->token) {
        *object = at_path;
        return 0;
    }
    bool can_list = file->trusted_documents || file->capabilities.can_list;
    if (!object_with_token(file, target->token) && can_list && file_load_all(file, error) < 0)
        return -1;
    *object = object_with_token(file, target->token);
    /* Whatever we create has an id, so a node without one has lost its hints to another program. */
    if (!*object && at_path && !id && !(at_path->changes & CHANGED_LINK))
        *object = at_path;
    return 0;
}

int target_find(model_file *file, const model_target *target, model_object **object,
                error_report *error)
{
    return find(file, target, object, error) < 0 ? -1 : object_reload(*object, error);
}

model_target target_for_token(const model_file *file, uint64_t token)
{
    token_path *known = map_get(&file->token_paths, &token, sizeof token);
    return (model_target){token, known ? known->path : NULL};
}

int target_remember(model_file *file, const model_target *target, error_report *error)
{
    if (!target->path || object_with_token(file, target->token) ||
        target_for_token(file, target->token).path)
        return 0;
    size_t size = strlen(target->path) + 1;
    token_path *known = malloc(sizeof *known + size);
    if (!known)
        return error_no_memory(error);
    known->token = target->token;
    memcpy(known->path, target->path, size);
    if (map_put(&file->token_paths, &known->token, sizeof known->token, known, error) < 0) {
        free(known);
        return -1;
    }
    return 0;
}

static int find_type(model_file *file, const model_target *target, const model_type *type,
                     model_object **committed, error_report *error)
{
    *committed = NULL;
    if (target->token && target_find(file, target, committed, error) < 0)
        return -1;
    if (*committed && ((*committed)->kind != OBJECT_TYPE || !type_equal((*committed)->type, type)))
        *committed = NULL;
    return 0;
}

int dataset_find_type(const model_object *dataset, model_object **committed, error_report *error)
{
    return find_type(dataset->file, &dataset->dataset->committed_type, dataset->type, committed,
                     error);
}

int fail_unless_damaged(const error_report *error)
{
    bool is_damage = error->kind == ERROR_NOT_FOUND || error->kind == ERROR_CORRUPT ||
                     error->kind == ERROR_UNSUPPORTED;
    return is_damage ? 0 : -1;
}

int attribute_find_type(const model_attribute *attribute, model_object **committed,
                        error_report *error)
{
    value_reference reference;
    *committed = NULL;
    if (value_read_reference(buffer_view(&attribute->committed_type), &reference, error) < 0)
        return fail_unless_damaged(error);
    int status = reference.file ? 0
                                : find_type(attribute->owner->file, &reference.target,
                                            attribute->type, committed, error);
    value_reference_clear(&reference);
    if (status < 0)
        *committed = NULL;
    return status < 0 ? fail_unless_damaged(error) : 0;
}
