/* Reading an encoding, and comparing what two mean. */
#include "cf/encoding.h"

#include "cf/units.h"
#include "common/map.h"
#include "storage/model/dimension/dimension.h"
#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/translate/type/type.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

enum {
    /* These are converted in a variable of numbers, and must be equal in any other. */
    SCALE,
    OFFSET,
    FILL,
    MISSING,
    UNSIGNED,
    VALID_RANGE,
    VALID_MIN,
    VALID_MAX,
    /* These must be equal. */
    FIRST_FIXED,
    MONTH_LENGTHS = FIRST_FIXED,
    /* These must be equal where both variables have them. */
    FIRST_OPTIONAL = FIRST_FIXED + 8,
    PROJECTION = FIRST_OPTIONAL,
    WELL_KNOWN_TEXT,
    BOUNDS,
    CLIMATOLOGY,
    /* These are only read. */
    UNITS = CF_MEANING_COUNT,
    CALENDAR,
    ACTUAL_RANGE,
    DTYPE,
    NAME,
    ATTRIBUTE_COUNT
};

/* clang-format off */
static const char *const NAMES[] = {
    "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned", "valid_range",
    "valid_min", "valid_max",
    "month_lengths", "leap_year", "leap_month", "flag_values", "flag_masks", "flag_meanings",
    "compress", "formula_terms",
    "grid_mapping_name", "crs_wkt", "bounds", "climatology", "standard_name", "cell_methods",
    "positive", "grid_mapping", "units_metadata", "_Encoding", "sample_dimension",
    "instance_dimension",
    "units", "calendar", "actual_range", "dtype", SCALE_NAME,
};
/* clang-format on */
_Static_assert(COUNT_OF(NAMES) == ATTRIBUTE_COUNT, "each attribute has a name");

typedef struct attribute_reading {
    cf_attribute values[ATTRIBUTE_COUNT];
    error_report *error;
    bool failed;
} attribute_reading;

