/* Tokens, and the objects that references lead to. A target that is no longer at its path is found
 * by loading the whole hierarchy, once, so a move leaves no record behind. */
#include "storage/model/link/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"

#include <stdlib.h>
#include <string.h>

static uint64_t token_from_pair(uint64_t first, uint64_t second)
{
    uint8_t bytes[16];
    for (unsigned i = 0; i < 8; i++) {
        bytes[i] = (uint8_t)(first >> 8 * i);
        bytes[8 + i] = (uint8_t)(second >> 8 * i);
    }
    uint64_t token = hash_bytes(bytes, sizeof bytes) & INT64_MAX;
    return token ? token : 1;
}

uint64_t token_new(model_file *file)
{
    return token_from_pair(file->token_seed, file->token_count++);
}

uint64_t token_from_name(const model_object *group, const char *name)
{
    bool is_top = !group || group == group->file->root;
    return token_from_pair(is_top ? 0 : group->token, hash_bytes(name, strlen(name)));
}

int file_load_all(model_file *file, error_report *error)
{
    if (!file->is_loaded && group_load_tree(file->root, error))
        return -1;
    file->is_loaded = true;
    return 0;
}

static model_object *loaded_object(const model_file *file, uint64_t token)
{
    model_object *object = map_get(&file->objects, &token, sizeof token);
    return object && !object->is_dead ? object : NULL;
}

/* Follows homes only, since a target's path is made of them. */
static int follow_path(model_file *file, const char *path, model_object **object,
                       error_report *error)
{
    char *names = text_format(error, "%s", path);
    char *state = NULL;
    int result = names ? 0 : -1;
    *object = file->root;
    for (char *name = names ? strtok_r(names, "/", &state) : NULL; name && *object;
         name = strtok_r(NULL, "/", &state)) {
        model_object *group = *object;
        group_link *link = NULL;
        if (group->group && (result = group_find(group, name, &link, error)) == 0 && !link)
            result = link_look_up(group, name, &link, error);
        *object = result == 0 && link ? link->resident : NULL;
    }
    free(names);
    return result;
}

static bool is_at(const model_object *object, const char *path)
{
    size_t end = strlen(path);
    for (; object->home; object = object->home->group) {
        size_t length = strlen(object->home->name);
        if (end <= length || path[end - length - 1] != '/' ||
            memcmp(path + end - length, object->home->name, length) != 0)
            return false;
        end -= length + 1;
    }
    return end == 0 || strcmp(path, "/") == 0;
}

static int seek(model_file *file, const model_target *target, model_object **object,
                error_report *error)
{
    model_object *at_path = NULL;
    *object = loaded_object(file, target->token);
    if (*object && (!target->path || is_at(*object, target->path)))
        return 0;
    if (target->path &&
        (follow_path(file, target->path, &at_path, error) || object_wake(at_path, error)))
        return -1;
    /* A copy of its directory, which has the same id, may have been loaded first. */
    if (at_path && hints_read_token(json_get(hints_of(at_path->document), "id")) == target->token) {
        *object = at_path;
        return 0;
    }
    bool can_list = file->index || kv_can_list(file->store);
    if (!loaded_object(file, target->token) && can_list && file_load_all(file, error))
        return -1;
    *object = loaded_object(file, target->token);
    /* Whatever we create has an id, so a node without one has lost its hints to another program. */
    if (!*object && at_path && !json_get(hints_of(at_path->document), "id") &&
        !(at_path->changes & CHANGED_LINK))
        *object = at_path;
    return 0;
}

int target_seek(model_file *file, const model_target *target, model_object **object,
                error_report *error)
{
    return seek(file, target, object, error) ? -1 : object_wake(*object, error);
}

int model_target_of(model_object *object, model_target *target, error_report *error)
{
    target->token = object->token;
    return model_object_path(object, &target->path, error);
}

int model_target_resolve(model_file *file, const model_target *target, model_object **object,
                         error_report *error)
{
    if (target_seek(file, target, object, error))
        return -1;
    if (!*object)
        return error_set(error, ERROR_NOT_FOUND, "the object%s%s that is referred to is not in %s",
                         target->path ? " " : "", target->path ? target->path : "",
                         kv_location(file->store));
    model_object_retain(*object);
    return 0;
}

int model_object_open_token(model_file *file, uint64_t token, model_object **object,
                            error_report *error)
{
    const token_path *known = map_get(&file->token_paths, &token, sizeof token);
    model_target target = {token, known ? (char *)known->path : NULL};
    return model_target_resolve(file, &target, object, error);
}

int model_target_token(model_file *file, const model_target *target, uint64_t *token,
                       error_report *error)
{
    *token = target->token;
    if (!target->path || loaded_object(file, *token) ||
        map_get(&file->token_paths, token, sizeof *token))
        return 0;
    size_t size = strlen(target->path) + 1;
    token_path *known = malloc(sizeof *known + size);
    if (!known)
        return error_no_memory(error);
    known->token = *token;
    memcpy(known->path, target->path, size);
    if (map_put(&file->token_paths, &known->token, sizeof *token, known, error) == 0)
        return 0;
    free(known);
    return -1;
}
