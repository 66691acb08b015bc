#include "vol/path/object.h"

#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/path/path.h"

static vol_handle *create_natively(const vol_handle *parent, const char *name,
                                   create_request request)
{
    H5VL_loc_params_t location = handle_location(parent);
    request.name = name;
    return handle_create_native(parent->native, &location, request);
}

static int create_in_store(const link_location *location, const create_request *request,
                           store_creator create, vol_handle **handle, error_report *error)
{
    model_place place = link_location_place(location);
    model_object *object;
    if (create(location->group, location->name ? &place : NULL, request, &object, error) < 0)
        return -1;
    return link_make_handle(location, object, handle, error);
}

static hid_t major_code(H5I_type_t kind)
{
    if (kind == H5I_GROUP)
        return H5E_SYM;
    return kind == H5I_DATASET ? H5E_DATASET : H5E_DATATYPE;
}

vol_handle *path_create_object(const vol_handle *start, const create_request *request,
                               store_creator create)
{
    if (start->tag == HANDLE_NATIVE)
        return create_natively(start, request->name, *request);
    error_report error;
    link_location location;
    vol_handle *handle = NULL;
    if (path_locate_new_link(start, request->name, request->link_list, request->access_list,
                             &location, &error) < 0) {
        report_push(&error, major_code(request->kind));
        return NULL;
    }
    int status = 0;
    if (location.group->tag == HANDLE_NATIVE)
        handle = create_natively(location.group, location.name, *request);
    else
        status = create_in_store(&location, request, create, &handle, &error);
    link_location_clear(&location);
    if (status < 0)
        report_push(&error, major_code(request->kind));
    return handle;
}

static int open_of_kind(const vol_handle *start, H5I_type_t kind, const char *path,
                        hid_t access_list, vol_handle **handle, error_report *error)
{
    if (path_open(start, path, access_list, handle, error) < 0)
        return -1;
    if ((*handle)->type == kind)
        return 0;
    handle_free(*handle);
    return error_set(error, ERROR_INVALID, "'%s' is not a %s", path,
                     kind == H5I_GROUP     ? "group"
                     : kind == H5I_DATASET ? "dataset"
                                           : "named datatype");
}

vol_handle *path_open_object(const vol_handle *start, const H5VL_loc_params_t *location,
                             H5I_type_t kind, const char *path, hid_t access_list)
{
    if (start->tag == HANDLE_NATIVE)
        return handle_for_native(native_open(start->native, location, kind, path, access_list),
                                 kind);
    error_report error;
    vol_handle *handle;
    if (open_of_kind(start, kind, path, access_list, &handle, &error) < 0) {
        report_push(&error, H5E_SYM);
        return NULL;
    }
    return handle;
}

int object_flush(const vol_handle *handle, hid_t id, error_report *error)
{
    H5F_flush_cb_t callback;
    void *context;
    if (handle_flush(handle, error) < 0)
        return -1;
    if (H5Pget_object_flush_cb(handle->file->access_list, &callback, &context) < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    if (callback && callback(id, context) < 0)
        return error_set(error, ERROR_INVALID, "the program's object flush callback failed");
    return 0;
}
