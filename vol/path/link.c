#include "vol/path/link.h"

#include <stdlib.h>
#include <string.h>

void link_location_clear(link_location *location)
{
    handle_free(location->group);
    free(location->name);
    *location = (link_location){0};
}

model_place link_location_place(const link_location *location)
{
    return (model_place){location->group->object, location->name, location->utf8};
}

int link_name_handle(const link_location *location, vol_handle *handle, error_report *error)
{
    const vol_handle *group = location->group;
    const char *name = location->name;
    free(handle->path);
    handle->path = NULL;
    if (!group->path || !name)
        return 0;
    size_t prefix = group->path[1] ? strlen(group->path) : 0, size = strlen(name) + 1;
    handle->path = malloc(prefix + 1 + size);
    if (!handle->path)
        return error_no_memory(error);
    memcpy(handle->path, group->path, prefix);
    handle->path[prefix] = '/';
    memcpy(handle->path + prefix + 1, name, size);
    return 0;
}

int link_make_handle(const link_location *location, model_object *object, vol_handle **handle,
                     error_report *error)
{
    vol_handle *made = NULL;
    int status = handle_for_object(location->group->file, object, &made, error);
    model_object_release(object);
    if (status < 0 || link_name_handle(location, made, error) < 0) {
        handle_free(made);
        return -1;
    }
    *handle = made;
    return 0;
}

int link_try_find(const link_location *location, model_link *link, bool *found, error_report *error)
{
    *found = false;
    if (strcmp(location->name, ".") == 0)
        return 0;
    return model_link_find(location->group->object, location->name, link, found, error);
}

int link_find(const link_location *location, model_link *link, error_report *error)
{
    bool found;
    if (link_try_find(location, link, &found, error) < 0)
        return -1;
    return found ? 0
                 : error_set(error, ERROR_NOT_FOUND, "name doesn't exist: '%s'", location->name);
}

int link_check_index(const vol_handle *group, H5_index_t index, error_report *error)
{
    if (model_object_kind(group->object) != OBJECT_GROUP)
        return error_set(error, ERROR_INVALID, "%s is not a group",
                         group->path ? group->path : "the object");
    if (index == H5_INDEX_CRT_ORDER &&
        !(model_object_properties(group->object)->link_order & ORDER_TRACKED))
        return error_set(error, ERROR_INVALID, "creation order not tracked for links in group");
    return 0;
}

int link_at(model_object *group, H5_index_t index, H5_iter_order_t order, hsize_t position,
            model_link *link, error_report *error)
{
    size_t count;
    if (model_link_count(group, &count, error) < 0)
        return -1;
    if (position >= count)
        return error_set(error, ERROR_INVALID, "index out of bound: the group has %zu links",
                         count);
    return model_link_at(group, index == H5_INDEX_CRT_ORDER ? INDEX_BY_CREATION : INDEX_BY_NAME,
                         order == H5_ITER_DEC ? count - 1 - position : position, link, error);
}
