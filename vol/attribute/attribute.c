#include "vol/attribute/attribute.h"

#include "vol/translate/conversion/conversion.h"
#include "vol/core/report.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

/* What an iteration shows its operator. */
typedef struct attribute_walk {
    model_attribute **attributes;
    size_t count;
} attribute_walk;

int attribute_create(const vol_handle *owner, const char *name, hid_t type_id, hid_t space_id,
                     hid_t creation_list, model_attribute **attribute, error_report *error)
{
    H5T_cset_t encoding = H5T_CSET_ASCII;
    model_space space;
    model_type_use type;
    if (creation_list != H5P_DEFAULT && creation_list != H5P_ATTRIBUTE_CREATE_DEFAULT &&
        H5Pget_char_encoding(creation_list, &encoding) < 0)
        return error_from_hdf5(error, "cannot read the attribute's creation properties");
    if (space_from_hdf5(space_id, &space, error) ||
        type_use_from_hdf5(owner, type_id, &type, error))
        return -1;
    int status = model_attribute_create(owner->object, name, encoding == H5T_CSET_UTF8, &type,
                                        &space, attribute, error);
    type_use_release(&type);
    return status;
}

int attribute_open(const vol_handle *owner, const char *name, model_attribute **attribute,
                   error_report *error)
{
    if (model_attribute_find(owner->object, name, attribute, error))
        return -1;
    return *attribute ? 0 : error_set(error, ERROR_NOT_FOUND, "can't locate attribute: '%s'", name);
}

/* HDF5's own order is that of creation, for all but objects with many attributes. */
static model_index index_from_hdf5(H5_index_t index, H5_iter_order_t order)
{
    return index == H5_INDEX_NAME && order != H5_ITER_NATIVE ? INDEX_BY_NAME : INDEX_BY_CREATION;
}

int attribute_open_at(const vol_handle *owner, H5_index_t index, H5_iter_order_t order,
                      hsize_t position, model_attribute **attribute, error_report *error)
{
    size_t count = 0;
    if (model_attribute_count(owner->object, &count, error))
        return -1;
    if (position >= count)
        return error_set(error, ERROR_INVALID, "invalid index specified: there are %zu attributes",
                         count);
    return model_attribute_at(owner->object, index_from_hdf5(index, order),
                              order == H5_ITER_DEC ? count - 1 - position : position, attribute,
                              error);
}

static size_t element_count(const model_attribute *attribute)
{
    model_space space;
    model_attribute_space(attribute, &space);
    return space_element_count(&space);
}

static conversion_request request_for(const vol_handle *attribute, hid_t memory_type,
                                      hid_t transfer_list)
{
    return (conversion_request){attribute->file, model_attribute_type(attribute->attribute),
                                memory_type, transfer_list};
}

/* Whether a program's buffer is the attribute's image, as the model has it. */
static bool is_image(const model_attribute *attribute, hid_t memory_type)
{
    error_report unused;
    model_type *type = NULL;
    if (!model_attribute_takes_image(attribute) || type_from_hdf5(memory_type, &type, &unused))
        return false;
    bool is_same = type_equal(type, model_attribute_type(attribute));
    type_release(type);
    return is_same;
}

int attribute_read(const vol_handle *attribute, hid_t memory_type, void *buffer,
                   hid_t transfer_list, error_report *error)
{
    conversion_request request = request_for(attribute, memory_type, transfer_list);
    size_t count = element_count(attribute->attribute);
    const void *elements = NULL;
    if (count == 0)
        return 0;
    byte_view image = model_attribute_image(attribute->attribute);
    if (image.size > 0 && is_image(attribute->attribute, memory_type)) {
        memcpy(buffer, image.data, image.size);
        return 0;
    }
    if (model_attribute_read(attribute->attribute, &elements, error) ||
        conversion_read(&request, elements, count, buffer, error))
        return error_wrap(error, "cannot read attribute '%s'",
                          model_attribute_name(attribute->attribute));
    return 0;
}

