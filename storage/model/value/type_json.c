/* The exact description of a type. It lies among the values because an enum's holds some. */
#include "storage/model/value/value.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORT_NAME_SIZE = 48
};

static const model_space SCALAR;
static const char *const CLASS_NAMES[] = {
    [TYPE_INTEGER] = "integer",
    [TYPE_BITFIELD] = "bitfield",
    [TYPE_TIME] = "time",
    [TYPE_FLOAT] = "float",
    [TYPE_COMPLEX] = "complex",
    [TYPE_FIXED_STRING] = "fixed_string",
    [TYPE_STRING] = "string",
    [TYPE_OPAQUE] = "opaque",
    [TYPE_ENUM] = "enum",
    [TYPE_COMPOUND] = "compound",
    [TYPE_ARRAY] = "array",
    [TYPE_SEQUENCE] = "sequence",
    [TYPE_REFERENCE] = "reference",
    [TYPE_OBJECT_REFERENCE] = "object_reference",
    [TYPE_REGION_REFERENCE] = "region_reference",
};
static const char *const ORDER_NAMES[] = {"little", "big", "vax"};
static const char *const PADDING_SUFFIXES[] = {"", " nullpad", " spacepad"};
/* In the order of type_bits. */
static const char *const BIT_NAMES[] = {
    "precision",     "offset",        "low_pad",       "high_pad",
    "sign_at",       "exponent_at",   "exponent_size", "mantissa_at",
    "mantissa_size", "exponent_bias", "normalization", "inner_pad",
};
_Static_assert(sizeof(type_bits) == COUNT_OF(BIT_NAMES) * sizeof(uint64_t), "a name for each");

static bool is_usual_boolean(const model_type *type)
{
    return type_is_boolean(type) && type->base->is_signed && type->base->order == ENDIAN_LITTLE &&
           *type->members[0].value == 0;
}

/* False for a type that has no short name. */
static bool short_name(const model_type *type, char *name)
{
    int length = 0;
    if (type_is_plain_number(type)) {
        int letter = type->kind == TYPE_FLOAT      ? 'f'
                     : type->kind == TYPE_BITFIELD ? 'x'
                     : type->is_signed             ? 'i'
                                                   : 'u';
        /* Its size has one digit. With snprintf, this was a tenth of loading a dataset. */
        name[length++] = type->order == ENDIAN_BIG ? '>' : '<';
        name[length++] = (char)letter;
        name[length++] = (char)('0' + type->size);
        name[length] = '\0';
    } else if (type->kind == TYPE_STRING || type->kind == TYPE_FIXED_STRING) {
        const char *encoding = type->order == ENDIAN_BIG ? " utf32be" : " utf32le";
        if (!type->stored_as_utf32)
            encoding = type->utf8 ? " utf8" : "";
        /* A precision of zero prints nothing for the size 0. */
        length = snprintf(name, SHORT_NAME_SIZE, "S%.0zu%s%s", type_stored_size(type), encoding,
                          PADDING_SUFFIXES[type->padding]);
    } else if (type_class_is_reference(type->kind)) {
        length = snprintf(name, SHORT_NAME_SIZE, "%s", CLASS_NAMES[type->kind]);
    } else if (is_usual_boolean(type)) {
        length = snprintf(name, SHORT_NAME_SIZE, "bool");
    }
    return length > 0;
}

/* This and its helpers give NULL when out of memory. */
static json *describe(const model_type *type);

static json *with_bits(json *description, const model_type *type)
{
    type_bits usual_bits = type_usual_bits(type->kind, type->size);
    uint64_t actual[COUNT_OF(BIT_NAMES)], usual[COUNT_OF(BIT_NAMES)];
    memcpy(actual, &type->bits, sizeof actual);
    memcpy(usual, &usual_bits, sizeof usual);
    for (size_t i = 0; i < COUNT_OF(BIT_NAMES); i++)
        if (actual[i] != usual[i])
            description = json_with(description, BIT_NAMES[i], json_new_uint64(actual[i]));
    if (type->is_signed)
        description = json_with(description, "signed", json_new_boolean(true));
    return json_with(description, "order", json_new_text(ORDER_NAMES[type->order]));
}

static json *describe_member(const model_type *type, const type_member *member)
{
    json *value = NULL;
    bool exact = true;
    if (type->kind != TYPE_ENUM)
        value = json_new_uint64(member->offset);
    else if (value_to_json(type->base, &SCALAR, member->value, &value, &exact, ERROR_IGNORED) < 0)
        return NULL;
    /* HDF5 tells members apart by their unused bits too. */
    if (!exact) {
        json_free(value);
        value = json_new_base64((byte_view){member->value, type->size});
    }
    json *entry = json_with_item(json_new_array(), value_name_to_json(member->name));
    entry = json_with_item(entry, value);
    return type->kind == TYPE_ENUM ? entry : json_with_item(entry, describe(member->type));
}

