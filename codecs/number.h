/* Stored numbers of any width and byte order, for codecs that compute and for fill values. */
#ifndef CODECS_NUMBER_H
#define CODECS_NUMBER_H

#include "codecs/chain.h"

#include <endian.h>
#include <string.h>

/* Takes Zarr 3's names, such as "int16", and NumPy's, such as ">i2". */
bool number_type_parse(const char *name, number_type *type);

static inline uint64_t number_load_bits(number_type type, const uint8_t *stored)
{
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (type.size) {
    case 1:
        return *stored;
    case 2:
        memcpy(&two, stored, sizeof two);
        return type.big_endian ? be16toh(two) : le16toh(two);
    case 4:
        memcpy(&four, stored, sizeof four);
        return type.big_endian ? be32toh(four) : le32toh(four);
    default:
        memcpy(&eight, stored, sizeof eight);
        return type.big_endian ? be64toh(eight) : le64toh(eight);
    }
}

/* Keeps the low bits. */
static inline void number_store_bits(number_type type, uint8_t *stored, uint64_t bits)
{
    bits = type.big_endian ? htobe64(bits << (64 - 8 * type.size)) : htole64(bits);
    switch (type.size) {
    case 1:
        memcpy(stored, &bits, 1);
        break;
    case 2:
        memcpy(stored, &bits, 2);
        break;
    case 4:
        memcpy(stored, &bits, 4);
        break;
    default:
        memcpy(stored, &bits, 8);
    }
}

/* An integer's bits, extended to 64 by its sign. */
static inline uint64_t number_extend(number_type type, uint64_t bits)
{
    unsigned spare = 64 - 8 * type.size;
    return type.kind == 'i' ? (uint64_t)((int64_t)(bits << spare) >> spare)
                            : bits << spare >> spare;
}

static inline uint32_t load_le32(const uint8_t *stored)
{
    return (uint32_t)number_load_bits((number_type){'u', 4, false}, stored);
}

static inline void store_le32(uint8_t *stored, uint32_t value)
{
    number_store_bits((number_type){'u', 4, false}, stored, value);
}

/* IEEE's binary16. A NaN keeps its sign, but not its payload. */
double half_to_double(uint64_t bits);
/* The nearest value of a float that is narrower than a double, and follows IEEE's rules. */
uint64_t number_narrow_float(double value, int bits, int exponent_bits);

/* Exact where long double has 64 significant bits or more, as on x86-64 and AArch64 Linux. */
long double number_load(number_type type, const uint8_t *stored);
/* Casts as NumPy does: floats round to even, integers truncate and wrap, and what is not finite
 * becomes the integer zero. */
void number_store(number_type type, uint8_t *stored, long double value);
/* The nearest value of a floating-point type. Computing in double and rounding each result gives
 * what computing in that type would. */
double number_round(number_type type, double value);
/* Whether a finite value was stored as an infinity. */
bool number_overflowed(long double value, number_type type, const uint8_t *stored);
/* Significant bits of a floating-point type. */
int number_precision(number_type type);
/* The range of finite values. */
long double number_lowest(number_type type);
long double number_highest(number_type type);

/* The spellings of a fill value. False when the value is none of them, or does not fit. */
bool number_from_json(number_type type, const json *value, uint8_t *stored);
json *number_to_json(number_type type, const uint8_t *stored);

#endif
