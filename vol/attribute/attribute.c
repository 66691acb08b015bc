#include "vol/attribute/attribute.h"

#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/translate/conversion/conversion.h"
#include "vol/translate/info.h"
#include "vol/translate/netcdf.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

int attribute_create(const vol_handle *owner, const create_request *request, vol_handle **attribute,
                     error_report *error)
{
    hid_t list = request->creation_list;
    H5T_cset_t encoding = H5T_CSET_ASCII;
    model_space space;
    model_type_use type;
    model_attribute *made;
    if (handle_check_writable(owner, error) < 0)
        return -1;
    if (list != H5P_DEFAULT && list != H5P_ATTRIBUTE_CREATE_DEFAULT &&
        H5Pget_char_encoding(list, &encoding) < 0)
        return error_from_hdf5(error, "cannot read the attribute's creation properties");
    if (space_from_hdf5(request->space_id, &space, error) < 0 ||
        type_use_from_hdf5(owner, request->type_id, &type, error) < 0)
        return -1;
    int status = model_attribute_create(owner->object, request->name, encoding == H5T_CSET_UTF8,
                                        &type, &space, &made, error);
    type_use_release(&type);
    return status < 0 ? -1 : handle_for_attribute(owner, made, attribute, error);
}

/* H5_ITER_NATIVE is the order of creation, as in native HDF5 for all but very many attributes. */
static model_index index_from_hdf5(H5_index_t index, H5_iter_order_t order)
{
    return index == H5_INDEX_NAME && order != H5_ITER_NATIVE ? INDEX_BY_NAME : INDEX_BY_CREATION;
}

static int no_such_index(size_t count, error_report *error)
{
    return error_set(error, ERROR_INVALID, "invalid index specified: there are %zu attributes",
                     count);
}

static int find_at(model_object *owner, H5_index_t index, H5_iter_order_t order, hsize_t position,
                   model_attribute **attribute, error_report *error)
{
    size_t count = 0;
    if (model_attribute_count(owner, &count, error) < 0)
        return -1;
    if (position >= count)
        return no_such_index(count, error);
    return model_attribute_at(owner, index_from_hdf5(index, order),
                              order == H5_ITER_DEC ? count - 1 - position : position, attribute,
                              error);
}

int attribute_open(const vol_handle *owner, const H5VL_loc_params_t *location, const char *name,
                   vol_handle **attribute, error_report *error)
{
    const H5VL_loc_by_idx_t *index = &location->loc_data.loc_by_idx;
    model_attribute *found;
    if (location->type == H5VL_OBJECT_BY_IDX
            ? find_at(owner->object, index->idx_type, index->order, index->n, &found, error) < 0
            : model_attribute_find(owner->object, name, &found, error) < 0)
        return -1;
    if (!found)
        return error_set(error, ERROR_NOT_FOUND, "can't locate attribute: '%s'", name);
    return handle_for_attribute(owner, found, attribute, error);
}

static size_t element_count(const model_attribute *attribute)
{
    model_space space;
    model_attribute_space(attribute, &space);
    return value_count(&space);
}

static conversion_request request_for(const vol_handle *attribute, hid_t memory_type,
                                      hid_t transfer_list)
{
    return (conversion_request){attribute->file, model_attribute_type(attribute->attribute),
                                memory_type, transfer_list};
}

/* Whether the model can take or give the program's buffer as it is, with no conversion. */
static bool is_raw_buffer(const model_attribute *attribute, hid_t memory_type)
{
    if (!model_attribute_takes_raw(attribute))
        return false;
    model_type *type = type_from_hdf5(memory_type, ERROR_IGNORED);
    bool is_same = type && type_equal(type, model_attribute_type(attribute));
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
    byte_view raw = model_attribute_raw(attribute->attribute);
    if (raw.size > 0 && is_raw_buffer(attribute->attribute, memory_type)) {
        memcpy(buffer, raw.data, raw.size);
        return 0;
    }
    if (model_attribute_read(attribute->attribute, &elements, error) < 0 ||
        conversion_read(&request, elements, count, buffer, error) < 0)
        return error_wrap(error, "cannot read attribute '%s'",
                          model_attribute_name(attribute->attribute));
    return 0;
}

static int write_converted(const conversion_request *request, model_attribute *attribute,
                           const void *buffer, error_report *error)
{
    const void *current = NULL;
    value_list values = {0};
    if (model_attribute_read(attribute, &current, error) < 0 ||
        conversion_write(request, buffer, element_count(attribute), current, &values, error) < 0)
        return -1;
    int status = model_attribute_write(attribute, value_list_elements(&values), error);
    value_list_free(&values);
    return status;
}

