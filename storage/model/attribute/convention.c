#include "storage/model/attribute/convention.h"

#include "common/encoding.h"
#include "common/float_env.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

bool attribute_is_bookkeeping(const char *name)
{
    static const char *const NAMES[] = {SCALE_CLASS, SCALE_NAME, SCALE_USERS, SCALES_ATTACHED,
                                        AXIS_LABELS, NETCDF_ID,  NETCDF_AXES};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}

bool attribute_text_starts_with(const model_object *object, const char *name, const char *prefix)
{
    const model_attribute *attribute = attribute_set_get(&object->attributes, name);
    size_t length = strlen(prefix);
    return attribute && attribute->type->kind == TYPE_FIXED_STRING &&
           attribute->values.bytes.size >= length &&
           memcmp(attribute->values.bytes.data, prefix, length) == 0;
}

bool dataset_is_scale(const model_object *dataset)
{
    return attribute_text_starts_with(dataset, SCALE_CLASS, SCALE_CLASS_VALUE);
}

static bool is_hidden_by_name(const model_attribute *attribute)
{
    const char *name = attribute->name;
    if (attribute->owner->kind != OBJECT_DATASET)
        return strcmp(name, "_NCProperties") == 0 || strcmp(name, "_nc3_strict") == 0;
    /* On anything but a scale, such as an HDF5 image or table, these two are ordinary attributes.
     */
    if (strcmp(name, SCALE_CLASS) == 0 || strcmp(name, SCALE_NAME) == 0)
        return dataset_is_scale(attribute->owner);
    return attribute_is_bookkeeping(name);
}

/* Whether floats include NaN or an infinity, which JSON spells as strings. */
static bool has_strings(const json *value)
{
    JSON_EACH (element, value) {
        if (json_kind_of(element) == JSON_STRING)
            return true;
    }
    return json_kind_of(value) == JSON_STRING;
}

/* NULL when out of memory. */
static json *base64_of_float(const model_type *type, const uint8_t *element)
{
    USE_DEFAULT_FLOAT_ENV;
    double number = value_to_double(type, element);
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    bits = htole64(bits);
    return json_new_base64((byte_view){(const uint8_t *)&bits, sizeof bits});
}

static int encode_float_fill(const model_attribute *attribute, const model_type *part, json **value,
                             error_report *error)
{
    const uint8_t *element = value_list_elements(&attribute->values);
    json_free(*value);
    *value = base64_of_float(part ? part : attribute->type, element);
    if (part)
        *value = json_with_item(json_with_item(json_new_array(), *value),
                                base64_of_float(part, element + part->size));
    return *value ? 0 : error_no_memory(error);
}

/* xarray refuses a whole store over one _FillValue that it cannot decode. */
static int encode_fill(const model_attribute *attribute, const zarr_array *array, json **value,
                       bool *hidden, error_report *error)
{
    zarr_kind kind = array->type.kind;
    if (array->format == 3 && (kind == ZARR_FLOAT || kind == ZARR_COMPLEX)) {
        const model_type *part = type_complex_part(attribute->type);
        *hidden = attribute_element_count(attribute) != 1 ||
                  (kind == ZARR_COMPLEX ? !part : !type_is_plain_number(attribute->type));
        return *hidden ? 0 : encode_float_fill(attribute, part, value, error);
    }
    if (kind == ZARR_BOOL)
        *hidden = json_kind_of(*value) != JSON_BOOLEAN;
    else
        *hidden = json_kind_of(*value) != JSON_NUMBER ||
                  (kind != ZARR_INT && kind != ZARR_UINT && kind != ZARR_FLOAT);
    return 0;
}

int convention_encode(const model_attribute *attribute, json **value, bool *hidden,
                      error_report *error)
{
    const zarr_array *array = dataset_metadata(attribute->owner);
    *hidden = is_hidden_by_name(attribute);
    if (array && strcmp(attribute->name, FILL_VALUE) == 0)
        return encode_fill(attribute, array, value, hidden, error);
    /* NaN is a string in JSON, and xarray cannot append to a variable with such a value. */
    if (array && strcmp(attribute->name, "missing_value") == 0)
        *hidden = attribute->type->kind == TYPE_FLOAT && has_strings(*value);
    return 0;
}

