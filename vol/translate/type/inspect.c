/* Reading a datatype out of HDF5, part by part. */
#include "vol/core/report.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>

static int unreadable(error_report *error)
{
    return error_from_hdf5(error, "cannot inspect the datatype");
}

/* Takes the result of the call that should have made the ID, and closes it. */
static model_type *inspect_part(hid_t part_id, error_report *error)
{
    if (part_id < 0) {
        (void)unreadable(error);
        return NULL;
    }
    model_type *part = type_inspect(part_id, error);
    H5Tclose(part_id);
    return part;
}

static int inspect_float(hid_t type_id, type_bits *bits, error_report *error)
{
    size_t sign_at, exponent_at, exponent_size, mantissa_at, mantissa_size;
    if (H5Tget_fields(type_id, &sign_at, &exponent_at, &exponent_size, &mantissa_at,
                      &mantissa_size) < 0)
        return unreadable(error);
    bits->sign_at = sign_at;
    bits->exponent_at = exponent_at;
    bits->exponent_size = exponent_size;
    bits->mantissa_at = mantissa_at;
    bits->mantissa_size = mantissa_size;
    bits->exponent_bias = H5Tget_ebias(type_id);
    bits->normalization = (uint64_t)H5Tget_norm(type_id);
    bits->inner_pad = (uint64_t)H5Tget_inpad(type_id);
    return 0;
}

static int inspect_number(hid_t type_id, model_type *type, error_report *error)
{
    H5T_pad_t low_pad, high_pad;
    if (H5Tget_pad(type_id, &low_pad, &high_pad) < 0)
        return unreadable(error);
    H5T_order_t order = H5Tget_order(type_id);
    type->order =
        order == H5T_ORDER_BE || order == H5T_ORDER_VAX ? (type_order)order : ENDIAN_LITTLE;
    type->is_signed = type->kind == TYPE_INTEGER && H5Tget_sign(type_id) == H5T_SGN_2;
    type->bits.precision = H5Tget_precision(type_id);
    type->bits.offset = (uint64_t)H5Tget_offset(type_id);
    type->bits.low_pad = (uint64_t)low_pad;
    type->bits.high_pad = (uint64_t)high_pad;
    return type->kind == TYPE_FLOAT ? inspect_float(type_id, &type->bits, error) : 0;
}

static int inspect_tag(hid_t type_id, model_type *type, error_report *error)
{
    char *tag = H5Tget_tag(type_id);
    if (!tag)
        return unreadable(error);
    int status = *tag && !(type->tag = text_format(error, "%s", tag)) ? -1 : 0;
    H5free_memory(tag);
    return status;
}

static int inspect_name(hid_t type_id, unsigned index, const char *name, model_type *type,
                        error_report *error)
{
    void *value = malloc(type->size);
    if (!value)
        return error_no_memory(error);
    int status = H5Tget_member_value(type_id, index, value) < 0
                     ? unreadable(error)
                     : type_add_name(type, name, value, error);
    free(value);
    return status;
}

static int inspect_member(hid_t type_id, unsigned index, model_type *type, error_report *error)
{
    char *name = H5Tget_member_name(type_id, index);
    if (!name)
        return unreadable(error);
    size_t offset = type->kind == TYPE_COMPOUND ? H5Tget_member_offset(type_id, index) : 0;
    int status =
        type->kind == TYPE_ENUM
            ? inspect_name(type_id, index, name, type, error)
            : type_add_member(type, name, offset,
                              inspect_part(H5Tget_member_type(type_id, index), error), error);
    H5free_memory(name);
    return status;
}

static int inspect_members(hid_t type_id, model_type *type, error_report *error)
{
    int count = H5Tget_nmembers(type_id);
    if (count < 0)
        return unreadable(error);
    for (unsigned i = 0; i < (unsigned)count; i++)
        if (inspect_member(type_id, i, type, error) < 0)
            return -1;
    return 0;
}

static int inspect_details(hid_t type_id, model_type *type, error_report *error)
{
    if (type->kind <= TYPE_FLOAT)
        return inspect_number(type_id, type, error);
    if (type->kind == TYPE_OPAQUE)
        return inspect_tag(type_id, type, error);
    return type->kind == TYPE_COMPLEX ? 0 : inspect_members(type_id, type, error);
}

static model_type *inspect_as(type_class kind, hid_t type_id, error_report *error)
{
    size_t size = H5Tget_size(type_id);
    model_type *type =
        kind == TYPE_ENUM || kind == TYPE_COMPLEX
            ? type_new_over(kind, size, inspect_part(H5Tget_super(type_id), error), error)
            : type_new(kind, size, error);
    if (!type || inspect_details(type_id, type, error) < 0) {
        type_release(type);
        return NULL;
    }
    return type_seal(type, error);
}

static model_type *inspect_string(hid_t type_id, error_report *error)
{
    size_t size = H5Tis_variable_str(type_id) > 0 ? 0 : H5Tget_size(type_id);
    H5T_str_t padding = H5Tget_strpad(type_id);
    if (padding < H5T_STR_NULLTERM || padding > H5T_STR_SPACEPAD) {
        error_format(error, ERROR_UNSUPPORTED, "a string datatype has a reserved padding");
        return NULL;
    }
    return type_new_string(size, (string_padding)padding, H5Tget_cset(type_id) == H5T_CSET_UTF8,
                           error);
}

static model_type *inspect_array(hid_t type_id, error_report *error)
{
    uint64_t axes[H5S_MAX_RANK];
    int rank = H5Tget_array_dims2(type_id, axes);
    if (rank < 0) {
        (void)unreadable(error);
        return NULL;
    }
    return type_new_array(inspect_part(H5Tget_super(type_id), error), (unsigned)rank, axes, error);
}

static model_type *inspect_reference(hid_t type_id, error_report *error)
{
    size_t size = H5Tget_size(type_id);
    for (type_class kind = TYPE_OBJECT_REFERENCE; kind <= TYPE_REFERENCE; kind++)
        if (size == type_reference_size(kind))
            return type_new_reference(kind, error);
    (void)unreadable(error);
    return NULL;
}

model_type *type_inspect(hid_t type_id, error_report *error)
{
    switch (H5Tget_class(type_id)) {
    case H5T_INTEGER:
        return inspect_as(TYPE_INTEGER, type_id, error);
    case H5T_FLOAT:
        return inspect_as(TYPE_FLOAT, type_id, error);
    case H5T_TIME:
        return inspect_as(TYPE_TIME, type_id, error);
    case H5T_BITFIELD:
        return inspect_as(TYPE_BITFIELD, type_id, error);
    case H5T_OPAQUE:
        return inspect_as(TYPE_OPAQUE, type_id, error);
    case H5T_COMPOUND:
        return inspect_as(TYPE_COMPOUND, type_id, error);
    case H5T_ENUM:
        return inspect_as(TYPE_ENUM, type_id, error);
#if H5_VERS_MAJOR >= 2
    case H5T_COMPLEX:
        return inspect_as(TYPE_COMPLEX, type_id, error);
#endif
    case H5T_STRING:
        return inspect_string(type_id, error);
    case H5T_REFERENCE:
        return inspect_reference(type_id, error);
    case H5T_VLEN:
        return type_new_sequence(inspect_part(H5Tget_super(type_id), error), error);
    case H5T_ARRAY:
        return inspect_array(type_id, error);
    default:
        (void)unreadable(error);
        return NULL;
    }
}
