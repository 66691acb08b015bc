#include "storage/model/netcdf/netcdf.h"

#include "common/encoding.h"
#include "storage/model/dimension/dimension.h"
#include "storage/model/netcdf/nczarr.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char FILL_VALUE[] = "_FillValue";

bool netcdf_is_bookkeeping(const char *name)
{
    static const char *const NAMES[] = {SCALE_CLASS, SCALE_NAME, SCALE_USERS, SCALES_ATTACHED,
                                        AXIS_LABELS, NETCDF_ID,  NETCDF_AXES};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}

static const zarr_array *array_of(const model_object *object)
{
    return model_object_kind(object) == OBJECT_DATASET ? model_dataset_metadata(object) : NULL;
}

static bool is_hidden_by_name(const model_attribute *attribute)
{
    const char *name = attribute->name;
    if (model_object_kind(attribute->owner) != OBJECT_DATASET)
        return strcmp(name, "_NCProperties") == 0 || strcmp(name, "_nc3_strict") == 0;
    /* Images, tables and users have these two names as well. */
    if (strcmp(name, SCALE_CLASS) == 0 || strcmp(name, SCALE_NAME) == 0)
        return dimension_is_scale(*object_attribute_slot(attribute->owner));
    return netcdf_is_bookkeeping(name);
}

/* In a float's JSON, a string is NaN or an infinity. */
static bool has_strings(const json *value)
{
    JSON_EACH(element, value)
    {
        if (json_kind_of(element) == JSON_STRING)
            return true;
    }
    return json_kind_of(value) == JSON_STRING;
}

static int spell_float_fill(const model_attribute *attribute, json **value, error_report *error)
{
    double number = value_to_double(attribute->type, value_list_elements(&attribute->values));
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    bits = htole64(bits);
    json_free(*value);
    *value = value_bytes_to_json((byte_view){(const uint8_t *)&bits, sizeof bits});
    return *value ? 0 : error_no_memory(error);
}

/* xarray refuses a whole store over one _FillValue that it cannot decode. */
static int spell_fill(const model_attribute *attribute, const zarr_array *array, json **value,
                      bool *hidden, error_report *error)
{
    zarr_kind kind = array->type.kind;
    if (array->format == 3 && kind == ZARR_FLOAT) {
        *hidden = attribute_element_count(attribute) != 1 || !type_is_plain_number(attribute->type);
        return *hidden ? 0 : spell_float_fill(attribute, value, error);
    }
    if (kind == ZARR_BOOL)
        *hidden = json_kind_of(*value) != JSON_BOOLEAN;
    else
        *hidden = json_kind_of(*value) != JSON_NUMBER ||
                  (kind != ZARR_INT && kind != ZARR_UINT && kind != ZARR_FLOAT);
    return 0;
}

int netcdf_spell_value(const model_attribute *attribute, json **value, bool *hidden,
                       error_report *error)
{
    const zarr_array *array = array_of(attribute->owner);
    *hidden = is_hidden_by_name(attribute);
    if (array && strcmp(attribute->name, FILL_VALUE) == 0)
        return spell_fill(attribute, array, value, hidden, error);
    /* As a string, it would stop xarray from appending. */
    if (array && strcmp(attribute->name, "missing_value") == 0)
        *hidden = attribute->type->kind == TYPE_FLOAT && has_strings(*value);
    return 0;
}

int netcdf_unspell_value(const model_attribute *attribute, const json *stored, json **value,
                         error_report *error)
{
    const zarr_array *array = array_of(attribute->owner);
    const char *text = json_text(stored);
    *value = NULL;
    if (!array || array->type.kind != ZARR_FLOAT || !text ||
        strcmp(attribute->name, FILL_VALUE) != 0)
        return 0;
    byte_buffer bytes = {0};
    uint64_t bits = 0;
    int status = base64_decode(text, &bytes, error);
    bool is_double = status == 0 && bytes.size == sizeof bits;
    if (is_double)
        memcpy(&bits, bytes.data, sizeof bits);
    buffer_free(&bytes);
    if (!is_double)
        return status && error->kind == ERROR_NO_MEMORY ? -1 : 0;
    double number = 0;
    bits = le64toh(bits);
    memcpy(&number, &bits, sizeof number);
    *value = json_new_double(number);
    return *value ? 0 : error_no_memory(error);
}

int netcdf_is_likely_reader(model_object *object, bool *likely, error_report *error)
{
    object_list datasets = {0};
    int status = 0;
    *likely = dimension_is_foreign(object);
    if (model_object_kind(object) == OBJECT_GROUP)
        status = dimension_list_datasets(object, &datasets, error);
    for (size_t i = 0; i < datasets.count; i++)
        *likely |= dimension_is_foreign(datasets.items[i]);
    free(datasets.items);
    return status;
}

