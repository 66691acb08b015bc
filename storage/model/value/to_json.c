/* Stored elements as the JSON of an attribute. */
#include "common/float_env.h"
#include "storage/model/value/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MANY_NUMBERS = 1024
};

typedef struct json_writer {
    bool exact;
    error_report *error;
} json_writer;

/* Where the next element comes from: `views` if there are any, else the parts in `rest`. */
typedef struct element_source {
    byte_view rest;
    const byte_view *views;
} element_source;

/* This and the other functions that give JSON give NULL with the report filled in. */
static json *element_to_json(json_writer *writer, const model_type *type, byte_view stored);

static json *checked(json_writer *writer, json *value)
{
    if (!value)
        (void)error_no_memory(writer->error);
    return value;
}

static json *discard(json *value)
{
    json_free(value);
    return NULL;
}

static json *nested_lists(json_writer *writer, const model_type *type, unsigned rank,
                          const uint64_t *shape, element_source *source)
{
    if (rank == 0) {
        byte_view part;
        if (source->views)
            part = *source->views++;
        else if (value_take_part(type, &source->rest, &part, writer->error) < 0)
            return NULL;
        return element_to_json(writer, type, part);
    }
    json *list = checked(writer, json_new_array());
    for (uint64_t i = 0; list && i < shape[0]; i++) {
        json *item = nested_lists(writer, type, rank - 1, shape + 1, source);
        if (!item || json_append(list, item, writer->error) < 0)
            return discard(list);
    }
    return list;
}

static double load_float(json_writer *writer, const model_type *type, const uint8_t *element)
{
    double number = value_to_double(type, element);
    uint8_t usual[sizeof(double)];
    if (isnan(number) && value_from_double(type, NAN, usual))
        writer->exact &= memcmp(usual, element, type->size) == 0;
    return number;
}

static json *number_to_json(json_writer *writer, const model_type *type, const uint8_t *element)
{
    uint64_t bits = value_load_bits(type, element);
    if (type->kind != TYPE_FLOAT)
        return type->is_signed ? json_new_int64((int64_t)bits) : json_new_uint64(bits);
    return json_new_double(load_float(writer, type, element));
}

static int print_number(json_writer *writer, const model_type *type, const uint8_t *element,
                        byte_buffer *text)
{
    if (type->kind == TYPE_FLOAT)
        return json_print_double(load_float(writer, type, element), text, writer->error);
    char digits[sizeof "-9223372036854775808"];
    int size = snprintf(digits, sizeof digits, type->is_signed ? "%" PRId64 : "%" PRIu64,
                        value_load_bits(type, element));
    return buffer_append(text, digits, (size_t)size, writer->error);
}

static int print_numbers(json_writer *writer, const model_type *type, unsigned rank,
                         const uint64_t *shape, const uint8_t **next, byte_buffer *text)
{
    if (rank == 0) {
        *next += type->size;
        return print_number(writer, type, *next - type->size, text);
    }
    for (uint64_t i = 0; i < shape[0]; i++)
        if (buffer_append(text, i ? "," : "[", 1, writer->error) < 0 ||
            print_numbers(writer, type, rank - 1, shape + 1, next, text) < 0)
            return -1;
    return buffer_append(text, "]", 1, writer->error);
}

/* A long list that is parsed takes a fraction of the memory of one that is built. */
static json *many_numbers(json_writer *writer, const model_type *type, const model_space *space,
                          const uint8_t *elements)
{
    json *list = NULL;
    byte_buffer text = {0};
    if (print_numbers(writer, type, space->rank, space->extent, &elements, &text) == 0)
        (void)!json_parse(buffer_view(&text), &list, writer->error);
    buffer_free(&text);
    return list;
}

static json *reduced_to_json(json_writer *writer, const model_type *type, const uint8_t *element)
{
    uint64_t bits = value_load_reduced(type, element);
    uint8_t usual[sizeof bits];
    value_store_reduced(type, bits, usual);
    writer->exact &= memcmp(usual, element, type->size) == 0;
    return type->is_signed ? json_new_int64((int64_t)bits) : json_new_uint64(bits);
}

static json *fixed_string_to_json(json_writer *writer, const model_type *type, byte_view text)
{
    uint8_t pad = type->padding == STRING_SPACE_PADDED ? ' ' : 0;
    while (text.size > 0 && text.data[text.size - 1] == pad)
        text.size--;
    size_t length = strnlen((const char *)text.data, text.size);
    if (type->padding == STRING_NULL_TERMINATED && length < text.size) {
        writer->exact = false;
        text.size = length;
    }
    return value_text_to_json(text);
}

