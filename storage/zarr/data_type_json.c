/* Spells a data type. Each builder gives NULL when out of memory. */
#include "storage/zarr/data_type.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NAME_SIZE = 64
};

static json *v3_spelling(const zarr_type *type);

static json *narrow_name(const zarr_type *type)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s%s", type->size > type->narrow->size ? "complex_" : "",
             type->narrow->name);
    return json_new_text(name);
}

static json *numpy_name(const zarr_type *type)
{
    if (type->narrow)
        return narrow_name(type);
    if (type->size == 0)
        return json_new_text("|O");
    char name[NAME_SIZE];
    int order = !zarr_type_has_order(type) ? '|' : type->big_endian ? '>' : '<';
    int length = snprintf(name, sizeof name, "%c%c%zu", order, ZARR_NUMPY_LETTERS[type->kind],
                          type->size / (type->kind == ZARR_FIXED_UTF32 ? 4 : 1));
    bool is_time = type->kind == ZARR_DATETIME || type->kind == ZARR_TIMEDELTA;
    if (is_time && type->time_unit[0] != 'g')
        snprintf(name + length, sizeof name - (size_t)length, "[%" PRIu64 "%s]", type->time_scale,
                 type->time_unit);
    return json_new_text(name);
}

static json *v2_field(const char *name, json *type)
{
    return json_with_item(json_with_item(json_new_array(), json_new_text(name)), type);
}

static json *with_padding(json *fields, size_t from, size_t to)
{
    zarr_type raw = {.kind = ZARR_RAW, .size = to - from};
    return to > from ? json_with_item(fields, v2_field("", numpy_name(&raw))) : fields;
}

static json *v2_spelling(const zarr_type *type)
{
    if (type->kind != ZARR_STRUCT)
        return numpy_name(type);
    json *fields = json_new_array();
    size_t end = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        json *entry = v2_field(field->name, v2_spelling(&field->type));
        if (field->rank > 0)
            entry = json_with_item(entry, json_new_uint64_array(field->shape, field->rank));
        fields = json_with_item(with_padding(fields, end, field->offset), entry);
        end = field->offset + zarr_field_size(field);
    }
    return with_padding(fields, end, type->size);
}

static json *v3_field(const zarr_field *field)
{
    zarr_type raw = {.kind = ZARR_RAW, .size = zarr_field_size(field)};
    json *entry = json_with(json_new_object(), "name", json_new_text(field->name));
    return json_with(entry, "data_type", v3_spelling(field->rank ? &raw : &field->type));
}

static json *v3_configuration(const zarr_type *type)
{
    json *configuration = json_new_object();
    if (type->kind == ZARR_DATETIME || type->kind == ZARR_TIMEDELTA) {
        configuration = json_with(configuration, "unit", json_new_text(type->time_unit));
        return json_with(configuration, "scale_factor", json_new_uint64(type->time_scale));
    }
    if (type->kind != ZARR_STRUCT)
        return json_with(configuration, "length_bytes", json_new_uint64(type->size));
    json *fields = json_new_array();
    for (size_t i = 0; i < type->field_count; i++)
        fields = json_with_item(fields, v3_field(&type->fields[i]));
    return json_with(configuration, "fields", fields);
}

static json *v3_spelling(const zarr_type *type)
{
    static const char *const names[] = {
        [ZARR_BOOL] = "bool",
        [ZARR_INT] = "int",
        [ZARR_UINT] = "uint",
        [ZARR_FLOAT] = "float",
        [ZARR_COMPLEX] = "complex",
        [ZARR_DATETIME] = "numpy.datetime64",
        [ZARR_TIMEDELTA] = "numpy.timedelta64",
        [ZARR_RAW] = "raw_bytes",
        [ZARR_FIXED_STRING] = "null_terminated_bytes",
        [ZARR_FIXED_UTF32] = "fixed_length_utf32",
        [ZARR_STRUCT] = "struct",
        [ZARR_STRING] = "string",
        [ZARR_BYTES] = "bytes",
    };
    if (type->narrow)
        return narrow_name(type);
    if (type->kind == ZARR_BOOL || type->size == 0)
        return json_new_text(names[type->kind]);
    if (type->kind <= ZARR_COMPLEX) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%s%zu", names[type->kind], type->size * 8);
        return json_new_text(name);
    }
    json *spelling = json_with(json_new_object(), "name", json_new_text(names[type->kind]));
    return json_with(spelling, "configuration", v3_configuration(type));
}

int zarr_type_to_json(const zarr_type *type, int format, json **spelling, error_report *error)
{
    if (type->kind == ZARR_UNKNOWN)
        return error_set(error, ERROR_UNSUPPORTED, "the data type has no Zarr form");
    *spelling = format == 3 ? v3_spelling(type) : v2_spelling(type);
    return *spelling ? 0 : error_no_memory(error);
}