static herr_t read_known(hid_t dataset, const char *name, const H5A_info_t *info, void *context)
{
    (void)info;
    attribute_reading *reading = context;
    for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
        if (strcmp(name, NAMES[i]) == 0)
            reading->failed =
                cf_attribute_read(dataset, name, &reading->values[i], reading->error) < 0;
    return reading->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

/* The numbers of a grid mapping are its projection's parameters. */
static herr_t read_parameter(hid_t dataset, const char *name, const H5A_info_t *info, void *context)
{
    (void)info;
    attribute_reading *reading = context;
    cf_attribute value;
    if (*name == '_')
        return H5_ITER_CONT;
    reading->failed = cf_attribute_read(dataset, name, &value, reading->error) < 0;
    if (value.count > 0)
        reading->values[PROJECTION].digest += 2 * value.digest * hash_bytes(name, strlen(name));
    return reading->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

static int read_attributes(hid_t dataset, attribute_reading *reading)
{
    herr_t status = H5Aiterate2(dataset, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, read_known, reading);
    if (status >= 0 && reading->values[PROJECTION].digest) {
        /* The text says the same, in words that change with the library that wrote it. */
        reading->values[WELL_KNOWN_TEXT].digest = 0;
        status = H5Aiterate2(dataset, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, read_parameter, reading);
    }
    if (status < 0)
        return reading->failed ? -1 : error_from_hdf5(reading->error, "cannot list its attributes");
    return 0;
}

static bool is_usual_number(const model_type *type)
{
    size_t size = type->size;
    if (type->kind != TYPE_INTEGER && type->kind != TYPE_FLOAT)
        return false;
    type_bits usual = type_usual_bits(type->kind, size);
    return (size == 4 || size == 8 || (size <= 2 && type->kind == TYPE_INTEGER)) &&
           type->order != ENDIAN_VAX && memcmp(&type->bits, &usual, sizeof usual) == 0;
}

static int read_type(hid_t dataset, cf_encoding *encoding, error_report *error)
{
    hid_t id = H5Dget_type(dataset);
    model_type *type = id < 0 ? NULL : type_from_hdf5(id, error);
    int status = id < 0 ? error_from_hdf5(error, "cannot get its type") : type ? 0 : -1;
    id_close(id);
    if (!type)
        return status;
    const vol_handle *handle = handle_of_id(dataset);
    encoding->is_boolean = type_is_boolean(type);
    encoding->is_enum = type->kind == TYPE_ENUM && !encoding->is_boolean;
    const model_type *base = type->kind == TYPE_ENUM ? type->base : type;
    if (is_usual_number(base)) {
        encoding->kind = CF_NUMBER;
        encoding->number = (element_format){base->size, base->kind == TYPE_FLOAT, base->is_signed,
                                            base->order == ENDIAN_BIG};
    } else if (type->kind == TYPE_STRING || type->kind == TYPE_FIXED_STRING) {
        encoding->kind = CF_TEXT;
        encoding->text = (string_format){type->kind == TYPE_STRING ? 0 : type->size, type->utf8,
                                         handle && handle->tag == HANDLE_STORE &&
                                             model_object_type(handle->object)->stored_as_utf32,
                                         type->padding == STRING_SPACE_PADDED};
    }
    type_release(type);
    return 0;
}

/* An attribute has the variable's stored type, in which a large unsigned number is negative. */
static long double as_element(const cf_encoding *encoding, const cf_attribute *values,
                              long double number)
{
    long double span = ldexpl(1, 8 * (int)encoding->number.size);
    if (encoding->number.is_float)
        return element_round(&encoding->number, number);
    if (values[UNSIGNED].digest && number != element_clamp(&encoding->number, number))
        return number + (number < 0 ? span : -span);
    return number;
}

static void add_masks(cf_encoding *encoding, const cf_attribute *values, const cf_attribute *masks)
{
    const element_format *format = &encoding->number;
    for (size_t i = 0; i < masks->count; i++) {
        long double mask = as_element(encoding, values, masks->numbers[i]);
        if (format->is_float || mask == element_clamp(format, element_round(format, mask)))
            encoding->masks[encoding->mask_count++] = mask;
    }
}

static void read_packing(cf_encoding *encoding, const cf_attribute *values)
{
    const cf_attribute *scale = &values[SCALE], *offset = &values[OFFSET];
    const element_format *format = &encoding->number;
    encoding->scale = scale->count ? (double)scale->numbers[0] : 1;
    encoding->offset = offset->count ? (double)offset->numbers[0] : 0;
    bool is_single = format->size <= (format->is_float ? 4 : 2);
    if (offset->count)
        is_single = scale->float_size == 4 && offset->float_size == 4 &&
                    (format->is_float || format->size != 4);
    else if (scale->count)
        is_single = scale->float_size == 4;
    encoding->float_size = is_single ? 4 : 8;
}

/* A negative scale turns the range round. */
static value_range decode_range(const cf_encoding *encoding, value_range stored)
{
    value_range range = {cf_decode(encoding, stored.low), cf_decode(encoding, stored.high)};
    return encoding->scale < 0 ? (value_range){range.high, range.low} : range;
}

static void read_ranges(cf_encoding *encoding, const cf_attribute *values)
{
    const cf_attribute *pair = &values[VALID_RANGE], *actual = &values[ACTUAL_RANGE];
    const cf_attribute *low = pair->count == 2 ? pair : &values[VALID_MIN];
    const cf_attribute *high = pair->count == 2 ? pair : &values[VALID_MAX];
    value_range valid = {-INFINITY, INFINITY};
    if (low->count && !isnan(low->numbers[0]))
        valid.low = as_element(encoding, values, low->numbers[0]);
    if (high->count && !isnan(high->numbers[high == pair]))
        valid.high = as_element(encoding, values, high->numbers[high == pair]);
    cf_encoding unpacked = *encoding;
    unpacked.scale = 1;
    unpacked.offset = 0;
    encoding->has_unpacked_range = cf_is_packed(encoding) && !encoding->number.is_float &&
                                   (low->float_size || high->float_size);
    encoding->valid = decode_range(encoding->has_unpacked_range ? &unpacked : encoding, valid);
    if (actual->count == 2)
        encoding->actual =
            decode_range(&unpacked, (value_range){fminl(actual->numbers[0], actual->numbers[1]),
                                                  fmaxl(actual->numbers[0], actual->numbers[1])});
}

static bool is_one_number(const cf_attribute *value)
{
    return !value->digest || (value->count == 1 && isfinite(value->numbers[0]));
}

static bool follows_cf(const cf_attribute *values)
{
    return is_one_number(&values[SCALE]) && is_one_number(&values[OFFSET]) &&
           (!values[SCALE].digest || values[SCALE].numbers[0] != 0) && values[FILL].count <= 1 &&
           values[MISSING].count < CF_MOST_NUMBERS;
}

static void read_number(cf_encoding *encoding, const cf_attribute *values)
{
    if (!encoding->number.is_float && values[UNSIGNED].digest)
        encoding->number.is_signed = strcasecmp(values[UNSIGNED].text, "true") != 0;
    encoding->is_boolean |= encoding->number.size == 1 && strcmp(values[DTYPE].text, "bool") == 0;
    read_packing(encoding, values);
    add_masks(encoding, values, &values[FILL]);
    encoding->has_fill = encoding->mask_count > 0;
    add_masks(encoding, values, &values[MISSING]);
    read_ranges(encoding, values);
}

static void read_units(cf_encoding *encoding, const cf_attribute *values, const cf_encoding *parent)
{
    encoding->has_own_units = values[UNITS].digest;
    memcpy(encoding->units, parent && !encoding->has_own_units ? parent->units : values[UNITS].text,
           sizeof encoding->units);
    snprintf(encoding->calendar, sizeof encoding->calendar, "%.31s",
             parent && !values[CALENDAR].digest ? parent->calendar : values[CALENDAR].text);
    encoding->time =
        time_parse(encoding->units, values[MONTH_LENGTHS].digest ? "own" : encoding->calendar);
    if (encoding->kind != CF_NUMBER)
        encoding->time.step = 0;
}

int cf_encoding_read(hid_t dataset, const cf_encoding *parent, cf_encoding *encoding,
                     error_report *error)
{
    attribute_reading reading = {.error = error};
    const cf_attribute *values = reading.values;
    *encoding =
        (cf_encoding){.scale = 1, .valid = {-INFINITY, INFINITY}, .actual = {-INFINITY, INFINITY}};
    if (read_type(dataset, encoding, error) < 0 || read_attributes(dataset, &reading) < 0)
        return -1;
    if (encoding->kind == CF_NUMBER && !follows_cf(values))
        encoding->kind = CF_OTHER;
    read_units(encoding, values, parent);
    if (encoding->kind == CF_NUMBER)
        read_number(encoding, values);
    for (size_t i = encoding->kind == CF_NUMBER ? FIRST_FIXED : 0; i < CF_MEANING_COUNT; i++)
        encoding->meanings[i] = values[i].digest;
    encoding->bounds = values[BOUNDS].digest ? values[BOUNDS].digest : values[CLIMATOLOGY].digest;
    encoding->is_placeholder =
        strncmp(values[NAME].text, PLACEHOLDER_NAME, strlen(PLACEHOLDER_NAME)) == 0;
    return 0;
}

bool cf_is_bounded_by(const cf_encoding *encoding, const char *name)
{
    return encoding->bounds && encoding->bounds == (hash_bytes(name, strlen(name)) | 1);
}

static int check_units(const cf_encoding *from, const cf_encoding *to, error_report *error)
{
    if (time_is_comparable(&from->time, &to->time))
        return 0;
    if (from->time.calendar != to->time.calendar ||
        (to->time.calendar == CALENDAR_OTHER && strcasecmp(from->calendar, to->calendar) != 0))
        return error_set(error, ERROR_INVALID, "its attribute calendar differs: %s, not %s",
                         *from->calendar ? from->calendar : "standard",
                         *to->calendar ? to->calendar : "standard");
    /* A date's parts are no product of powers. */
    if (strstr(to->units, " since ") ? strcmp(from->units, to->units) != 0
                                     : !units_are_same(from->units, to->units))
        return error_set(error, ERROR_INVALID, "its attribute units differs: \"%s\", not \"%s\"",
                         from->units, to->units);
    return 0;
}

int cf_check_convertible(const cf_encoding *from, const cf_encoding *to, error_report *error)
{
    if (from->kind != to->kind || from->is_boolean != to->is_boolean)
        return error_set(error, ERROR_INVALID, "it has another type");
    for (size_t i = 0; i < CF_MEANING_COUNT; i++)
        if (from->meanings[i] != to->meanings[i] &&
            (i < FIRST_OPTIONAL || (from->meanings[i] && to->meanings[i])))
            return i == PROJECTION
                       ? error_set(error, ERROR_INVALID, "its grid mapping differs")
                       : error_set(error, ERROR_INVALID, "its attribute %s differs", NAMES[i]);
    return check_units(from, to, error);
}
