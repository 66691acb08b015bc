/* The JSON of an attribute as stored elements of a given type. */
#include "common/encoding.h"
#include "common/float_env.h"
#include "storage/model/value/value.h"

#include <math.h>
#include <string.h>

static int append_element(const model_type *type, const json *value, byte_buffer *stored,
                          error_report *error);

static int misfit(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "a JSON value does not fit its datatype and shape");
}

static int append_part(const model_type *type, const json *value, byte_buffer *stored,
                       error_report *error)
{
    size_t start;
    if (!type->variable)
        return append_element(type, value, stored, error);
    if (value_begin_part(stored, &start, error) < 0 ||
        append_element(type, value, stored, error) < 0)
        return -1;
    return value_end_part(stored, start, error);
}

static bool is_list_of(const json *value, uint64_t length)
{
    return json_kind_of(value) == JSON_ARRAY && json_count(value) == length;
}

static int append_parts(const model_type *type, unsigned rank, const uint64_t *shape,
                        const json *value, byte_buffer *stored, error_report *error)
{
    if (rank == 0)
        return append_part(type, value, stored, error);
    if (!is_list_of(value, shape[0]))
        return misfit(error);
    JSON_EACH (item, value)
        if (append_parts(type, rank - 1, shape + 1, item, stored, error) < 0)
            return -1;
    return 0;
}

static bool read_float(const model_type *type, const json *value, uint8_t *element)
{
    double number;
    if (json_is_text(value, "NaN"))
        number = NAN;
    else if (json_is_text(value, "Infinity"))
        number = INFINITY;
    else if (json_is_text(value, "-Infinity"))
        number = -INFINITY;
    else if (!json_to_double(value, &number))
        return false;
    return value_from_double(type, number, element) &&
           (isnan(number) || value_to_double(type, element) == number);
}

static bool read_integer(const model_type *type, const json *value, uint8_t *element)
{
    uint64_t bits = 0;
    int64_t number = 0;
    if (type->is_signed ? !json_to_int64(value, &number) : !json_to_uint64(value, &bits))
        return false;
    bits |= (uint64_t)number;
    value_store_reduced(type, bits, element);
    return value_load_reduced(type, element) == bits;
}

static int append_number(const model_type *type, const json *value, byte_buffer *stored,
                         error_report *error)
{
    uint8_t element[sizeof(uint64_t)];
    bool fits = type->kind == TYPE_FLOAT ? read_float(type, value, element)
                                         : read_integer(type, value, element);
    return fits ? buffer_append(stored, element, type->size, error) : misfit(error);
}

static int append_base64(const model_type *type, const json *value, byte_buffer *stored,
                         error_report *error)
{
    size_t start = stored->size;
    if (!json_text(value))
        return misfit(error);
    if (base64_decode(json_text(value), stored, error) < 0)
        return error->kind == ERROR_NO_MEMORY ? -1 : misfit(error);
    return stored->size - start == type->size ? 0 : misfit(error);
}

static int append_fixed_string(const model_type *type, const json *value, byte_buffer *stored,
                               error_report *error)
{
    if (json_kind_of(value) != JSON_STRING)
        return misfit(error);
    byte_buffer text = {0};
    size_t start = stored->size;
    int status =
        json_bytes(value, &text, error) < 0 ? -1 : utf8_unescape(buffer_view(&text), stored, error);
    buffer_free(&text);
    if (status < 0)
        return -1;
    size_t length = stored->size - start;
    if (length > type->size)
        return misfit(error);
    if (value_append_zeros(stored, type->size - length, error) < 0)
        return -1;
    if (type->padding == STRING_SPACE_PADDED)
        memset(stored->data + start + length, ' ', type->size - length);
    return 0;
}

static int append_compound(const model_type *type, const json *value, byte_buffer *stored,
                           error_report *error)
{
    if (json_kind_of(value) != JSON_OBJECT || json_count(value) != type->member_count)
        return misfit(error);
    int status = -1;
    byte_buffer key = {0};
    for (size_t i = 0; i < type->member_count; i++) {
        key.size = 0;
        if (value_append_string(type->members[i].name, &key, error) < 0 ||
            append_part(type->members[i].type, json_get(value, (const char *)key.data), stored,
                        error) < 0)
            goto done;
    }
    status = 0;
done:
    buffer_free(&key);
    return status;
}

