#include "vol/dataset/source_walk.h"

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/link/link.h"
#include "vol/path/path.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINKS = 16 /* in one path, as in HDF5 */
};

typedef struct source_walk {
    dataset_sources *sources;
    unsigned links;
    error_report *error;
} source_walk;

static int walk_path(source_walk *walk, const vol_handle *start, const char *path,
                     vol_handle **found);

static int walk_in_file(source_walk *walk, file_origin *origin, const char *file,
                        const char *variable, const char *prefix, const char *path,
                        vol_handle **found)
{
    vol_handle *root;
    int status = origin_open(origin, file, variable, prefix, &root, walk->error);
    walk->sources->origin.has_met_store |= origin->has_met_store;
    if (status == 0 && root)
        status = walk_path(walk, root, path, found);
    handle_free(root);
    return status;
}

static int follow_external(source_walk *walk, const vol_handle *group, const void *value,
                           size_t size, vol_handle **found)
{
    const char *file, *path;
    file_origin origin;
    if (H5Lunpack_elink_val(value, size, NULL, &file, &path) < 0)
        return error_from_hdf5(walk->error, "an external link is damaged");
    int status = origin_of(group, walk->sources->origin.first, &origin, walk->error);
    if (status == 0)
        status = walk_in_file(walk, &origin, file, "HDF5_EXT_PREFIX", "", path, found);
    origin_clear(&origin);
    return status;
}

static int follow_link(source_walk *walk, vol_handle *group, const char *name, vol_handle **found)
{
    H5VL_loc_params_t link = handle_location_of(group, name);
    H5L_info2_t info;
    hbool_t exists = false;
    H5VL_link_specific_args_t test = {H5VL_LINK_EXISTS, .args.exists = {&exists}};
    H5VL_link_get_args_t query = {H5VL_LINK_GET_INFO, .args.get_info = {&info}};
    if (link_callbacks.specific(group, &link, &test, H5P_DEFAULT, NULL) < 0 ||
        (exists && link_callbacks.get(group, &link, &query, H5P_DEFAULT, NULL) < 0))
        return error_from_hdf5(walk->error, "cannot look for %s", name);
    if (!exists)
        return 0;
    if (info.type != H5L_TYPE_SOFT && info.type != H5L_TYPE_EXTERNAL)
        return group->tag == HANDLE_NATIVE
                   ? handle_open_native(group, &link, found, walk->error)
                   : path_open(group, name, H5P_DEFAULT, found, walk->error);
    if (++walk->links > MOST_LINKS)
        return error_set(walk->error, ERROR_INVALID, "too many links lead to %s", name);
    char *value = calloc(info.u.val_size + 1, 1);
    if (!value)
        return error_no_memory(walk->error);
    query = (H5VL_link_get_args_t){H5VL_LINK_GET_VAL, .args.get_val = {info.u.val_size, value}};
    int status;
    if (link_callbacks.get(group, &link, &query, H5P_DEFAULT, NULL) < 0)
        status = error_from_hdf5(walk->error, "cannot read the link %s", name);
    else if (info.type == H5L_TYPE_SOFT)
        status = walk_path(walk, group, value, found);
    else
        status = follow_external(walk, group, value, info.u.val_size, found);
    free(value);
    return status;
}

/* It follows links itself, since HDF5 neither tells a missing object from an unreadable one, nor
 * follows an external link to a store, nor knows where one may lead. */
static int walk_path(source_walk *walk, const vol_handle *start, const char *path,
                     vol_handle **found)
{
    char *names = text_format(walk->error, "%s", path), *rest = names;
    vol_handle *reached = NULL;
    int status =
        !names ? -1
               : (*path == '/' ? handle_open_root : handle_duplicate)(start, &reached, walk->error);
    while (status == 0 && reached && rest) {
        const char *name = strsep(&rest, "/");
        vol_handle *group = reached;
        if (!*name || strcmp(name, ".") == 0)
            continue;
        reached = NULL;
        if (group->type == H5I_GROUP)
            status = follow_link(walk, group, name, &reached);
        handle_free(group);
    }
    free(names);
    *found = reached;
    return status;
}

int source_walk_open(dataset_sources *sources, const char *file, const char *path,
                     vol_handle **source, error_report *error)
{
    source_walk walk = {sources, 0, error};
    vol_handle *root = NULL;
    int status = -1;
    if (sources->origin.is_parallel)
        return error_set(error, ERROR_UNSUPPORTED, "as in HDF5, a parallel file opens no sources");
    if (strcmp(file, ".") != 0)
        status = walk_in_file(&walk, &sources->origin, file, VIRTUAL_PREFIX_VARIABLE,
                              sources->prefix, path, source);
    else if (handle_open_root(sources->dataset, &root, error) == 0)
        status = walk_path(&walk, root, path, source);
    handle_free(root);
    if (status == 0 && *source && (*source)->type != H5I_DATASET)
        return error_set(error, ERROR_INVALID, "it is no dataset");
    return status;
}
