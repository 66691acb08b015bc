#include "cf/element.h"

#include "codecs/number.h"

#include <float.h>
#include <math.h>
#include <sys/param.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");

static number_type type_of(const element_format *format)
{
    const char *kind = format->is_float ? "f" : format->is_signed ? "i" : "u";
    return (number_type){*kind, format->size, format->is_big_endian};
}

long double element_load(const element_format *format, const void *element)
{
    return number_load(type_of(format), element);
}

void element_store(const element_format *format, long double number, void *element)
{
    number_store(type_of(format), element, number);
}

long double element_round(const element_format *format, long double number)
{
    if (!format->is_float)
        return rintl(number);
    return format->size == 4 ? (float)number : (double)number;
}

long double element_clamp(const element_format *format, long double number)
{
    if (format->is_float)
        return number;
    uint64_t most = UINT64_MAX >> (64 - 8 * format->size + format->is_signed);
    long double high = (long double)most, low = format->is_signed ? -high - 1 : 0;
    return number > high ? high : number >= low ? number : low;
}

long double element_next(const element_format *format, long double number, bool is_upwards)
{
    float goal = is_upwards ? INFINITY : -INFINITY;
    if (!format->is_float)
        return number + (is_upwards ? 1 : -1);
    return format->size == 4 ? nextafterf((float)number, goal) : nextafter((double)number, goal);
}

bool element_format_is_same(const element_format *a, const element_format *b)
{
    return a->size == b->size && a->is_float == b->is_float &&
           (a->is_float || a->is_signed == b->is_signed);
}

/* What a format of this kind needs, to hold the numbers of another. */
static size_t size_for(const element_format *kind, const element_format *other)
{
    bool is_alike = other->is_float || (!kind->is_float && kind->is_signed == other->is_signed);
    return is_alike ? other->size : 2 * other->size;
}

element_format element_format_common(const element_format *a, const element_format *b)
{
    element_format common = {.is_float = a->is_float || b->is_float,
                             .is_signed = a->is_signed || b->is_signed};
    common.size = MIN(MAX(size_for(&common, a), size_for(&common, b)), 8);
    return element_format_is_same(&common, a) ? *a : common;
}

hid_t element_format_type(const element_format *format)
{
    if (format->is_float)
        return format->size == 4 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
    const hid_t types[][2] = {{H5T_STD_U8LE, H5T_STD_I8LE},
                              {H5T_STD_U16LE, H5T_STD_I16LE},
                              {H5T_STD_U32LE, H5T_STD_I32LE},
                              {H5T_STD_U64LE, H5T_STD_I64LE}};
    return types[__builtin_ctzl(format->size)][format->is_signed];
}
