#include "vol/group/group.h"

#include "vol/path/lookup.h"
#include "vol/path/object.h"
#include "vol/translate/properties/properties.h"

static int create_in_store(const vol_handle *parent, const model_place *place,
                           const create_request *request, model_object **group, error_report *error)
{
    model_properties properties;
    if (properties_from_hdf5(PROPERTIES_OF_GROUP, request->creation_list, &properties, error) < 0)
        return -1;
    int status = model_group_create(parent->file->model, place, &properties, group, error);
    properties_clear(&properties);
    return status;
}

static void *on_create(void *object, const H5VL_loc_params_t *location, const char *name,
                       hid_t link_list, hid_t creation_list, hid_t access_list, hid_t transfer_list,
                       void **request)
{
    (void)location, (void)transfer_list, (void)request;
    create_request group = {H5I_GROUP, name, .link_list = link_list, creation_list, access_list};
    return path_create_object(object, &group, create_in_store);
}

static void *on_open(void *object, const H5VL_loc_params_t *location, const char *name,
                     hid_t access_list, hid_t transfer_list, void **request)
{
    (void)transfer_list, (void)request;
    return path_open_object(object, location, H5I_GROUP, name, access_list);
}

static int describe_group(const vol_handle *group, H5G_info_t *info, error_report *error)
{
    enum {
        MOST_COMPACT_LINKS = 8 /* HDF5's default */
    };
    size_t count;
    if (link_check_index(group, H5_INDEX_NAME, error) < 0 ||
        model_link_count(group->object, &count, error) < 0)
        return -1;
    *info = (H5G_info_t){.storage_type = H5G_STORAGE_TYPE_SYMBOL_TABLE, .nlinks = count};
    if (!(model_object_properties(group->object)->link_order & ORDER_TRACKED))
        return 0;
    info->storage_type =
        count > MOST_COMPACT_LINKS ? H5G_STORAGE_TYPE_DENSE : H5G_STORAGE_TYPE_COMPACT;
    return model_link_next_order(group->object, &info->max_corder, error);
}

static herr_t get_info(void *object, H5VL_group_get_args_t query, hid_t transfer_list,
                       void **request)
{
    error_report error;
    vol_lookup found;
    H5VL_group_get_info_args_t *arguments = &query.args.get_info;
    if (lookup_object(object, &arguments->loc_params, &found, &error) < 0)
        return report_push(&error, H5E_SYM);
    arguments->loc_params = found.location;
    int status = found.native
                     ? native_vol->group_cls.get(found.native, &query, transfer_list, request)
                     : describe_group(found.handle, arguments->ginfo, &error);
    return lookup_finish(&found, status, &error, H5E_SYM);
}

static herr_t on_get(void *object, H5VL_group_get_args_t *query, hid_t transfer_list,
                     void **request)
{
    const vol_handle *group = object;
    if (group->tag == HANDLE_NATIVE)
        return native_vol->group_cls.get(group->native, query, transfer_list, request);
    if (query->op_type == H5VL_GROUP_GET_INFO)
        return get_info(object, *query, transfer_list, request);
    error_report error;
    if (properties_to_hdf5(PROPERTIES_OF_GROUP, model_object_properties(group->object),
                           &query->args.get_gcpl.gcpl_id, &error) < 0)
        return report_push(&error, H5E_SYM);
    return 0;
}

static int specific_of_store(const vol_handle *group, H5VL_group_specific_t operation,
                             error_report *error)
{
    switch (operation) {
    case H5VL_GROUP_FLUSH:
        return handle_flush(group, error);
    case H5VL_GROUP_REFRESH:
        return model_object_refresh(group->object, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED,
                         "mounts are not supported with a Zarr store: use an external link");
    }
}

static herr_t on_specific(void *object, H5VL_group_specific_args_t *operation, hid_t transfer_list,
                          void **request)
{
    const vol_handle *group = object;
    const vol_handle *child =
        operation->op_type == H5VL_GROUP_MOUNT ? operation->args.mount.child_file : NULL;
    if (group->tag == HANDLE_NATIVE && (!child || child->tag == HANDLE_NATIVE)) {
        H5VL_group_specific_args_t unwrapped = *operation;
        if (child)
            unwrapped.args.mount.child_file = child->native;
        return native_vol->group_cls.specific(group->native, &unwrapped, transfer_list, request);
    }
    error_report error;
    if (specific_of_store(group, operation->op_type, &error) < 0)
        return report_push(&error, H5E_SYM);
    return 0;
}

const H5VL_group_class_t group_callbacks = {
    .create = on_create,
    .open = on_open,
    .get = on_get,
    .specific = on_specific,
#ifndef H5_NO_DEPRECATED_SYMBOLS
    .optional = group_deprecated,
#endif
    .close = handle_close,
};
