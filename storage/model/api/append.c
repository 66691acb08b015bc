#include "storage/model/api/append.h"

#include "storage/model/api/dataset.h"
#include "storage/model/file/file.h"
#include "storage/model/object/object.h"
#include "storage/zarr/root.h"

#include <stdlib.h>
#include <sys/param.h>

void model_append_begin(model_file *file, const char *dimension)
{
    file->growing_dimension = dimension;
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

static int inspect_consolidated(model_file *file, bool *is_withdrawn, bool *is_stale,
                                error_report *error)
{
    zarr_root root = {0};
    size_t cursor = 0;
    int status = zarr_root_read(file->store, ZARR_ROOT_WITH_ENTRIES, &root, error);
    *is_withdrawn = root.version.state == CONSOLIDATED_WITHDRAWN;
    *is_stale = false;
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
        const json *entry = json_get(root.entries, path);
        *is_stale |= !json_equal(json_get(entry, "shape"), json_get(object->document, "shape"));
        free(path);
    }
    zarr_root_clear(&root);
    return status;
}

int model_append_is_hidden(model_file *file, bool *is_hidden, error_report *error)
{
    bool is_withdrawn;
    return inspect_consolidated(file, &is_withdrawn, is_hidden, error);
}

int model_append_consolidate(model_file *file, error_report *error)
{
    group_consolidation *state = &file->root->group->consolidation;
    bool is_withdrawn, is_stale;
    if (inspect_consolidated(file, &is_withdrawn, &is_stale, error) < 0)
        return -1;
    state->is_abandoned |= is_withdrawn || is_stale;
    state->is_stale |= is_stale;
    return 0;
}
