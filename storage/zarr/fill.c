/* Fill values, from JSON to one stored element and back. */
#include "codecs/number.h"
#include "common/encoding.h"
#include "storage/zarr/array.h"

#include <stdlib.h>

/* The type of a number, or of each part of a complex number or character of UTF-32. */
static number_type unit_of(const zarr_type *type)
{
    char kind = 'i';
    if (type->kind == ZARR_FLOAT || type->kind == ZARR_COMPLEX)
        kind = 'f';
    else if (type->kind == ZARR_BOOL || type->kind == ZARR_UINT)
        kind = 'u';
    size_t size =
        type->kind == ZARR_FIXED_UTF32 ? 4 : type->size / (1 + (type->kind == ZARR_COMPLEX));
    return (number_type){kind, (uint8_t)size, type->big_endian};
}

static int refuse(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "the fill value does not fit the data type");
}

static bool is_zero(const json *value)
{
    uint64_t number;
    return json_to_uint64(value, &number) && number == 0;
}

/* base64, or a list of bytes. Older writers put 0 for nothing, and NCZarr plain text. */
static int read_bytes(const json *fill, bool may_be_text, byte_buffer *bytes, error_report *error)
{
    if (json_kind_of(fill) == JSON_STRING) {
        if (base64_decode(json_text(fill), bytes, error) == 0)
            return 0;
        if (error->kind == ERROR_NO_MEMORY)
            return -1;
        return may_be_text ? json_bytes(fill, bytes, error) : refuse(error);
    }
    if (json_kind_of(fill) != JSON_ARRAY)
        return is_zero(fill) ? 0 : refuse(error);
    for (const json *item = json_first(fill); item; item = json_next(item)) {
        uint8_t byte;
        if (!number_from_json((number_type){'u', 1, false}, item, &byte))
            return refuse(error);
        if (buffer_append(bytes, &byte, 1, error) < 0)
            return -1;
    }
    return 0;
}

/* Version 3's older base64 spelling of a struct is little-endian, whatever the codecs say. */
static void swap_big_endian_parts(const zarr_type *type, uint8_t *element)
{
    for (size_t i = 0; i < type->field_count; i++)
        swap_big_endian_parts(&type->fields[i].type, element + type->fields[i].offset);
    if (type->kind == ZARR_STRUCT || !type->big_endian)
        return;
    number_type big = unit_of(type), little = {big.kind, big.size, false};
    for (size_t at = 0; at < type->size; at += big.size)
        number_store_bits(big, element + at, number_load_bits(little, element + at));
}

static int read_padded(const zarr_type *type, int format, const json *fill, uint8_t *element,
                       error_report *error)
{
    byte_buffer bytes = {0};
    int status = read_bytes(fill, format == 2 && type->kind == ZARR_FIXED_STRING, &bytes, error);
    if (status == 0 && bytes.size > type->size)
        status = refuse(error);
    if (status == 0 && bytes.size > 0)
        memcpy(element, bytes.data, bytes.size);
    if (status == 0 && bytes.size == type->size && format == 3)
        swap_big_endian_parts(type, element);
    buffer_free(&bytes);
    return status;
}

static int read_utf32(const zarr_type *type, const json *fill, uint8_t *element,
                      error_report *error)
{
    if (json_kind_of(fill) != JSON_STRING)
        return is_zero(fill) ? 0 : refuse(error);
    byte_buffer text = {0};
    int status = json_bytes(fill, &text, error);
    for (size_t at = 0, made = 0; status == 0 && at < text.size; made += 4) {
        uint32_t character;
        size_t size = utf8_decode((byte_view){text.data + at, text.size - at}, &character);
        if (size == 0 || made == type->size)
            status = refuse(error);
        else
            number_store_bits(unit_of(type), element + made, character);
        at += size;
    }
    buffer_free(&text);
    return status;
}

static bool read_number(const zarr_type *type, const json *fill, uint8_t *element)
{
    number_type unit = unit_of(type);
    if ((type->kind == ZARR_DATETIME || type->kind == ZARR_TIMEDELTA) &&
        json_is_text(fill, "NaT")) {
        number_store_bits(unit, element, (uint64_t)INT64_MIN);
        return true;
    }
    if (type->kind == ZARR_COMPLEX && json_count(fill) == 2)
        return number_from_json(unit, json_first(fill), element) &&
               number_from_json(unit, json_next(json_first(fill)), element + unit.size);
    return number_from_json(unit, fill, element) && (type->kind != ZARR_BOOL || *element <= 1);
}

