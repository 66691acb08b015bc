#include "vol/core/native.h"

#include "vol/core/report.h"

#include <stdio.h>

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

/* A call's context remembers what it has read of a transfer list. Converting a fill value reads
 * some, so it gets a context of its own. */
hid_t native_dataset_get(void *dataset, H5VL_dataset_get_t what)
{
    H5VL_dataset_get_args_t query = {.op_type = what};
#if H5_VERSION_GE(2, 0, 0)
    void *context;
    if (H5VLopen_lib_context(&context) < 0)
        return H5I_INVALID_HID;
    herr_t status = native_vol->dataset_cls.get(dataset, &query, H5P_DEFAULT, NULL);
    H5VLclose_lib_context(context);
#else
    if (H5VLstart_lib_state() < 0)
        return H5I_INVALID_HID;
    herr_t status = native_vol->dataset_cls.get(dataset, &query, H5P_DEFAULT, NULL);
    H5VLfinish_lib_state();
#endif
    return status < 0 ? H5I_INVALID_HID : query.args.get_dcpl.dcpl_id;
}

hid_t native_create_in_memory(const void *owner)
{
    /* HDF5 tells files in memory apart by name, and first looks for that name on disk. */
    char name[64];
    snprintf(name, sizeof name, "/dev/null/%p", owner);

    hid_t file = H5I_INVALID_HID;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (access < 0)
        return H5I_INVALID_HID;
    /* The newest format takes larger types. */
    if (H5Pset_vol(access, H5VL_NATIVE, NULL) >= 0 && H5Pset_fapl_core(access, 4096, false) >= 0 &&
        H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_LATEST) >= 0 &&
        H5Pset_cache(access, 0, 0, 0, 0) >= 0)
        file = H5Fcreate(name, H5F_ACC_EXCL, H5P_DEFAULT, access);
    report_close_keeping_errors(access);
    return file;
}

/* A reopened file has no ID, and outlives the one that it came from. */
int native_drop_id(hid_t id, void **file, error_report *error)
{
    H5VL_file_specific_args_t reopen = {H5VL_FILE_REOPEN, {.reopen = {file}}};
    int status = 0;
    if (id < 0 || native_vol->file_cls.specific(H5VLobject(id), &reopen, H5P_DEFAULT, NULL) < 0)
        status = error_from_hdf5(error, "cannot make an in-memory HDF5 file");
    id_close(id);
    return status;
}

void *native_create(void *parent, const H5VL_loc_params_t *location, const create_request *request)
{
    const char *name = request->name;
    hid_t links = request->link_list, creation = request->creation_list;
    hid_t access = request->access_list, type_id = request->type_id;
    switch (request->kind) {
    case H5I_GROUP:
        return native_vol->group_cls.create(parent, location, name, links, creation, access,
                                            H5P_DEFAULT, NULL);
    case H5I_DATASET:
        return native_vol->dataset_cls.create(parent, location, name, links, type_id,
                                              request->space_id, creation, access, H5P_DEFAULT,
                                              NULL);
    case H5I_DATATYPE:
        return native_vol->datatype_cls.commit(parent, location, name, type_id, links, creation,
                                               access, H5P_DEFAULT, NULL);
    default:
        return native_vol->attr_cls.create(parent, location, name, type_id, request->space_id,
                                           creation, access, H5P_DEFAULT, NULL);
    }
}

void *native_open(void *parent, const H5VL_loc_params_t *location, H5I_type_t kind,
                  const char *name, hid_t access_list)
{
    switch (kind) {
    case H5I_GROUP:
        return native_vol->group_cls.open(parent, location, name, access_list, H5P_DEFAULT, NULL);
    case H5I_DATASET:
        return native_vol->dataset_cls.open(parent, location, name, access_list, H5P_DEFAULT, NULL);
    case H5I_DATATYPE:
        return native_vol->datatype_cls.open(parent, location, name, access_list, H5P_DEFAULT,
                                             NULL);
    default:
        return native_vol->attr_cls.open(parent, location, name, access_list, H5P_DEFAULT, NULL);
    }
}
