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