static json *describe(const model_type *type)
{
    char name[SHORT_NAME_SIZE];
    if (short_name(type, name))
        return json_new_text(name);
    json *object = json_with(json_new_object(), "class", json_new_text(CLASS_NAMES[type->kind]));
    object = type->base ? json_with(object, "base", describe(type->base))
                        : json_with(object, "size", json_new_uint64(type->size));
    if (type->kind <= TYPE_FLOAT)
        object = with_bits(object, type);
    if (type->tag)
        object = json_with(object, "tag", value_name_to_json(type->tag));
    if (type->stored_as_is)
        object = json_with(object, "as_is", json_new_boolean(true));
    if (type->stored_widened)
        object = json_with(object, "widened", json_new_boolean(true));
    if (type->kind == TYPE_ARRAY)
        object = json_with(object, "shape", json_new_uint64_array(type->axes, type->rank));
    if (type->member_count == 0)
        return object;
    json *members = json_new_array();
    for (size_t i = 0; i < type->member_count; i++)
        members = json_with_item(members, describe_member(type, &type->members[i]));
    return json_with(object, "members", members);
}

int type_to_json(const model_type *type, json **description, error_report *error)
{
    *description = describe(type);
    return *description ? 0 : error_no_memory(error);
}

static int malformed(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "a datatype's description is malformed");
}

/* Reads loosely: the caller checks that the resulting type has this very name. */
static model_type *guess_from_name(const char *name, error_report *error)
{
    if (strcmp(name, "bool") == 0)
        return type_new_boolean(error);
    for (type_class kind = TYPE_OBJECT_REFERENCE; kind <= TYPE_REFERENCE; kind++)
        if (strcmp(name, CLASS_NAMES[kind]) == 0)
            return type_new_reference(kind, error);

    size_t size = strtoul(name + strcspn(name, "0123456789 "), NULL, 10);
    type_class kind = size ? TYPE_FIXED_STRING : TYPE_STRING;
    if (*name != 'S')
        kind = strchr(name, 'f') ? TYPE_FLOAT : strchr(name, 'x') ? TYPE_BITFIELD : TYPE_INTEGER;
    model_type *type = type_new(kind, size ? size : sizeof(char *), error);
    if (!type)
        return NULL;
    type->is_signed = kind == TYPE_INTEGER && strchr(name, 'i');
    type->order = *name == '>' || strstr(name, "utf32be") ? ENDIAN_BIG : ENDIAN_LITTLE;
    type->utf8 = strstr(name, " utf") != NULL;
    type->stored_as_utf32 = strstr(name, " utf32") != NULL;
    type->padding = strstr(name, "nullpad")    ? STRING_NULL_PADDED
                    : strstr(name, "spacepad") ? STRING_SPACE_PADDED
                                               : STRING_NULL_TERMINATED;
    return type_seal(type, error);
}

static model_type *parse_short_name(const char *name, error_report *error)
{
    char expected[SHORT_NAME_SIZE];
    model_type *type = guess_from_name(name, error);
    if (!type || (short_name(type, expected) && strcmp(name, expected) == 0))
        return type;
    type_release(type);
    (void)malformed(error);
    return NULL;
}

/* Gives `count` for a value that is none of the names. */
static size_t name_index(const json *value, const char *const *names, size_t count)
{
    size_t index = 0;
    while (index < count && !json_is_text(value, names[index]))
        index++;
    return index;
}

static int parse_bits(const json *description, model_type *type, error_report *error)
{
    uint64_t bits[COUNT_OF(BIT_NAMES)];
    memcpy(bits, &type->bits, sizeof bits);
    for (size_t i = 0; i < COUNT_OF(BIT_NAMES); i++) {
        const json *value = json_get(description, BIT_NAMES[i]);
        if (value && (!json_to_uint64(value, &bits[i]) || bits[i] > UINT32_MAX))
            return malformed(error);
    }
    memcpy(&type->bits, bits, sizeof bits);
    size_t order = name_index(json_get(description, "order"), ORDER_NAMES, COUNT_OF(ORDER_NAMES));
    if (order == COUNT_OF(ORDER_NAMES))
        return malformed(error);
    type->order = (type_order)order;
    type->is_signed = type->kind == TYPE_INTEGER && json_is_true(json_get(description, "signed"));
    type->stored_widened =
        type_is_reduced_integer(type) && json_is_true(json_get(description, "widened"));
    return 0;
}

