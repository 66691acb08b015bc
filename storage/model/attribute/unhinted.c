/* The types of other programs' attributes: from CF's rules, from NCZarr, or else from the JSON. */
#include "common/encoding.h"
#include "common/float_env.h"
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/convention.h"

#include <string.h>

static model_space space_of_length(uint64_t length)
{
    return (model_space){.rank = 1, .extent = {length}, .maximum = {length}};
}

/* Owns `type`, and takes NULL as a failure already reported. Leaves the attribute with no type
 * when the value does not fit. */
static int try_type(model_attribute *attribute, model_type *type, model_space space,
                    const json *value, error_report *error)
{
    attribute->type = type;
    attribute->space = space;
    if (type && value_from_json(type, &space, value, &attribute->values, error) == 0)
        return 0;
    attribute_clear_value(attribute);
    return error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

int attribute_set_text(model_attribute *attribute, byte_view text, bool is_char,
                       error_report *error)
{
    value_list values = {0};
    model_type *type = NULL;
    if (is_char) {
        bool is_ascii = true;
        for (size_t i = 0; i < text.size; i++)
            is_ascii &= text.data[i] < 0x80;
        /* No type has the size 0, so netCDF's own tools store "" as one NUL. */
        if (utf8_unescape(text.size ? text : (byte_view){(const uint8_t *)"", 1}, &values.bytes,
                          error) == 0)
            type = type_new_string(values.bytes.size, STRING_NULL_TERMINATED, !is_ascii, error);
        values.count = 1;
    } else if (buffer_append(&values.bytes, text.data, text.size, error) == 0 &&
               value_list_end_element(&values, error) == 0) {
        value_list_finish(&values);
        type = type_new_string(0, STRING_NULL_TERMINATED, true, error);
    }
    if (!type) {
        value_list_free(&values);
        return -1;
    }
    attribute_clear_value(attribute);
    attribute->type = type;
    attribute->values = values;
    return 0;
}

/* 1e20 must round to a float32 as the array's elements did, or it would mask none of them. NULL
 * when out of memory. */
static json *number_in_type(const model_type *type, const json *value)
{
    uint8_t element[sizeof(double)];
    double number;
    if (type->kind == TYPE_FLOAT && type_is_plain_number(type) && json_to_double(value, &number) &&
        value_from_double(type, number, element))
        return json_new_double(value_to_double(type, element));
    return json_copy(value);
}

static json *numbers_in_type(const model_type *type, const json *value)
{
    USE_DEFAULT_FLOAT_ENV;
    if (json_kind_of(value) != JSON_ARRAY)
        return number_in_type(type, value);
    json *list = json_new_array();
    JSON_EACH (item, value)
        list = json_with_item(list, number_in_type(type, item));
    return list;
}

/* How xarray spells the _FillValue of bytes in Zarr 3. NULL when out of memory. */
static json *text_of_base64(const json *value)
{
    byte_buffer bytes = {0};
    bool is_base64 =
        json_text(value) && base64_decode(json_text(value), &bytes, ERROR_IGNORED) == 0;
    json *text = is_base64 ? value_text_to_json(buffer_view(&bytes)) : json_copy(value);
    buffer_free(&bytes);
    return text;
}

/* netCDF takes a fixed string for characters in a variable only if its size is 1, and in an
 * attribute only if that is a scalar. Any other is a string. */
static int try_variable_type(model_attribute *attribute, const json *value, error_report *error)
{
    const zarr_array *array = dataset_metadata(attribute->owner);
    model_type *type = attribute->owner->type;
    bool is_fill = strcmp(attribute->name, FILL_VALUE) == 0;
    bool is_fixed = type->kind == TYPE_FIXED_STRING, is_char = is_fixed && type->size == 1;
    bool is_bytes_fill = is_fill && is_fixed && !type->stored_as_utf32;
    model_space space = {0};
    if (json_kind_of(value) == JSON_ARRAY)
        space = space_of_length(json_count(value));
    else if (is_fill && !is_char)
        space = space_of_length(1);
    if (type->kind == TYPE_STRING || (is_fixed && !is_char && !is_bytes_fill))
        return try_type(attribute, type_new_string(0, STRING_NULL_TERMINATED, true, error), space,
                        value, error);
    if (!is_fill && !type_is_plain_number(type) && type->kind != TYPE_ENUM)
        return 0;
    json *respelt =
        is_bytes_fill && array->format == 3 ? text_of_base64(value) : numbers_in_type(type, value);
    int status = respelt ? try_type(attribute, type_retain(type), space, respelt, error)
                         : error_no_memory(error);
    json_free(respelt);
    return status;
}

/* Only for NCZarr's numbers and characters. */
static int try_nczarr_type(model_attribute *attribute, const json *value, error_report *error)
{
    const json *record = nczarr_record(attribute->owner, "_nczarr_attr", "_NCZARR_ATTR");
    const char *name = json_text(json_get(json_get(record, "types"), attribute->key));
    if (!name || strlen(name) != 3)
        return 0;
    size_t size = (size_t)(name[2] - '0');
    bool wide = size == 4 || size == 8;
    const char *text = json_text(value);
    model_space space = space_of_length(json_kind_of(value) == JSON_ARRAY ? json_count(value) : 1);
    if (name[1] == 'f' && wide)
        return try_type(attribute, type_new_float(size, ENDIAN_LITTLE, error), space, value, error);
    if ((name[1] == 'i' || name[1] == 'u') && (wide || size == 1 || size == 2))
        return try_type(attribute, type_new_integer(size, name[1] == 'i', ENDIAN_LITTLE, error),
                        space, value, error);
    if ((name[1] == 'S' || name[1] == 'U') && size == 1 && text && *text)
        return try_type(attribute,
                        type_new_string(strlen(text), STRING_NULL_TERMINATED, false, error),
                        (model_space){0}, value, error);
    return 0;
}

static int infer(model_attribute *attribute, const json *value, error_report *error)
{
    bool is_json = false;
    if (value_infer(value, &attribute->type, &attribute->space, &attribute->values, &is_json,
                    error) < 0)
        return -1;
    if (!attribute->owner->file->options.text_is_char || attribute->type->kind != TYPE_STRING ||
        attribute->space.rank > 0)
        return 0;
    return attribute_set_text(attribute, buffer_view(&attribute->values.bytes), true, error);
}

int attribute_read_unhinted(model_attribute *attribute, const json *value, error_report *error)
{
    bool is_fill = strcmp(attribute->name, FILL_VALUE) == 0;
    bool is_typed =
        dataset_metadata(attribute->owner) && attribute_has_variable_type(attribute->name);
    if (!(is_typed && is_fill) && try_nczarr_type(attribute, value, error) < 0)
        return -1;
    if (attribute->type)
        return 0;
    if (is_typed && try_variable_type(attribute, value, error) < 0)
        return -1;
    /* The spelling of a _FillValue depends on the Zarr version, so a copy cannot keep it. */
    attribute->is_inferred = !(attribute->type && is_fill);
    return attribute->type ? 0 : infer(attribute, value, error);
}
