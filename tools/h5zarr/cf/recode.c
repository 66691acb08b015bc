/* Converting elements from one encoding to another, without changing what any of them means. */
#include "cf/encoding.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* xarray's missing time, in a variable that has no mask. */
#define NOT_A_TIME ((long double)INT64_MIN)

bool cf_is_packed(const cf_encoding *encoding)
{
    return encoding->scale != 1 || encoding->offset != 0;
}

bool cf_packs_alike(const cf_encoding *a, const cf_encoding *b)
{
    return a->scale == b->scale && a->offset == b->offset;
}

static bool has_not_a_time(const cf_encoding *encoding)
{
    const element_format *format = &encoding->number;
    return encoding->time.step && !format->is_float && format->is_signed && format->size == 8;
}

static bool is_masked(const cf_encoding *encoding, long double stored)
{
    for (size_t i = 0; i < encoding->mask_count; i++)
        if (stored == encoding->masks[i] || (isnan(stored) && isnan(encoding->masks[i])))
            return true;
    return stored == NOT_A_TIME && has_not_a_time(encoding);
}

static bool covers(const value_range *outer, const value_range *inner)
{
    return outer->low <= inner->low && inner->high <= outer->high;
}

bool cf_needs_no_recoding(const cf_encoding *from, const cf_encoding *to)
{
    if (to->kind == CF_TEXT)
        return from->text.size == to->text.size && from->text.is_utf32 == to->text.is_utf32;
    if (to->kind != CF_NUMBER)
        return true;
    /* NaN is missing to xarray, whether a mask says so or not. */
    for (size_t i = 0; i < to->mask_count; i++)
        if (!isnan(to->masks[i]) && !is_masked(from, to->masks[i]))
            return false;
    for (size_t i = 0; i < from->mask_count; i++)
        if (!is_masked(to, from->masks[i]) && (!isnan(from->masks[i]) || to->mask_count > 0))
            return false;
    return element_format_is_same(&from->number, &to->number) && cf_packs_alike(from, to) &&
           time_is_same(&from->time, &to->time) && covers(&to->valid, &from->valid);
}

/* Readers round after each step. `volatile` keeps the compiler from fusing the two. */
static long double unpack(const cf_encoding *encoding, long double stored)
{
    if (!cf_is_packed(encoding))
        return stored;
    if (encoding->float_size == 4) {
        volatile float scaled = (float)stored * (float)encoding->scale;
        return scaled + (float)encoding->offset;
    }
    volatile double scaled = (double)stored * encoding->scale;
    return scaled + encoding->offset;
}

static long double pack(const cf_encoding *encoding, long double value)
{
    return cf_is_packed(encoding) ? (value - encoding->offset) / encoding->scale : value;
}

long double cf_decode(const cf_encoding *encoding, long double stored)
{
    long double value = unpack(encoding, stored);
    cf_instant instant;
    bool is_exact;
    if (!encoding->time.step || isnan(value))
        return value;
    bool is_in_range = time_decode(&encoding->time, value, &instant, &is_exact);
    /* Instruments measure in seconds too, and to less than a nanosecond. */
    if (encoding->time.is_duration &&
        (!is_in_range || (double)time_encode(&encoding->time, instant) != (double)value))
        return value * encoding->time.step;
    return is_in_range ? (long double)instant : copysignl(INFINITY, value);
}

long double cf_encode(const cf_encoding *encoding, long double value)
{
    const time_units *time = &encoding->time;
    if (time->step && isfinite(value))
        value = time->is_duration ? value / time->step : time_encode(time, (cf_instant)value);
    return pack(encoding, value);
}

long double cf_number_of(const cf_encoding *encoding, const void *element)
{
    long double stored = element_load(&encoding->number, element);
    return is_masked(encoding, stored) ? NAN : cf_decode(encoding, stored);
}

