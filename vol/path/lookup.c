#include "vol/path/lookup.h"

#include "vol/link/link.h"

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

bool target_release(vol_target *target)
{
    site_free(&target->site);
    return !target->failed;
}

static vol_handle *create_natively(const vol_handle *parent, const char *name,
                                   create_request request)
{
    H5VL_loc_params_t location = handle_location(parent);
    request.name = name;
    return handle_for_native(native_create(parent->native, &location, &request), request.kind);
}

static int create_in_store(const link_site *site, const create_request *request,
                           store_creator create, vol_handle **handle, error_report *error)
{
    model_place place = site_place(site);
    model_object *object;
    if (create(site->group, site->name ? &place : NULL, request, &object, error) < 0)
        return -1;
    return site_make_handle(site, object, handle, error);
}

vol_handle *target_create(const vol_handle *start, const create_request *request,
                          store_creator create)
{
    if (start->tag == HANDLE_NATIVE)
        return create_natively(start, request->name, *request);
    error_report error;
    link_site site;
    vol_handle *handle = NULL;
    int status = path_make_site(start, request->name, request->link_list, request->access_list,
                                &site, &error);
    if (status == 0 && site.group->tag == HANDLE_NATIVE)
        handle = create_natively(site.group, site.name, *request);
    else if (status == 0)
        status = create_in_store(&site, request, create, &handle, &error);
    site_free(&site);
    if (status < 0)
        report_push(&error, request->kind == H5I_GROUP     ? H5E_SYM
                            : request->kind == H5I_DATASET ? H5E_DATASET
                                                           : H5E_DATATYPE);
    return handle;
}

vol_handle *target_open(const vol_handle *start, const H5VL_loc_params_t *location, H5I_type_t kind,
                        const char *path, hid_t access_list)
{
    if (start->tag == HANDLE_NATIVE)
        return handle_for_native(native_open(start->native, location, kind, path, access_list),
                                 kind);
    error_report error;
    vol_handle *handle;
    if (path_open(start, path, access_list, &handle, &error) == 0) {
        if (handle->type == kind)
            return handle;
        handle_free(handle);
        error_format(&error, ERROR_INVALID, "'%s' is not a %s", path,
                     kind == H5I_GROUP     ? "group"
                     : kind == H5I_DATASET ? "dataset"
                                           : "named datatype");
    }
    report_push(&error, H5E_SYM);
    return NULL;
}
