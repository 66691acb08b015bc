#include "vol/path/path.h"

#include "vol/core/link_class.h"
#include "vol/core/mount.h"
#include "vol/core/report.h"
#include "vol/core/state.h"
#include "vol/path/external.h"
#include "vol/translate/properties/properties.h"

#include <stdlib.h>
#include <string.h>

typedef struct path_walk {
    hid_t access_list;
    size_t links_followed;
    size_t link_limit; /* 0 until it is read from the list */
    bool makes_groups;
    bool broke_off; /* it failed before a path's last name, in the file where it began */
    error_report *error;
} path_walk;

static int walk_to_object(path_walk *walk, const vol_handle *start, const char *path,
                          vol_handle **object);

/* Skips slashes, and each "." that is not the last name. */
static const char *next_name(const char *path)
{
    while (*path == '/' || (path[0] == '.' && path[1] == '/' && path[1 + strspn(path + 1, "/")]))
        path++;
    return path;
}

static hid_t link_access_list(const path_walk *walk)
{
    return walk->access_list == H5P_DEFAULT ? H5P_LINK_ACCESS_DEFAULT : walk->access_list;
}

static int count_link(path_walk *walk, const char *name)
{
    if (!walk->link_limit && H5Pget_nlinks(link_access_list(walk), &walk->link_limit) < 0)
        return error_from_hdf5(walk->error, "cannot read the link access list");
    if (walk->links_followed++ >= walk->link_limit)
        return error_set(walk->error, ERROR_INVALID,
                         "too many links: '%s' is past the limit of %zu", name, walk->link_limit);
    return 0;
}

static int follow_soft(path_walk *walk, const link_location *location, const char *path,
                       vol_handle **object)
{
    if (walk_to_object(walk, location->group, path, object) < 0)
        return -1;
    if ((*object)->file == location->group->file &&
        link_name_handle(location, *object, walk->error) < 0) {
        handle_free(*object);
        *object = NULL;
        return -1;
    }
    return 0;
}

static int follow_external(path_walk *walk, const link_location *location, byte_view value,
                           vol_handle **object)
{
    hid_t list = link_access_list(walk);
    vol_handle *root;
    char *group_path = NULL;
    const char *path;
    if (external_has_callback(list) &&
        path_of_handle(location->group, &group_path, walk->error) < 0)
        return -1;
    external_link link = {location->group->file, value, list, group_path};
    int status = external_open(&link, &root, &path, walk->error);
    free(group_path);
    if (status < 0)
        return -1;
    status = walk_to_object(walk, root, path, object);
    handle_free(root);
    walk->broke_off = false;
    return status;
}

static int follow_indirect(path_walk *walk, const link_location *location, const model_link *link,
                           vol_handle **object)
{
    if (link->link_class != LINK_SOFT && link->link_class != LINK_EXTERNAL)
        return count_link(walk, location->name) < 0
                   ? -1
                   : link_class_follow(location->group, link, object, walk->error);
    /* The link's value is copied, since the walk may load or flush the group that lends it. */
    byte_buffer value = {0};
    if (count_link(walk, location->name) < 0 ||
        buffer_append(&value, link->value.data, link->value.size, walk->error) < 0)
        return -1;
    bool makes_groups = walk->makes_groups;
    walk->makes_groups = false;
    int status =
        link->link_class == LINK_SOFT
            ? follow_soft(walk, location, value.data ? (const char *)value.data : "", object)
            : follow_external(walk, location, buffer_view(&value), object);
    walk->makes_groups = makes_groups;
    buffer_free(&value);
    return status;
}

/* As in a native file, the group tracks the order of its links if its parent does. */
static int make_intermediate_group(const link_location *location, vol_handle **group,
                                   error_report *error)
{
    model_properties properties;
    if (handle_check_writable(location->group, error) < 0 ||
        properties_from_hdf5(PROPERTIES_OF_GROUP, H5P_GROUP_CREATE_DEFAULT, &properties, error) < 0)
        return -1;
    properties.link_order = model_object_properties(location->group->object)->link_order;
    model_place place = link_location_place(location);
    model_object *made;
    int status =
        model_group_create(location->group->file->model, &place, &properties, &made, error);
    properties_clear(&properties);
    return status < 0 ? -1 : link_make_handle(location, made, group, error);
}

