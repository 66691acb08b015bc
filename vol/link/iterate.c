#include "vol/link/iterate.h"

#include "common/map.h"
#include "vol/core/id.h"
#include "vol/core/mount.h"
#include "vol/core/report.h"
#include "vol/path/link.h"
#include "vol/translate/info.h"

#include <stdlib.h>
#include <string.h>

typedef struct iteration {
    const vol_handle *start;
    const vol_file *file; /* of the current group: a visit crosses mounts */
    hid_t start_id;
    H5_index_t index;
    H5_iter_order_t order;
    bool recursive;
    const H5VL_link_iterate_args_t *links;   /* one of */
    const H5VL_object_visit_args_t *objects; /* these two */
    byte_buffer path;                        /* from the start to the current link */
    hash_map seen;                           /* object_keys, from malloc */
    herr_t op_result;
    error_report *error;
} iteration;

typedef struct object_key {
    uint64_t file_number;
    uint64_t token;
} object_key;

static int walk_group(iteration *walk, model_object *group, hsize_t *position);

static int note_object(iteration *walk, const model_object *object, bool *is_new)
{
    object_key wanted = {walk->file->number, model_object_token(object)};
    *is_new = !map_get(&walk->seen, &wanted, sizeof wanted);
    if (!*is_new)
        return 0;
    object_key *key = malloc(sizeof *key);
    if (!key)
        return error_no_memory(walk->error);
    *key = wanted;
    if (map_put(&walk->seen, key, sizeof *key, key, walk->error) < 0) {
        free(key);
        return -1;
    }
    return 0;
}

/* Each object is shown and entered once, however many links lead to it. */
static int visit_object(iteration *walk, model_object *object)
{
    bool is_new, is_group = model_object_kind(object) == OBJECT_GROUP;
    if (!is_group && !walk->objects)
        return 0;
    if (note_object(walk, object, &is_new) < 0)
        return -1;
    if (is_new && walk->objects) {
        H5O_info2_t info;
        const char *path = walk->path.size ? (const char *)walk->path.data : ".";
        if (object_info_to_hdf5(walk->file, object, walk->objects->fields, &info, walk->error) < 0)
            return -1;
        walk->op_result = walk->objects->op(walk->start_id, path, &info, walk->objects->op_data);
    }
    hsize_t position = 0;
    return is_new && is_group && walk->op_result == 0 ? walk_group(walk, object, &position) : 0;
}

/* The path from the start to a name in a mounted file, valid until the next one. Or NULL. */
static const char *path_below(iteration *walk, const char *name)
{
    size_t length = walk->path.size;
    if (strcmp(name, ".") != 0 && buffer_printf(&walk->path, walk->error, "/%s", name) < 0)
        return NULL;
    walk->path.size = length;
    return (const char *)walk->path.data;
}

static herr_t on_native_link(hid_t group, const char *name, const H5L_info2_t *info, void *context)
{
    (void)group;
    iteration *walk = context;
    const char *path = path_below(walk, name);
    return path
               ? walk->op_result = walk->links->op(walk->start_id, path, info, walk->links->op_data)
               : -1;
}

static herr_t on_native_object(hid_t root, const char *name, const H5O_info2_t *info, void *context)
{
    (void)root;
    iteration *walk = context;
    const char *path = path_below(walk, name);
    return path ? walk->op_result =
                      walk->objects->op(walk->start_id, path, info, walk->objects->op_data)
                : -1;
}

static int visit_native(iteration *walk, const vol_handle *root)
{
    H5VL_loc_params_t itself = handle_location(root);
    H5VL_link_specific_args_t links = {
        H5VL_LINK_ITER, {.iterate = {true, walk->index, walk->order, NULL, on_native_link, walk}}};
    H5VL_object_specific_args_t objects = {
        H5VL_OBJECT_VISIT,
        {.visit = {walk->index, walk->order, walk->objects ? walk->objects->fields : 0,
                   on_native_object, walk}}};
    herr_t result =
        walk->links
            ? native_vol->link_cls.specific(root->native, &itself, &links, H5P_DEFAULT, NULL)
            : native_vol->object_cls.specific(root->native, &itself, &objects, H5P_DEFAULT, NULL);
    return result < 0 && walk->op_result == 0
               ? error_from_hdf5(walk->error, "cannot visit a mounted file")
               : 0;
}

static int visit_target(iteration *walk, model_object *object)
{
    const vol_handle *mounted = mount_root_over(object);
    if (!mounted)
        return visit_object(walk, object);
    /* The operator may unmount it. */
    vol_handle *root;
    const vol_file *file = walk->file;
    if (handle_duplicate(mounted, &root, walk->error) < 0)
        return -1;
    walk->file = root->file;
    int status =
        root->tag == HANDLE_STORE ? visit_object(walk, root->object) : visit_native(walk, root);
    walk->file = file;
    handle_free(root);
    return status;
}

