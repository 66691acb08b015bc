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
    return json_kind_of(value) == JSON_NUMBER && !strpbrk(spelling_of(value), ".eENI");
}

bool json_to_double(const json *value, double *number)
{
    if (json_kind_of(value) != JSON_NUMBER)
        return false;
    USE_DEFAULT_FLOAT_ENV;
    locale_t previous = enter_c_locale();
    *number = strtod(spelling_of(value), NULL);
    leave_c_locale(previous);
    return true;
}

static bool to_magnitude(const json *value, bool *is_negative, uint64_t *magnitude)
{
    if (json_kind_of(value) != JSON_NUMBER)
        return false;
    const char *text = spelling_of(value);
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
    return json_new_node(cJSON_Raw, digit);
}

json *json_new_int64(int64_t number)
{
    return new_integer(number < 0, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

json *json_new_uint64(uint64_t number)
{
    return new_integer(false, number);
}

typedef unsigned __int128 wide;

/* Spells digits / 10^places, with a fraction and no more zeros than that needs. */
static void spell_decimal(uint64_t digits, int places, char *text)
{
    char reversed[NUMBER_TEXT_SIZE];
    int count = 0;
    for (; places > 1 && digits % 10 == 0; places--)
        digits /= 10;
    if (places == 0)
        reversed[count++] = '0', places = 1;
    for (; digits > 0 || count <= places; digits /= 10)
        reversed[count++] = (char)('0' + digits % 10);
    while (count > 0) {
        if (count == places)
            *text++ = '.';
        *text++ = reversed[--count];
    }
    *text = '\0';
}

/* What spell_slowly gives, in a fortieth of the time, for magnitudes that need no exponent. Their
 * products with a power of ten are exact in 128 bits. */
static bool spell_quickly(double number, char *text)
{
    static const double tens[] = {1e-4, 1e-3, 1e-2, 1e-1, 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,
                                  1e6,  1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    double magnitude = fabs(number);
    int exponent = 0, places = 18; /* for 15 digits */
    if (magnitude < tens[0] || magnitude >= tens[COUNT_OF(tens) - 1])
        return false;
    for (size_t i = 1; magnitude >= tens[i]; i++)
        places--;
    uint64_t mantissa = (uint64_t)ldexp(frexp(magnitude, &exponent), 53);
    int shift = 53 - exponent;
    wide scale = 1;
    for (int i = 0; i < places; i++)
        scale *= 10;
    for (int last = places + 2; places <= last; places++, scale *= 10) {
        wide exact = mantissa * scale, half = (wide)1 << (shift - 1);
        wide digits = (exact + half - 1 + (exact >> shift & 1)) >> shift, back = digits << shift;
        /* Below a power of two, the neighbour is twice as near. */
        wide miss = back >= exact ? 2 * (back - exact)
                                  : (mantissa == UINT64_C(1) << 52 ? 4 : 2) * (exact - back);
        if (miss == scale)
            return false;
        if (miss < scale) {
            *text = '-';
            spell_decimal((uint64_t)digits, places, text + (number < 0));
            return true;
        }
    }
    return false;
}

static void spell_slowly(double number, char *text)
{
    int length = 0;
    locale_t previous = enter_c_locale();
    for (int digits = 15; digits <= 17; digits++) {
        length = snprintf(text, NUMBER_TEXT_SIZE, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    leave_c_locale(previous);
    if (!strpbrk(text, ".e"))
        memcpy(text + length, ".0", sizeof ".0");
}

/* Gives the word for a number that is not finite, or else spells it. */
static const char *spell(double number, char text[NUMBER_TEXT_SIZE])
{
    if (isnan(number) || isinf(number))
        return isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    if (number == 0 && !signbit(number))
        memcpy(text, "0.0", sizeof "0.0");
    else if (!spell_quickly(number, text))
        spell_slowly(number, text);
    return NULL;
}

json *json_new_double(double number)
{
    USE_DEFAULT_FLOAT_ENV;
    char text[NUMBER_TEXT_SIZE];
    const char *word = spell(number, text);
    return word ? json_new_text(word) : json_new_node(cJSON_Raw, text);
}

int json_print_double(double number, byte_buffer *text, error_report *error)
{
    char digits[NUMBER_TEXT_SIZE];
    const char *word = spell(number, digits);
    return word ? buffer_printf(text, error, "\"%s\"", word)
                : buffer_append(text, digits, strlen(digits), error);
}

json *json_new_uint64_array(const uint64_t *numbers, size_t count)
{
    json *array = json_new_array();
    for (size_t i = 0; i < count; i++)
        array = json_with_item(array, json_new_uint64(numbers[i]));
    return array;
}
