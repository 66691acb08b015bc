/* The attribute callbacks: to the native connector, or to those of attribute.h. */
#include "vol/core/anchor.h"
#include "vol/attribute/attribute.h"
#include "vol/connector.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/path/lookup.h"

static int create_in_store(const vol_handle *owner, const char *name, hid_t type_id, hid_t space_id,
                           hid_t creation_list, vol_handle **handle, error_report *error)
{
    model_attribute *attribute;
    if (handle_check_writable(owner, error) < 0 ||
        attribute_create(owner, name, type_id, space_id, creation_list, &attribute, error) < 0)
        return -1;
    return handle_for_attribute(owner, attribute, handle, error);
}

static void *on_create(void *object, const H5VL_loc_params_t *location, const char *name,
                       hid_t type_id, hid_t space_id, hid_t creation_list, hid_t access_list,
                       hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    vol_target target;
    vol_handle *handle = NULL;
    if (target_find(&target, object, location))
        target_check(&target, path_check_access_list(access_list, &target.error));
    if (target_is_native(&target)) {
        create_request attribute = {
            H5I_ATTR, name, type_id, space_id, .creation_list = creation_list, access_list};
        handle = handle_for_native(
            native_create(target.handle->native, &target.location, &attribute), H5I_ATTR);
    } else if (!target.failed) {
        target_check(&target, create_in_store(target.handle, name, type_id, space_id, creation_list,
                                              &handle, &target.error));
    }
    return target_finish(&target, H5E_ATTR, 0) < 0 ? NULL : handle;
}

static int open_in_store(vol_target *target, const char *name, vol_handle **handle)
{
    const H5VL_loc_by_idx_t *index = &target->location.loc_data.loc_by_idx;
    model_attribute *attribute;
    int status = target->location.type == H5VL_OBJECT_BY_IDX
                     ? attribute_open_at(target->handle, index->idx_type, index->order, index->n,
                                         &attribute, &target->error)
                     : attribute_open(target->handle, name, &attribute, &target->error);
    return status < 0 ? -1
                      : handle_for_attribute(target->handle, attribute, handle, &target->error);
}

static void *on_open(void *object, const H5VL_loc_params_t *location, const char *name,
                     hid_t access_list, hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    vol_target target;
    vol_handle *handle = NULL;
    if (target_find_owner(&target, object, location))
        target_check(&target, path_check_access_list(access_list, &target.error));
    if (target_is_native(&target))
        handle = handle_for_native(
            native_open(target.handle->native, &target.location, H5I_ATTR, name, access_list),
            H5I_ATTR);
    else if (!target.failed)
        target_check(&target, open_in_store(&target, name, &handle));
    return target_finish(&target, H5E_ATTR, 0) < 0 ? NULL : handle;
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
    if (handle_check_writable(handle, &error) < 0 ||
        attribute_write(handle, memory_type, buffer, transfer_list, &error) < 0)
        return report_push(&error, H5E_ATTR);
    return 0;
}

static int get_located(vol_target *target, H5VL_attr_get_args_t *query)
{
    const char *name = query->op_type == H5VL_ATTR_GET_INFO ? query->args.get_info.attr_name : NULL;
    vol_handle *attribute;
    if (open_in_store(target, name, &attribute) < 0)
        return -1;
    int status = attribute_get(attribute, query, &target->error);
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
    vol_target target;
    herr_t result = 0;
    target_find_owner(&target, object, location);
    *location = target.location;
    if (target_is_native(&target))
        result = native_vol->attr_cls.get(target.handle->native, query, transfer_list, request);
    else if (!target.failed)
        target_check(&target, location->type == H5VL_OBJECT_BY_SELF
                                  ? attribute_get(target.handle, query, &target.error)
                                  : get_located(&target, query));
    return target_finish(&target, H5E_ATTR, result);
}

static int specific_of_store(const vol_handle *owner, H5VL_attr_specific_args_t *operation,
                             herr_t *verdict, error_report *error)
{
    bool changes = operation->op_type != H5VL_ATTR_EXISTS && operation->op_type != H5VL_ATTR_ITER;
    if (changes && handle_check_writable(owner, error) < 0)
        return -1;
    return attribute_specific(owner, operation, verdict, error);
}

static herr_t on_specific(void *object, const H5VL_loc_params_t *location,
                          H5VL_attr_specific_args_t *operation, hid_t transfer_list, void **request)
{
    vol_target target;
    herr_t result = 0;
    target_find(&target, object, location);
    if (target_is_native(&target))
        result = native_vol->attr_cls.specific(target.handle->native, &target.location, operation,
                                               transfer_list, request);
    else if (!target.failed)
        target_check(&target, specific_of_store(target.handle, operation, &result, &target.error));
    return target_finish(&target, H5E_ATTR, result);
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
        return native_vol->attr_cls.optional(anchor_native_object(owner), operation, transfer_list,
                                             request);
    H5VL_native_attr_iterate_old_t *old = operation->args;
    hsize_t position = old->attr_num ? *old->attr_num : 0;
    H5VL_attr_specific_args_t iteration = {
        H5VL_ATTR_ITER,
        {.iterate = {H5_INDEX_CRT_ORDER, H5_ITER_INC, &position, call_old_operator, old}}};
    H5VL_loc_params_t itself = handle_location(owner);
    herr_t result = on_specific(object, &itself, &iteration, transfer_list, request);
    if (old->attr_num)
        *old->attr_num = (unsigned)position;
    return result;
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
