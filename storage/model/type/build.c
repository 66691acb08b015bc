/* Making and checking types. */
#include "common/map.h"
#include "storage/model/type/packing.h"

#include <stdlib.h>
#include <string.h>

/* What programs hold for each variable class: hvl_t, hobj_ref_t, hdset_reg_ref_t and H5R_ref_t. */
enum {
    SEQUENCE_SIZE = sizeof(size_t) + sizeof(void *),
    OBJECT_REFERENCE_SIZE = 8,
    REGION_REFERENCE_SIZE = 12,
    REFERENCE_SIZE = 64
};

size_t type_reference_size(type_class kind)
{
    if (kind == TYPE_REFERENCE)
        return REFERENCE_SIZE;
    return kind == TYPE_REGION_REFERENCE ? REGION_REFERENCE_SIZE : OBJECT_REFERENCE_SIZE;
}

model_type *type_new(type_class kind, size_t size, error_report *error)
{
    model_type *type = malloc(sizeof *type);
    if (!type) {
        (void)error_no_memory(error);
        return NULL;
    }
    *type =
        (model_type){.kind = kind, .size = size, .bits = type_usual_bits(kind, size), .users = 1};
    return type;
}

static type_member *add_entry(model_type *type, const char *name, error_report *error)
{
    if (array_reserve(&type->members, &type->member_capacity, type->member_count + 1,
                      sizeof *type->members, error) < 0)
        return NULL;
    type_member *member = &type->members[type->member_count];
    *member = (type_member){.name = text_format(error, "%s", name)};
    if (!member->name)
        return NULL;
    type->member_count++;
    return member;
}

int type_add_member(model_type *compound, const char *name, size_t offset, model_type *member,
                    error_report *error)
{
    type_member *entry = member ? add_entry(compound, name, error) : NULL;
    if (!entry) {
        type_release(member);
        return -1;
    }
    entry->offset = offset;
    entry->type = member;
    return 0;
}

int type_add_name(model_type *enumeration, const char *name, const void *value, error_report *error)
{
    type_member *entry = add_entry(enumeration, name, error);
    if (!entry)
        return -1;
    entry->value = malloc(enumeration->base->size);
    if (!entry->value)
        return error_no_memory(error);
    memcpy(entry->value, value, enumeration->base->size);
    return 0;
}

static bool array_is_sound(const model_type *type)
{
    uint64_t size = type->base->size;
    for (unsigned axis = 0; axis < type->rank; axis++)
        if (__builtin_mul_overflow(size, type->axes[axis], &size))
            return false;
    return type->rank > 0 && size == type->size;
}

static bool compound_is_sound(const model_type *type)
{
    uint64_t used = 0;
    for (size_t i = 0; i < type->member_count; i++) {
        const type_member *member = &type->members[i];
        if (member->offset > type->size || member->type->size > type->size - member->offset)
            return false;
        used += member->type->size;
    }
    return used <= type->size;
}

static bool is_sound(const model_type *type)
{
    const model_type *base = type->base;
    switch (type->kind) {
    case TYPE_COMPLEX:
        return base && base->kind == TYPE_FLOAT && type->size == 2 * base->size;
    case TYPE_ENUM:
        return base && base->kind == TYPE_INTEGER && type->size == base->size;
    case TYPE_COMPOUND:
        return !base && compound_is_sound(type);
    case TYPE_ARRAY:
        return base && array_is_sound(type);
    case TYPE_SEQUENCE:
        return base && type->size == SEQUENCE_SIZE;
    case TYPE_STRING:
        return !base && type->size == sizeof(char *);
    case TYPE_OBJECT_REFERENCE:
    case TYPE_REGION_REFERENCE:
    case TYPE_REFERENCE:
        return !base && type->size == type_reference_size(type->kind);
    case TYPE_FIXED_STRING:
        return !base && (!type->stored_as_utf32 || type->size % 4 == 0);
    default:
        return !base && type->bits.precision <= 8 * type->size &&
               type->bits.offset <= 8 * type->size - type->bits.precision;
    }
}

static int check_names(const model_type *type, error_report *error)
{
    int status = -1;
    hash_map seen = {0};
    for (size_t i = 0; i < type->member_count; i++) {
        char *name = type->members[i].name;
        if (!*name || map_get(&seen, name, strlen(name))) {
            error_format(error, ERROR_INVALID,
                         "a datatype's member name \"%s\" is empty or repeated", name);
            goto done;
        }
        if (map_put(&seen, name, strlen(name), name, error) < 0)
            goto done;
    }
    status = 0;
done:
    map_free(&seen);
    return status;
}

