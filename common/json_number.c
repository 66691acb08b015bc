/* Numbers, kept as text and converted in the C locale whatever the program has set. */
#include "common/float_env.h"
#include "common/json_node.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_TEXT_SIZE = 32
};

/* The C library hands out its built-in C locale without allocating. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous)
{
    locale_t ours = uselocale(previous);
    if (ours != previous)
        freelocale(ours);
}

bool json_is_integer(const json *value)
{
    return json_kind_of(value) == JSON_NUMBER && !strpbrk(value->node.valuestring, ".eENI");
}

bool json_to_double(const json *value, double *number)
{
    if (json_kind_of(value) != JSON_NUMBER)
        return false;
    USE_DEFAULT_FLOAT_ENV;
    locale_t previous = enter_c_locale();
    *number = strtod(value->node.valuestring, NULL);
    leave_c_locale(previous);
    return true;
}

static bool to_magnitude(const json *value, bool *is_negative, uint64_t *magnitude)
{
    if (json_kind_of(value) != JSON_NUMBER)
        return false;
    const char *text = value->node.valuestring;
    if (!text[1]) { /* most are one digit, such as versions */
        *is_negative = false;
        *magnitude = (uint64_t)(text[0] - '0');
        return true;
    }
    if (json_is_integer(value)) {
        *is_negative = text[0] == '-';
        errno = 0;
        *magnitude = strtoull(text + *is_negative, NULL, 10);
        return errno == 0;
    }
    USE_DEFAULT_FLOAT_ENV;
    double number;
    if (!json_to_double(value, &number) || number != trunc(number) || fabs(number) >= 0x1p64)
        return false;
    *is_negative = number < 0;
    *magnitude = (uint64_t)fabs(number);
    return true;
}

bool json_to_int64(const json *value, int64_t *number)
{
    bool is_negative;
    uint64_t magnitude;
    if (!to_magnitude(value, &is_negative, &magnitude) ||
        magnitude > (uint64_t)INT64_MAX + is_negative)
        return false;
    *number = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return true;
}

bool json_to_uint64(const json *value, uint64_t *number)
{
    bool is_negative;
    uint64_t magnitude;
    if (!to_magnitude(value, &is_negative, &magnitude) || (is_negative && magnitude > 0))
        return false;
    *number = magnitude;
    return true;
}

static json *new_integer(bool is_negative, uint64_t magnitude)
{
    char text[NUMBER_TEXT_SIZE];
    char *digit = text + sizeof text;
    *--digit = '\0';
    do
        *--digit = (char)('0' + magnitude % 10);
    while ((magnitude /= 10) > 0);
    if (is_negative)
        *--digit = '-';
    return (json *)cJSON_CreateRaw(digit);
}

json *json_new_int64(int64_t number)
{
    return new_integer(number < 0, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

json *json_new_uint64(uint64_t number)
{
    return new_integer(false, number);
}

json *json_new_double(double number)
{
    USE_DEFAULT_FLOAT_ENV;
    if (isnan(number))
        return json_new_text("NaN");
    if (isinf(number))
        return json_new_text(number > 0 ? "Infinity" : "-Infinity");

    char text[NUMBER_TEXT_SIZE];
    int length = 0;
    locale_t previous = enter_c_locale();
    for (int digits = 15; digits <= 17; digits++) {
        length = snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    leave_c_locale(previous);
    if (!strpbrk(text, ".e"))
        memcpy(text + length, ".0", sizeof ".0");
    return (json *)cJSON_CreateRaw(text);
}

json *json_new_uint64_array(const uint64_t *numbers, size_t count)
{
    json *array = json_new_array();
    for (size_t i = 0; i < count; i++)
        array = json_with_item(array, json_new_uint64(numbers[i]));
    return array;
}
