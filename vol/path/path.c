#include "vol/path/path.h"

#include "vol/path/external.h"
#include "vol/link/link.h"
#include "vol/core/native.h"
#include "vol/translate/properties/properties.h"
#include "vol/core/report.h"

#include <stdlib.h>
#include <string.h>

typedef struct path_walk {
    hid_t access_list;
    size_t links_followed;
    size_t link_limit; /* 0 until it is read from the list */
    bool makes_groups;
    bool broke_off; /* before the last name of a path in the file where the walk began */
    error_report *error;
} path_walk;

static int walk_to_object(path_walk *walk, const vol_handle *start, const char *path,
                          vol_handle **object);

/* Skips separators, and each "." but a last one. */
static const char *next_name(const char *path)
{
    while (*path == '/' || (path[0] == '.' && path[1] == '/' && path[1 + strspn(path + 1, "/")]))
        path++;
    return path;
}

static int name_handle(vol_handle *handle, const vol_handle *group, const char *name,
                       error_report *error)
{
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

int site_make_handle(const link_site *site, model_object *object, vol_handle **handle,
                     error_report *error)
{
    vol_handle *made = NULL;
    int status = handle_for_object(site->group->file, object, &made, error);
    model_object_release(object);
    if (status < 0 || name_handle(made, site->group, site->name, error) < 0) {
        handle_free(made);
        return -1;
    }
    *handle = made;
    return 0;
}

static int open_native(const vol_handle *start, const H5VL_loc_params_t *location,
                       vol_handle **object, error_report *error)
{
    H5I_type_t type = H5I_BADID;
    void *native = native_vol->object_cls.open(start->native, location, &type, H5P_DEFAULT, NULL);
    *object = handle_for_native(native, type);
    return *object ? 0 : error_from_hdf5(error, "in an ordinary HDF5 file");
}

static int count_link(path_walk *walk, const char *name)
{
    hid_t list = walk->access_list == H5P_DEFAULT ? H5P_LINK_ACCESS_DEFAULT : walk->access_list;
    if (!walk->link_limit && H5Pget_nlinks(list, &walk->link_limit) < 0)
        return error_from_hdf5(walk->error, "cannot read the link access list");
    if (walk->links_followed++ >= walk->link_limit)
        return error_set(walk->error, ERROR_INVALID,
                         "too many links: '%s' is past the limit of %zu", name, walk->link_limit);
    return 0;
}

static int follow_soft(path_walk *walk, const link_site *site, const char *target,
                       vol_handle **object)
{
    if (walk_to_object(walk, site->group, target, object) < 0)
        return -1;
    if ((*object)->file != site->group->file ||
        name_handle(*object, site->group, site->name, walk->error) == 0)
        return 0;
    handle_free(*object);
    *object = NULL;
    return -1;
}

static int follow_external(path_walk *walk, const link_site *site, byte_view value,
                           vol_handle **object)
{
    hid_t file;
    const char *target;
    if (external_open(site->group, value, walk->access_list, &file, &target, walk->error) < 0)
        return -1;
    int status = walk_to_object(walk, handle_of_id(file), target, object);
    H5Fclose(file);
    walk->broke_off = false;
    return status;
}

static int follow_indirect(path_walk *walk, const link_site *site, const model_link *link,
                           vol_handle **object)
{
    if (link->link_class != LINK_SOFT && link->link_class != LINK_EXTERNAL)
        return error_set(walk->error, ERROR_UNSUPPORTED,
                         "'%s' is a user-defined link, which cannot be followed in a Zarr store",
                         site->name);
    /* The value is borrowed, and the walk may load or flush its group. */
    byte_buffer value = {0};
    if (count_link(walk, site->name) < 0 ||
        buffer_append(&value, link->value.data, link->value.size, walk->error) < 0)
        return -1;
    bool makes_groups = walk->makes_groups;
    walk->makes_groups = false;
    int status = link->link_class == LINK_SOFT
                     ? follow_soft(walk, site, value.data ? (const char *)value.data : "", object)
                     : follow_external(walk, site, buffer_view(&value), object);
    walk->makes_groups = makes_groups;
    buffer_free(&value);
    return status;
}

/* As in a native file, it tracks the order of its links if its parent does. */
static int make_group_on_the_way(const link_site *site, vol_handle **group, error_report *error)
{
    model_properties properties;
    if (handle_check_writable(site->group, error) < 0 ||
        properties_from_hdf5(PROPERTIES_OF_GROUP, H5P_GROUP_CREATE_DEFAULT, &properties, error) < 0)
        return -1;
    properties.link_order = model_object_properties(site->group->object)->link_order;
    model_place place = site_place(site);
    model_object *made;
    int status =
        model_group_create(handle_model_file(site->group), &place, &properties, &made, error);
    properties_clear(&properties);
    return status < 0 ? -1 : site_make_handle(site, made, group, error);
}

static int follow(path_walk *walk, const link_site *site, bool on_the_way, vol_handle **object)
{
    error_report *error = walk->error;
    if (site->group->tag == HANDLE_NATIVE) {
        H5VL_loc_params_t location = handle_location_of(site->group, site->name);
        return open_native(site->group, &location, object, error);
    }
    if (strcmp(site->name, ".") == 0)
        return handle_duplicate(site->group, object, error);

    model_link link;
    bool found;
    if (model_link_find(site->group->object, site->name, &link, &found, error) < 0)
        return -1;
    if (!found && on_the_way && walk->makes_groups)
        return make_group_on_the_way(site, object, error);
    if (!found)
        return error_set(error, ERROR_NOT_FOUND,
                         on_the_way ? "component not found: '%s'" : "object '%s' doesn't exist",
                         site->name);
    if (link.link_class != LINK_HARD)
        return follow_indirect(walk, site, &link, object);
    model_object *target;
    if (model_link_open(site->group->object, site->name, &target, error) < 0)
        return -1;
    return site_make_handle(site, target, object, error);
}

int path_check_access_list(hid_t access_list, error_report *error)
{
    return access_list < 0 ? error_set(error, ERROR_INVALID, "not an access property list") : 0;
}

static int begin_walk(const vol_handle *start, const char *path, vol_handle **first,
                      error_report *error)
{
    if (start->tag == HANDLE_NATIVE) {
        H5VL_loc_params_t location = handle_location_of(start, *path == '/' ? "/" : ".");
        return open_native(start, &location, first, error);
    }
    if (*path != '/')
        return handle_duplicate(start, first, error);
    vol_handle root = {
        .type = H5I_FILE, .file = start->file, .object = model_file_root(handle_model_file(start))};
    return handle_duplicate(&root, first, error);
}

/* Moves the first name of `*rest` into the site, or in a native file all of it. */
static int take_name(link_site *site, const char **rest, error_report *error)
{
    bool in_store = site->group->tag == HANDLE_STORE;
    size_t length = in_store ? strcspn(*rest, "/") : strlen(*rest);
    free(site->name);
    site->name = length ? strndup(*rest, length) : strdup(".");
    if (!site->name)
        return error_no_memory(error);
    if (in_store && strcmp(site->name, ".") != 0 && site->group->type != H5I_GROUP)
        return error_set(error, ERROR_INVALID, "cannot look for '%s' in %s, which is not a group",
                         site->name, site->group->path ? site->group->path : "an object");
    *rest = next_name(*rest + length);
    return 0;
}

static int walk_to_site(path_walk *walk, const vol_handle *start, const char *path, link_site *site)
{
    *site = (link_site){0};
    if (*path == '\0')
        return error_set(walk->error, ERROR_INVALID, "no name given");
    if (path_check_access_list(walk->access_list, walk->error) < 0)
        return -1;
    if (begin_walk(start, path, &site->group, walk->error) < 0)
        return -1;
    const char *rest = next_name(path);
    while (take_name(site, &rest, walk->error) == 0) {
        if (*rest == '\0')
            return 0;
        vol_handle *next;
        if (follow(walk, site, true, &next) < 0)
            break;
        handle_free(site->group);
        site->group = next;
    }
    walk->broke_off = true;
    site_free(site);
    return -1;
}

static int walk_to_object(path_walk *walk, const vol_handle *start, const char *path,
                          vol_handle **object)
{
    link_site site;
    if (walk_to_site(walk, start, path, &site) < 0)
        return -1;
    int status = follow(walk, &site, false, object);
    site_free(&site);
    return status;
}

int path_open(const vol_handle *start, const char *path, hid_t access_list, vol_handle **object,
              error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    return walk_to_object(&walk, start, path, object);
}

int site_open(const link_site *site, hid_t access_list, vol_handle **object, error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    return follow(&walk, site, false, object);
}

int site_leads_on(const link_site *site, hid_t access_list, bool *leads_on, error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    vol_handle *found = NULL;
    *leads_on = follow(&walk, site, false, &found) == 0;
    handle_free(found);
    return *leads_on || (error->kind == ERROR_NOT_FOUND && !walk.broke_off) ? 0 : -1;
}

static int open_by_index(const vol_handle *start, const H5VL_loc_params_t *location,
                         vol_handle **object, error_report *error)
{
    const H5VL_loc_by_idx_t *index = &location->loc_data.loc_by_idx;
    link_site site = {0};
    if (path_open(start, index->name, index->lapl_id, &site.group, error) < 0)
        return -1;
    int status;
    if (site.group->tag == HANDLE_NATIVE) {
        H5VL_loc_params_t inside = *location;
        inside.obj_type = site.group->type;
        inside.loc_data.loc_by_idx.name = ".";
        status = open_native(site.group, &inside, object, error);
    } else {
        status = link_name_at(site.group, index, &site.name, error);
        if (status == 0)
            status = site_open(&site, index->lapl_id, object, error);
    }
    site_free(&site);
    return status;
}

static int open_by_token(const vol_handle *start, const H5O_token_t *token, vol_handle **object,
                         error_report *error)
{
    model_object *found;
    if (model_object_open_token(handle_model_file(start), token_from_hdf5(token), &found, error) <
        0)
        return -1;
    int status = handle_for_object(start->file, found, object, error);
    model_object_release(found);
    return status;
}

int path_open_location(const vol_handle *start, const H5VL_loc_params_t *location,
                       vol_handle **object, error_report *error)
{
    switch (location->type) {
    case H5VL_OBJECT_BY_NAME:
        return path_open(start, location->loc_data.loc_by_name.name,
                         location->loc_data.loc_by_name.lapl_id, object, error);
    case H5VL_OBJECT_BY_IDX:
        return open_by_index(start, location, object, error);
    case H5VL_OBJECT_BY_TOKEN:
        return start->tag == HANDLE_NATIVE
                   ? open_native(start, location, object, error)
                   : open_by_token(start, location->loc_data.loc_by_token.token, object, error);
    default:
        return path_open(start, ".", H5P_DEFAULT, object, error);
    }
}

int path_find_site(const vol_handle *start, const char *path, hid_t access_list, link_site *site,
                   error_report *error)
{
    path_walk walk = {.access_list = access_list, .error = error};
    return walk_to_site(&walk, start, path, site);
}

static int check_site_is_free(const link_site *site, error_report *error)
{
    if (site->group->tag == HANDLE_NATIVE)
        return 0;
    model_link link;
    bool taken = site->name && strcmp(site->name, ".") == 0;
    if (handle_check_writable(site->group, error) < 0 ||
        (site->name && !taken &&
         model_link_find(site->group->object, site->name, &link, &taken, error) < 0))
        return -1;
    return taken ? error_set(error, ERROR_EXISTS, "name already exists: '%s'", site->name) : 0;
}

int path_make_site(const vol_handle *start, const char *path, hid_t creation_list,
                   hid_t access_list, link_site *site, error_report *error)
{
    unsigned makes_groups = 0;
    H5T_cset_t encoding = H5T_CSET_ASCII;
    *site = (link_site){0};
    if (path_check_access_list(access_list, error) < 0)
        return -1;
    if (creation_list != H5P_DEFAULT && creation_list != H5P_LINK_CREATE_DEFAULT &&
        (H5Pget_create_intermediate_group(creation_list, &makes_groups) < 0 ||
         H5Pget_char_encoding(creation_list, &encoding) < 0))
        return error_from_hdf5(error, "cannot read the link creation list");

    path_walk walk = {.access_list = access_list, .makes_groups = makes_groups, .error = error};
    int status =
        path ? walk_to_site(&walk, start, path, site) : begin_walk(start, "/", &site->group, error);
    if (status < 0 || check_site_is_free(site, error) < 0) {
        site_free(site);
        return -1;
    }
    site->utf8 = encoding == H5T_CSET_UTF8;
    return 0;
}

model_place site_place(const link_site *site)
{
    return (model_place){site->group->object, site->name, site->utf8};
}

void site_free(link_site *site)
{
    handle_free(site->group);
    free(site->name);
    *site = (link_site){0};
}

/* The path that a handle was opened by is checked when asked for, not updated by each move. */
static bool still_leads_there(const vol_handle *handle)
{
    error_report ignored;
    path_walk walk = {.access_list = H5P_DEFAULT, .link_limit = MAX_NESTING, .error = &ignored};
    vol_handle *found;
    if (!handle->path || walk_to_object(&walk, handle, handle->path, &found) < 0)
        return false;
    bool same = found->object == handle->object;
    handle_free(found);
    return same;
}

int path_of_handle(const vol_handle *handle, char **path, error_report *error)
{
    if (!still_leads_there(handle))
        return model_object_path(handle->object, path, error);
    *path = strdup(handle->path);
    return *path ? 0 : error_no_memory(error);
}