static int visit_link(iteration *walk, model_object *group, const char *name)
{
    model_link link;
    bool found;
    if (model_link_find(group, name, &link, &found, walk->error) < 0)
        return -1;
    if (!found)
        return 0;

    H5L_info2_t info;
    model_object *object = NULL;
    size_t parent_length = walk->path.size;
    if (buffer_printf(&walk->path, walk->error, "%s%s", parent_length ? "/" : "", name) < 0 ||
        link_info_to_hdf5(group, &link, &info, walk->recursive ? &object : NULL, walk->error) < 0)
        return -1;
    if (walk->links)
        walk->op_result = walk->links->op(walk->start_id, (const char *)walk->path.data, &info,
                                          walk->links->op_data);
    int status = object && walk->op_result == 0 ? visit_target(walk, object) : 0;
    model_object_release(object);
    walk->path.size = parent_length;
    return status;
}

/* The names are copied first, since the operator may add and remove links. */
static int visit_range(iteration *walk, model_object *group, hsize_t *position, hsize_t end)
{
    bool ordered = model_object_properties(group)->link_order & ORDER_TRACKED;
    H5_index_t index = ordered ? walk->index : H5_INDEX_NAME;
    byte_buffer names = {0};
    int status = -1;
    for (hsize_t i = *position; i < end; i++) {
        model_link link;
        if (link_at(group, index, walk->order, i, &link, walk->error) < 0 ||
            buffer_append(&names, link.name, strlen(link.name) + 1, walk->error) < 0)
            goto done;
    }
    for (size_t at = 0; at < names.size && walk->op_result == 0; ++*position) {
        const char *name = (const char *)names.data + at;
        if (visit_link(walk, group, name) < 0)
            goto done;
        at += strlen(name) + 1;
    }
    status = 0;
done:
    buffer_free(&names);
    return status;
}

static int walk_group(iteration *walk, model_object *group, hsize_t *position)
{
    size_t count;
    if (model_link_count(group, &count, walk->error) < 0)
        return -1;
    /* h5py starts a new iteration for each link, and stops it after one. So an iteration that
     * resumes visits one link before it copies the names of the rest. */
    if (*position > 0 && (visit_range(walk, group, position, *position + 1) < 0 ||
                          model_link_count(group, &count, walk->error) < 0))
        return -1;
    return walk->op_result == 0 ? visit_range(walk, group, position, count) : 0;
}

static int run(iteration *walk, hsize_t *position, herr_t *op_result)
{
    /* The operator may close the program's own ID, and with it the handle that we were given. */
    vol_handle *start;
    int status = -1;
    size_t cursor = 0;
    if (handle_duplicate(walk->start, &start, walk->error) < 0)
        return -1;
    walk->start = start;
    walk->file = start->file;
    if (handle_open_id(start, &walk->start_id, walk->error) < 0)
        goto done;
    status = walk->recursive ? visit_object(walk, start->object)
                             : walk_group(walk, start->object, position);
    *op_result = walk->op_result;
done:
    /* The ID closes last, so that the store is flushed if the operator has closed all else. */
    handle_free(start);
    if (H5Iis_valid(walk->start_id) > 0)
        H5Idec_ref(walk->start_id);
    for (void *token; (token = map_next(&walk->seen, &cursor));)
        free(token);
    map_free(&walk->seen);
    buffer_free(&walk->path);
    return status;
}

int iterate_links(const vol_handle *group, const H5VL_link_iterate_args_t *arguments,
                  herr_t *op_result, error_report *error)
{
    iteration walk = {.start = group,
                      .index = arguments->idx_type,
                      .order = arguments->order,
                      .recursive = arguments->recursive,
                      .links = arguments,
                      .error = error};
    if (link_check_index(group, walk.recursive ? H5_INDEX_NAME : walk.index, error) < 0)
        return -1;
    hsize_t from_the_first = 0;
    return run(&walk, arguments->idx_p ? arguments->idx_p : &from_the_first, op_result);
}

int iterate_objects(const vol_handle *start, const H5VL_object_visit_args_t *arguments,
                    herr_t *op_result, error_report *error)
{
    iteration walk = {.start = start,
                      .index = arguments->idx_type,
                      .order = arguments->order,
                      .recursive = true,
                      .objects = arguments,
                      .error = error};
    hsize_t position = 0;
    return run(&walk, &position, op_result);
}
