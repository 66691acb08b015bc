#include "vol/link/iterate.h"

#include "common/map.h"
#include "vol/link/link.h"
#include "vol/object/object.h"
#include "vol/core/report.h"

#include <stdlib.h>
#include <string.h>

typedef struct iteration {
    const vol_handle *start;
    hid_t start_id;
    H5_index_t index;
    H5_iter_order_t order;
    bool recursive;
    const H5VL_link_iterate_args_t *links;   /* one of */
    const H5VL_object_visit_args_t *objects; /* these two */
    byte_buffer path;                        /* from the start to the current link */
    hash_map seen;                           /* tokens, from malloc */
    herr_t verdict;
    error_report *error;
} iteration;

static int walk_group(iteration *walk, model_object *group, hsize_t *position);

static int note_object(iteration *walk, const model_object *object, bool *is_new)
{
    uint64_t token = model_object_token(object);
    *is_new = !map_get(&walk->seen, &token, sizeof token);
    if (!*is_new)
        return 0;
    uint64_t *key = malloc(sizeof *key);
    if (!key)
        return error_no_memory(walk->error);
    *key = token;
    if (map_put(&walk->seen, key, sizeof *key, key, walk->error) == 0)
        return 0;
    free(key);
    return -1;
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
        if (object_describe(walk->start->file, object, walk->objects->fields, &info, walk->error) <
            0)
            return -1;
        walk->verdict = walk->objects->op(walk->start_id, path, &info, walk->objects->op_data);
    }
    hsize_t position = 0;
    return is_new && is_group && walk->verdict == 0 ? walk_group(walk, object, &position) : 0;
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
        link_describe(group, &link, &info, walk->recursive ? &object : NULL, walk->error) < 0)
        return -1;
    if (walk->links)
        walk->verdict = walk->links->op(walk->start_id, (const char *)walk->path.data, &info,
                                        walk->links->op_data);
    int status = object && walk->verdict == 0 ? visit_object(walk, object) : 0;
    if (object)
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
    int status = 0;
    for (hsize_t i = *position; i < end && status == 0; i++) {
        model_link link;
        status = link_at(group, index, walk->order, i, &link, walk->error);
        if (status == 0)
            status = buffer_append(&names, link.name, strlen(link.name) + 1, walk->error);
    }
    for (size_t at = 0; at < names.size && status == 0 && walk->verdict == 0; ++*position) {
        const char *name = (const char *)names.data + at;
        status = visit_link(walk, group, name);
        at += strlen(name) + 1;
    }
    buffer_free(&names);
    return status;
}

static int walk_group(iteration *walk, model_object *group, hsize_t *position)
{
    size_t count;
    if (model_link_count(group, &count, walk->error) < 0)
        return -1;
    /* h5py resumes for every link and stops after one, so the rest are not copied until needed. */
    if (*position > 0 && (visit_range(walk, group, position, *position + 1) < 0 ||
                          model_link_count(group, &count, walk->error) < 0))
        return -1;
    return walk->verdict == 0 ? visit_range(walk, group, position, count) : 0;
}

static int run(iteration *walk, hsize_t *position, herr_t *verdict)
{
    if (handle_open_id(walk->start, &walk->start_id, walk->error) < 0)
        return -1;
    /* The operator may close the program's own ID, and with it the handle that we were given. */
    vol_handle *start;
    int status = handle_duplicate(walk->start, &start, walk->error);
    if (status == 0) {
        walk->start = start;
        status = walk->recursive ? visit_object(walk, start->object)
                                 : walk_group(walk, start->object, position);
        handle_free(start);
    }
    if (H5Iis_valid(walk->start_id) > 0)
        H5Idec_ref(walk->start_id);

    size_t cursor = 0;
    for (void *token; (token = map_next(&walk->seen, &cursor));)
        free(token);
    map_free(&walk->seen);
    buffer_free(&walk->path);
    *verdict = walk->verdict;
    return status;
}

int iterate_links(const vol_handle *group, const H5VL_link_iterate_args_t *arguments,
                  herr_t *verdict, error_report *error)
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
    return run(&walk, arguments->idx_p ? arguments->idx_p : &from_the_first, verdict);
}

int iterate_objects(const vol_handle *start, const H5VL_object_visit_args_t *arguments,
                    herr_t *verdict, error_report *error)
{
    iteration walk = {.start = start,
                      .index = arguments->idx_type,
                      .order = arguments->order,
                      .recursive = true,
                      .objects = arguments,
                      .error = error};
    hsize_t position = 0;
    return run(&walk, &position, verdict);
}