static cf_misfit rebase(const cf_encoding *from, long double value, const cf_encoding *to,
                        long double *result)
{
    cf_instant instant, back;
    bool is_exact;
    if (!time_decode(&from->time, value, &instant, &is_exact))
        return CF_OUT_OF_RANGE;
    if (!time_has_one_date(&from->time, &to->time, instant))
        return CF_OTHER_DATE;
    *result = element_round(&to->number, pack(to, time_encode(&to->time, instant)));
    if (time_decode(&to->time, unpack(to, *result), &back, &is_exact) && back == instant &&
        (is_exact || !to->takes_exact_times))
        return CF_FITS;
    return (instant - to->time.epoch) % to->time.step == 0 ? CF_OUT_OF_RANGE : CF_INEXACT;
}

/* Unpacking rounds, so a packed value is known only so well. */
static long double rounding_of(const cf_encoding *from, const cf_encoding *to, long double value)
{
    long double step = fminl(cf_is_packed(from) ? fabs(from->scale) : INFINITY,
                             cf_is_packed(to) ? fabs(to->scale) : INFINITY);
    long double size = fabsl(value) + fabs(from->offset) + fabs(to->offset);
    bool is_single = from->float_size == 4 || to->float_size == 4 || to->scale == (float)to->scale;
    return isinf(step) ? 0 : fminl(step / 4, size * (is_single ? FLT_EPSILON : DBL_EPSILON));
}

static cf_misfit repack(const cf_encoding *from, long double stored, const cf_encoding *to,
                        long double *result)
{
    bool is_alike = cf_packs_alike(from, to);
    long double value = is_alike ? stored : unpack(from, stored);
    *result = element_round(&to->number, is_alike ? value : pack(to, value));
    if (*result != element_clamp(&to->number, *result))
        return CF_OUT_OF_RANGE;
    long double back = is_alike ? *result : unpack(to, *result);
    return back == value || (!is_alike && fabsl(back - value) <= rounding_of(from, to, value))
               ? CF_FITS
               : CF_INEXACT;
}

static bool is_valid(const cf_encoding *encoding, long double stored)
{
    long double value = cf_decode(encoding, stored);
    return covers(&encoding->valid, &(value_range){value, value});
}

static cf_misfit recode_number(const cf_encoding *from, long double stored, const cf_encoding *to,
                               long double *result)
{
    bool is_missing = is_masked(from, stored);
    if (is_missing || isnan(stored)) {
        bool takes_mask = to->mask_count > 0 && (is_missing || !to->number.is_float);
        *result = takes_mask ? to->masks[0] : to->number.is_float ? NAN : NOT_A_TIME;
        return takes_mask || to->number.is_float || has_not_a_time(to) ? CF_FITS : CF_UNMASKED;
    }
    cf_misfit misfit = time_is_same(&from->time, &to->time)
                           ? repack(from, stored, to, result)
                           : rebase(from, unpack(from, stored), to, result);
    if (misfit != CF_FITS)
        return misfit;
    if (*result != element_clamp(&to->number, *result))
        return CF_OUT_OF_RANGE;
    if (is_masked(to, *result))
        return CF_MASKED;
    return !covers(&to->valid, &from->valid) && is_valid(from, stored) && !is_valid(to, *result)
               ? CF_INVALID
               : CF_FITS;
}

static cf_misfit recode_element(const cf_encoding *from, const void *element, const cf_encoding *to,
                                void *result)
{
    long double number;
    cf_misfit misfit = recode_number(from, element_load(&from->number, element), to, &number);
    if (misfit == CF_FITS)
        element_store(&to->number, number, result);
    return misfit;
}

/* Packed fields are large, and have few different elements. So each is converted only once. Gives
 * how many elements fit. */
static size_t recode_by_table(const cf_encoding *from, const uint8_t *elements, size_t count,
                              const cf_encoding *to, uint8_t *results)
{
    struct {
        uint8_t results[1 << 16][8];
        bool is_known[1 << 16];
    } *table = calloc(1, sizeof *table);
    size_t i = 0, size = from->number.size, result_size = to->number.size;
    for (; table && i < count; i++, elements += size, results += result_size) {
        unsigned index = (unsigned)elements[0] | (unsigned)elements[size - 1] << 8;
        if (!table->is_known[index] &&
            recode_element(from, elements, to, table->results[index]) != CF_FITS)
            break;
        table->is_known[index] = true;
        if (result_size == 8)
            memcpy(results, table->results[index], 8);
        else if (result_size == 4)
            memcpy(results, table->results[index], 4);
        else
            memcpy(results, table->results[index], result_size);
    }
    free(table);
    return i;
}

