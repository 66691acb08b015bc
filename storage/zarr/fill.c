/* Fill values, from JSON to one stored element and back. */
#include "codecs/number.h"
#include "common/encoding.h"
#include "common/float_env.h"
#include "storage/zarr/array.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_ZEROS = 4096 /* more raw bytes are spelt as none, which readers pad with zeros */
};

static int refuse(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "the fill value does not fit the data type");
}

static bool is_zero(const json *value)
{
    uint64_t number;
    return json_to_uint64(value, &number) && number == 0;
}

/* base64, or a list of bytes. Older writers put 0 for no bytes, and NCZarr writes plain text. */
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
    JSON_EACH (item, fill) {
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
    number_type big = zarr_type_unit(type), little = {big.kind, big.size, false};
    for (size_t at = 0; at < type->size; at += big.size)
        number_store_bits(big, element + at, number_load_bits(little, element + at));
}

static int read_padded(const zarr_type *type, int format, const json *fill, uint8_t *element,
                       error_report *error)
{
    int status = -1;
    byte_buffer bytes = {0};
    if (read_bytes(fill, format == 2 && type->kind == ZARR_FIXED_STRING, &bytes, error) < 0)
        goto done;
    if (bytes.size > type->size) {
        refuse(error);
        goto done;
    }
    if (bytes.size > 0)
        memcpy(element, bytes.data, bytes.size);
    if (bytes.size == type->size && format == 3)
        swap_big_endian_parts(type, element);
    status = 0;
done:
    buffer_free(&bytes);
    return status;
}

static int store_utf32(const zarr_type *type, byte_view text, uint8_t *element, error_report *error)
{
    for (size_t at = 0, made = 0; at < text.size; made += 4) {
        uint32_t character;
        size_t size = utf8_decode((byte_view){text.data + at, text.size - at}, &character);
        if (size == 0 || made == type->size)
            return refuse(error);
        number_store_bits(zarr_type_unit(type), element + made, character);
        at += size;
    }
    return 0;
}

static int read_utf32(const zarr_type *type, const json *fill, uint8_t *element,
                      error_report *error)
{
    if (json_kind_of(fill) != JSON_STRING)
        return is_zero(fill) ? 0 : refuse(error);
    byte_buffer text = {0};
    int status = json_bytes(fill, &text, error) < 0
                     ? -1
                     : store_utf32(type, buffer_view(&text), element, error);
    buffer_free(&text);
    return status;
}

static bool read_part(const zarr_type *type, const json *fill, uint8_t *part)
{
    const zarr_narrow *narrow = type->narrow;
    number_type unit = zarr_type_unit(type), wide = {'f', sizeof(double), false};
    if (!narrow || (unit.kind == 'f' && json_text(fill) && strncmp(json_text(fill), "0x", 2) == 0))
        return number_from_json(unit, fill, part);
    uint8_t stored[sizeof(double)];
    if (!number_from_json(unit.kind == 'f' ? wide : unit, fill, stored))
        return false;
    if (unit.kind == 'f') {
        number_store_bits(unit, part,
                          number_narrow_float((double)number_load(wide, stored), narrow->bits,
                                              narrow->exponent_bits));
        return true;
    }
    int value = (int)number_load(unit, stored), count = 1 << narrow->bits,
        lowest = unit.kind == 'i' ? -count / 2 : 0;
    *part = (uint8_t)(*stored & (count - 1));
    return value >= lowest && value < lowest + count;
}

static bool read_number(const zarr_type *type, const json *fill, uint8_t *element)
{
    number_type unit = zarr_type_unit(type);
    if ((type->kind == ZARR_DATETIME || type->kind == ZARR_TIMEDELTA) &&
        json_is_text(fill, "NaT")) {
        number_store_bits(unit, element, (uint64_t)INT64_MIN);
        return true;
    }
    if (unit.size < type->size && json_count(fill) == 2)
        return read_part(type, json_first(fill), element) &&
               read_part(type, json_next(json_first(fill)), element + unit.size);
    return read_part(type, fill, element) && (type->kind != ZARR_BOOL || *element <= 1);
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
    if (type->kind >= ZARR_RAW && !type->narrow)
        return read_padded(type, format, fill, element, error);
    return read_number(type, fill, element) ? 0 : refuse(error);
}

static int read_items(const zarr_type *item_type, const json *fill, byte_buffer *element,
                      error_report *error)
{
    if (json_kind_of(fill) != JSON_ARRAY)
        return json_kind_of(fill) <= JSON_NULL || is_zero(fill) || json_is_text(fill, "")
                   ? 0
                   : refuse(error);
    if (json_count(fill) > MAX_DOCUMENT_SIZE / item_type->size)
        return refuse(error);
    if (buffer_reserve(element, json_count(fill) * item_type->size, error) < 0)
        return -1;
    JSON_EACH (item, fill) {
        uint8_t *stored = memset(element->data + element->size, 0, item_type->size);
        element->size += item_type->size;
        if (read_fixed(item_type, 2, item, stored, error) < 0)
            return -1;
    }
    return 0;
}

