#include "common/runtime.h"
#include "storage/model/object/profile.h"

#include <stdlib.h>

bool file_is_inherited(const model_file *file)
{
    return file->generation != runtime_generation();
}

bool file_writes_metadata(const model_file *file)
{
    return communicator_is_root(file->communicator);
}

static void free_values(hash_map *map)
{
    size_t cursor = 0;
    for (void *value; (value = map_next(map, &cursor));)
        free(value);
    map_free(map);
}

void file_clear(model_file *file)
{
    /* Taken out first, since freeing an object removes it from the file's table. */
    hash_map objects = file->objects;
    size_t cursor = 0;
    file->objects = (hash_map){0};
    map_free(&file->orphans);
    for (model_object *object; (object = map_next(&objects, &cursor));)
        object_free(object);
    map_free(&objects);
    file_free_profiles(file);
    free_values(&file->token_paths);
    free_values(&file->dimension_ids.taken);
    json_free(file->trusted_documents);
    free(file->owed);
    free((void *)file->changed);
}