static int explain(const cf_encoding *from, const void *element, const cf_encoding *to,
                   cf_misfit misfit, error_report *error)
{
    static const char *const REASONS[] = {
        [CF_OUT_OF_RANGE] = "it is out of range",
        [CF_INEXACT] = "it would be rounded",
        [CF_MASKED] = "it would read as missing",
        [CF_UNMASKED] = "it is missing, and there is no fill value",
        [CF_INVALID] = "it would be outside the valid range",
        [CF_OTHER_DATE] = "the calendars differ before October 1582",
    };
    double value = (double)unpack(from, element_load(&from->number, element));
    if (!time_is_same(&from->time, &to->time))
        return error_set(error, ERROR_CORRUPT, "the time %.15g %s does not fit %s: %s", value,
                         from->units, to->units, REASONS[misfit]);
    return error_set(error, ERROR_CORRUPT, "the value %.*g does not fit the %s: %s",
                     from->float_size == 4 ? 7 : 15, value, cf_is_packed(to) ? "packing" : "type",
                     REASONS[misfit]);
}

byte_view cf_text_of(const cf_encoding *encoding, const void *element)
{
    const char *text = element;
    if (encoding->text.size == 0) {
        memcpy((void *)&text, element, sizeof text);
        return view_of_text(text ? text : "");
    }
    size_t size = strnlen(text, encoding->text.size);
    while (encoding->text.is_space_padded && size > 0 && text[size - 1] == ' ')
        size--;
    return (byte_view){element, size};
}

size_t cf_element_size(const cf_encoding *encoding)
{
    if (encoding->kind == CF_NUMBER)
        return encoding->number.size;
    return encoding->text.size ? encoding->text.size : sizeof(char *);
}

static int store_text(byte_view text, const string_format *format, void *result, cf_misfit *misfit,
                      error_report *error)
{
    if (format->size == 0) {
        char *copy = strndup((const char *)text.data, text.size);
        memcpy(result, (void *)&copy, sizeof copy);
        return copy ? 0 : error_no_memory(error);
    }
    size_t needed = 0;
    for (size_t i = 0; i < text.size; i++)
        needed += !format->is_utf32 ? 1 : (text.data[i] & 0xC0) == 0x80 ? 0 : 4;
    if (needed > format->size || text.size > format->size) {
        *misfit = CF_TOO_LONG;
        return error_set(error, ERROR_CORRUPT, "the text \"%.*s\" does not fit: it is too long",
                         (int)text.size, (const char *)text.data);
    }
    memset(result, format->is_space_padded ? ' ' : 0, format->size);
    memcpy(result, text.data, text.size);
    return 0;
}

int cf_recode(const cf_encoding *from, const void *elements, size_t count, const cf_encoding *to,
              void *results, cf_misfit *misfit, error_report *error)
{
    enum {
        WORTH_A_TABLE = 1 << 14
    };
    size_t i = 0, size = cf_element_size(from), result_size = cf_element_size(to);
    *misfit = CF_FITS;
    if (to->kind == CF_NUMBER && size <= 2 && count >= WORTH_A_TABLE)
        i = recode_by_table(from, elements, count, to, results);
    for (; i < count; i++) {
        const uint8_t *element = (const uint8_t *)elements + i * size;
        uint8_t *result = (uint8_t *)results + i * result_size;
        if (to->kind == CF_TEXT) {
            if (store_text(cf_text_of(from, element), &to->text, result, misfit, error) < 0)
                return -1;
        } else if ((*misfit = recode_element(from, element, to, result)) != CF_FITS) {
            return explain(from, element, to, *misfit, error);
        }
    }
    return 0;
}
