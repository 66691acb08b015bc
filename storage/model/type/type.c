/* What can be asked of a type. */
#include "storage/model/type/type.h"

#include <stdlib.h>
#include <string.h>

model_type *type_retain(model_type *type)
{
    type->users++;
    return type;
}

void type_release(model_type *type)
{
    if (!type || --type->users > 0)
        return;
    for (size_t i = 0; i < type->member_count; i++) {
        free(type->members[i].name);
        free(type->members[i].value);
        type_release(type->members[i].type);
    }
    type_release(type->base);
    type_release(type->packed);
    free(type->members);
    free(type->axes);
    free(type->tag);
    free(type);
}

static bool members_equal(const model_type *a, const model_type *b)
{
    if (a->member_count != b->member_count)
        return false;
    for (size_t i = 0; i < a->member_count; i++) {
        const type_member *left = &a->members[i], *right = &b->members[i];
        if (strcmp(left->name, right->name) != 0 || left->offset != right->offset ||
            !type_equal(left->type, right->type) ||
            (left->value && memcmp(left->value, right->value, a->size) != 0))
            return false;
    }
    return true;
}

bool type_equal(const model_type *a, const model_type *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->kind != b->kind || a->size != b->size || a->order != b->order)
        return false;
    return a->is_signed == b->is_signed && memcmp(&a->bits, &b->bits, sizeof a->bits) == 0 &&
           a->padding == b->padding && a->utf8 == b->utf8 &&
           a->stored_as_utf32 == b->stored_as_utf32 && a->stored_as_is == b->stored_as_is &&
           a->stored_widened == b->stored_widened &&
           strcmp(a->tag ? a->tag : "", b->tag ? b->tag : "") == 0 && a->rank == b->rank &&
           (a->rank == 0 || memcmp(a->axes, b->axes, a->rank * sizeof *a->axes) == 0) &&
           type_equal(a->base, b->base) && members_equal(a, b);
}

bool type_is_variable(const model_type *type)
{
    return type->variable;
}

bool type_has_references(const model_type *type)
{
    return type->has_references;
}

const model_type *type_stored(const model_type *type)
{
    return type->packed ? type->packed : type;
}

size_t type_stored_size(const model_type *type)
{
    return type->variable ? 0 : type_stored(type)->size;
}

type_bits type_usual_bits(type_class kind, size_t size)
{
    enum {
        IMPLIED_LEADING_ONE = 0
    };
    type_bits bits = {0};
    if (kind <= TYPE_FLOAT)
        bits.precision = 8 * size;
    if (kind != TYPE_FLOAT || (size != 2 && size != 4 && size != 8))
        return bits;
    bits.exponent_size = size == 2 ? 5 : size == 4 ? 8 : 11;
    bits.sign_at = bits.precision - 1;
    bits.exponent_at = bits.mantissa_size = bits.sign_at - bits.exponent_size;
    bits.exponent_bias = (UINT64_C(1) << (bits.exponent_size - 1)) - 1;
    bits.normalization = IMPLIED_LEADING_ONE;
    return bits;
}

bool type_is_plain_number(const model_type *type)
{
    bool is_integer = type->kind == TYPE_INTEGER || type->kind == TYPE_BITFIELD;
    bool has_usual_size =
        type->size == 2 || type->size == 4 || type->size == 8 || (is_integer && type->size == 1);
    if ((!is_integer && type->kind != TYPE_FLOAT) || !has_usual_size || type->order == ENDIAN_VAX)
        return false;
    type_bits usual = type_usual_bits(type->kind, type->size);
    return memcmp(&usual, &type->bits, sizeof usual) == 0;
}

bool type_is_reduced_integer(const model_type *type)
{
    size_t size = type->size;
    return (type->kind == TYPE_INTEGER || type->kind == TYPE_BITFIELD) &&
           (size == 1 || size == 2 || size == 4 || size == 8) && type->order != ENDIAN_VAX &&
           type->bits.precision > 0 && type->bits.precision < 8 * size;
}

bool type_is_boolean(const model_type *type)
{
    if (type->kind != TYPE_ENUM || type->size != 1 || type->member_count != 2 ||
        !type_is_plain_number(type->base))
        return false;
    const type_member *no = type_find_member(type, "FALSE"), *yes = type_find_member(type, "TRUE");
    return no && yes && *no->value == 0 && *yes->value == 1;
}

const model_type *type_complex_part(const model_type *type)
{
    const model_type *part = type->kind == TYPE_COMPLEX ? type->base : NULL;
    if (type->kind == TYPE_COMPOUND && type->member_count == 2) {
        const type_member *real = &type->members[0], *imaginary = &type->members[1];
        if (strcmp(real->name, "r") == 0 && strcmp(imaginary->name, "i") == 0 &&
            real->offset == 0 && type_equal(real->type, imaginary->type))
            part = real->type;
    }
    bool fits = part && part->kind == TYPE_FLOAT && type_is_plain_number(part) && part->size > 2 &&
                type->size == 2 * part->size;
    return fits ? part : NULL;
}

size_t type_array_length(const model_type *type)
{
    return type->size / type->base->size;
}

const type_member *type_find_member(const model_type *type, const char *name)
{
    for (size_t i = 0; i < type->member_count; i++)
        if (strcmp(type->members[i].name, name) == 0)
            return &type->members[i];
    return NULL;
}
