#include "vol/path/lookup.h"

static int open_by_index(const vol_handle *start, const H5VL_loc_params_t *location,
                         vol_handle **object, error_report *error)
{
    vol_lookup found;
    if (lookup_link(start, location, &found, error) < 0)
        return -1;
    hid_t access_list = location->loc_data.loc_by_idx.lapl_id;
    int status = found.native ? handle_open_native(found.handle, &found.location, object, error)
                              : path_follow_link(&found.link, access_list, object, error);
    link_location_clear(&found.link);
    return status;
}

static int open_by_token(const vol_handle *start, const H5VL_loc_params_t *location,
                         vol_handle **object, error_report *error)
{
    if (start->tag == HANDLE_NATIVE)
        return handle_open_native(start, location, object, error);
    uint64_t token = token_from_hdf5(location->loc_data.loc_by_token.token);
    model_object *found;
    if (model_object_open_token(start->file->model, token, &found, error) < 0)
        return -1;
    int status = handle_for_object(start->file, found, object, error);
    model_object_release(found);
    return status;
}

int lookup_open(const vol_handle *start, const H5VL_loc_params_t *location, vol_handle **object,
                error_report *error)
{
    const H5VL_loc_by_name_t *path = &location->loc_data.loc_by_name;
    switch (location->type) {
    case H5VL_OBJECT_BY_NAME:
        return path_open(start, path->name, path->lapl_id, object, error);
    case H5VL_OBJECT_BY_IDX:
        return open_by_index(start, location, object, error);
    case H5VL_OBJECT_BY_TOKEN:
        return open_by_token(start, location, object, error);
    default:
        return path_open(start, ".", H5P_DEFAULT, object, error);
    }
}

static void begin(const vol_handle *start, const H5VL_loc_params_t *location, vol_lookup *found)
{
    found->handle = start;
    found->native = start->native;
    found->location = *location;
    found->link = (link_location){0};
}

static void move_to_opened(vol_lookup *found)
{
    found->handle = found->link.group;
    found->native = found->handle->native;
    found->location.obj_type = found->handle->type;
}

int lookup_object(const vol_handle *start, const H5VL_loc_params_t *location, vol_lookup *found,
                  error_report *error)
{
    begin(start, location, found);
    if (found->native || location->type == H5VL_OBJECT_BY_SELF)
        return 0;
    if (lookup_open(start, location, &found->link.group, error) < 0)
        return -1;
    move_to_opened(found);
    found->location = handle_location_of(found->handle, ".");
    return 0;
}

int lookup_owner(const vol_handle *start, const H5VL_loc_params_t *location, vol_lookup *found,
                 error_report *error)
{
    if (location->type != H5VL_OBJECT_BY_IDX)
        return lookup_object(start, location, found, error);
    const H5VL_loc_by_idx_t *index = &location->loc_data.loc_by_idx;
    begin(start, location, found);
    if (found->native)
        return 0;
    if (path_open(start, index->name, index->lapl_id, &found->link.group, error) < 0)
        return -1;
    move_to_opened(found);
    found->location.loc_data.loc_by_idx.name = ".";
    return 0;
}

static int lookup_link_by_index(const vol_handle *start, const H5VL_loc_params_t *location,
                                vol_lookup *found, error_report *error)
{
    const H5VL_loc_by_idx_t *where = &location->loc_data.loc_by_idx;
    model_link link;
    if (lookup_owner(start, location, found, error) < 0)
        return -1;
    if (found->native)
        return 0;
    if (link_check_index(found->handle, where->idx_type, error) < 0 ||
        link_at(found->handle->object, where->idx_type, where->order, where->n, &link, error) < 0 ||
        !(found->link.name = text_format(error, "%s", link.name))) {
        link_location_clear(&found->link);
        return -1;
    }
    return 0;
}

int lookup_link(const vol_handle *start, const H5VL_loc_params_t *location, vol_lookup *found,
                error_report *error)
{
    if (location->type == H5VL_OBJECT_BY_IDX)
        return lookup_link_by_index(start, location, found, error);
    const H5VL_loc_by_name_t *path = &location->loc_data.loc_by_name;
    begin(start, location, found);
    if (found->native)
        return 0;
    if (path_locate_link(start, path->name, path->lapl_id, &found->link, error) < 0)
        return -1;
    move_to_opened(found);
    found->location.loc_data.loc_by_name.name = found->link.name;
    return 0;
}
