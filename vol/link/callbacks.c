/* The callbacks that describe, test, list and delete links. */
#include "vol/link/link.h"

#include "vol/core/link_class.h"
#include "vol/link/iterate.h"
#include "vol/path/lookup.h"
#include "vol/translate/info.h"

#include <string.h>

static int get_value(const model_link *link, char *buffer, size_t size, error_report *error)
{
    if (link->link_class == LINK_HARD)
        return error_set(error, ERROR_INVALID, "'%s' is a hard link, which has no value",
                         link->name);
    if (link_class_is_known(link->link_class))
        return link_class_value(link, buffer, size, error);
    size_t kept = link->value.size < size ? link->value.size : size;
    if (!buffer || kept == 0)
        return 0;
    memcpy(buffer, link->value.data, kept);
    if (link->link_class == LINK_SOFT)
        buffer[kept - 1] = '\0';
    return 0;
}

static int get_of_store(const link_location *location, H5VL_link_get_args_t *query,
                        error_report *error)
{
    H5L_info2_t *info = query->args.get_info.linfo;
    model_link link;
    if (link_find(location, &link, error) < 0)
        return -1;
    switch (query->op_type) {
    case H5VL_LINK_GET_INFO:
        return info ? link_info_to_hdf5(location->group->object, &link, info, NULL, error) : 0;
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
    error_report error;
    vol_lookup found;
    if (lookup_link(object, location, &found, &error) < 0)
        return report_push(&error, H5E_LINK);
    int status = found.native ? native_vol->link_cls.get(found.native, &found.location, query,
                                                         transfer_list, request)
                              : get_of_store(&found.link, query, &error);
    return lookup_finish(&found, status, &error, H5E_LINK);
}

static int delete_link(const link_location *location, error_report *error)
{
    model_link link;
    if (handle_check_writable(location->group, error) < 0 ||
        link_find(location, &link, error) < 0 ||
        (link_class_is_known(link.link_class) &&
         link_class_delete(location->group, &link, error) < 0))
        return -1;
    return model_link_delete(location->group->object, location->name, error);
}

static int link_exists(const link_location *location, const char *path, bool *exists,
                       error_report *error)
{
    model_link link;
    *exists = strcmp(path, "/") == 0;
    return *exists ? 0 : link_try_find(location, &link, exists, error);
}

static int specific_of_store(const vol_lookup *found, const H5VL_loc_params_t *location,
                             H5VL_link_specific_args_t *operation, herr_t *op_result,
                             error_report *error)
{
    switch (operation->op_type) {
    case H5VL_LINK_DELETE:
        return delete_link(&found->link, error);
    case H5VL_LINK_EXISTS:
        return link_exists(&found->link, location->loc_data.loc_by_name.name,
                           operation->args.exists.exists, error);
    case H5VL_LINK_ITER:
        return iterate_links(found->handle, &operation->args.iterate, op_result, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown link operation %d", operation->op_type);
    }
}

static herr_t on_specific(void *object, const H5VL_loc_params_t *location,
                          H5VL_link_specific_args_t *operation, hid_t transfer_list, void **request)
{
    error_report error;
    vol_lookup found;
    bool iterates = operation->op_type == H5VL_LINK_ITER;
    if ((iterates ? lookup_object : lookup_link)(object, location, &found, &error) < 0)
        return report_push(&error, H5E_LINK);
    herr_t op_result = 0;
    int status = found.native ? native_vol->link_cls.specific(found.native, &found.location,
                                                              operation, transfer_list, request)
                              : specific_of_store(&found, location, operation, &op_result, &error);
    return lookup_finish(&found, status, &error, H5E_LINK) ? status : op_result;
}

const H5VL_link_class_t link_callbacks = {
    .create = link_create,
    .copy = link_copy,
    .move = link_move,
    .get = on_get,
    .specific = on_specific,
};
