#include "vol/datatype/datatype.h"

#include "vol/core/report.h"
#include "vol/path/object.h"
#include "vol/translate/properties/properties.h"
#include "vol/translate/type/type.h"

/* HDF5 would attach our object to a predefined type, for the whole process. The only way to tell
 * such a type is that H5Tclose refuses it. */
static int check_is_mutable(hid_t type_id, error_report *error)
{
    herr_t closed;
    if (H5Iinc_ref(type_id) < 0)
        return error_from_hdf5(error, "cannot commit the datatype");
    H5E_BEGIN_TRY
    {
        closed = H5Tclose(type_id);
    }
    H5E_END_TRY
    if (closed >= 0)
        return 0;
    H5Idec_ref(type_id);
    return error_set(error, ERROR_INVALID, "datatype is immutable: commit a copy of it");
}

static int commit_in_store(const vol_handle *parent, const model_place *place,
                           const create_request *request, model_object **committed,
                           error_report *error)
{
    model_type_use use = {0};
    model_properties properties = {0};
    int status = -1;
    if (check_is_mutable(request->type_id, error) < 0 ||
        type_use_from_hdf5(parent, request->type_id, &use, error) < 0 ||
        properties_from_hdf5(PROPERTIES_OF_TYPE, request->creation_list, &properties, error) < 0)
        goto done;
    status = model_type_commit(parent->file->model, place, use.type, &properties, committed, error);
done:
    properties_clear(&properties);
    type_use_release(&use);
    return status;
}

static void *on_commit(void *object, const H5VL_loc_params_t *location, const char *name,
                       hid_t type_id, hid_t link_list, hid_t creation_list, hid_t access_list,
                       hid_t transfer_list, void **request)
{
    (void)location, (void)transfer_list, (void)request;
    create_request type = {H5I_DATATYPE,           name,          type_id,
                           .link_list = link_list, creation_list, access_list};
    return path_create_object(object, &type, commit_in_store);
}

static void *on_open(void *object, const H5VL_loc_params_t *location, const char *name,
                     hid_t access_list, hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    return path_open_object(object, location, H5I_DATATYPE, name, access_list);
}

/* With a NULL buffer it gives the size. */
static int encode(const vol_handle *committed, void *buffer, size_t *size, error_report *error)
{
    hid_t type_id = type_to_hdf5(model_object_type(committed->object), error);
    if (type_id < 0)
        return -1;
    int status = H5Tencode(type_id, buffer, size) < 0
                     ? error_from_hdf5(error, "cannot encode the datatype")
                     : 0;
    H5Tclose(type_id);
    return status;
}

static int get_of_store(const vol_handle *committed, H5VL_datatype_get_args_t *query,
                        error_report *error)
{
    switch (query->op_type) {
    case H5VL_DATATYPE_GET_BINARY_SIZE:
        return encode(committed, NULL, query->args.get_binary_size.size, error);
    case H5VL_DATATYPE_GET_BINARY:
        return encode(committed, query->args.get_binary.buf, &query->args.get_binary.buf_size,
                      error);
    case H5VL_DATATYPE_GET_TCPL:
        return properties_to_hdf5(PROPERTIES_OF_TYPE, model_object_properties(committed->object),
                                  &query->args.get_tcpl.tcpl_id, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown datatype query %d", query->op_type);
    }
}

static herr_t on_get(void *object, H5VL_datatype_get_args_t *query, hid_t transfer_list,
                     void **request)
{
    const vol_handle *committed = object;
    if (committed->tag == HANDLE_NATIVE)
        return native_vol->datatype_cls.get(committed->native, query, transfer_list, request);
    error_report error;
    return get_of_store(committed, query, &error) < 0 ? report_push(&error, H5E_DATATYPE) : 0;
}

static herr_t on_specific(void *object, H5VL_datatype_specific_args_t *operation,
                          hid_t transfer_list, void **request)
{
    const vol_handle *committed = object;
    if (committed->tag == HANDLE_NATIVE)
        return native_vol->datatype_cls.specific(committed->native, operation, transfer_list,
                                                 request);
    error_report error;
    int status = operation->op_type == H5VL_DATATYPE_FLUSH
                     ? object_flush(committed, operation->args.flush.type_id, &error)
                     : model_object_refresh(committed->object, &error);
    return status < 0 ? report_push(&error, H5E_DATATYPE) : 0;
}

const H5VL_datatype_class_t datatype_callbacks = {
    .commit = on_commit,
    .open = on_open,
    .get = on_get,
    .specific = on_specific,
    .close = handle_close,
};
