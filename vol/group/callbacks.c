#include "vol/group/group.h"

#include "vol/core/mount.h"
#include "vol/link/iterate.h"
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
    *info = (H5G_info_t){.storage_type = H5G_STORAGE_TYPE_SYMBOL_TABLE,
                         .nlinks = count,
                         .mounted = mount_on(group->object) != NULL};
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

static herr_t on_specific(void *object, H5VL_group_specific_args_t *operation, hid_t transfer_list,
                          void **request)
{
    const vol_handle *group = object;
    if (operation->op_type == H5VL_GROUP_MOUNT || operation->op_type == H5VL_GROUP_UNMOUNT)
        return group_mount_or_unmount(group, operation);
    if (group->tag == HANDLE_NATIVE)
        return native_vol->group_cls.specific(group->native, operation, transfer_list, request);
    error_report error;
    int status = operation->op_type == H5VL_GROUP_FLUSH
                     ? object_flush(group, operation->args.flush.grp_id, &error)
                     : model_object_refresh(group->object, &error);
    return status < 0 ? report_push(&error, H5E_SYM) : 0;
}

#ifndef H5_NO_DEPRECATED_SYMBOLS

static herr_t call_old_operator(hid_t group, const char *name, const H5L_info2_t *info,
                                void *context)
{
    (void)info;
    const H5VL_native_group_iterate_old_t *old = context;
    return old->op(group, name, old->op_data);
}

static int iterate_old(const vol_handle *group, H5VL_native_group_iterate_old_t *old,
                       herr_t *op_result, error_report *error)
{
    hsize_t position = old->idx;
    H5VL_link_iterate_args_t arguments = {false,     H5_INDEX_NAME,     H5_ITER_INC,
                                          &position, call_old_operator, old};
    int status = iterate_links(group, &arguments, op_result, error);
    if (old->last_obj)
        *old->last_obj = position;
    return status;
}

static int describe_object_old(const vol_handle *object, H5G_stat_t *info, error_report *error)
{
    static const H5G_obj_t types[] = {
        [OBJECT_GROUP] = H5G_GROUP, [OBJECT_DATASET] = H5G_DATASET, [OBJECT_TYPE] = H5G_TYPE};
    *info = (H5G_stat_t){.fileno = {object->file->number},
                         .objno = {model_object_token(object->object)},
                         .type = types[model_object_kind(object->object)],
                         .mtime = model_object_change_time(object->object)};
    return model_object_link_count(object->object, &info->nlink, error);
}

/* Unless it is told to follow a soft or external link, H5Gget_objinfo describes the link itself.
 * Gives whether this was such a link. */
static bool describe_link_old(void *object, const H5VL_native_group_get_objinfo_t *query)
{
    vol_lookup found;
    model_link link;
    /* A failure here comes again, and is reported, when the link is followed. */
    if (query->follow_link || lookup_link(object, &query->loc_params, &found, ERROR_IGNORED) < 0)
        return false;
    bool described = !found.native && link_find(&found.link, &link, ERROR_IGNORED) == 0 &&
                     link.link_class != LINK_HARD;
    if (described && query->statbuf)
        *query->statbuf = (H5G_stat_t){.fileno = {found.handle->file->number},
                                       .type = link.link_class == LINK_SOFT ? H5G_LINK : H5G_UDLINK,
                                       .linklen = link.value.size};
    link_location_clear(&found.link);
    return described;
}

static int optional_of_store(const vol_handle *handle, int operation,
                             H5VL_native_group_optional_args_t *arguments, herr_t *op_result,
                             error_report *error)
{
    if (operation == H5VL_NATIVE_GROUP_ITERATE_OLD)
        return iterate_old(handle, &arguments->iterate_old, op_result, error);
    H5G_stat_t *info = arguments->get_objinfo.statbuf;
    return info ? describe_object_old(handle, info, error) : 0;
}

/* H5Giterate and H5Gget_objinfo, which reach a connector as native optional operations. h5py
 * compares and hashes objects by the second. */
static herr_t on_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                          void **request)
{
    const vol_handle *start = object;
    bool iterates = operation->op_type == H5VL_NATIVE_GROUP_ITERATE_OLD;
    if (start->tag == HANDLE_NATIVE ||
        (!iterates && operation->op_type != H5VL_NATIVE_GROUP_GET_OBJINFO))
        return native_vol->group_cls.optional(handle_native_object(start), operation, transfer_list,
                                              request);
    H5VL_native_group_optional_args_t arguments =
        *(H5VL_native_group_optional_args_t *)operation->args;
    if (!iterates && describe_link_old(object, &arguments.get_objinfo))
        return 0;

    error_report error;
    vol_lookup found;
    H5VL_loc_params_t *location =
        iterates ? &arguments.iterate_old.loc_params : &arguments.get_objinfo.loc_params;
    if (lookup_object(start, location, &found, &error) < 0)
        return report_push(&error, H5E_SYM);
    *location = found.location;
    H5VL_optional_args_t located = {operation->op_type, &arguments};
    herr_t op_result = 0;
    int status =
        found.native
            ? native_vol->group_cls.optional(found.native, &located, transfer_list, request)
            : optional_of_store(found.handle, operation->op_type, &arguments, &op_result, &error);
    return lookup_finish(&found, status, &error, H5E_SYM) ? status : op_result;
}

#endif

const H5VL_group_class_t group_callbacks = {
    .create = on_create,
    .open = on_open,
    .get = on_get,
    .specific = on_specific,
#ifndef H5_NO_DEPRECATED_SYMBOLS
    .optional = on_optional,
#endif
    .close = handle_close,
};
