/* The H5O callbacks, which serve groups, datasets and committed types alike. */
#include "vol/object/object.h"

#include "vol/connector.h"
#include "vol/copy/copy.h"
#include "vol/core/open_file.h"
#include "vol/link/iterate.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/path/lookup.h"

#include <stdlib.h>

static H5O_type_t type_of(const model_object *object)
{
    static const H5O_type_t types[] = {[OBJECT_GROUP] = H5O_TYPE_GROUP,
                                       [OBJECT_DATASET] = H5O_TYPE_DATASET,
                                       [OBJECT_TYPE] = H5O_TYPE_NAMED_DATATYPE};
    return types[model_object_kind(object)];
}

int object_describe(const vol_file *file, model_object *object, unsigned fields, H5O_info2_t *info,
                    error_report *error)
{
    *info = (H5O_info2_t){.type = H5O_TYPE_UNKNOWN, .token = H5O_TOKEN_UNDEF};
    if (fields & H5O_INFO_BASIC) {
        info->fileno = file->number;
        info->token = token_to_hdf5(model_object_token(object));
        info->type = type_of(object);
        if (model_object_link_count(object, &info->rc, error) < 0)
            return -1;
    }
    if (fields & H5O_INFO_TIME)
        info->atime = info->mtime = info->ctime = info->btime = model_object_change_time(object);
    if (fields & H5O_INFO_NUM_ATTRS) {
        size_t count;
        if (model_attribute_count(object, &count, error) < 0)
            return -1;
        info->num_attrs = count;
    }
    return 0;
}

int object_flush(const vol_handle *handle, error_report *error)
{
    if (!model_file_is_writable(handle_model_file(handle)))
        return 0;
    return model_object_flush(handle->object, error);
}

static void *on_open(void *object, const H5VL_loc_params_t *location, H5I_type_t *type,
                     hid_t transfer_list, void **request)
{
    const vol_handle *start = object;
    if (start->tag == HANDLE_NATIVE) {
        void *native =
            native_vol->object_cls.open(start->native, location, type, transfer_list, request);
        return native ? handle_for_native(native, *type) : NULL;
    }
    error_report error;
    vol_handle *handle = NULL;
    if (path_open_location(start, location, &handle, &error) < 0) {
        report_push(&error, H5E_OHDR);
        return NULL;
    }
    *type = handle->type;
    return handle;
}

static herr_t on_copy(void *from, const H5VL_loc_params_t *from_location, const char *from_name,
                      void *to, const H5VL_loc_params_t *to_location, const char *to_name,
                      hid_t copy_list, hid_t link_list, hid_t transfer_list, void **request)
{
    const vol_handle *source = from, *destination = to;
    if (source->tag == HANDLE_NATIVE && destination->tag == HANDLE_NATIVE)
        return native_vol->object_cls.copy(source->native, from_location, from_name,
                                           destination->native, to_location, to_name, copy_list,
                                           link_list, transfer_list, request);
    error_report error;
    if (copy_object(source, from_name, destination, to_name, copy_list, link_list, &error) < 0)
        return report_push(&error, H5E_OHDR);
    return 0;
}

static int get_name(const vol_handle *handle, H5VL_object_get_args_t *query, error_report *error)
{
    char *path;
    if (path_of_handle(handle, &path, error) < 0)
        return -1;
    text_to_hdf5(path ? path : "", query->args.get_name.buf, query->args.get_name.buf_size,
                 query->args.get_name.name_len);
    free(path);
    return 0;
}

