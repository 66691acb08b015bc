#include "vol/connector.h"
#include "vol/iterate.h"
#include "vol/link.h"
#include "vol/native.h"
#include "vol/object.h"
#include "vol/open_file.h"
#include "vol/properties.h"
#include "vol/report.h"
#include "vol/target.h"

#include <string.h>

static int create_in_store(const link_site *site, hid_t creation_list, vol_handle **handle,
                           error_report *error)
{
    model_properties properties;
    if (properties_from_hdf5(PROPERTIES_OF_GROUP, creation_list, &properties, error) < 0)
        return -1;
    model_place place = site_place(site);
    model_object *group;
    int status = model_group_create(handle_model_file(site->group), site->name ? &place : NULL,
                                    &properties, &group, error);
    properties_clear(&properties);
    return status < 0 ? -1 : site_make_handle(site, group, handle, error);
}

static void *on_create(void *object, const H5VL_loc_params_t *location, const char *name,
                       hid_t link_list, hid_t creation_list, hid_t access_list, hid_t transfer_list,
                       void **request)
{
    (void)location;
    vol_target target;
    vol_handle *handle = NULL;
    target_make_link(&target, object, name, link_list, access_list);
    if (target_is_native(&target))
        handle = handle_for_native(
            native_vol->group_cls.create(target.handle->native, &target.location,
                                         target_name(&target, name), link_list, creation_list,
                                         access_list, transfer_list, request),
            H5I_GROUP);
    else if (!target.failed)
        target_check(&target, create_in_store(&target.site, creation_list, &handle, &target.error));
    return target_finish(&target, H5E_SYM, 0) < 0 ? NULL : handle;
}

static void *on_open(void *object, const H5VL_loc_params_t *location, const char *name,
                     hid_t access_list, hid_t transfer_list, void **request)
{
    const vol_handle *start = object;
    if (start->tag == HANDLE_STORE)
        return target_open(start, name, access_list, H5I_GROUP);
    return handle_for_native(native_vol->group_cls.open(start->native, location, name, access_list,
                                                        transfer_list, request),
                             H5I_GROUP);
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
    vol_target target;
    herr_t result = 0;
    H5VL_group_get_info_args_t *arguments = &query.args.get_info;
    target_find(&target, object, &arguments->loc_params);
    arguments->loc_params = target.location;
    if (target_is_native(&target))
        result = native_vol->group_cls.get(target.handle->native, &query, transfer_list, request);
    else if (!target.failed)
        target_check(&target, describe_group(target.handle, arguments->ginfo, &target.error));
    return target_finish(&target, H5E_SYM, result);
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
        return object_flush(group, error);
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
    return specific_of_store(group, operation->op_type, &error) < 0 ? report_push(&error, H5E_SYM)
                                                                    : 0;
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
                       herr_t *verdict, error_report *error)
{
    hsize_t position = old->idx;
    H5VL_link_iterate_args_t arguments = {false,     H5_INDEX_NAME,     H5_ITER_INC,
                                          &position, call_old_operator, old};
    int status = iterate_links(group, &arguments, verdict, error);
    if (old->last_obj)
        *old->last_obj = position;
    return status;
}

static int describe_object_old(const vol_handle *object, H5G_stat_t *status, error_report *error)
{
    static const H5G_obj_t types[] = {
        [OBJECT_GROUP] = H5G_GROUP, [OBJECT_DATASET] = H5G_DATASET, [OBJECT_TYPE] = H5G_TYPE};
    *status = (H5G_stat_t){.fileno = {object->file->number},
                           .objno = {model_object_token(object->object)},
                           .type = types[model_object_kind(object->object)],
                           .mtime = model_object_change_time(object->object)};
    return model_object_link_count(object->object, &status->nlink, error);
}

/* H5Gget_objinfo describes a link that is not hard, and not followed, instead of an object. */
static bool describe_link_old(void *object, const H5VL_native_group_get_objinfo_t *query)
{
    vol_target target;
    model_link link;
    bool described = !query->follow_link && target_find_link(&target, object, &query->loc_params) &&
                     !target_is_native(&target) &&
                     link_find(&target.site, &link, &target.error) == 0 &&
                     link.link_class != LINK_HARD;
    if (described && query->statbuf)
        *query->statbuf = (H5G_stat_t){.fileno = {target.handle->file->number},
                                       .type = link.link_class == LINK_SOFT ? H5G_LINK : H5G_UDLINK,
                                       .linklen = link.value.size};
    if (!query->follow_link)
        target_release(&target);
    return described;
}

static int optional_of_store(const vol_handle *handle, int operation,
                             H5VL_native_group_optional_args_t *arguments, herr_t *verdict,
                             error_report *error)
{
    if (operation == H5VL_NATIVE_GROUP_ITERATE_OLD)
        return iterate_old(handle, &arguments->iterate_old, verdict, error);
    H5G_stat_t *status = arguments->get_objinfo.statbuf;
    return status ? describe_object_old(handle, status, error) : 0;
}

static herr_t on_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                          void **request)
{
    const vol_handle *start = object;
    bool iterates = operation->op_type == H5VL_NATIVE_GROUP_ITERATE_OLD;
    if (start->tag == HANDLE_NATIVE ||
        (!iterates && operation->op_type != H5VL_NATIVE_GROUP_GET_OBJINFO))
        return native_vol->group_cls.optional(anchor_native_object(start), operation, transfer_list,
                                              request);
    H5VL_native_group_optional_args_t arguments =
        *(H5VL_native_group_optional_args_t *)operation->args;
    if (!iterates && describe_link_old(object, &arguments.get_objinfo))
        return 0;

    vol_target target;
    herr_t result = 0;
    H5VL_loc_params_t *location =
        iterates ? &arguments.iterate_old.loc_params : &arguments.get_objinfo.loc_params;
    target_find(&target, object, location);
    *location = target.location;
    if (target_is_native(&target))
        result = native_vol->group_cls.optional(
            target.handle->native, &(H5VL_optional_args_t){operation->op_type, &arguments},
            transfer_list, request);
    else if (!target.failed)
        target_check(&target, optional_of_store(target.handle, operation->op_type, &arguments,
                                                &result, &target.error));
    return target_finish(&target, H5E_SYM, result);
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