static json *compound_to_json(json_writer *writer, const model_type *type, byte_view rest)
{
    json *object = checked(writer, json_new_object());
    byte_buffer key = {0};
    for (size_t i = 0; object && i < type->member_count; i++) {
        const type_member *member = &type->members[i];
        byte_view part;
        json *value = NULL;
        key.size = 0;
        if (value_append_string(member->name, &key, writer->error) < 0 ||
            value_take_part(member->type, &rest, &part, writer->error) < 0 ||
            !(value = element_to_json(writer, member->type, part)) ||
            json_set(object, (const char *)key.data, value, writer->error) < 0)
            object = discard(object);
    }
    buffer_free(&key);
    return object;
}

static json *parts_to_json(json_writer *writer, const model_type *type, byte_view stored)
{
    byte_buffer zeros = {0};
    if (value_expand(type, &stored, &zeros, writer->error) < 0)
        return NULL;
    json *value = type->kind == TYPE_COMPOUND
                      ? compound_to_json(writer, type, stored)
                      : nested_lists(writer, type->base, type->rank, type->axes,
                                     &(element_source){.rest = stored});
    buffer_free(&zeros);
    return value;
}

static json *list_to_json(json_writer *writer, const model_type *base, byte_view stored)
{
    size_t count;
    if (value_count_parts(base, stored, &count, writer->error) < 0)
        return NULL;
    return nested_lists(writer, base, 1, &(uint64_t){count}, &(element_source){.rest = stored});
}

static json *element_to_json(json_writer *writer, const model_type *type, byte_view stored)
{
    json *value = NULL;
    type = type_stored(type);
    switch (type->kind) {
    case TYPE_COMPOUND:
    case TYPE_ARRAY:
        return parts_to_json(writer, type, stored);
    case TYPE_COMPLEX:
    case TYPE_SEQUENCE:
        return list_to_json(writer, type->base, stored);
    case TYPE_ENUM:
        if (type_is_boolean(type) && *stored.data <= 1)
            return checked(writer, json_new_boolean(*stored.data));
        return element_to_json(writer, type->base, stored);
    case TYPE_FIXED_STRING:
        return checked(writer, fixed_string_to_json(writer, type, stored));
    case TYPE_STRING:
        value = value_is_null_string(stored) ? json_new_null() : json_new_bytes(stored);
        return checked(writer, value);
    case TYPE_OBJECT_REFERENCE:
    case TYPE_REGION_REFERENCE:
    case TYPE_REFERENCE:
        if (stored.size == 0)
            return checked(writer, json_new_null());
        return json_parse(stored, &value, writer->error) < 0 ? NULL : value;
    default:
        if (type_is_reduced_integer(type))
            return checked(writer, reduced_to_json(writer, type, stored.data));
        return checked(writer, type_is_plain_number(type)
                                   ? number_to_json(writer, type, stored.data)
                                   : json_new_base64(stored));
    }
}

size_t value_count(const model_space *space)
{
    size_t count = space->is_null ? 0 : 1;
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (__builtin_mul_overflow(count, space->extent[axis], &count))
            count = SIZE_MAX;
    return count;
}

int value_measure_numbers(const model_type *type, const void *elements, size_t count,
                          uint64_t *size, bool *exact, error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    json_writer writer = {.exact = true, .error = error};
    byte_buffer text = {0};
    const uint8_t *next = elements;
    int status = print_numbers(&writer, type, 1, &(uint64_t){count}, &next, &text);
    *size += text.size;
    *exact = writer.exact;
    buffer_free(&text);
    return status;
}

int value_to_json(const model_type *type, const model_space *space, const void *elements,
                  json **value, bool *exact, error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    json_writer writer = {.exact = true, .error = error};
    size_t count = value_count(space);
    element_source source = {.rest = {elements, count * type_stored_size(type)},
                             .views = type->variable ? elements : NULL};
    if (count == 0)
        *value = checked(&writer, space->is_null ? json_new_null() : json_new_array());
    else if (count >= MANY_NUMBERS && type_is_plain_number(type))
        *value = many_numbers(&writer, type, space, elements);
    else
        *value = nested_lists(&writer, type, count == 1 ? 0 : space->rank, space->extent, &source);
    if (exact)
        *exact = writer.exact;
    return *value ? 0 : -1;
}
