#include "vol/group/deprecated.h"

#include "vol/core/open_file.h"
#include "vol/link/iterate.h"
#include "vol/link/link.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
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
    if (query->follow_link)
        return false;
    bool described =
        target_find_link(&target, object, &query->loc_params) && !target_is_native(&target) &&
        link_find(&target.site, &link, &target.error) == 0 && link.link_class != LINK_HARD;
    if (described && query->statbuf)
        *query->statbuf = (H5G_stat_t){.fileno = {target.handle->file->number},
                                       .type = link.link_class == LINK_SOFT ? H5G_LINK : H5G_UDLINK,
                                       .linklen = link.value.size};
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

herr_t group_older_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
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
