#include "storage/model/object/profile.h"

#include <stdlib.h>

static dataset_profile *find(const model_object *dataset)
{
    return map_get(&dataset->file->profiles, &dataset->token, sizeof dataset->token);
}

static void record_free(dataset_profile *record)
{
    gather_profile_free(record->costs);
    free(record->path);
    free(record);
}

gather_profile *dataset_profile_of(const model_object *dataset)
{
    if (!dataset->file->options.profile)
        return NULL;
    dataset_profile *record = find(dataset);
    if (!record && (record = malloc(sizeof *record))) {
        *record = (dataset_profile){dataset->token, NULL, gather_profile_new()};
        if (!record->costs || map_put(&dataset->file->profiles, &record->token,
                                      sizeof record->token, record, ERROR_IGNORED) < 0) {
            record_free(record);
            return NULL;
        }
    }
    dataset_profile_note_path(dataset);
    return record ? record->costs : NULL;
}

void dataset_profile_note_path(const model_object *dataset)
{
    dataset_profile *record = find(dataset);
    model_target target;
    if (!record || object_target(dataset, &target, ERROR_IGNORED) < 0 || !target.path)
        return;
    free(record->path);
    record->path = target.path;
}

void file_free_profiles(model_file *file)
{
    size_t cursor = 0;
    for (dataset_profile *record; (record = map_next(&file->profiles, &cursor));)
        record_free(record);
    map_free(&file->profiles);
}
