#include "storage/model/type/packing.h"

enum {
    HAS_LITTLE = 1 << ENDIAN_LITTLE,
    HAS_BIG = 1 << ENDIAN_BIG
};

/* Arrays and odd numbers are raw bytes to Zarr, so their order does not count. */
static unsigned orders_in(const model_type *type)
{
    unsigned orders = 0;
    if (type->kind == TYPE_COMPOUND)
        for (size_t i = 0; i < type->member_count; i++)
            orders |= orders_in(type->members[i].type);
    else if (type->kind == TYPE_ENUM || type_complex_part(type))
        orders = orders_in(type->base);
    else if (type->stored_as_utf32 ||
             (type->size > 1 && (type_is_plain_number(type) || type->stored_widened)))
        orders = 1U << type->order;
    return orders;
}

type_order type_packed_order(const model_type *type)
{
    return orders_in(type) == HAS_BIG ? ENDIAN_BIG : ENDIAN_LITTLE;
}

static bool has_gaps(const model_type *type)
{
    if (type->kind != TYPE_COMPOUND)
        return type->packed != NULL;
    size_t offset = 0;
    for (size_t i = 0; i < type->member_count; i++) {
        if (type->members[i].offset != offset || has_gaps(type->members[i].type))
            return true;
        offset += type->members[i].type->size;
    }
    return offset != type->size;
}

static model_type *packed_copy(model_type *type, type_order order, error_report *error);

static model_type *packed_compound(const model_type *type, type_order order, error_report *error)
{
    model_type *copy = type_new(TYPE_COMPOUND, 0, error);
    for (size_t i = 0; copy && i < type->member_count; i++) {
        model_type *member = packed_copy(type->members[i].type, order, error);
        if (type_add_member(copy, type->members[i].name, copy->size, member, error) < 0) {
            type_release(copy);
            return NULL;
        }
        copy->size += copy->members[i].type->size;
    }
    return type_seal(copy, error);
}

/* An enum or a complex number, in the other byte order. */
static model_type *swapped_derived(const model_type *type, type_order order, error_report *error)
{
    model_type *copy =
        type_new_over(type->kind, type->size, packed_copy(type->base, order, error), error);
    for (size_t i = 0; copy && i < type->member_count; i++) {
        uint8_t value[sizeof(uint64_t)];
        for (size_t byte = 0; byte < type->size; byte++)
            value[byte] = type->members[i].value[type->size - 1 - byte];
        if (type_add_name(copy, type->members[i].name, value, error) < 0) {
            type_release(copy);
            return NULL;
        }
    }
    return type_seal(copy, error);
}

static model_type *packed_copy(model_type *type, type_order order, error_report *error)
{
    if (type->kind == TYPE_COMPOUND)
        return packed_compound(type, order, error);
    if ((orders_in(type) & ~(1U << order)) == 0)
        return type_retain(type->packed ? type->packed : type);
    if (type->base)
        return swapped_derived(type, order, error);
    model_type *copy = type_new(type->kind, type->size, error);
    if (copy) {
        *copy = *type;
        copy->users = 1;
        copy->order = order;
    }
    return copy;
}

int type_pack(model_type *type, error_report *error)
{
    bool is_packed = true;
    if (type->kind == TYPE_ARRAY)
        is_packed = !type->base->packed;
    else if (type->kind == TYPE_COMPOUND && !type->variable)
        is_packed = !has_gaps(type) && orders_in(type) != (HAS_LITTLE | HAS_BIG);
    if (is_packed || type->kind != TYPE_COMPOUND)
        type->stored_as_is = false;
    if (is_packed || type->stored_as_is)
        return 0;

    if (type->kind == TYPE_ARRAY)
        type->packed =
            type_new_array(type_retain(type->base->packed), type->rank, type->axes, error);
    else
        type->packed = packed_compound(type, type_packed_order(type), error);
    return type->packed ? 0 : -1;
}
