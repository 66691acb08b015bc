/* Parts that a program sees otherwise than they are stored, in the same number of bytes: NumPy's
 * UTF-32 strings, shown as UTF-8, and integers that leave bits unused, stored as ordinary ones. */
#include "storage/model/value/value.h"

#include "common/encoding.h"

#include <string.h>

enum {
    UNIT = 4
};

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* In place: no character is longer in UTF-8, so writing never passes reading. */
static void string_to_utf8(const model_type *type, uint8_t *string)
{
    const model_type unit = {.size = UNIT, .order = type->order};
    size_t end = 0;
    for (size_t at = 0; at < type->size; at += UNIT)
        end += utf8_encode((uint32_t)value_load_bits(&unit, string + at), string + end);
    memset(string + end, 0, type->size - end);
}

static int count_characters(const model_type *type, byte_view text, size_t *count,
                            error_report *error)
{
    if (utf8_valid_size(text) < text.size)
        return error_set(error, ERROR_INVALID,
                         "the array holds Unicode, but a string is not UTF-8");
    *count = 0;
    for (size_t at = 0; at < text.size; at++)
        *count += !is_continuation(text.data[at]);
    if (*count > type->size / UNIT)
        return error_set(error, ERROR_INVALID,
                         "a string of %zu characters does not fit in the array's %zu", *count,
                         type->size / UNIT);
    return 0;
}

/* Works backwards, so that no character lands on text that is still to be read. */
static int string_to_utf32(const model_type *type, uint8_t *string, error_report *error)
{
    const model_type unit = {.size = UNIT, .order = type->order};
    size_t end = type->size, count;
    while (end > 0 && string[end - 1] == 0)
        end--;
    if (count_characters(type, (byte_view){string, end}, &count, error) < 0)
        return -1;
    for (size_t at = end; at-- > 0;) {
        uint32_t character;
        if (!is_continuation(string[at]) &&
            utf8_decode((byte_view){string + at, end - at}, &character))
            value_store_bits(&unit, character, string + UNIT * --count);
    }
    return 0;
}

static int recode_part(const model_type *type, uint8_t *part, bool encodes, error_report *error)
{
    if (type->stored_as_utf32 && encodes)
        return string_to_utf32(type, part, error);
    if (type->stored_as_utf32)
        string_to_utf8(type, part);
    else if (encodes)
        value_store_bits(type, value_load_reduced(type, part), part);
    else
        value_store_reduced(type, value_load_bits(type, part), part);
    return 0;
}

static int recode(const model_type *type, uint8_t *elements, size_t count, bool encodes,
                  error_report *error)
{
    if (!type->is_recoded)
        return 0;
    if (type->base)
        return recode(type->base, elements, count * type_array_length(type), encodes, error);
    for (size_t i = 0; i < count; i++, elements += type->size) {
        if (type->member_count == 0 && recode_part(type, elements, encodes, error) < 0)
            return -1;
        for (size_t m = 0; m < type->member_count; m++)
            if (recode(type->members[m].type, elements + type->members[m].offset, 1, encodes,
                       error) < 0)
                return -1;
    }
    return 0;
}

int value_decode(const model_type *type, void *elements, size_t count, error_report *error)
{
    return recode(type_stored(type), elements, count, false, error);
}

int value_encode(const model_type *type, void *elements, size_t count, error_report *error)
{
    return recode(type_stored(type), elements, count, true, error);
}
