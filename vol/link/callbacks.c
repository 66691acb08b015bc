/* The callbacks that describe, test, list and delete links. */
#include "vol/link/link.h"

#include "vol/connector.h"
#include "vol/link/iterate.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/path/lookup.h"

#include <string.h>

int link_check_index(const vol_handle *group, H5_index_t index, error_report *error)
{
    if (model_object_kind(group->object) != OBJECT_GROUP)
        return error_set(error, ERROR_INVALID, "%s is not a group",
                         group->path ? group->path : "the object");
    if (index == H5_INDEX_CRT_ORDER &&
        !(model_object_properties(group->object)->link_order & ORDER_TRACKED))
        return error_set(error, ERROR_INVALID, "creation order not tracked for links in group");
    return 0;
}

int link_at(model_object *group, H5_index_t index, H5_iter_order_t order, hsize_t position,
            model_link *link, error_report *error)
{
    size_t count;
    if (model_link_count(group, &count, error) < 0)
        return -1;
    if (position >= count)
        return error_set(error, ERROR_INVALID, "index out of bound: the group has %zu links",
                         count);
    return model_link_at(group, index == H5_INDEX_CRT_ORDER ? INDEX_BY_CREATION : INDEX_BY_NAME,
                         order == H5_ITER_DEC ? count - 1 - position : position, link, error);
}

int link_name_at(const vol_handle *group, const H5VL_loc_by_idx_t *where, char **name,
                 error_report *error)
{
    model_link link;
    if (link_check_index(group, where->idx_type, error) < 0 ||
        link_at(group->object, where->idx_type, where->order, where->n, &link, error) < 0)
        return -1;
    *name = strdup(link.name);
    return *name ? 0 : error_no_memory(error);
}

static int look_up(const link_site *site, model_link *link, bool *found, error_report *error)
{
    *found = false;
    if (strcmp(site->name, ".") == 0)
        return 0;
    return model_link_find(site->group->object, site->name, link, found, error);
}

int link_find(const link_site *site, model_link *link, error_report *error)
{
    bool found;
    if (look_up(site, link, &found, error) < 0)
        return -1;
    return found ? 0 : error_set(error, ERROR_NOT_FOUND, "name doesn't exist: '%s'", site->name);
}

int link_describe(model_object *group, const model_link *link, H5L_info2_t *info,
                  model_object **object, error_report *error)
{
    bool ordered = model_object_properties(group)->link_order & ORDER_TRACKED;
    *info = (H5L_info2_t){.type = (H5L_type_t)link->link_class,
                          .corder_valid = ordered,
                          .corder = ordered ? link->creation_order : 0,
                          .cset = link->utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII};
    if (link->link_class != LINK_HARD) {
        info->u.val_size = link->value.size;
        return 0;
    }
    model_object *target;
    if (model_link_open(group, link->name, &target, error) < 0)
        return -1;
    info->u.token = token_to_hdf5(model_object_token(target));
    if (object)
        *object = target;
    else
        model_object_release(target);
    return 0;
}

static int get_value(const model_link *link, char *buffer, size_t size, error_report *error)
{
    if (link->link_class == LINK_HARD)
        return error_set(error, ERROR_INVALID, "'%s' is a hard link, which has no value",
                         link->name);
    size_t kept = link->value.size < size ? link->value.size : size;
    if (!buffer || kept == 0)
        return 0;
    memcpy(buffer, link->value.data, kept);
    if (link->link_class == LINK_SOFT)
        buffer[kept - 1] = '\0';
    return 0;
}

static int get_of_store(const link_site *site, H5VL_link_get_args_t *query, error_report *error)
{
    model_link link;
    if (link_find(site, &link, error) < 0)
        return -1;
    switch (query->op_type) {
    case H5VL_LINK_GET_INFO:
        if (!query->args.get_info.linfo)
            return 0;
        return link_describe(site->group->object, &link, query->args.get_info.linfo, NULL, error);
    case H5VL_LINK_GET_NAME:
        text_to_hdf5(link.name, query->args.get_name.name, query->args.get_name.name_size,
                     query->args.get_name.name_len);
        return 0;
    case H5VL_LINK_GET_VAL:
        return get_value(&link, query->args.get_val.buf, query->args.get_val.buf_size, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown link query %d", query->op_type);
    }
}

static herr_t on_get(void *object, const H5VL_loc_params_t *location, H5VL_link_get_args_t *query,
                     hid_t transfer_list, void **request)
{
    vol_target target;
    herr_t result = 0;
    target_find_link(&target, object, location);
    if (target_is_native(&target))
        result = native_vol->link_cls.get(target.handle->native, &target.location, query,
                                          transfer_list, request);
    else if (!target.failed)
        target_check(&target, get_of_store(&target.site, query, &target.error));
    return target_finish(&target, H5E_LINK, result);
}

static int delete_link(const link_site *site, error_report *error)
{
    model_link link;
    if (handle_check_writable(site->group, error) < 0 || link_find(site, &link, error) < 0)
        return -1;
    return model_link_delete(site->group->object, site->name, error);
}

static int link_exists(const link_site *site, const char *path, bool *exists, error_report *error)
{
    model_link link;
    *exists = strcmp(path, "/") == 0;
    return *exists ? 0 : look_up(site, &link, exists, error);
}

static int specific_of_store(vol_target *target, const H5VL_loc_params_t *location,
                             H5VL_link_specific_args_t *operation, herr_t *verdict)
{
    error_report *error = &target->error;
    switch (operation->op_type) {
    case H5VL_LINK_DELETE:
        return delete_link(&target->site, error);
    case H5VL_LINK_EXISTS:
        return link_exists(&target->site, location->loc_data.loc_by_name.name,
                           operation->args.exists.exists, error);
    case H5VL_LINK_ITER:
        return iterate_links(target->handle, &operation->args.iterate, verdict, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown link operation %d", operation->op_type);
    }
}

static herr_t on_specific(void *object, const H5VL_loc_params_t *location,
                          H5VL_link_specific_args_t *operation, hid_t transfer_list, void **request)
{
    vol_target target;
    herr_t result = 0;
    if (operation->op_type == H5VL_LINK_ITER)
        target_find(&target, object, location);
    else
        target_find_link(&target, object, location);
    if (target_is_native(&target))
        result = native_vol->link_cls.specific(target.handle->native, &target.location, operation,
                                               transfer_list, request);
    else if (!target.failed)
        target_check(&target, specific_of_store(&target, location, operation, &result));
    return target_finish(&target, H5E_LINK, result);
}

const H5VL_link_class_t link_callbacks = {
    .create = link_create,
    .copy = link_copy,
    .move = link_move,
    .get = on_get,
    .specific = on_specific,
};
