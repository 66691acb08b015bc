/* With profile=on, a file keeps what each dataset's elements have cost. A record outlives its
 * dataset, which may be unloaded or deleted. */
#ifndef STORAGE_MODEL_OBJECT_PROFILE_H
#define STORAGE_MODEL_OBJECT_PROFILE_H

#include "storage/model/object/object.h"

typedef struct dataset_profile {
    uint64_t token;
    char *path; /* the last that it was seen to have, or NULL */
    gather_profile *costs;
} dataset_profile;

/* NULL with profile=off, and when out of memory. */
gather_profile *dataset_profile_of(const model_object *dataset);
/* Notes the path of a dataset that has a record. */
void dataset_profile_note_path(const model_object *dataset);
void file_free_profiles(model_file *file);

#endif
