/* Types as Zarr's, and back. */
#include "common/encoding.h"
#include "storage/model/type/packing.h"

#include <stdlib.h>
#include <string.h>

static zarr_kind kind_in_zarr(const model_type *type, bool has_bool)
{
    if (has_bool && type_is_boolean(type))
        return ZARR_BOOL;
    if (type->kind == TYPE_ENUM)
        return kind_in_zarr(type->base, false);
    if (type_is_plain_number(type) || type->stored_widened)
        return type->kind == TYPE_FLOAT ? ZARR_FLOAT : type->is_signed ? ZARR_INT : ZARR_UINT;
    if (type_complex_part(type))
        return ZARR_COMPLEX;
    if (type->kind == TYPE_FIXED_STRING)
        return type->stored_as_utf32 ? ZARR_FIXED_UTF32 : ZARR_FIXED_STRING;
    return type->kind == TYPE_COMPOUND && !type->stored_as_is ? ZARR_STRUCT : ZARR_RAW;
}

static int layout_to_zarr(const model_type *type, bool has_bool, zarr_type *mapped,
                          error_report *error)
{
    *mapped = (zarr_type){.kind = kind_in_zarr(type, has_bool), .size = type->size};
    mapped->big_endian = mapped->kind != ZARR_RAW && type_packed_order(type) == ENDIAN_BIG;
    if (mapped->kind != ZARR_STRUCT)
        return 0;
    mapped->fields = calloc(type->member_count, sizeof *mapped->fields);
    if (!mapped->fields)
        return error_no_memory(error);
    for (size_t i = 0; i < type->member_count; i++) {
        const type_member *member = &type->members[i];
        zarr_field *field = &mapped->fields[mapped->field_count++];
        byte_buffer name = {0};
        int status = utf8_escape(view_of_text(member->name), &name, error);
        field->name = (char *)name.data;
        field->offset = member->offset;
        if (status < 0 || layout_to_zarr(member->type, has_bool, &field->type, error) < 0)
            return -1;
    }
    return 0;
}

int type_to_zarr(const model_type *type, unsigned spare_axes, bool has_bool, type_in_zarr *mapped,
                 error_report *error)
{
    *mapped = (type_in_zarr){0};
    if (type->variable) {
        mapped->type.kind = type->kind == TYPE_STRING ? ZARR_STRING : ZARR_BYTES;
        return 0;
    }
    type = type_stored(type);
    for (; type->kind == TYPE_ARRAY && mapped->axis_count + type->rank <= spare_axes;
         type = type->base) {
        memcpy(&mapped->axes[mapped->axis_count], type->axes, type->rank * sizeof *type->axes);
        mapped->axis_count += type->rank;
    }
    if (layout_to_zarr(type, has_bool, &mapped->type, error) < 0) {
        zarr_type_clear(&mapped->type);
        return -1;
    }
    return 0;
}

static model_type *type_of_zarr(const zarr_type *stored, error_report *error);

/* A number, or one part of a complex number. */
static model_type *part_of_zarr(const zarr_type *stored, error_report *error)
{
    number_type unit = zarr_type_unit(stored);
    model_type *type = type_new(unit.kind == 'f' ? TYPE_FLOAT : TYPE_INTEGER, unit.size, error);
    if (!type)
        return NULL;
    type->is_signed = unit.kind == 'i';
    type->order = unit.big_endian && unit.size > 1 ? ENDIAN_BIG : ENDIAN_LITTLE;
    type_bits *bits = &type->bits;
    if (stored->narrow)
        bits->precision = stored->narrow->bits;
    if (stored->narrow && unit.kind == 'f') {
        bits->sign_at = bits->precision - 1;
        bits->exponent_size = stored->narrow->exponent_bits;
        bits->exponent_at = bits->mantissa_size = bits->sign_at - bits->exponent_size;
        bits->exponent_bias = (UINT64_C(1) << (bits->exponent_size - 1)) - 1;
    }
    return type_seal(type, error);
}

static model_type *number_of_zarr(const zarr_type *stored, error_report *error)
{
    if (zarr_type_unit(stored).size == stored->size)
        return part_of_zarr(stored, error);
    model_type *type = type_new(TYPE_COMPOUND, stored->size, error);
    if (!type || type_add_member(type, "r", 0, part_of_zarr(stored, error), error) < 0 ||
        type_add_member(type, "i", stored->size / 2, part_of_zarr(stored, error), error) < 0) {
        type_release(type);
        return NULL;
    }
    return type_seal(type, error);
}

