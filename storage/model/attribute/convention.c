#include "storage/model/attribute/convention.h"

#include "common/encoding.h"
#include "common/float_env.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool attribute_is_bookkeeping(const char *name)
{
    static const char *const NAMES[] = {SCALE_CLASS, SCALE_NAME, SCALE_USERS, SCALES_ATTACHED,
                                        AXIS_LABELS, NETCDF_ID,  NETCDF_AXES};
    return is_among(name, NAMES, COUNT_OF(NAMES));
}

bool attribute_has_variable_type(const char *name)
{
    static const char *const NAMES[] = {FILL_VALUE,    "missing_value", "valid_min", "valid_max",
                                        "valid_range", "flag_values",   "flag_masks"};
    return is_among(name, NAMES, COUNT_OF(NAMES));
}

/* A file from before netCDF 4.4.1 has only its scales, on objects that track creation order. */
void convention_note_created(const model_attribute *attribute)
{
    static const char *const NAMES[] = {NETCDF_PROPERTIES, NETCDF_CLASSIC, NETCDF_ID, NETCDF_AXES};
    const model_object *owner = attribute->owner;
    owner->file->is_netcdf |= is_among(attribute->name, NAMES, COUNT_OF(NAMES)) ||
                              (strcmp(attribute->name, SCALES_ATTACHED) == 0 &&
                               owner->properties.attribute_order & ORDER_TRACKED);
}

bool convention_wants_scalar(const model_attribute *attribute)
{
    static const char *const NAMES[] = {
        FILL_VALUE,     "missing_value", "valid_min", "valid_max",   "scale_factor",
        "add_offset",   "units",         "calendar",  "coordinates", "bounds",
        "grid_mapping", "_Unsigned",     "_Encoding"};
    const model_file *file = attribute->owner->file;
    return file->is_netcdf || attribute_set_get(&file->root->attributes, NETCDF_PROPERTIES) ||
           (attribute->owner->dataset && is_among(attribute->name, NAMES, COUNT_OF(NAMES)));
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
        return strcmp(name, NETCDF_PROPERTIES) == 0 || strcmp(name, NETCDF_CLASSIC) == 0;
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
