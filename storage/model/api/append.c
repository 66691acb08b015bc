#include "storage/model/api/append.h"

#include "storage/kv/claim.h"
#include "storage/model/api/dataset.h"
#include "storage/model/file/file.h"
#include "storage/model/object/object.h"
#include "storage/zarr/root.h"

#include <stdlib.h>
#include <sys/param.h>

/* No key ever lies under it. */
static const char APPEND_PREFIX[] = "_hdf5.append/";

int model_append_begin(model_file *file, const char *dimension, error_report *error)
{
    kv_claim claim = {APPEND_PREFIX, .is_exclusive = true};
    if (kv_claim_all(file->store, &claim, 1, error) < 0)
        return -1;
    if (!claim.is_granted)
        return error_set(error, ERROR_EXISTS, "another append to %s is running",
                         model_file_location(file));
    file->growing_dimension = dimension;
    return 0;
}

/* A stored maximum stays as it is, since one that is below the shape is raised when it is read. */
int model_append_extend(model_object *dataset, unsigned axis, uint64_t length, error_report *error)
{
    model_space *space = &dataset->dataset->space, longer = *space;
    if (dataset->form == FORM_SYNTHETIC)
        return 0;
    longer.extent[axis] = MAX(space->extent[axis], length);
    space->maximum[axis] = MAX(space->maximum[axis], length);
    return model_dataset_resize(dataset, longer.extent, error);
}

int model_append_consolidate(model_file *file, error_report *error)
{
    group_consolidation *state = &file->root->group->consolidation;
    zarr_root root = {0};
    size_t cursor = 0;
    int status = zarr_root_read(file->store, ZARR_ROOT_WITH_ENTRIES, &root, error);
    state->is_abandoned |= root.version.state == CONSOLIDATED_WITHDRAWN;
    for (model_object *object;
         status == 0 && root.entries && (object = map_next(&file->objects, &cursor));) {
        if (!object->dataset || object->form != FORM_NODE || !object->document ||
            object_is_top(object))
            continue;
        char *path = object_prefix(object, error);
        if (!path) {
            status = -1;
            break;
        }
        path[strlen(path) - 1] = '\0';
        if (!json_equal(json_get(json_get(root.entries, path), "shape"),
                        json_get(object->document, "shape")))
            state->is_abandoned = state->is_stale = true;
        free(path);
    }
    zarr_root_clear(&root);
    return status;
}