int attribute_write(const vol_handle *attribute, hid_t memory_type, const void *buffer,
                    hid_t transfer_list, error_report *error)
{
    conversion_request request = request_for(attribute, memory_type, transfer_list);
    size_t count = element_count(attribute->attribute);
    const void *current = NULL;
    value_list values = {0};
    if (count == 0)
        return 0;
    int status =
        is_image(attribute->attribute, memory_type)
            ? model_attribute_write_image(attribute->attribute, buffer, error)
            : model_attribute_read(attribute->attribute, &current, error) ||
                  conversion_write(&request, buffer, count, current, &values, error) ||
                  model_attribute_write(attribute->attribute, value_list_elements(&values), error);
    value_list_free(&values);
    if (status)
        return error_wrap(error, "cannot write attribute '%s'",
                          model_attribute_name(attribute->attribute));
    return 0;
}

static H5T_cset_t name_encoding(const model_attribute *attribute)
{
    return model_attribute_is_utf8(attribute) ? H5T_CSET_UTF8 : H5T_CSET_ASCII;
}

static hsize_t storage_size(const model_attribute *attribute)
{
    return element_count(attribute) * type_size_in_file(model_attribute_type(attribute));
}

static H5A_info_t describe(const model_object *owner, const model_attribute *attribute)
{
    bool tracked = model_object_properties(owner)->attribute_order & ORDER_TRACKED;
    return (H5A_info_t){
        .corder_valid = tracked,
        .corder = tracked ? (H5O_msg_crt_idx_t)model_attribute_creation_order(attribute) : 0,
        .cset = name_encoding(attribute),
        .data_size = storage_size(attribute),
    };
}

static int get_creation_list(const model_attribute *attribute, hid_t *list, error_report *error)
{
    *list = H5Pcreate(H5P_ATTRIBUTE_CREATE);
    if (*list >= 0 && H5Pset_char_encoding(*list, name_encoding(attribute)) >= 0)
        return 0;
    report_take(error, "cannot make the attribute's creation properties");
    if (*list >= 0)
        H5Pclose(*list);
    return -1;
}

static int get_space(const model_attribute *attribute, hid_t *space_id, error_report *error)
{
    model_space space;
    model_attribute_space(attribute, &space);
    return space_to_hdf5(&space, space_id, error);
}

static int get_type(const vol_handle *attribute, hid_t *type_id, error_report *error)
{
    model_object *committed;
    if (model_attribute_committed_type(attribute->attribute, &committed, error))
        return -1;
    return type_use_to_hdf5(attribute->file, model_attribute_type(attribute->attribute), committed,
                            type_id, error);
}