/* Replaces a group by the root of the file that is mounted on it, under the same name. */
static int cross_mounts(const link_location *location, vol_handle **object, error_report *error)
{
    const vol_handle *root = mount_root_over((*object)->object);
    if (!root)
        return 0;
    handle_free(*object);
    *object = NULL;
    if (handle_duplicate(root, object, error) < 0)
        return -1;
    if (root->tag == HANDLE_NATIVE || link_name_handle(location, *object, error) == 0)
        return 0;
    handle_free(*object);
    *object = NULL;
    return -1;
}

static int follow(path_walk *walk, const link_location *location, bool is_intermediate,
                  vol_handle **object)
{
    error_report *error = walk->error;
    if (location->group->tag == HANDLE_NATIVE) {
        H5VL_loc_params_t rest = handle_location_of(location->group, location->name);
        return handle_open_native(location->group, &rest, object, error);
    }
    if (strcmp(location->name, ".") == 0)
        return handle_duplicate(location->group, object, error);

    model_link link;
    bool found;
    if (model_link_find(location->group->object, location->name, &link, &found, error) < 0)
        return -1;
    if (!found && is_intermediate && walk->makes_groups)
        return make_intermediate_group(location, object, error);
    if (!found)
        return error_set(error, ERROR_NOT_FOUND,
                         is_intermediate ? "component not found: '%s'"
                                         : "object '%s' doesn't exist",
                         location->name);
    if (link.link_class != LINK_HARD)
        return follow_indirect(walk, location, &link, object);
    model_object *target;
    if (model_link_confirm(location->group->object, location->name, error) < 0 ||
        model_link_open(location->group->object, location->name, &target, error) < 0)
        return -1;
    if (link_make_handle(location, target, object, error) < 0)
        return -1;
    return vol_state.mounts ? cross_mounts(location, object, error) : 0;
}

int path_check_access_list(hid_t access_list, error_report *error)
{
    return access_list < 0 ? error_set(error, ERROR_INVALID, "not an access property list") : 0;
}

/* Moves the first name of `*rest` into the location. In an ordinary file, all of `*rest`. */
static int take_name(link_location *location, const char **rest, error_report *error)
{
    bool in_store = location->group->tag == HANDLE_STORE;
    size_t length = in_store ? strcspn(*rest, "/") : strlen(*rest);
    free(location->name);
    location->name = length ? strndup(*rest, length) : strdup(".");
    if (!location->name)
        return error_no_memory(error);
    if (in_store && strcmp(location->name, ".") != 0 && location->group->type != H5I_GROUP)
        return error_set(error, ERROR_INVALID, "cannot look for '%s' in %s, which is not a group",
                         location->name,
                         location->group->path ? location->group->path : "an object");
    *rest = next_name(*rest + length);
    return 0;
}

/* The ID of a mounted file stands for the root above all mounts too. */
static int open_start(const vol_handle *start, bool is_absolute, vol_handle **group,
                      error_report *error)
{
    if (start->tag == HANDLE_STORE && start->file->mount &&
        (is_absolute || start->type == H5I_FILE))
        return handle_for_root(mount_top(start->file), group, error);
    return (is_absolute ? handle_open_root : handle_duplicate)(start, group, error);
}

static int walk_to_link(path_walk *walk, const vol_handle *start, const char *path,
                        link_location *location)
{
    *location = (link_location){0};
    if (*path == '\0')
        return error_set(walk->error, ERROR_INVALID, "no name given");
    if (path_check_access_list(walk->access_list, walk->error) < 0)
        return -1;
    if (open_start(start, *path == '/', &location->group, walk->error) < 0)
        return -1;
    const char *rest = next_name(path);
    while (take_name(location, &rest, walk->error) == 0) {
        if (*rest == '\0')
            return 0;
        vol_handle *next;
        if (follow(walk, location, true, &next) < 0)
            break;
        handle_free(location->group);
        location->group = next;
    }
    walk->broke_off = true;
    link_location_clear(location);
    return -1;
}