int attribute_write(const vol_handle *handle, hid_t memory_type, const void *buffer,
                    hid_t transfer_list, error_report *error)
{
    model_attribute *attribute = handle->attribute;
    conversion_request request = request_for(handle, memory_type, transfer_list);
    if (handle_check_writable(handle, error) < 0)
        return -1;
    if (element_count(attribute) == 0)
        return 0;
    if (is_raw_buffer(attribute, memory_type)
            ? model_attribute_write_raw(attribute, buffer, error) < 0
            : write_converted(&request, attribute, buffer, error) < 0)
        return error_wrap(error, "cannot write attribute '%s'", model_attribute_name(attribute));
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
    id_close(*list);
    return -1;
}

static int get_space(const model_attribute *attribute, hid_t *space_id, error_report *error)
{
    model_space space;
    model_attribute_space(attribute, &space);
    netcdf_flatten(&space);
    return space_to_hdf5(&space, space_id, error);
}

static int get_type(const vol_handle *attribute, hid_t *type_id, error_report *error)
{
    model_object *committed;
    if (model_attribute_committed_type(attribute->attribute, &committed, error) < 0)
        return -1;
    return type_use_to_hdf5(attribute, model_attribute_type(attribute->attribute), committed,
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
    if (find_at(owner->object, arguments->idx_type, arguments->order, arguments->n, &attribute,
                error) < 0)
        return -1;
    int status = model_attribute_delete(owner->object, model_attribute_name(attribute), error);
    model_attribute_release(attribute);
    return status;
}

static int check_exists(model_object *object, const char *name, hbool_t *exists,
                        error_report *error)
{
    model_attribute *attribute = NULL;
    if (model_attribute_find(object, name, &attribute, error) < 0)
        return -1;
    *exists = attribute != NULL;
    model_attribute_release(attribute);
    return 0;
}

static int call_operator(const H5VL_attr_iterate_args_t *arguments, hid_t owner_id,
                         const model_object *owner, const model_attribute *attribute,
                         herr_t *op_result, error_report *error)
{
    H5A_info_t info = describe(owner, attribute);
    /* A copy, since the operator may rename the attribute. */
    char *name = strdup(model_attribute_name(attribute));
    if (!name)
        return error_no_memory(error);
    *op_result = arguments->op(owner_id, name, &info, arguments->op_data);
    if (arguments->idx)
        ++*arguments->idx;
    free(name);
    return 0;
}

/* The operator may add, rename and delete attributes, so they are all found first. It may also
 * close the program's own ID, and with it `handle`. */
static int iterate(const vol_handle *handle, const H5VL_attr_iterate_args_t *arguments,
                   herr_t *op_result, error_report *error)
{
    model_object *owner = handle->object;
    hsize_t first = arguments->idx ? *arguments->idx : 0;
    size_t count = 0;
    if (model_attribute_count(owner, &count, error) < 0)
        return -1;
    if (first >= count)
        return first > 0 ? no_such_index(count, error) : 0;
    count -= first;
    model_attribute **attributes = calloc(count, sizeof(model_attribute *));
    if (!attributes)
        return error_no_memory(error);

    int status = -1;
    hid_t owner_id = H5I_INVALID_HID;
    for (size_t i = 0; i < count; i++)
        if (find_at(owner, arguments->idx_type, arguments->order, first + i, &attributes[i],
                    error) < 0)
            goto done;
    if (handle_open_id(handle, &owner_id, error) < 0)
        goto done;
    for (size_t i = 0; i < count && *op_result == 0; i++)
        if (call_operator(arguments, owner_id, owner, attributes[i], op_result, error) < 0)
            goto done;
    status = 0;
done:
    /* The ID may be all that keeps the store open. */
    for (size_t i = 0; i < count; i++)
        model_attribute_release(attributes[i]);
    free(attributes);
    id_close(owner_id);
    return status;
}

int attribute_specific(const vol_handle *owner, H5VL_attr_specific_args_t *arguments,
                       herr_t *op_result, error_report *error)
{
    bool changes = arguments->op_type != H5VL_ATTR_EXISTS && arguments->op_type != H5VL_ATTR_ITER;
    if (changes && handle_check_writable(owner, error) < 0)
        return -1;
    switch (arguments->op_type) {
    case H5VL_ATTR_DELETE:
        return model_attribute_delete(owner->object, arguments->args.del.name, error);
    case H5VL_ATTR_DELETE_BY_IDX:
        return delete_at(owner, &arguments->args.delete_by_idx, error);
    case H5VL_ATTR_EXISTS:
        return check_exists(owner->object, arguments->args.exists.name,
                            arguments->args.exists.exists, error);
    case H5VL_ATTR_ITER:
        return iterate(owner, &arguments->args.iterate, op_result, error);
    case H5VL_ATTR_RENAME:
        return model_attribute_rename(owner->object, arguments->args.rename.old_name,
                                      arguments->args.rename.new_name, error);
    default:
        return error_set(error, ERROR_UNSUPPORTED, "unknown attribute operation");
    }
}