int attribute_get(const vol_handle *handle, H5VL_attr_get_args_t *arguments, error_report *error)
{
    const model_attribute *attribute = handle->attribute;
    switch (arguments->op_type) {
    case H5VL_ATTR_GET_ACPL:
        return get_creation_list(attribute, &arguments->args.get_acpl.acpl_id, error);
    case H5VL_ATTR_GET_INFO:
        *arguments->args.get_info.ainfo = describe(handle->object, attribute);
        return 0;
    case H5VL_ATTR_GET_NAME:
        text_to_hdf5(model_attribute_name(attribute), arguments->args.get_name.buf,
                     arguments->args.get_name.buf_size, arguments->args.get_name.attr_name_len);
        return 0;
    case H5VL_ATTR_GET_SPACE:
        return get_space(attribute, &arguments->args.get_space.space_id, error);
    case H5VL_ATTR_GET_STORAGE_SIZE:
        *arguments->args.get_storage_size.data_size = storage_size(attribute);
        return 0;
    case H5VL_ATTR_GET_TYPE:
        return get_type(handle, &arguments->args.get_type.type_id, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown attribute query");
    }
}

static int delete_at(const vol_handle *owner, const H5VL_attr_delete_by_idx_args_t *arguments,
                     error_report *error)
{
    model_attribute *attribute = NULL;
    if (attribute_open_at(owner, arguments->idx_type, arguments->order, arguments->n, &attribute,
                          error))
        return -1;
    int status = model_attribute_delete(owner->object, model_attribute_name(attribute), error);
    model_attribute_release(attribute);
    return status;
}

static int check_exists(model_object *object, const char *name, hbool_t *exists,
                        error_report *error)
{
    model_attribute *attribute = NULL;
    if (model_attribute_find(object, name, &attribute, error))
        return -1;
    *exists = attribute != NULL;
    model_attribute_release(attribute);
    return 0;
}

/* The operator may add, rename and delete attributes, so the walk holds its own list. */
static int start_walk(const vol_handle *owner, const H5VL_attr_iterate_args_t *arguments,
                      attribute_walk *walk, error_report *error)
{
    hsize_t first = arguments->idx ? *arguments->idx : 0;
    size_t count = 0;
    if (model_attribute_count(owner->object, &count, error))
        return -1;
    if (first > 0 && first >= count)
        return error_set(error, ERROR_INVALID, "invalid index specified: there are %zu attributes",
                         count);
    walk->attributes = calloc(count - first + 1, sizeof(model_attribute *));
    if (!walk->attributes)
        return error_no_memory(error);
    for (; first + walk->count < count; walk->count++)
        if (attribute_open_at(owner, arguments->idx_type, arguments->order, first + walk->count,
                              &walk->attributes[walk->count], error))
            return -1;
    return 0;
}

static int run_walk(const vol_handle *owner, const H5VL_attr_iterate_args_t *arguments,
                    const attribute_walk *walk, herr_t *verdict, error_report *error)
{
    hid_t owner_id = H5I_INVALID_HID;
    if (walk->count == 0)
        return 0;
    if (handle_open_id(owner, &owner_id, error))
        return -1;
    /* The operator may close the program's own ID, and with it `owner`. */
    const model_object *object = owner->object;
    int status = 0;
    for (size_t i = 0; i < walk->count && *verdict == 0 && status == 0; i++) {
        H5A_info_t info = describe(object, walk->attributes[i]);
        /* A copy, since the operator may rename the attribute. */
        char *name = text_format(error, "%s", model_attribute_name(walk->attributes[i]));
        if (name)
            *verdict = arguments->op(owner_id, name, &info, arguments->op_data);
        if (name && arguments->idx)
            ++*arguments->idx;
        status = name ? 0 : -1;
        free(name);
    }
    H5Oclose(owner_id);
    return status;
}

static int iterate(const vol_handle *owner, const H5VL_attr_iterate_args_t *arguments,
                   herr_t *verdict, error_report *error)
{
    attribute_walk walk = {0};
    int status = start_walk(owner, arguments, &walk, error) ||
                 run_walk(owner, arguments, &walk, verdict, error);
    for (size_t i = 0; i < walk.count; i++)
        model_attribute_release(walk.attributes[i]);
    free(walk.attributes);
    return status ? -1 : 0;
}

int attribute_specific(const vol_handle *owner, H5VL_attr_specific_args_t *arguments,
                       herr_t *verdict, error_report *error)
{
    switch (arguments->op_type) {
    case H5VL_ATTR_DELETE:
        return model_attribute_delete(owner->object, arguments->args.del.name, error);
    case H5VL_ATTR_DELETE_BY_IDX:
        return delete_at(owner, &arguments->args.delete_by_idx, error);
    case H5VL_ATTR_EXISTS:
        return check_exists(owner->object, arguments->args.exists.name,
                            arguments->args.exists.exists, error);
    case H5VL_ATTR_ITER:
        return iterate(owner, &arguments->args.iterate, verdict, error);
    case H5VL_ATTR_RENAME:
        return model_attribute_rename(owner->object, arguments->args.rename.old_name,
                                      arguments->args.rename.new_name, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown attribute operation");
    }
}