static int walk_to_object(path_walk *walk, const vol_handle *start, const char *path,
                          vol_handle **object)
{
    link_location location;
    if (walk_to_link(walk, start, path, &location) < 0)
        return -1;
    int status = follow(walk, &location, false, object);
    link_location_clear(&location);
    return status;
}

int path_open(const vol_handle *start, const char *path, hid_t access_list, vol_handle **object,
              error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    return walk_to_object(&walk, start, path, object);
}

int path_follow_link(const link_location *location, hid_t access_list, vol_handle **object,
                     error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    return follow(&walk, location, false, object);
}

int path_link_resolves(const link_location *location, hid_t access_list, bool *resolves,
                       error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    vol_handle *found = NULL;
    *resolves = follow(&walk, location, false, &found) == 0;
    handle_free(found);
    return *resolves || (error->kind == ERROR_NOT_FOUND && !walk.broke_off) ? 0 : -1;
}

int path_locate_link(const vol_handle *start, const char *path, hid_t access_list,
                     link_location *location, error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    return walk_to_link(&walk, start, path, location);
}

static int check_name_is_free(const link_location *location, error_report *error)
{
    if (location->group->tag == HANDLE_NATIVE)
        return 0;
    model_link link;
    bool taken = location->name && strcmp(location->name, ".") == 0;
    if (handle_check_writable(location->group, error) < 0 ||
        (location->name && !taken &&
         model_link_find(location->group->object, location->name, &link, &taken, error) < 0))
        return -1;
    return taken ? error_set(error, ERROR_EXISTS, "name already exists: '%s'", location->name) : 0;
}

int path_locate_new_link(const vol_handle *start, const char *path, hid_t creation_list,
                         hid_t access_list, link_location *location, error_report *error)
{
    unsigned makes_groups = 0;
    H5T_cset_t encoding = H5T_CSET_ASCII;
    *location = (link_location){0};
    if (path_check_access_list(access_list, error) < 0)
        return -1;
    if (creation_list != H5P_DEFAULT && creation_list != H5P_LINK_CREATE_DEFAULT &&
        (H5Pget_create_intermediate_group(creation_list, &makes_groups) < 0 ||
         H5Pget_char_encoding(creation_list, &encoding) < 0))
        return error_from_hdf5(error, "cannot read the link creation list");

    path_walk walk = {.access_list = access_list, .makes_groups = makes_groups, .error = error};
    int status = path ? walk_to_link(&walk, start, path, location)
                      : handle_open_root(start, &location->group, error);
    if (status < 0 || check_name_is_free(location, error) < 0) {
        link_location_clear(location);
        return -1;
    }
    location->utf8 = encoding == H5T_CSET_UTF8;
    return 0;
}

/* A move does not update the paths that handles were opened by, so each is checked on use. */
static bool leads_there(const char *path, const vol_handle *handle)
{
    path_walk walk = {
        .access_list = H5P_DEFAULT, .link_limit = MAX_NESTING, .error = ERROR_IGNORED};
    vol_handle *found;
    if (!path || walk_to_object(&walk, handle, path, &found) < 0)
        return false;
    bool same = found->object == handle->object;
    handle_free(found);
    return same;
}

static int path_through_mount(const vol_handle *handle, char **path, error_report *error)
{
    char *above = NULL, *own = NULL;
    int status = -1;
    *path = NULL;
    if (path_of_handle(handle->file->mount->point, &above, error) < 0 ||
        model_object_path(handle->object, &own, error) < 0)
        goto done;
    if (above && own && !(*path = text_format(error, "%s%s", above, own[1] ? own : "")))
        goto done;
    status = 0;
done:
    free(above);
    free(own);
    return status;
}

int path_of_handle(const vol_handle *handle, char **path, error_report *error)
{
    if (leads_there(handle->path, handle))
        return (*path = strdup(handle->path)) ? 0 : error_no_memory(error);
    if (handle->file->mount ? path_through_mount(handle, path, error) < 0
                            : model_object_path(handle->object, path, error) < 0)
        return -1;
    /* What lies below a mount point is hidden. */
    if (vol_state.mounts && !mount_on(handle->object) && !leads_there(*path, handle)) {
        free(*path);
        *path = NULL;
    }
    return 0;
}
