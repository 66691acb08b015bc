#include "vol/native.h"

#include "vol/handle.h"
#include "vol/report.h"

const H5VL_class_t *native_vol;

int native_load(error_report *error)
{
    /* The call wants an object, which the native connector does not look at. */
    char unused = 0;
    if (!native_vol &&
        H5VLintrospect_get_conn_cls(&unused, H5VL_NATIVE, H5VL_GET_CONN_LVL_CURR, &native_vol) < 0)
        return error_from_hdf5(error, "cannot find HDF5's native connector");
    return 0;
}

herr_t native_close(void *object, H5I_type_t type, hid_t transfer_list, void **request)
{
    switch (type) {
    case H5I_FILE:
        return native_vol->file_cls.close(object, transfer_list, request);
    case H5I_GROUP:
        return native_vol->group_cls.close(object, transfer_list, request);
    case H5I_DATASET:
        return native_vol->dataset_cls.close(object, transfer_list, request);
    case H5I_DATATYPE:
        return native_vol->datatype_cls.close(object, transfer_list, request);
    default:
        return native_vol->attr_cls.close(object, transfer_list, request);
    }
}

hid_t native_type_begin(hid_t type_id)
{
    const vol_handle *committed = handle_of_id(type_id);
    return committed && committed->tag == HANDLE_STORE ? H5Tcopy(type_id) : type_id;
}

void native_type_end(hid_t given, hid_t used)
{
    if (used == given || used < 0)
        return;
    hid_t errors = H5Eget_current_stack();
    H5Tclose(used);
    H5Eset_current_stack(errors);
}
