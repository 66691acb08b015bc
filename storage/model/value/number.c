/* Single stored numbers. Unlike codecs/number.h, these take any width of integer. */
#include "storage/model/value/value.h"

#include "codecs/number.h"

#include <math.h>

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

static uint64_t low_bits(uint64_t count)
{
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

uint64_t value_load_reduced(const model_type *type, const void *element)
{
    uint64_t used = low_bits(type->bits.precision);
    uint64_t bits = value_load_bits(type, element) >> type->bits.offset & used;
    return type->is_signed && bits > used >> 1 ? bits | ~used : bits;
}

void value_store_reduced(const model_type *type, uint64_t bits, void *element)
{
    enum {
        PAD_WITH_ONES = 1
    };
    const type_bits *layout = &type->bits;
    bits = (bits & low_bits(layout->precision)) << layout->offset;
    if (layout->low_pad == PAD_WITH_ONES)
        bits |= low_bits(layout->offset);
    if (layout->high_pad == PAD_WITH_ONES)
        bits |= ~low_bits(layout->offset + layout->precision);
    value_store_bits(type, bits, element);
}

/* Not number_load: its long double would change the bits of a signalling NaN. */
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

bool value_from_double(const model_type *type, double number, void *element)
{
    if (type->kind == TYPE_FLOAT) {
        number_type stored = {'f', (uint8_t)type->size, type->order == ENDIAN_BIG};
        number_store(stored, element, number);
        return !isfinite(number) || isfinite(value_to_double(type, element));
    }
    if (!(number >= -0x1p63 && number < 0x1p64))
        return false;
    value_store_bits(type, number < 0 ? (uint64_t)(int64_t)number : (uint64_t)number, element);
    return value_to_double(type, element) == number;
}