/* Gives NULL unless it is the base64 of a double. */
static int decode_float(const json *stored, json **value, error_report *error)
{
    *value = NULL;
    if (!json_text(stored))
        return 0;
    byte_buffer bytes = {0};
    uint64_t bits = 0;
    int status = base64_decode(json_text(stored), &bytes, error);
    bool is_double = status == 0 && bytes.size == sizeof bits;
    if (is_double)
        memcpy(&bits, bytes.data, sizeof bits);
    buffer_free(&bytes);
    if (!is_double)
        return status < 0 && error->kind == ERROR_NO_MEMORY ? -1 : 0;
    double number = 0;
    bits = le64toh(bits);
    memcpy(&number, &bits, sizeof number);
    *value = json_new_double(number);
    return *value ? 0 : error_no_memory(error);
}

static int decode_complex(const json *stored, json **value, error_report *error)
{
    json *real = NULL, *imaginary = NULL;
    int status = decode_float(json_first(stored), &real, error);
    if (real)
        status = decode_float(json_next(json_first(stored)), &imaginary, error);
    if (!imaginary) {
        json_free(real);
        return status;
    }
    *value = json_with(json_with(json_new_object(), "r", real), "i", imaginary);
    return *value ? 0 : error_no_memory(error);
}

int convention_decode(const model_attribute *attribute, const json *stored, json **value,
                      error_report *error)
{
    const zarr_array *array = dataset_metadata(attribute->owner);
    *value = NULL;
    if (!array || strcmp(attribute->name, FILL_VALUE) != 0)
        return 0;
    if (array->type.kind == ZARR_COMPLEX && json_count(stored) == 2)
        return decode_complex(stored, value, error);
    return array->type.kind == ZARR_FLOAT ? decode_float(stored, value, error) : 0;
}

const json *nczarr_record(const model_object *object, const char *lower_case,
                          const char *upper_case)
{
    object_json stored = object_stored_json(object);
    const json *places[] = {json_get(stored.attributes, lower_case),
                            json_get(stored.attributes, upper_case),
                            json_get(stored.array, lower_case), json_get(stored.array, upper_case)};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i])
            return places[i];
    return NULL;
}

/* Gives NULL for any but NCZarr's numbers and characters. */
static int nczarr_attribute_type(const model_attribute *attribute, const json *value,
                                 model_type **type, error_report *error)
{
    const json *record = nczarr_record(attribute->owner, "_nczarr_attr", "_NCZARR_ATTR");
    const char *name = json_text(json_get(json_get(record, "types"), attribute->key));
    *type = NULL;
    if (!name || strlen(name) != 3)
        return 0;
    size_t size = (size_t)(name[2] - '0');
    bool wide = size == 4 || size == 8;
    const char *text = json_text(value);
    if (name[1] == 'f' && wide)
        *type = type_new_float(size, ENDIAN_LITTLE, error);
    else if ((name[1] == 'i' || name[1] == 'u') && (wide || size == 1 || size == 2))
        *type = type_new_integer(size, name[1] == 'i', ENDIAN_LITTLE, error);
    else if ((name[1] == 'S' || name[1] == 'U') && size == 1 && text && *text)
        *type = type_new_string(strlen(text), STRING_NULL_TERMINATED, false, error);
    else
        return 0;
    return *type ? 0 : -1;
}

static int hint_for_type(const model_type *type, const json *value, json *hint, error_report *error)
{
    json *description = NULL;
    if (type_to_json(type, &description, error) < 0 ||
        json_set(hint, "type", description, error) < 0)
        return -1;
    if (type->kind == TYPE_FIXED_STRING)
        return 0;
    uint64_t length = json_kind_of(value) == JSON_ARRAY ? json_count(value) : 1;
    return json_set(hint, "shape", json_new_uint64_array(&length, 1), error);
}

int convention_implied_hint(const model_attribute *attribute, const json *value, json **hint,
                            error_report *error)
{
    model_object *owner = attribute->owner;
    model_type *type = NULL;
    *hint = NULL;
    if (dataset_metadata(owner) && strcmp(attribute->name, FILL_VALUE) == 0)
        type = type_retain(owner->type);
    else if (nczarr_attribute_type(attribute, value, &type, error) < 0)
        return -1;
    if (!type)
        return 0;
    *hint = json_new_object();
    int status = *hint ? hint_for_type(type, value, *hint, error) : error_no_memory(error);
    type_release(type);
    return status;
}
