#include "vol/group/group.h"

#include "vol/link/iterate.h"
#include "vol/path/lookup.h"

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

herr_t group_deprecated(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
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