static bool is_in_list(const char *list, const char *name)
{
    while (*list) {
        size_t length = strcspn(list, ",");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
        list += length + (list[length] == ',');
    }
    return false;
}

bool netcdf_dimension_is_unlimited(const model_object *group, const char *name)
{
    return is_in_list(object_options(group)->unlimited, name) || nczarr_is_unlimited(group, name);
}

void dimensions_foreign_maximum(model_object *dataset, model_space *space)
{
    const model_object *group = object_parent(dataset);
    for (unsigned axis = 0; group && axis < space->rank; axis++) {
        const char *name = dimension_stored_name(dataset, axis);
        if (name && netcdf_dimension_is_unlimited(group, name))
            space->maximum[axis] = MODEL_UNLIMITED;
    }
}

static int hint_for_type(const model_type *type, const json *value, json *hint, error_report *error)
{
    json *description = NULL;
    if (type_to_json(type, &description, error) || json_set(hint, "type", description, error))
        return -1;
    if (type->kind == TYPE_FIXED_STRING)
        return 0;
    uint64_t length = json_kind_of(value) == JSON_ARRAY ? json_count(value) : 1;
    return json_set(hint, "shape", json_new_uint64_array(&length, 1), error);
}

int netcdf_implied_hint(const model_attribute *attribute, const json *value, json **hint,
                        error_report *error)
{
    model_object *owner = attribute->owner;
    model_type *type = NULL;
    *hint = NULL;
    if (array_of(owner) && strcmp(attribute->name, FILL_VALUE) == 0)
        type = type_retain(model_object_type(owner));
    else if (nczarr_attribute_type(attribute, value, &type, error))
        return -1;
    if (!type)
        return 0;
    *hint = json_new_object();
    int status = *hint ? hint_for_type(type, value, *hint, error) : error_no_memory(error);
    type_release(type);
    return status;
}

static int make_up_text(model_object *object, const attribute_set *set, const char *name,
                        const char *text, error_report *error)
{
    if (attribute_set_get(set, name))
        return 0;
    byte_view element = {(const uint8_t *)text, strlen(text)};
    return attribute_set_make_up(
        object, name, type_new_string(0, STRING_NULL_TERMINATED, true, error), 0, &element, error);
}

static const char *cf_time_unit(const char *numpy_unit)
{
    static const char *const UNITS[][2] = {
        {"Y", "years"},         {"M", "months"},        {"W", "weeks"},
        {"D", "days"},          {"h", "hours"},         {"m", "minutes"},
        {"s", "seconds"},       {"ms", "milliseconds"}, {"us", "microseconds"},
        {"μs", "microseconds"}, {"ns", "nanoseconds"},  {"ps", "picoseconds"},
        {"fs", "femtoseconds"}, {"as", "attoseconds"}};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (strcmp(numpy_unit, UNITS[i][0]) == 0)
            return UNITS[i][1];
    return NULL;
}

static int make_up_time_units(model_object *object, const attribute_set *set, const zarr_type *type,
                              error_report *error)
{
    const char *unit = cf_time_unit(type->time_unit);
    const char *epoch = type->kind == ZARR_DATETIME ? " since 1970-01-01 00:00:00" : "";
    char units[96];
    if (!unit)
        return 0;
    if (type->time_scale > 1)
        (void)snprintf(units, sizeof units, "%" PRIu64 " %s%s", type->time_scale, unit, epoch);
    else
        (void)snprintf(units, sizeof units, "%s%s", unit, epoch);
    if (make_up_text(object, set, "units", units, error))
        return -1;
    return *epoch ? make_up_text(object, set, "calendar", "proleptic_gregorian", error) : 0;
}

int netcdf_make_up_attributes(model_object *object, attribute_set *set, error_report *error)
{
    const zarr_array *array = array_of(object);
    if (!array)
        return 0;
    if (array->type.kind == ZARR_DATETIME || array->type.kind == ZARR_TIMEDELTA)
        return make_up_time_units(object, set, &array->type, error);
    model_type *type = model_object_type(object);
    if (array->format != 2 || array->unsupported || array->fill_is_null ||
        !type_is_plain_number(type) || array->fill.size != type->size ||
        attribute_set_get(set, FILL_VALUE) || !dimension_is_foreign(object))
        return 0;
    return attribute_set_make_up(object, FILL_VALUE, type_retain(type), 1, array->fill.data, error);
}
