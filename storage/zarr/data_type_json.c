/* Spells a data type. Each builder gives NULL when out of memory. */
#include "storage/zarr/data_type.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NAME_SIZE = 64
};

static json *spell(const zarr_type *type, int format, error_report *error);

static json *or_null(json *value, bool has_failed)
{
    if (has_failed)
        json_free(value);
    return has_failed ? NULL : value;
}

static json *numpy_name(const zarr_type *type)
{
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

static json *v2_field(const zarr_field *field, error_report *error)
{
    json *entry = json_new_array();
    return or_null(entry, json_append(entry, json_new_text(field->name), error) < 0 ||
                              json_append(entry, spell(&field->type, 2, error), error) < 0 ||
                              (field->rank > 0 &&
                               json_append(entry, json_new_uint64_array(field->shape, field->rank),
                                           error) < 0));
}

static int append_padding(json *fields, size_t from, size_t to, error_report *error)
{
    zarr_field padding = {.name = "", .type = {.kind = ZARR_RAW, .size = to - from}};
    return to > from ? json_append(fields, v2_field(&padding, error), error) : 0;
}

static json *v2_fields(const zarr_type *type, error_report *error)
{
    json *fields = json_new_array();
    size_t end = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const zarr_field *field = &type->fields[i];
        if (append_padding(fields, end, field->offset, error) < 0 ||
            json_append(fields, v2_field(field, error), error) < 0)
            return or_null(fields, true);
        end = field->offset + zarr_field_size(field);
    }
    return or_null(fields, append_padding(fields, end, type->size, error) < 0);
}

static json *v3_field(const zarr_field *field, error_report *error)
{
    zarr_type raw = {.kind = ZARR_RAW, .size = zarr_field_size(field)};
    json *entry = json_new_object();
    return or_null(entry,
                   json_set(entry, "name", json_new_text(field->name), error) < 0 ||
                       json_set(entry, "data_type",
                                spell(field->rank ? &raw : &field->type, 3, error), error) < 0);
}

static int configure(json *configuration, const zarr_type *type, error_report *error)
{
    if (type->kind == ZARR_DATETIME || type->kind == ZARR_TIMEDELTA) {
        if (json_set(configuration, "unit", json_new_text(type->time_unit), error) < 0)
            return -1;
        return json_set(configuration, "scale_factor", json_new_uint64(type->time_scale), error);
    }
    if (type->kind != ZARR_STRUCT)
        return json_set(configuration, "length_bytes", json_new_uint64(type->size), error);
    json *fields = json_new_array();
    if (json_set(configuration, "fields", fields, error) < 0)
        return -1;
    for (size_t i = 0; i < type->field_count; i++)
        if (json_append(fields, v3_field(&type->fields[i], error), error) < 0)
            return -1;
    return 0;
}

static json *v3_spelling(const zarr_type *type, error_report *error)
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
    if (type->kind == ZARR_BOOL || type->size == 0)
        return json_new_text(names[type->kind]);
    if (type->kind <= ZARR_COMPLEX) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "%s%zu", names[type->kind], type->size * 8);
        return json_new_text(name);
    }
    json *spelling = json_new_object();
    return or_null(spelling,
                   json_set(spelling, "name", json_new_text(names[type->kind]), error) < 0 ||
                       json_set(spelling, "configuration", json_new_object(), error) < 0 ||
                       configure(json_get(spelling, "configuration"), type, error) < 0);
}

static json *spell(const zarr_type *type, int format, error_report *error)
{
    if (format == 3)
        return v3_spelling(type, error);
    return type->kind == ZARR_STRUCT ? v2_fields(type, error) : numpy_name(type);
}

int zarr_type_to_json(const zarr_type *type, int format, json **spelling, error_report *error)
{
    if (type->kind == ZARR_UNKNOWN)
        return error_set(error, ERROR_UNSUPPORTED, "the data type has no Zarr form");
    *spelling = spell(type, format, error);
    return *spelling ? 0 : error_no_memory(error);
}