static int get_of_store(const vol_handle *handle, H5VL_object_get_args_t *query,
                        error_report *error)
{
    switch (query->op_type) {
    case H5VL_OBJECT_GET_FILE:
        *query->args.get_file.file = anchor_file(handle->file->anchor);
        return 0;
    case H5VL_OBJECT_GET_NAME:
        return get_name(handle, query, error);
    case H5VL_OBJECT_GET_TYPE:
        *query->args.get_type.obj_type = type_of(handle->object);
        return 0;
    case H5VL_OBJECT_GET_INFO:
        return object_describe(handle->file, handle->object, query->args.get_info.fields,
                               query->args.get_info.oinfo, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown object query %d", query->op_type);
    }
}

static herr_t on_get(void *object, const H5VL_loc_params_t *location, H5VL_object_get_args_t *query,
                     hid_t transfer_list, void **request)
{
    vol_target target;
    herr_t result = 0;
    target_find(&target, object, location);
    if (target_is_native(&target))
        result = native_vol->object_cls.get(target.handle->native, &target.location, query,
                                            transfer_list, request);
    else if (!target.failed)
        target_check(&target, get_of_store(target.handle, query, &target.error));
    return target_finish(&target, H5E_OHDR, result);
}

/* A link that leads nowhere gives false. A path that breaks off before its last link fails. */
static herr_t object_exists(void *object, const H5VL_loc_params_t *location,
                            H5VL_object_specific_args_t *operation)
{
    vol_target target;
    herr_t result = 0;
    target_find_link(&target, object, location);
    if (target_is_native(&target)) {
        result = native_vol->object_cls.specific(target.handle->native, &target.location, operation,
                                                 H5P_DEFAULT, NULL);
    } else if (!target.failed) {
        target_check(&target, site_leads_on(&target.site, location->loc_data.loc_by_name.lapl_id,
                                            operation->args.exists.exists, &target.error));
    }
    return target_finish(&target, H5E_OHDR, result);
}

static int specific_of_store(const vol_handle *handle, H5VL_object_specific_args_t *operation,
                             herr_t *verdict, error_report *error)
{
    switch (operation->op_type) {
    case H5VL_OBJECT_CHANGE_REF_COUNT:
        return model_object_adjust_link_count(handle->object, operation->args.change_rc.delta,
                                              error);
    case H5VL_OBJECT_LOOKUP:
        *operation->args.lookup.token_ptr = token_to_hdf5(model_object_token(handle->object));
        return 0;
    case H5VL_OBJECT_VISIT:
        return iterate_objects(handle, &operation->args.visit, verdict, error);
    case H5VL_OBJECT_FLUSH:
        return object_flush(handle, error);
    case H5VL_OBJECT_REFRESH:
        return model_object_refresh(handle->object, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown object operation %d",
                         operation->op_type);
    }
}

static herr_t on_specific(void *object, const H5VL_loc_params_t *location,
                          H5VL_object_specific_args_t *operation, hid_t transfer_list,
                          void **request)
{
    if (operation->op_type == H5VL_OBJECT_EXISTS)
        return object_exists(object, location, operation);
    vol_target target;
    herr_t result = 0;
    target_find(&target, object, location);
    if (target_is_native(&target))
        result = native_vol->object_cls.specific(target.handle->native, &target.location, operation,
                                                 transfer_list, request);
    else if (!target.failed)
        target_check(&target, specific_of_store(target.handle, operation, &result, &target.error));
    return target_finish(&target, H5E_OHDR, result);
}

static int optional_of_store(const vol_handle *handle, int operation,
                             H5VL_native_object_optional_args_t *arguments, error_report *error)
{
    const char *comment;
    switch (operation) {
    case H5VL_NATIVE_OBJECT_GET_COMMENT:
        comment = model_object_comment(handle->object);
        text_to_hdf5(comment ? comment : "", arguments->get_comment.buf,
                     arguments->get_comment.buf_size, arguments->get_comment.comment_len);
        return 0;
    case H5VL_NATIVE_OBJECT_SET_COMMENT:
        comment = arguments->set_comment.comment;
        return model_object_set_comment(handle->object, comment && *comment ? comment : NULL,
                                        error);
    case H5VL_NATIVE_OBJECT_GET_NATIVE_INFO:
        /* A store has no object headers, B-trees or heaps. */
        *arguments->get_native_info.ninfo = (H5O_native_info_t){0};
        return 0;
    case H5VL_NATIVE_OBJECT_ARE_MDC_FLUSHES_DISABLED:
        *arguments->are_mdc_flushes_disabled.flag = false;
        return 0;
    default:
        return error_set(error, ERROR_UNSUPPORTED,
                         "a Zarr store has no metadata cache whose flushes can be held back");
    }
}

static herr_t on_optional(void *object, const H5VL_loc_params_t *location,
                          H5VL_optional_args_t *operation, hid_t transfer_list, void **request)
{
    vol_target target;
    herr_t result = 0;
    target_find(&target, object, location);
    if (target_is_native(&target))
        result = native_vol->object_cls.optional(target.handle->native, &target.location, operation,
                                                 transfer_list, request);
    else if (!target.failed)
        target_check(&target, optional_of_store(target.handle, operation->op_type, operation->args,
                                                &target.error));
    return target_finish(&target, H5E_OHDR, result);
}

const H5VL_object_class_t object_callbacks = {
    .open = on_open,
    .copy = on_copy,
    .get = on_get,
    .specific = on_specific,
    .optional = on_optional,
};
