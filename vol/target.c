#include "vol/target.h"

#include "vol/link/link.h"
#include "vol/report.h"

/* The report is left as it is: clearing it would cost more than many a callback. */
static void start_at(vol_target *target, const vol_handle *handle,
                     const H5VL_loc_params_t *location)
{
    target->handle = handle;
    target->location = *location;
    target->site = (link_site){0};
    target->failed = false;
}

static bool arrive(vol_target *target, int status)
{
    target->failed = status < 0;
    if (target->failed)
        return false;
    target->handle = target->site.group;
    target->location.obj_type = target->handle->type;
    return true;
}

bool target_find(vol_target *target, void *object, const H5VL_loc_params_t *location)
{
    start_at(target, object, location);
    if (target->handle->tag == HANDLE_NATIVE || location->type == H5VL_OBJECT_BY_SELF)
        return true;
    if (!arrive(target, path_open_location(object, location, &target->site.group, &target->error)))
        return false;
    target->location = handle_location_of(target->handle, ".");
    return true;
}

bool target_find_owner(vol_target *target, void *object, const H5VL_loc_params_t *location)
{
    if (location->type != H5VL_OBJECT_BY_IDX)
        return target_find(target, object, location);
    start_at(target, object, location);
    if (target->handle->tag == HANDLE_NATIVE)
        return true;
    const H5VL_loc_by_idx_t *index = &location->loc_data.loc_by_idx;
    target->location.loc_data.loc_by_idx.name = ".";
    return arrive(target, path_open(object, index->name, index->lapl_id, &target->site.group,
                                    &target->error));
}

bool target_find_link(vol_target *target, void *object, const H5VL_loc_params_t *location)
{
    if (location->type == H5VL_OBJECT_BY_IDX) {
        if (target_find_owner(target, object, location) && !target_is_native(target))
            target_check(target, link_name_at(target->handle, &location->loc_data.loc_by_idx,
                                              &target->site.name, &target->error));
        return !target->failed;
    }
    start_at(target, object, location);
    if (target->handle->tag == HANDLE_NATIVE)
        return true;
    const H5VL_loc_by_name_t *path = &location->loc_data.loc_by_name;
    int status = path_find_site(object, path->name, path->lapl_id, &target->site, &target->error);
    target->location.loc_data.loc_by_name.name = target->site.name;
    return arrive(target, status);
}

bool target_make_link(vol_target *target, void *object, const char *path, hid_t creation_list,
                      hid_t access_list)
{
    H5VL_loc_params_t itself = handle_location(object);
    start_at(target, object, &itself);
    if (target->handle->tag == HANDLE_NATIVE)
        return true;
    return arrive(target, path_make_site(object, path, creation_list, access_list, &target->site,
                                         &target->error));
}

const char *target_name(const vol_target *target, const char *path)
{
    return target->site.group ? target->site.name : path;
}

bool target_release(vol_target *target)
{
    site_free(&target->site);
    return !target->failed;
}

vol_handle *target_open(const vol_handle *start, const char *path, hid_t access_list,
                        H5I_type_t type)
{
    error_report error;
    vol_handle *handle;
    if (path_open(start, path, access_list, &handle, &error) == 0) {
        if (handle->type == type)
            return handle;
        handle_free(handle);
        error_format(&error, ERROR_INVALID, "'%s' is not a %s", path,
                     type == H5I_GROUP     ? "group"
                     : type == H5I_DATASET ? "dataset"
                                           : "named datatype");
    }
    report_push(&error, H5E_SYM);
    return NULL;
}