int zarr_fill_parse(const zarr_type *type, int format, const json *fill, byte_buffer *element,
                    error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    /* calloc leaves the pages of a huge element untouched. */
    *element = (byte_buffer){calloc(type->size + 1, 1), type->size, type->size};
    if (!element->data)
        return error_no_memory(error);
    if (type->kind == ZARR_BYTES && type->fields)
        return read_items(&type->fields->type, fill, element, error);
    /* netCDF 4.8.0 wrote a list of one. For bytes, a list of one number is that byte. */
    if (json_kind_of(fill) == JSON_ARRAY && json_count(fill) == 1 &&
        (type->kind < ZARR_RAW || type->narrow || json_kind_of(json_first(fill)) == JSON_STRING))
        fill = json_first(fill);
    if (json_kind_of(fill) <= JSON_NULL)
        return 0;
    if (type->size > 0)
        return read_fixed(type, format, fill, element->data, error);
    if (type->kind == ZARR_BYTES)
        return read_bytes(fill, format == 2, element, error);
    if (json_kind_of(fill) == JSON_STRING)
        return json_bytes(fill, element, error);
    /* In version 2, an array of objects may have any fill value, and most have 0. */
    return is_zero(fill) ? 0 : format == 2 ? json_print(fill, element, error) : refuse(error);
}

static size_t unpadded_size(const uint8_t *element, size_t size)
{
    while (size > 0 && element[size - 1] == 0)
        size--;
    return size;
}

/* These writers give NULL when out of memory. */
static json *write_utf32(const zarr_type *type, const uint8_t *element)
{
    size_t size = unpadded_size(element, type->size), length = 0;
    uint8_t *text = malloc(size + 4); /* no character is longer in UTF-8 than in UTF-32 */
    if (!text)
        return NULL;
    for (size_t at = 0; at < size; at += 4)
        length += utf8_encode((uint32_t)number_load_bits(zarr_type_unit(type), element + at),
                              text + length);
    json *fill = json_new_bytes((byte_view){text, length});
    free(text);
    return fill;
}

static json *write_part(const zarr_type *type, const uint8_t *part)
{
    number_type unit = zarr_type_unit(type);
    if (!type->narrow)
        return number_to_json(unit, part);
    int bits = (int)number_load_bits(unit, part), count = 1 << type->narrow->bits;
    if (unit.kind != 'f')
        return json_new_int64(bits % count -
                              (unit.kind == 'i' && bits % count >= count / 2 ? count : 0));
    char text[sizeof "0x12345678"];
    snprintf(text, sizeof text, unit.size == 1 ? "0x%02x" : "0x%04x", (unsigned)bits);
    return json_new_text(text);
}

static json *write_number(const zarr_type *type, const uint8_t *element)
{
    size_t size = zarr_type_unit(type).size;
    if (size == type->size)
        return write_part(type, element);
    json *fill = json_with_item(json_new_array(), write_part(type, element));
    return json_with_item(fill, write_part(type, element + size));
}

static json *write_fixed(const zarr_type *type, int format, const uint8_t *element)
{
    if (type->kind == ZARR_STRUCT && format == 3) {
        json *fill = json_new_object();
        for (size_t i = 0; i < type->field_count; i++) {
            const zarr_field *field = &type->fields[i];
            zarr_type raw = {.kind = ZARR_RAW, .size = zarr_field_size(field)};
            json *part = write_fixed(field->rank ? &raw : &field->type, 3, element + field->offset);
            fill = json_with(fill, field->name, part);
        }
        return fill;
    }
    switch (type->kind) {
    case ZARR_BOOL:
        return json_new_boolean(*element != 0);
    case ZARR_FIXED_STRING:
        return json_new_base64((byte_view){element, unpadded_size(element, type->size)});
    case ZARR_FIXED_UTF32:
        return write_utf32(type, element);
    case ZARR_RAW:
        if (type->size > LONGEST_ZEROS && unpadded_size(element, type->size) == 0)
            return json_new_text("");
        return json_new_base64((byte_view){element, type->size});
    case ZARR_STRUCT:
        return json_new_base64((byte_view){element, type->size});
    default:
        return write_number(type, element);
    }
}

int zarr_fill_to_json(const zarr_type *type, int format, byte_view element, json **fill,
                      error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    if (type->size == 0) {
        *fill = type->kind == ZARR_STRING ? json_new_bytes(element) : json_new_base64(element);
    } else if (element.size == type->size) {
        *fill = write_fixed(type, format, element.data);
    } else if (element.size > 0) {
        return refuse(error);
    } else if (type->kind == ZARR_FIXED_STRING) {
        *fill = json_new_text("");
    } else {
        uint8_t *zeros = calloc(type->size, 1);
        *fill = zeros ? write_fixed(type, format, zeros) : NULL;
        free(zeros);
    }
    return *fill ? 0 : error_no_memory(error);
}