static int read_fixed(const zarr_type *type, int format, const json *fill, uint8_t *element,
                      error_report *error)
{
    if (type->kind == ZARR_STRUCT && json_kind_of(fill) == JSON_OBJECT) {
        for (const zarr_field *field = type->fields; field < type->fields + type->field_count;
             field++) {
            const json *part = json_get(fill, field->name);
            if (part && read_fixed(&field->type, format, part, element + field->offset, error) < 0)
                return -1;
        }
        return 0;
    }
    if (type->kind == ZARR_FIXED_UTF32)
        return read_utf32(type, fill, element, error);
    if (type->kind >= ZARR_RAW)
        return read_padded(type, format, fill, element, error);
    return read_number(type, fill, element) ? 0 : refuse(error);
}

int zarr_fill_parse(const zarr_type *type, int format, const json *fill, byte_buffer *element,
                    error_report *error)
{
    /* calloc leaves the pages of a huge element untouched. */
    *element = (byte_buffer){calloc(type->size + 1, 1), type->size, type->size};
    if (!element->data)
        return error_no_memory(error);
    if (json_kind_of(fill) <= JSON_NULL)
        return 0;
    if (type->size > 0)
        return read_fixed(type, format, fill, element->data, error);
    if (type->kind == ZARR_BYTES)
        return read_bytes(fill, format == 2, element, error);
    if (json_kind_of(fill) == JSON_STRING)
        return json_bytes(fill, element, error);
    return is_zero(fill) ? 0 : refuse(error);
}

/* These writers give NULL when out of memory. */
static json *write_base64(byte_view bytes, error_report *error)
{
    byte_buffer text = {0};
    json *fill = base64_encode(bytes, &text, error) == 0 ? json_new_text((char *)text.data) : NULL;
    buffer_free(&text);
    return fill;
}

static size_t unpadded_size(const uint8_t *element, size_t size)
{
    while (size > 0 && element[size - 1] == 0)
        size--;
    return size;
}

static json *write_utf32(const zarr_type *type, const uint8_t *element, error_report *error)
{
    byte_buffer text = {0};
    int status = 0;
    size_t size = unpadded_size(element, type->size);
    for (size_t at = 0; at < size && status == 0; at += 4) {
        uint8_t bytes[4];
        size_t length = utf8_encode((uint32_t)number_load_bits(unit_of(type), element + at), bytes);
        status = buffer_append(&text, bytes, length, error);
    }
    json *fill = status == 0 ? json_new_bytes(buffer_view(&text)) : NULL;
    buffer_free(&text);
    return fill;
}

static json *write_fixed(const zarr_type *type, int format, const uint8_t *element,
                         error_report *error);

static json *write_parts(const zarr_type *type, int format, const uint8_t *element,
                         error_report *error)
{
    json *fill = type->kind == ZARR_COMPLEX ? json_new_array() : json_new_object();
    int status = 0;
    for (size_t at = 0; type->kind == ZARR_COMPLEX && at < type->size && status == 0;
         at += type->size / 2)
        status = json_append(fill, number_to_json(unit_of(type), element + at, format == 3), error);
    for (size_t i = 0; i < type->field_count && status == 0; i++) {
        const zarr_field *field = &type->fields[i];
        zarr_type raw = {.kind = ZARR_RAW, .size = zarr_field_size(field)};
        json *part =
            write_fixed(field->rank ? &raw : &field->type, format, element + field->offset, error);
        status = json_set(fill, field->name, part, error);
    }
    if (status < 0)
        json_free(fill);
    return status < 0 ? NULL : fill;
}

static json *write_fixed(const zarr_type *type, int format, const uint8_t *element,
                         error_report *error)
{
    if (type->kind == ZARR_COMPLEX || (type->kind == ZARR_STRUCT && format == 3))
        return write_parts(type, format, element, error);
    switch (type->kind) {
    case ZARR_BOOL:
        return json_new_boolean(*element != 0);
    case ZARR_FIXED_STRING:
        return write_base64((byte_view){element, unpadded_size(element, type->size)}, error);
    case ZARR_FIXED_UTF32:
        return write_utf32(type, element, error);
    case ZARR_RAW:
    case ZARR_STRUCT:
        return write_base64((byte_view){element, type->size}, error);
    default:
        return number_to_json(unit_of(type), element, format == 3);
    }
}

int zarr_fill_to_json(const zarr_type *type, int format, byte_view element, json **fill,
                      error_report *error)
{
    if (type->size == 0) {
        *fill = type->kind == ZARR_STRING ? json_new_bytes(element) : write_base64(element, error);
    } else if (element.size == type->size) {
        *fill = write_fixed(type, format, element.data, error);
    } else if (element.size > 0) {
        return refuse(error);
    } else if (type->kind == ZARR_FIXED_STRING) {
        *fill = json_new_text("");
    } else {
        uint8_t *zeros = calloc(type->size, 1);
        *fill = zeros ? write_fixed(type, format, zeros, error) : NULL;
        free(zeros);
    }
    return *fill ? 0 : error_no_memory(error);
}