static int add_field(model_type *type, const zarr_field *field, error_report *error)
{
    byte_buffer name = {0};
    if (utf8_unescape(view_of_text(field->name), &name, error) < 0)
        return -1;
    model_type *member = type_of_zarr(&field->type, error);
    if (field->rank > 0)
        member = type_new_array(member, field->rank, field->shape, error);
    int status = type_add_member(type, (char *)name.data, field->offset, member, error);
    buffer_free(&name);
    return status;
}

static model_type *compound_of_zarr(const zarr_type *stored, error_report *error)
{
    model_type *type = type_new(TYPE_COMPOUND, stored->size, error);
    if (!type)
        return NULL;
    type->stored_as_is = true;
    for (size_t i = 0; i < stored->field_count; i++)
        if (add_field(type, &stored->fields[i], error) < 0) {
            type_release(type);
            return NULL;
        }
    return type_seal(type, error);
}

/* No character takes more bytes in UTF-8 than in UTF-32, so the size stays. */
static model_type *utf32_of_zarr(size_t size, type_order order, error_report *error)
{
    model_type *type = type_new(TYPE_FIXED_STRING, size, error);
    if (type) {
        type->padding = STRING_NULL_PADDED;
        type->utf8 = type->stored_as_utf32 = true;
        type->order = order;
    }
    return type_seal(type, error);
}

static model_type *type_of_zarr(const zarr_type *stored, error_report *error)
{
    size_t size = stored->size;
    type_order order = stored->big_endian && size > 1 ? ENDIAN_BIG : ENDIAN_LITTLE;
    switch (stored->kind) {
    case ZARR_BOOL:
        return type_new_boolean(error);
    case ZARR_INT:
    case ZARR_UINT:
    case ZARR_DATETIME:
    case ZARR_TIMEDELTA:
    case ZARR_FLOAT:
    case ZARR_COMPLEX:
    case ZARR_NARROW:
        return number_of_zarr(stored, error);
    case ZARR_FIXED_STRING:
        return type_new_string(size ? size : 1, STRING_NULL_PADDED, false, error);
    case ZARR_FIXED_UTF32:
        return utf32_of_zarr(size, order, error);
    case ZARR_STRUCT:
        return compound_of_zarr(stored, error);
    case ZARR_STRING:
        return type_new_string(0, STRING_NULL_TERMINATED, true, error);
    case ZARR_BYTES:
        return type_new_sequence(stored->fields ? type_of_zarr(&stored->fields->type, error)
                                                : type_new_integer(1, false, ENDIAN_LITTLE, error),
                                 error);
    default:
        return type_seal(type_new(TYPE_OPAQUE, size ? size : 1, error), error);
    }
}

int type_from_zarr(const zarr_type *stored, model_type **type, error_report *error)
{
    *type = type_of_zarr(stored, error);
    return *type ? 0 : -1;
}

/* Sets `fits` if the type has these array axes, and its elements are stored as those of `unhinted`.
 * Zarr types are compared as HDF5 types, which leaves out what does not change the bytes. */
static int compare_stored(const model_type *type, const model_type *unhinted, bool has_bool,
                          unsigned axis_count, const uint64_t *axes, bool *fits,
                          error_report *error)
{
    type_in_zarr mapped;
    if (type_to_zarr(type, axis_count, has_bool, &mapped, error) < 0)
        return -1;
    model_type *expected = type_of_zarr(&mapped.type, error);
    int status = expected ? 0 : -1;
    *fits = type_equal(expected, unhinted) && mapped.axis_count == axis_count &&
            (axis_count == 0 || memcmp(mapped.axes, axes, axis_count * sizeof *axes) == 0);
    type_release(expected);
    zarr_type_clear(&mapped.type);
    return status;
}

static bool holds_bool(const zarr_type *type)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (holds_bool(&type->fields[i].type))
            return true;
    return type->kind == ZARR_BOOL;
}

int type_match_zarr(const model_type *type, const zarr_type *stored, unsigned rank,
                    const uint64_t *shape, bool *fits, unsigned *axis_count, error_report *error)
{
    int status = -1;
    model_type *unhinted = type_of_zarr(stored, error);
    *fits = type_equal(type, unhinted);
    *axis_count = 0;
    if (!unhinted)
        goto done;
    for (unsigned axes = 0; !*fits && axes <= rank; axes++) {
        if (compare_stored(type, unhinted, holds_bool(stored), axes,
                           axes ? shape + rank - axes : NULL, fits, error) < 0)
            goto done;
        *axis_count = *fits ? axes : 0;
    }
    status = 0;
done:
    type_release(unhinted);
    return status;
}
