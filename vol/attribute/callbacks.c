/* The attribute callbacks: to the native connector, or to the functions of attribute.h. */
#include "vol/attribute/attribute.h"
#include "vol/core/id.h"
#include "vol/path/lookup.h"

static void *on_create(void *object, const H5VL_loc_params_t *location, const char *name,
                       hid_t type_id, hid_t space_id, hid_t creation_list, hid_t access_list,
                       hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    error_report error;
    vol_lookup found;
    if (path_check_access_list(access_list, &error) < 0 ||
        lookup_object(object, location, &found, &error) < 0) {
        report_push(&error, H5E_ATTR);
        return NULL;
    }
    create_request attribute = {H5I_ATTR,   name, type_id, space_id, .creation_list = creation_list,
                                access_list};
    vol_handle *handle = NULL;
    int status = 0;
    if (found.native)
        handle = handle_create_native(found.native, &found.location, attribute);
    else
        status = attribute_create(found.handle, &attribute, &handle, &error);
    return lookup_finish(&found, status, &error, H5E_ATTR) < 0 ? NULL : handle;
}

static void *on_open(void *object, const H5VL_loc_params_t *location, const char *name,
                     hid_t access_list, hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    error_report error;
    vol_lookup found;
    if (path_check_access_list(access_list, &error) < 0 ||
        lookup_owner(object, location, &found, &error) < 0) {
        report_push(&error, H5E_ATTR);
        return NULL;
    }
    vol_handle *handle = NULL;
    int status = 0;
    if (found.native)
        handle = handle_for_native(
            native_open(found.native, &found.location, H5I_ATTR, name, access_list), H5I_ATTR);
    else
        status = attribute_open(found.handle, &found.location, name, &handle, &error);
    return lookup_finish(&found, status, &error, H5E_ATTR) < 0 ? NULL : handle;
}

static herr_t on_read(void *object, hid_t memory_type, void *buffer, hid_t transfer_list,
                      void **request)
{
    const vol_handle *handle = object;
    if (handle->tag == HANDLE_NATIVE)
        return native_vol->attr_cls.read(handle->native, memory_type, buffer, transfer_list,
                                         request);
    error_report error;
    if (attribute_read(handle, memory_type, buffer, transfer_list, &error) < 0)
        return report_push(&error, H5E_ATTR);
    return 0;
}

static herr_t on_write(void *object, hid_t memory_type, const void *buffer, hid_t transfer_list,
                       void **request)
{
    const vol_handle *handle = object;
    if (handle->tag == HANDLE_NATIVE)
        return native_vol->attr_cls.write(handle->native, memory_type, buffer, transfer_list,
                                          request);
    error_report error;
    if (attribute_write(handle, memory_type, buffer, transfer_list, &error) < 0)
        return report_push(&error, H5E_ATTR);
    return 0;
}

/* Opens, for the call, an attribute that a location names. */
static int get_of_store(const vol_lookup *found, H5VL_attr_get_args_t *query, error_report *error)
{
    if (found->location.type == H5VL_OBJECT_BY_SELF)
        return attribute_get(found->handle, query, error);
    const char *name = query->op_type == H5VL_ATTR_GET_INFO ? query->args.get_info.attr_name : NULL;
    vol_handle *attribute;
    if (attribute_open(found->handle, &found->location, name, &attribute, error) < 0)
        return -1;
    int status = attribute_get(attribute, query, error);
    handle_free(attribute);
    return status;
}

static herr_t on_get(void *object, H5VL_attr_get_args_t *query, hid_t transfer_list, void **request)
{
    H5VL_loc_params_t itself = handle_location(object);
    H5VL_loc_params_t *location =
        query->op_type == H5VL_ATTR_GET_INFO   ? &query->args.get_info.loc_params
        : query->op_type == H5VL_ATTR_GET_NAME ? &query->args.get_name.loc_params
                                               : &itself;
    error_report error;
    vol_lookup found;
    if (lookup_owner(object, location, &found, &error) < 0)
        return report_push(&error, H5E_ATTR);
    *location = found.location;
    int status = found.native
                     ? native_vol->attr_cls.get(found.native, query, transfer_list, request)
                     : get_of_store(&found, query, &error);
    return lookup_finish(&found, status, &error, H5E_ATTR);
}

static herr_t on_specific(void *object, const H5VL_loc_params_t *location,
                          H5VL_attr_specific_args_t *operation, hid_t transfer_list, void **request)
{
    error_report error;
    vol_lookup found;
    if (lookup_object(object, location, &found, &error) < 0)
        return report_push(&error, H5E_ATTR);
    herr_t op_result = 0;
    int status = found.native ? native_vol->attr_cls.specific(found.native, &found.location,
                                                              operation, transfer_list, request)
                              : attribute_specific(found.handle, operation, &op_result, &error);
    return lookup_finish(&found, status, &error, H5E_ATTR) ? status : op_result;
}

#ifndef H5_NO_DEPRECATED_SYMBOLS

static herr_t call_old_operator(hid_t owner, const char *name, const H5A_info_t *info,
                                void *context)
{
    (void)owner, (void)info;
    const H5VL_native_attr_iterate_old_t *old = context;
    return old->op ? old->op(old->loc_id, name, old->op_data) : 0;
}

static herr_t on_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                          void **request)
{
    const vol_handle *owner = object;
    if (owner->tag == HANDLE_NATIVE || operation->op_type != H5VL_NATIVE_ATTR_ITERATE_OLD)
        return native_vol->attr_cls.optional(handle_native_object(owner), operation, transfer_list,
                                             request);
    H5VL_native_attr_iterate_old_t *old = operation->args;
    hsize_t position = old->attr_num ? *old->attr_num : 0;
    H5VL_attr_specific_args_t iteration = {
        H5VL_ATTR_ITER,
        {.iterate = {H5_INDEX_CRT_ORDER, H5_ITER_INC, &position, call_old_operator, old}}};
    H5VL_loc_params_t itself = handle_location(owner);
    herr_t status = on_specific(object, &itself, &iteration, transfer_list, request);
    if (old->attr_num)
        *old->attr_num = (unsigned)position;
    return status;
}

#endif

const H5VL_attr_class_t attribute_callbacks = {
    .create = on_create,
    .open = on_open,
    .read = on_read,
    .write = on_write,
    .get = on_get,
    .specific = on_specific,
#ifndef H5_NO_DEPRECATED_SYMBOLS
    .optional = on_optional,
#endif
    .close = handle_close,
};
