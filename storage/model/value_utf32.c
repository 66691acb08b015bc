/* NumPy's fixed UTF-32 strings, shown as UTF-8 in the same number of bytes. */
#include "storage/model/value.h"

#include <string.h>

enum {
    UNIT = 4,
    LAST_CHARACTER = 0x10ffff
};

typedef int (*string_recoder)(const model_type *type, uint8_t *string, error_report *error);

static const uint32_t FIRST_OF_LENGTH[] = {0, 0, 0x80, 0x800, 0x10000};
static const uint8_t LEAD_OF_LENGTH[] = {0, 0, 0xc0, 0xe0, 0xf0};

/* The text never overtakes the characters that are still to be read. */
static int string_to_utf8(const model_type *type, uint8_t *string, error_report *error)
{
    const model_type unit = {.size = UNIT, .order = type->order};
    size_t end = 0;
    for (size_t at = 0; at < type->size; at += UNIT) {
        uint64_t character = value_load_bits(&unit, string + at);
        if (character > LAST_CHARACTER)
            return error_set(error, ERROR_CORRUPT, "a UTF-32 string holds no character at byte %zu",
                             at);
        size_t length = UNIT;
        while (character < FIRST_OF_LENGTH[length])
            length--;
        for (size_t i = length - 1; i > 0; i--, character >>= 6)
            string[end + i] = 0x80 | (character & 0x3f);
        string[end] = LEAD_OF_LENGTH[length] | (uint8_t)character;
        end += length;
    }
    memset(string + end, 0, type->size - end);
    return 0;
}

/* Takes the last character off the first *end bytes. False when they do not end in one. */
static bool take_last_character(const uint8_t *string, size_t *end, uint32_t *character)
{
    size_t length = 1;
    while (length < UNIT && length < *end && (string[*end - length] & 0xc0) == 0x80)
        length++;
    *end -= length;
    *character = string[*end] ^ LEAD_OF_LENGTH[length];
    if (*character >= (length == 1 ? 0x80U : 0x80U >> length))
        return false;
    for (size_t i = 1; i < length; i++)
        *character = *character << 6 | (string[*end + i] & 0x3f);
    return *character >= FIRST_OF_LENGTH[length] && *character <= LAST_CHARACTER;
}

/* Works backwards, so that no character lands on text that is still to be read. */
static int string_to_utf32(const model_type *type, uint8_t *string, error_report *error)
{
    const model_type unit = {.size = UNIT, .order = type->order};
    size_t used = type->size, count = 0;
    uint32_t character;
    while (used > 0 && string[used - 1] == 0)
        used--;
    for (size_t end = used; end > 0; count++)
        if (!take_last_character(string, &end, &character))
            return error_set(error, ERROR_INVALID,
                             "the array holds Unicode, but a string is not UTF-8");
    if (count > type->size / UNIT)
        return error_set(error, ERROR_INVALID,
                         "a string of %zu characters does not fit in the array's %zu", count,
                         type->size / UNIT);
    while (count > 0 && take_last_character(string, &used, &character))
        value_store_bits(&unit, character, string + UNIT * --count);
    return 0;
}

static int recode(const model_type *type, uint8_t *elements, size_t count,
                  string_recoder recode_string, error_report *error)
{
    if (!type->has_utf32)
        return 0;
    if (type->kind == TYPE_ARRAY)
        return recode(type->base, elements, count * type_array_length(type), recode_string, error);
    for (size_t i = 0; i < count; i++, elements += type->size) {
        if (type->stored_as_utf32 && recode_string(type, elements, error) < 0)
            return -1;
        for (size_t m = 0; m < type->member_count; m++)
            if (recode(type->members[m].type, elements + type->members[m].offset, 1, recode_string,
                       error) < 0)
                return -1;
    }
    return 0;
}

int value_utf32_to_utf8(const model_type *type, void *elements, size_t count, error_report *error)
{
    return recode(type_stored(type), elements, count, string_to_utf8, error);
}

int value_utf8_to_utf32(const model_type *type, void *elements, size_t count, error_report *error)
{
    return recode(type_stored(type), elements, count, string_to_utf32, error);
}
