/* Building an HDF5 datatype from the model's. */
#include "vol/core/report.h"
#include "vol/translate/type/type.h"

/* In this file, a function that gives an ID gives a negative one with the report filled in. */

static hid_t finish(hid_t type_id, bool succeeded, error_report *error)
{
    if (type_id >= 0 && succeeded)
        return type_id;
    report_take(error, "HDF5 does not accept the stored datatype");
    id_close(type_id);
    return H5I_INVALID_HID;
}

static hid_t plain_integer(const model_type *type)
{
    switch (type->size) {
    case 1:
        return type->is_signed ? H5T_STD_I8LE : H5T_STD_U8LE;
    case 2:
        return type->is_signed ? H5T_STD_I16LE : H5T_STD_U16LE;
    case 4:
        return type->is_signed ? H5T_STD_I32LE : H5T_STD_U32LE;
    default:
        return type->is_signed ? H5T_STD_I64LE : H5T_STD_U64LE;
    }
}

static hid_t nearest_predefined(const model_type *type)
{
    if (type->kind == TYPE_FLOAT && type->order == ENDIAN_VAX)
        return H5T_VAX_F32;
    if (type->kind == TYPE_FLOAT)
        return type->size == 8 ? H5T_IEEE_F64LE : H5T_IEEE_F32LE;
    if (type->kind == TYPE_TIME)
        return H5T_UNIX_D32LE;
    if (type->kind == TYPE_BITFIELD)
        return H5T_STD_B8LE;
    if (type_is_plain_number(type))
        return plain_integer(type);
    return type->is_signed ? H5T_STD_I8LE : H5T_STD_U8LE;
}

/* A float's fields must lie inside its precision at every step, so it is widened first. */
static bool set_float_fields(hid_t type_id, const model_type *type)
{
    const type_bits *bits = &type->bits;
    return H5Tset_precision(type_id, 8 * (type->size > 4 ? type->size : 4)) >= 0 &&
           H5Tset_fields(type_id, bits->sign_at, bits->exponent_at, bits->exponent_size,
                         bits->mantissa_at, bits->mantissa_size) >= 0 &&
           H5Tset_ebias(type_id, bits->exponent_bias) >= 0 &&
           H5Tset_norm(type_id, (H5T_norm_t)bits->normalization) >= 0 &&
           H5Tset_inpad(type_id, (H5T_pad_t)bits->inner_pad) >= 0;
}

static bool set_bits(hid_t type_id, const model_type *type)
{
    const type_bits *bits = &type->bits;
    bool is_plain = type_is_plain_number(type);
    if (is_plain && type->kind == TYPE_BITFIELD)
        return H5Tset_precision(type_id, bits->precision) >= 0;
    if (is_plain && (type->kind == TYPE_INTEGER || type->size > 2))
        return true;
    /* Setting the precision lowers an offset that the size has no room for. */
    return (type->kind == TYPE_FLOAT ? set_float_fields(type_id, type)
                                     : H5Tset_precision(type_id, bits->precision) >= 0) &&
           H5Tset_offset(type_id, bits->offset) >= 0 &&
           H5Tset_precision(type_id, bits->precision) >= 0 &&
           H5Tset_size(type_id, type->size) >= 0 &&
           H5Tset_pad(type_id, (H5T_pad_t)bits->low_pad, (H5T_pad_t)bits->high_pad) >= 0;
}

static hid_t create_number(const model_type *type, error_report *error)
{
    hid_t type_id = H5Tcopy(nearest_predefined(type));
    bool succeeded =
        type_id >= 0 && set_bits(type_id, type) &&
        (type->order == ENDIAN_LITTLE || H5Tset_order(type_id, (H5T_order_t)type->order) >= 0);
    return finish(type_id, succeeded, error);
}

static hid_t create_string(const model_type *type, error_report *error)
{
    hid_t type_id = H5Tcopy(H5T_C_S1);
    bool succeeded = type_id >= 0 &&
                     H5Tset_size(type_id, type->variable ? H5T_VARIABLE : type->size) >= 0 &&
                     H5Tset_strpad(type_id, (H5T_str_t)type->padding) >= 0 &&
                     H5Tset_cset(type_id, type->utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII) >= 0;
    return finish(type_id, succeeded, error);
}

static hid_t create_opaque(const model_type *type, error_report *error)
{
    hid_t type_id = H5Tcreate(H5T_OPAQUE, type->size);
    return finish(type_id, type_id >= 0 && (!type->tag || H5Tset_tag(type_id, type->tag) >= 0),
                  error);
}

static hid_t create_compound(const model_type *type, error_report *error)
{
    hid_t type_id = finish(H5Tcreate(H5T_COMPOUND, type->size), true, error);
    for (size_t i = 0; type_id >= 0 && i < type->member_count; i++) {
        const type_member *member = &type->members[i];
        hid_t member_id = type_to_hdf5(member->type, error);
        if (member_id < 0) {
            H5Tclose(type_id);
            return member_id;
        }
        type_id = finish(type_id, H5Tinsert(type_id, member->name, member->offset, member_id) >= 0,
                         error);
        H5Tclose(member_id);
    }
    return type_id;
}

static hid_t create_enum(const model_type *type, hid_t base_id, error_report *error)
{
    hid_t type_id = H5Tenum_create(base_id);
    bool succeeded = type_id >= 0;
    for (size_t i = 0; succeeded && i < type->member_count; i++)
        succeeded = H5Tenum_insert(type_id, type->members[i].name, type->members[i].value) >= 0;
    return finish(type_id, succeeded, error);
}

/* Before HDF5 2, a complex number shows as the compound that h5py uses. */
static hid_t create_complex(const model_type *type, hid_t base_id, error_report *error)
{
#if H5_VERS_MAJOR >= 2
    (void)type;
    return finish(H5Tcomplex_create(base_id), true, error);
#else
    hid_t type_id = H5Tcreate(H5T_COMPOUND, type->size);
    bool succeeded = type_id >= 0 && H5Tinsert(type_id, "r", 0, base_id) >= 0 &&
                     H5Tinsert(type_id, "i", type->base->size, base_id) >= 0;
    return finish(type_id, succeeded, error);
#endif
}

static hid_t create_derived(const model_type *type, error_report *error)
{
    hid_t base_id = type_to_hdf5(type->base, error), type_id;
    if (base_id < 0)
        return base_id;
    if (type->kind == TYPE_ENUM)
        type_id = create_enum(type, base_id, error);
    else if (type->kind == TYPE_ARRAY)
        type_id = finish(H5Tarray_create2(base_id, type->rank, type->axes), true, error);
    else if (type->kind == TYPE_COMPLEX)
        type_id = create_complex(type, base_id, error);
    else
        type_id = finish(H5Tvlen_create(base_id), true, error);
    H5Tclose(base_id);
    return type_id;
}

hid_t type_to_hdf5(const model_type *type, error_report *error)
{
    switch (type->kind) {
    case TYPE_FIXED_STRING:
    case TYPE_STRING:
        return create_string(type, error);
    case TYPE_OPAQUE:
        return create_opaque(type, error);
    case TYPE_COMPOUND:
        return create_compound(type, error);
    case TYPE_OBJECT_REFERENCE:
        return finish(H5Tcopy(H5T_STD_REF_OBJ), true, error);
    case TYPE_REGION_REFERENCE:
        return finish(H5Tcopy(H5T_STD_REF_DSETREG), true, error);
    case TYPE_REFERENCE:
        return finish(H5Tcopy(H5T_STD_REF), true, error);
    default:
        return type->base ? create_derived(type, error) : create_number(type, error);
    }
}