static model_type *parse(const json *description, error_report *error);

static int parse_member(const json *entry, model_type *type, error_report *error)
{
    const json *second = json_next(json_first(entry));
    value_list value = {0};
    uint64_t offset = 0;
    char *name = value_name_from_json(json_first(entry), error);
    int status = -1;
    if (!name)
        goto done;
    if (type->kind == TYPE_ENUM) {
        /* The values of members are kept as the program sees them. */
        model_type base = *type->base;
        base.stored_widened = false;
        if (value_from_json(&base, &SCALAR, second, &value, error) < 0)
            goto done;
        status = type_add_name(type, name, value.bytes.data, error);
    } else if (json_to_uint64(second, &offset)) {
        status = type_add_member(type, name, offset, parse(json_next(second), error), error);
    } else {
        status = malformed(error);
    }
done:
    value_list_free(&value);
    free(name);
    return status;
}

static int parse_parts(const json *description, model_type *type, error_report *error)
{
    const json *tag = json_get(description, "tag");
    if (type->kind <= TYPE_FLOAT)
        return parse_bits(description, type, error);
    if (type->kind == TYPE_OPAQUE && tag) {
        type->tag = value_name_from_json(tag, error);
        return type->tag ? 0 : -1;
    }
    if (type->kind != TYPE_COMPOUND && (type->kind != TYPE_ENUM || type->base->variable))
        return 0;
    type->stored_as_is = json_is_true(json_get(description, "as_is"));
    JSON_EACH (entry, json_get(description, "members"))
        if (parse_member(entry, type, error) < 0)
            return -1;
    return 0;
}

/* A malformed shape gives a size of zero, which type_seal refuses. */
static model_type *parse_array(const json *shape, model_type *base, error_report *error)
{
    uint64_t axes[MAX_RANK] = {0};
    unsigned rank = 0;
    JSON_EACH (axis, json_count(shape) <= MAX_RANK ? shape : NULL)
        if (!json_to_uint64(axis, &axes[rank++]))
            axes[0] = 0;
    return type_new_array(base, rank, axes, error);
}

static model_type *parse(const json *description, error_report *error)
{
    if (json_text(description))
        return parse_short_name(json_text(description), error);
    size_t kind = name_index(json_get(description, "class"), CLASS_NAMES, COUNT_OF(CLASS_NAMES));
    if (kind == COUNT_OF(CLASS_NAMES)) {
        (void)malformed(error);
        return NULL;
    }
    const json *base_description = json_get(description, "base");
    if (kind == TYPE_ARRAY)
        return parse_array(json_get(description, "shape"), parse(base_description, error), error);
    if (kind == TYPE_SEQUENCE)
        return type_new_sequence(parse(base_description, error), error);

    uint64_t size = 0;
    model_type *type;
    if (kind == TYPE_ENUM || kind == TYPE_COMPLEX) {
        model_type *base = parse(base_description, error);
        size = base ? base->size * (kind == TYPE_COMPLEX ? 2 : 1) : 0;
        type = type_new_over((type_class)kind, size, base, error);
    } else {
        bool has_size = json_to_uint64(json_get(description, "size"), &size);
        type = type_new((type_class)kind, has_size ? size : 0, error);
    }
    if (!type || parse_parts(description, type, error) < 0) {
        type_release(type);
        return NULL;
    }
    return type_seal(type, error);
}

int type_from_json(const json *description, model_type **type, error_report *error)
{
    *type = parse(description, error);
    if (!*type && error->kind != ERROR_NO_MEMORY)
        error->kind = ERROR_CORRUPT;
    return *type ? 0 : -1;
}

static bool has_reduced_integer(const model_type *type)
{
    for (size_t i = 0; type->kind == TYPE_COMPOUND && i < type->member_count; i++)
        if (has_reduced_integer(type->members[i].type))
            return true;
    return type->base ? has_reduced_integer(type->base) : type_is_reduced_integer(type);
}

/* Parsing ignores the mark on any but a reduced integer. */
static int mark_widened(json *description, error_report *error)
{
    JSON_EACH (part, description)
        if (mark_widened(part, error) < 0)
            return -1;
    return json_get(description, "precision")
               ? json_set(description, "widened", json_new_boolean(true), error)
               : 0;
}

int type_widen(model_type **type, error_report *error)
{
    if ((*type)->variable || !has_reduced_integer(*type))
        return 0;
    json *description = NULL;
    model_type *widened = NULL;
    if (type_to_json(*type, &description, error) == 0 && mark_widened(description, error) == 0)
        widened = parse(description, error);
    json_free(description);
    if (!widened)
        return -1;
    type_release(*type);
    *type = widened;
    return 0;
}
