/* The callbacks of a file that is open: queries, flush, reopen and close. */
#include "vol/file/file.h"

#include "vol/core/mount.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"
#include "vol/file/open.h"
#include "vol/translate/info.h"
#include "vol/translate/properties/properties.h"

static int get_creation_list(const vol_file *file, hid_t *list, error_report *error)
{
    const model_properties *properties = model_object_properties(model_file_root(file->model));
    uint64_t user_block = model_file_user_block(file->model);
    if (user_block == 0)
        user_block = model_file_kept_user_block(file->model);
    if (properties_to_hdf5(PROPERTIES_OF_FILE, properties, list, error) < 0)
        return -1;
    if (H5Pset_userblock(*list, user_block) >= 0)
        return 0;
    report_take(error, "cannot describe the user block of %s", file->name);
    id_close(*list);
    return -1;
}

static int get_access_list(const vol_file *file, hid_t *list, error_report *error)
{
    *list = H5Pcopy(file->access_list);
    return *list < 0 ? error_from_hdf5(error, "cannot copy the file access list") : 0;
}

static int get_of_store(const vol_file *file, H5VL_file_get_args_t *query, error_report *error)
{
    const H5VL_file_get_name_args_t *name = &query->args.get_name;
    const H5VL_file_get_obj_ids_args_t *list = &query->args.get_obj_ids;
    switch (query->op_type) {
    case H5VL_FILE_GET_FAPL:
        return get_access_list(file, &query->args.get_fapl.fapl_id, error);
    case H5VL_FILE_GET_FCPL:
        return get_creation_list(file, &query->args.get_fcpl.fcpl_id, error);
    case H5VL_FILE_GET_FILENO:
        *query->args.get_fileno.fileno = file->number;
        return 0;
    case H5VL_FILE_GET_INTENT:
        *query->args.get_intent.flags = open_file_intent(file);
        return 0;
    case H5VL_FILE_GET_NAME:
        text_to_hdf5(file->name, name->buf, name->buf_size, name->file_name_len);
        return 0;
    case H5VL_FILE_GET_OBJ_COUNT:
        return file_list_ids(file, query->args.get_obj_count.types, NULL, SIZE_MAX,
                             query->args.get_obj_count.count, error);
    case H5VL_FILE_GET_OBJ_IDS:
        return file_list_ids(file, list->types, list->oid_list, list->max_objs, list->count, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown file query %d", query->op_type);
    }
}

static herr_t on_get(void *object, H5VL_file_get_args_t *query, hid_t transfer_list, void **request)
{
    /* HDF5 2 may ask for the container's sizes with a file that it has unwrapped already. */
    if (!handle_is_ours(object))
        return native_vol->file_cls.get(object, query, transfer_list, request);
    const vol_handle *handle = object;
    if (handle->tag == HANDLE_NATIVE)
        return native_vol->file_cls.get(handle->native, query, transfer_list, request);
    if (query->op_type == H5VL_FILE_GET_CONT_INFO) {
        vol_state.heap_user = handle;
        return native_vol->file_cls.get(anchor_file(handle->file->anchor), query, transfer_list,
                                        request);
    }
    error_report error;
    return get_of_store(handle->file, query, &error) < 0 ? report_push(&error, H5E_FILE) : 0;
}

static bool is_same_store(const vol_file *file, const void *native_file)
{
    const vol_file *other = open_file_of_anchor(native_file);
    return other && other->model == file->model;
}

static int specific_of_store(vol_file *file, H5VL_file_specific_args_t *operation,
                             error_report *error)
{
    switch (operation->op_type) {
    case H5VL_FILE_FLUSH:
        return operation->args.flush.scope == H5F_SCOPE_GLOBAL
                   ? mount_flush_all(file, error)
                   : model_file_flush(file->model, error);
    case H5VL_FILE_REOPEN:
        return file_reopen_store(file, (vol_handle **)operation->args.reopen.file, error);
    case H5VL_FILE_IS_EQUAL:
        *operation->args.is_equal.same_file = is_same_store(file, operation->args.is_equal.obj2);
        return 0;
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown file operation %d", operation->op_type);
    }
}

static herr_t specific_of_native(void *native, H5VL_file_specific_args_t *operation,
                                 hid_t transfer_list, void **request)
{
    herr_t status = native_vol->file_cls.specific(native, operation, transfer_list, request);
    if (status < 0 || operation->op_type != H5VL_FILE_REOPEN)
        return status;
    void **reopened = operation->args.reopen.file;
    *reopened = handle_for_native(*reopened, H5I_FILE);
    return *reopened ? 0 : -1;
}

static herr_t on_specific(void *object, H5VL_file_specific_args_t *operation, hid_t transfer_list,
                          void **request)
{
    if (operation->op_type == H5VL_FILE_IS_ACCESSIBLE)
        return file_is_accessible(operation, transfer_list, request);
    if (operation->op_type == H5VL_FILE_DELETE)
        return file_delete(operation, transfer_list, request);
    const vol_handle *handle = object;
    if (handle->tag == HANDLE_NATIVE)
        return specific_of_native(handle->native, operation, transfer_list, request);
    error_report error;
    if (specific_of_store(handle->file, operation, &error) < 0)
        return report_push(&error, H5E_FILE);
    return 0;
}

static herr_t on_close(void *object, hid_t transfer_list, void **request)
{
    const vol_handle *handle = object;
    error_report error;
    if (handle->tag == HANDLE_STORE && file_prepare_close(handle->file, &error) < 0)
        return report_push(&error, H5E_FILE);
    return handle_close(object, transfer_list, request);
}

const H5VL_file_class_t file_callbacks = {
    .create = file_create,
    .open = file_open,
    .get = on_get,
    .specific = on_specific,
    .optional = file_optional,
    .close = on_close,
};
