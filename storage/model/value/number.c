/* Single stored numbers. */
#include "storage/model/value/value.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_NAN = 0x7e00,
    HALF_MANTISSA_BITS = 10,
    HALF_LEAST_EXPONENT = -24
};

static const model_type *number_of(const model_type *type)
{
    return type->kind == TYPE_ENUM ? type->base : type;
}

uint64_t value_load_bits(const model_type *type, const void *element)
{
    const uint8_t *bytes = element;
    type = number_of(type);
    size_t last = type->size - 1, top = type->order == ENDIAN_BIG ? 0 : last;
    uint64_t bits = type->is_signed && bytes[top] >= 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i <= last; i++)
        bits = bits << 8 | bytes[type->order == ENDIAN_BIG ? i : last - i];
    return bits;
}

void value_store_bits(const model_type *type, uint64_t bits, void *element)
{
    uint8_t *bytes = element;
    type = number_of(type);
    for (size_t i = 0; i < type->size; i++, bits >>= 8)
        bytes[type->order == ENDIAN_BIG ? type->size - 1 - i : i] = (uint8_t)bits;
}

static double half_to_double(uint64_t bits)
{
    int magnitude = (int)(bits & ~(uint64_t)HALF_SIGN), exponent = magnitude >> HALF_MANTISSA_BITS;
    int shift = exponent > 0 ? exponent - 1 : 0;
    double number = ldexp(magnitude - (shift << HALF_MANTISSA_BITS), HALF_LEAST_EXPONENT + shift);
    if (magnitude >= HALF_INFINITY)
        number = magnitude == HALF_INFINITY ? INFINITY : NAN;
    return bits & HALF_SIGN ? -number : number;
}

static uint64_t double_to_half(double number)
{
    if (isnan(number))
        return HALF_NAN;
    uint64_t sign = signbit(number) ? HALF_SIGN : 0;
    double magnitude = fmin(fabs(number), 0x1p16);
    int shift = ilogb(fmax(magnitude, 0x1p-14)) - HALF_MANTISSA_BITS - HALF_LEAST_EXPONENT;
    uint64_t units = (uint64_t)nearbyint(ldexp(magnitude, -HALF_LEAST_EXPONENT - shift));
    return sign | (((uint64_t)shift << HALF_MANTISSA_BITS) + units);
}

double value_to_double(const model_type *type, const void *element)
{
    uint64_t bits = value_load_bits(type, element);
    if (type->kind != TYPE_FLOAT)
        return number_of(type)->is_signed ? (double)(int64_t)bits : (double)bits;
    if (type->size == 2)
        return half_to_double(bits);
    union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double number;
    } wide = {bits};
    return type->size == 4 ? narrow.number : wide.number;
}

static uint64_t float_bits(size_t size, double number)
{
    union {
        float number;
        uint32_t bits;
    } narrow = {(float)(size == 4 ? number : 0)}; /* so that a large double does not overflow */
    union {
        double number;
        uint64_t bits;
    } wide = {number};
    return size == 2 ? double_to_half(number) : size == 4 ? narrow.bits : wide.bits;
}

bool value_from_double(const model_type *type, double number, void *element)
{
    if (type->kind == TYPE_FLOAT) {
        value_store_bits(type, float_bits(type->size, number), element);
        return !isfinite(number) || isfinite(value_to_double(type, element));
    }
    if (!(number >= -0x1p63 && number < 0x1p64))
        return false;
    value_store_bits(type, number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number, element);
    return value_to_double(type, element) == number;
}
