#include "codecs/number.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_HIGHEST = 65504
};

bool number_type_parse(const char *name, number_type *type)
{
    static const char *const names[] = {"int8",   "int16",   "int32",   "int64",
                                        "uint8",  "uint16",  "uint32",  "uint64",
                                        "float8", "float16", "float32", "float64"};
    if (!name)
        return false;
    *type = (number_type){.big_endian = name[0] == '>'};
    for (size_t i = 0; i < COUNT_OF(names) && !type->kind; i++)
        if (strcmp(name, names[i]) == 0)
            *type = (number_type){name[0], 1 << i % 4, false};
    name += name[0] && strchr("<>|=", name[0]);
    if (name[0] && strchr("iuf", name[0]) && name[1] && strchr("1248", name[1]) && !name[2]) {
        type->kind = name[0];
        type->size = name[1] - '0';
    }
    return type->kind && !(type->kind == 'f' && type->size == 1);
}

double half_to_double(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 0x1F), fraction = (int)(bits & 0x3FF);
    double magnitude = exponent == 0   ? ldexp(fraction, -24)
                       : exponent < 31 ? ldexp(fraction + 1024, exponent - 25)
                       : fraction      ? NAN
                                       : INFINITY;
    return bits & HALF_SIGN ? -magnitude : magnitude;
}

uint64_t number_narrow_float(double value, int bits, int exponent_bits)
{
    int fraction_bits = bits - 1 - exponent_bits, highest = (1 << (exponent_bits - 1)) - 1;
    uint64_t sign = (uint64_t)(signbit(value) != 0) << (bits - 1);
    uint64_t infinity = ((UINT64_C(1) << exponent_bits) - 1) << fraction_bits;
    value = fabs(value);
    if (!isfinite(value))
        return sign | infinity | (uint64_t)(isnan(value) != 0) << (fraction_bits - 1);
    int exponent = value == 0 ? 1 - highest : ilogb(value);
    if (exponent > highest)
        return sign | infinity;
    if (exponent < 1 - highest)
        exponent = 1 - highest;
    /* A fraction that rounds up carries into the exponent, as it should. */
    return sign | (((uint64_t)(exponent + highest - 1) << fraction_bits) +
                   (uint64_t)rint(ldexp(value, fraction_bits - exponent)));
}

static uint64_t half_from_double(double value)
{
    return number_narrow_float(value, 16, 5);
}

long double number_load(number_type type, const uint8_t *stored)
{
    uint64_t bits = number_load_bits(type, stored);
    if (type.kind == 'i')
        return (int64_t)number_extend(type, bits);
    if (type.kind == 'u')
        return bits;
    if (type.size == 2)
        return half_to_double(bits);
    uint32_t low = (uint32_t)bits;
    float single;
    double wide;
    memcpy(&single, &low, sizeof single);
    memcpy(&wide, &bits, sizeof wide);
    return type.size == 4 ? single : wide;
}

void number_store(number_type type, uint8_t *stored, long double value)
{
    uint64_t bits = 0;
    if (type.kind != 'f') {
        long double magnitude = isfinite(value) ? fabsl(value) : 0;
        bits = (uint64_t)(magnitude < 0x1p64L ? magnitude : fmodl(magnitude, 0x1p64L));
        bits = value < 0 ? 0 - bits : bits;
    } else if (type.size == 2) {
        bits = half_from_double((double)value);
    } else if (type.size == 4) {
        float single = (float)value;
        uint32_t low;
        memcpy(&low, &single, sizeof low);
        bits = low;
    } else {
        double wide = (double)value;
        memcpy(&bits, &wide, sizeof bits);
    }
    number_store_bits(type, stored, bits);
}

double number_round(number_type type, double value)
{
    if (type.kind != 'f' || type.size == 8)
        return value;
    return type.size == 4 ? (float)value : half_to_double(half_from_double(value));
}

bool number_overflowed(long double value, number_type type, const uint8_t *stored)
{
    return isfinite(value) && !isfinite(number_load(type, stored));
}

int number_precision(number_type type)
{
    return type.size == 2 ? 11 : type.size == 4 ? FLT_MANT_DIG : DBL_MANT_DIG;
}

long double number_highest(number_type type)
{
    if (type.kind == 'f')
        return type.size == 2 ? HALF_HIGHEST : type.size == 4 ? FLT_MAX : DBL_MAX;
    return UINT64_MAX >> (64 - 8 * type.size + (type.kind == 'i'));
}

long double number_lowest(number_type type)
{
    return type.kind == 'u' ? 0 : -number_highest(type) - (type.kind == 'i');
}

static bool from_hexadecimal(number_type type, const char *digits, uint8_t *stored)
{
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (count != 2 * (size_t)type.size || digits[count])
        return false;
    number_store_bits(type, stored, strtoull(digits, NULL, 16));
    return true;
}

static bool from_number(number_type type, const json *value, uint8_t *stored)
{
    double real;
    int64_t negative;
    uint64_t positive;
    long double number;
    if (json_kind_of(value) == JSON_BOOLEAN)
        number = json_is_true(value);
    else if (type.kind == 'f' && json_to_double(value, &real))
        number = real;
    else if (json_to_uint64(value, &positive))
        number = positive;
    else if (json_to_int64(value, &negative))
        number = negative;
    else
        return false;
    if (type.kind != 'f' && (number < number_lowest(type) || number > number_highest(type)))
        return false;
    number_store(type, stored, number);
    return true;
}

bool number_from_json(number_type type, const json *value, uint8_t *stored)
{
    const char *text = json_text(value);
    if (!text)
        return from_number(type, value, stored);
    if (type.kind == 'f' && strncmp(text, "0x", 2) == 0)
        return from_hexadecimal(type, text + 2, stored);

    /* "NaN" and the infinities are numbers once unquoted, and some writers quote others too. */
    static const char *const pythons[][2] = {
        {"nan", "NaN"}, {"inf", "Infinity"}, {"-inf", "-Infinity"}};
    json *unquoted;
    text += text[0] == '+';
    for (size_t i = 0; i < COUNT_OF(pythons); i++)
        if (strcmp(text, pythons[i][0]) == 0)
            text = pythons[i][1];
    if (json_parse(view_of_text(text), &unquoted, ERROR_IGNORED) < 0)
        return false;
    bool is_number = json_kind_of(unquoted) == JSON_NUMBER && from_number(type, unquoted, stored);
    json_free(unquoted);
    return is_number;
}

json *number_to_json(number_type type, const uint8_t *stored)
{
    uint64_t bits = number_load_bits(type, stored);
    if (type.kind == 'i')
        return json_new_int64((int64_t)number_extend(type, bits));
    if (type.kind == 'u')
        return json_new_uint64(bits);

    return json_new_double((double)number_load(type, stored));
}