static void inherit(model_type *type, const model_type *part)
{
    if (!part)
        return;
    type->variable |= part->variable;
    type->has_references |= part->has_references;
    type->is_recoded |= part->is_recoded;
    if (part->depth >= type->depth)
        type->depth = part->depth + 1;
}

static int complete(model_type *type, error_report *error)
{
    if (type->size > UINT32_MAX)
        return error_set(error, ERROR_UNSUPPORTED, "a datatype of 4 GiB or more is too large");
    if (type->kind == TYPE_COMPOUND && type->member_count == 0)
        return error_set(error, ERROR_INVALID, "a compound datatype has no members");
    if (type->size == 0 || !is_sound(type))
        return error_set(error, ERROR_INVALID, "a datatype's parts do not fit its size of %zu",
                         type->size);
    if (type->member_count > 0 && check_names(type, error) < 0)
        return -1;

    type->has_references = type_class_is_reference(type->kind);
    type->variable =
        type->has_references || type->kind == TYPE_STRING || type->kind == TYPE_SEQUENCE;
    type->is_recoded = type->stored_as_utf32 || type->stored_widened;
    inherit(type, type->base);
    for (size_t i = 0; i < type->member_count; i++)
        inherit(type, type->members[i].type);
    if (type->depth > MAX_TYPE_DEPTH)
        return error_set(error, ERROR_UNSUPPORTED, "a datatype nests more than %d deep",
                         MAX_TYPE_DEPTH);
    if (type->variable && type->is_recoded)
        return error_set(error, ERROR_UNSUPPORTED, "a variable datatype cannot hold recoded parts");
    return type_pack(type, error);
}

model_type *type_seal(model_type *type, error_report *error)
{
    if (type && complete(type, error) < 0) {
        type_release(type);
        return NULL;
    }
    return type;
}

model_type *type_new_integer(size_t size, bool is_signed, type_order order, error_report *error)
{
    model_type *type = type_new(TYPE_INTEGER, size, error);
    if (type) {
        type->is_signed = is_signed;
        type->order = order;
    }
    return type_seal(type, error);
}

model_type *type_new_float(size_t size, type_order order, error_report *error)
{
    model_type *type = type_new(TYPE_FLOAT, size, error);
    if (type)
        type->order = order;
    return type_seal(type, error);
}

model_type *type_new_over(type_class kind, size_t size, model_type *base, error_report *error)
{
    model_type *type = base ? type_new(kind, size, error) : NULL;
    if (type)
        type->base = base;
    else
        type_release(base);
    return type;
}

model_type *type_new_boolean(error_report *error)
{
    const uint8_t no = 0, yes = 1;
    model_type *type =
        type_new_over(TYPE_ENUM, 1, type_new_integer(1, true, ENDIAN_LITTLE, error), error);
    if (!type || type_add_name(type, "FALSE", &no, error) < 0 ||
        type_add_name(type, "TRUE", &yes, error) < 0) {
        type_release(type);
        return NULL;
    }
    return type_seal(type, error);
}

model_type *type_new_string(size_t size, string_padding padding, bool utf8, error_report *error)
{
    model_type *type = size ? type_new(TYPE_FIXED_STRING, size, error)
                            : type_new(TYPE_STRING, sizeof(char *), error);
    if (type) {
        type->padding = padding;
        type->utf8 = utf8;
    }
    return type_seal(type, error);
}

model_type *type_new_reference(type_class kind, error_report *error)
{
    return type_seal(type_new(kind, type_reference_size(kind), error), error);
}

model_type *type_new_sequence(model_type *base, error_report *error)
{
    return type_seal(type_new_over(TYPE_SEQUENCE, SEQUENCE_SIZE, base, error), error);
}

model_type *type_new_array(model_type *base, unsigned rank, const uint64_t *axes,
                           error_report *error)
{
    model_type *type = type_new_over(TYPE_ARRAY, base ? base->size : 0, base, error);
    if (!type)
        return NULL;
    type->axes = calloc(rank + 1, sizeof *axes);
    if (!type->axes) {
        (void)error_no_memory(error);
        type_release(type);
        return NULL;
    }
    for (type->rank = 0; type->rank < rank; type->rank++) {
        type->axes[type->rank] = axes[type->rank];
        if (__builtin_mul_overflow(type->size, axes[type->rank], &type->size))
            type->size = SIZE_MAX;
    }
    return type_seal(type, error);
}