static int append_reference(const json *value, byte_buffer *stored, error_report *error)
{
    value_reference reference;
    size_t start = stored->size;
    if (json_kind_of(value) != JSON_OBJECT)
        return json_kind_of(value) == JSON_NULL ? 0 : misfit(error);
    if (json_print(value, stored, error) < 0 ||
        value_read_reference((byte_view){stored->data + start, stored->size - start}, &reference,
                             error) < 0)
        return -1;
    value_reference_clear(&reference);
    return 0;
}

static int append_element(const model_type *type, const json *value, byte_buffer *stored,
                          error_report *error)
{
    type = type_stored(type);
    if (type->stored_as_is || type->stored_as_utf32 || type->stored_widened)
        return misfit(error);
    switch (type->kind) {
    case TYPE_COMPOUND:
        return append_compound(type, value, stored, error);
    case TYPE_ARRAY:
        return append_parts(type->base, type->rank, type->axes, value, stored, error);
    case TYPE_COMPLEX:
        if (json_kind_of(value) == JSON_OBJECT && json_count(value) == 2)
            return append_element(type->base, json_get(value, "r"), stored, error) < 0
                       ? -1
                       : append_element(type->base, json_get(value, "i"), stored, error);
        return append_parts(type->base, 1, &(uint64_t){2}, value, stored, error);
    case TYPE_SEQUENCE:
        return append_parts(type->base, 1, &(uint64_t){json_count(value)}, value, stored, error);
    case TYPE_ENUM:
        if (json_kind_of(value) == JSON_BOOLEAN && type_is_boolean(type))
            return buffer_append(stored, &(uint8_t){json_is_true(value)}, 1, error);
        return append_element(type->base, value, stored, error);
    case TYPE_FIXED_STRING:
        return append_fixed_string(type, value, stored, error);
    case TYPE_STRING:
        if (json_kind_of(value) == JSON_NULL)
            return value_append_string(NULL, stored, error);
        return json_kind_of(value) == JSON_STRING ? json_bytes(value, stored, error)
                                                  : misfit(error);
    case TYPE_OBJECT_REFERENCE:
    case TYPE_REGION_REFERENCE:
    case TYPE_REFERENCE:
        return append_reference(value, stored, error);
    default:
        return type_is_plain_number(type) || (type_is_reduced_integer(type) && !json_text(value))
                   ? append_number(type, value, stored, error)
                   : append_base64(type, value, stored, error);
    }
}

static int append_elements(const model_type *type, unsigned rank, const uint64_t *shape,
                           const json *value, value_list *list, error_report *error)
{
    if (!type->variable)
        return append_parts(type, rank, shape, value, &list->bytes, error);
    if (rank == 0 && append_element(type, value, &list->bytes, error) < 0)
        return -1;
    if (rank == 0)
        return value_list_end_element(list, error);
    if (!is_list_of(value, shape[0]))
        return misfit(error);
    JSON_EACH (item, value)
        if (append_elements(type, rank - 1, shape + 1, item, list, error) < 0)
            return -1;
    return 0;
}

int value_from_json(const model_type *type, const model_space *space, const json *value,
                    value_list *list, error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    size_t count = value_count(space);
    if (count == 0) {
        bool fits = json_kind_of(value) == (space->is_null ? JSON_NULL : JSON_ARRAY) &&
                    (space->is_null || json_count(value) == 0);
        return fits ? 0 : misfit(error);
    }
    /* We write a single element bare, but other programs may put it in a list. */
    bool is_list =
        type->kind == TYPE_ARRAY || type->kind == TYPE_SEQUENCE || type->kind == TYPE_COMPLEX;
    bool is_bare = count == 1 && (is_list || json_kind_of(value) != JSON_ARRAY);
    if (append_elements(type, is_bare ? 0 : space->rank, space->extent, value, list, error) < 0) {
        value_list_free(list);
        return -1;
    }
    list->count = count;
    value_list_finish(list);
    return 0;
}
