#include "vol/object/object.h"

#include "vol/copy/copy.h"
#include "vol/link/iterate.h"
#include "vol/path/lookup.h"
#include "vol/path/object.h"
#include "vol/translate/info.h"

#include <stdlib.h>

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
    if (lookup_open(start, location, &handle, &error) < 0) {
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
    text_to_hdf5(path, query->args.get_name.buf, query->args.get_name.buf_size,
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
        *query->args.get_type.obj_type = object_type_to_hdf5(handle->object);
        return 0;
    case H5VL_OBJECT_GET_INFO:
        return object_info_to_hdf5(handle->file, handle->object, query->args.get_info.fields,
                                   query->args.get_info.oinfo, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown object query %d", query->op_type);
    }
}

static herr_t on_get(void *object, const H5VL_loc_params_t *location, H5VL_object_get_args_t *query,
                     hid_t transfer_list, void **request)
{
    error_report error;
    vol_lookup found;
    if (lookup_object(object, location, &found, &error) < 0)
        return report_push(&error, H5E_OHDR);
    int status = found.native ? native_vol->object_cls.get(found.native, &found.location, query,
                                                           transfer_list, request)
                              : get_of_store(found.handle, query, &error);
    return lookup_finish(&found, status, &error, H5E_OHDR);
}

static int specific_of_store(const vol_lookup *found, H5VL_object_specific_args_t *operation,
                             herr_t *op_result, error_report *error)
{
    const vol_handle *handle = found->handle;
    switch (operation->op_type) {
    case H5VL_OBJECT_EXISTS:
        return path_link_resolves(&found->link, found->location.loc_data.loc_by_name.lapl_id,
                                  operation->args.exists.exists, error);
    case H5VL_OBJECT_CHANGE_REF_COUNT:
        return model_object_adjust_link_count(handle->object, operation->args.change_rc.delta,
                                              error);
    case H5VL_OBJECT_LOOKUP:
        *operation->args.lookup.token_ptr = token_to_hdf5(model_object_token(handle->object));
        return 0;
    case H5VL_OBJECT_VISIT:
        return iterate_objects(handle, &operation->args.visit, op_result, error);
    case H5VL_OBJECT_FLUSH:
        return object_flush(handle, operation->args.flush.obj_id, error);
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
    error_report error;
    vol_lookup found;
    /* H5Oexists_by_name gives false for a link that dangles, so it must not be followed yet. */
    bool is_of_link = operation->op_type == H5VL_OBJECT_EXISTS;
    if ((is_of_link ? lookup_link : lookup_object)(object, location, &found, &error) < 0)
        return report_push(&error, H5E_OHDR);
    herr_t op_result = 0;
    int status = found.native ? native_vol->object_cls.specific(found.native, &found.location,
                                                                operation, transfer_list, request)
                              : specific_of_store(&found, operation, &op_result, &error);
    return lookup_finish(&found, status, &error, H5E_OHDR) ? status : op_result;
}

static int set_comment(model_object *object, const char *comment, error_report *error)
{
    return model_object_set_comment(object, comment && *comment ? comment : NULL, error);
}

static int optional_of_store(const vol_handle *handle, int operation,
                             H5VL_native_object_optional_args_t *arguments, error_report *error)
{
    switch (operation) {
    case H5VL_NATIVE_OBJECT_GET_COMMENT:
        text_to_hdf5(model_object_comment(handle->object), arguments->get_comment.buf,
                     arguments->get_comment.buf_size, arguments->get_comment.comment_len);
        return 0;
    case H5VL_NATIVE_OBJECT_SET_COMMENT:
        return set_comment(handle->object, arguments->set_comment.comment, error);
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
    error_report error;
    vol_lookup found;
    if (lookup_object(object, location, &found, &error) < 0)
        return report_push(&error, H5E_OHDR);
    int status = found.native
                     ? native_vol->object_cls.optional(found.native, &found.location, operation,
                                                       transfer_list, request)
                     : optional_of_store(found.handle, operation->op_type, operation->args, &error);
    return lookup_finish(&found, status, &error, H5E_OHDR);
}

const H5VL_object_class_t object_callbacks = {
    .open = on_open,
    .copy = on_copy,
    .get = on_get,
    .specific = on_specific,
    .optional = on_optional,
};
