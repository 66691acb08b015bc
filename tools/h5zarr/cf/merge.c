/* The encoding that holds the values of several, and the type and attributes that spell it. */
#include "cf/encoding.h"

#include "vol/core/report.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

static void widen(value_range *range, const value_range *other)
{
    *range = (value_range){fminl(range->low, other->low), fmaxl(range->high, other->high)};
}

void cf_widen_ranges(cf_encoding *common, const cf_encoding *other)
{
    widen(&common->valid, &other->valid);
    widen(&common->actual, &other->actual);
}

static void set_mask(cf_encoding *common, long double mask)
{
    common->masks[0] = mask;
    common->mask_count = 1;
    common->has_fill = true;
}

/* No value collides with NaN. */
static void make_floats(cf_encoding *common)
{
    size_t size = common->time.step ? 8 : common->float_size;
    common->number = (element_format){.size = size, .is_float = true};
    common->scale = 1;
    common->offset = 0;
    common->has_unpacked_range = false;
    set_mask(common, NAN);
}

static void merge_text(string_format *common, const string_format *other)
{
    if (common->size == other->size && common->is_utf32 == other->is_utf32)
        return;
    bool is_fixed = common->size && other->size && !common->is_utf32 && !other->is_utf32;
    *common = (string_format){.size = is_fixed ? MAX(common->size, other->size) : 0,
                              .is_utf8 = !is_fixed || common->is_utf8 || other->is_utf8};
}

void cf_merge(cf_encoding *common, const cf_encoding *other)
{
    if (common->kind == CF_TEXT)
        merge_text(&common->text, &other->text);
    if (common->kind != CF_NUMBER)
        return;
    cf_widen_ranges(common, other);
    common->takes_exact_times = true;
    common->float_size = MAX(common->float_size, other->float_size);
    if (!cf_packs_alike(common, other) ||
        (cf_is_packed(common) && !time_is_same(&common->time, &other->time))) {
        make_floats(common);
        return;
    }
    common->number = element_format_common(&common->number, &other->number);
    if (common->mask_count == 0 && other->mask_count > 0)
        set_mask(common, other->masks[0]);
}

static bool refine_units(cf_encoding *common)
{
    char epoch[sizeof common->units];
    if (!time_refine(&common->time))
        return false;
    snprintf(epoch, sizeof epoch, "%s", common->units + strcspn(common->units, " "));
    snprintf(common->units, sizeof common->units, "%.16s%.128s", time_step_name(&common->time),
             epoch);
    return true;
}

bool cf_loosen(cf_encoding *common, cf_misfit misfit)
{
    element_format *format = &common->number;
    if ((misfit == CF_MASKED || misfit == CF_UNMASKED) &&
        !(format->is_float && common->mask_count == 1 && isnan(common->masks[0]))) {
        make_floats(common);
        return true;
    }
    if (misfit != CF_OUT_OF_RANGE && misfit != CF_INEXACT)
        return false;
    if (format->is_float ? format->size < 8
                         : misfit == CF_OUT_OF_RANGE && (format->size < 8 || !format->is_signed)) {
        *format = (element_format){.size = 8, .is_float = format->is_float, .is_signed = true};
        return true;
    }
    if (!common->time.step)
        return false;
    if (misfit == CF_INEXACT)
        return refine_units(common);
    if (!format->is_float)
        return false;
    *format = (element_format){.size = 8, .is_signed = true};
    set_mask(common, INT64_MIN);
    return true;
}

static bool has_new_format(const cf_encoding *before, const cf_encoding *after)
{
    return !element_format_is_same(&before->number, &after->number) ||
           (after->number.size > 1 && before->number.is_big_endian != after->number.is_big_endian);
}

hid_t cf_new_type(const cf_encoding *before, const cf_encoding *after)
{
    if (after->kind == CF_NUMBER && has_new_format(before, after))
        return H5Tcopy(element_format_type(&after->number));
    if (after->kind != CF_TEXT || before->text.size == after->text.size)
        return 0;
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, after->text.size ? after->text.size : H5T_VARIABLE);
    H5Tset_strpad(type, after->text.size ? H5T_STR_NULLPAD : H5T_STR_NULLTERM);
    H5Tset_cset(type, after->text.is_utf8 ? H5T_CSET_UTF8 : H5T_CSET_ASCII);
    return type;
}

static bool has_new_masks(const cf_encoding *before, const cf_encoding *after)
{
    bool is_same = before->mask_count == after->mask_count && before->has_fill == after->has_fill;
    for (size_t i = 0; is_same && i < after->mask_count; i++)
        is_same = before->masks[i] == after->masks[i] ||
                  (isnan(before->masks[i]) && isnan(after->masks[i]));
    return !is_same || has_new_format(before, after);
}

int cf_set_fill(const cf_encoding *before, const cf_encoding *after, hid_t type, hid_t list,
                error_report *error)
{
    uint8_t fill[8] = {0};
    herr_t status = 0;
    if (after->kind == CF_NUMBER && after->mask_count > 0 && has_new_masks(before, after)) {
        element_store(&after->number, after->masks[0], fill);
        status = H5Pset_fill_value(list, type, fill);
    } else if (after->kind == CF_TEXT && before->text.size != after->text.size) {
        status = H5Pset_fill_value(list, type, NULL);
    }
    return status < 0 ? error_from_hdf5(error, "cannot set its fill value") : 0;
}

/* In the variable's own type, or as doubles for no `format`. No numbers remove the attribute. */
static int write_numbers(hid_t dataset, const char *name, const element_format *format,
                         const long double *numbers, size_t count, error_report *error)
{
    static const element_format DOUBLE = {.size = 8, .is_float = true};
    uint8_t elements[CF_MOST_NUMBERS * 8];
    if (count == 0)
        return cf_attribute_delete(dataset, name, error);
    hid_t type = format ? H5Dget_type(dataset) : H5Tcopy(H5T_IEEE_F64LE);
    format = format ? format : &DOUBLE;
    for (size_t i = 0; i < count; i++)
        element_store(format, numbers[i], elements + i * format->size);
    int status = cf_attribute_write(dataset, name, type, elements, count, error);
    id_close(type);
    return status;
}

static int write_masks(const cf_encoding *after, hid_t dataset, error_report *error)
{
    size_t fills = after->has_fill;
    if (write_numbers(dataset, "_FillValue", &after->number, after->masks, fills, error) < 0)
        return -1;
    return write_numbers(dataset, "missing_value", &after->number, after->masks + fills,
                         after->mask_count - fills, error);
}

/* The nearest element that leaves nothing of the range outside. */
static long double encode_limit(const cf_encoding *encoding, long double limit, bool is_high)
{
    const element_format *format = &encoding->number;
    if (isinf(limit))
        return encoding->scale < 0 ? -limit : limit;
    long double stored = element_round(format, cf_encode(encoding, limit));
    if (is_high ? cf_decode(encoding, stored) < limit : cf_decode(encoding, stored) > limit)
        stored = element_next(format, stored, is_high == (encoding->scale > 0));
    return element_clamp(format, stored);
}

/* Gives the format that the limits are in, or NULL for doubles. */
static const element_format *encode_range(const cf_encoding *encoding, const value_range *range,
                                          bool is_unpacked, long double limits[2])
{
    cf_encoding used = *encoding;
    bool takes_doubles = is_unpacked && cf_is_packed(encoding);
    if (takes_doubles) {
        used.float_size = 8;
        make_floats(&used);
    }
    limits[used.scale < 0] = encode_limit(&used, range->low, false);
    limits[used.scale > 0] = encode_limit(&used, range->high, true);
    return takes_doubles ? NULL : &encoding->number;
}

static int write_valid_range(const cf_encoding *after, hid_t dataset, error_report *error)
{
    long double limits[2] = {0};
    const element_format *format =
        encode_range(after, &after->valid, after->has_unpacked_range, limits);
    bool has_low = isfinite(limits[0]), has_high = isfinite(limits[1]);
    bool is_pair = has_low && has_high && H5Aexists(dataset, "valid_range") > 0;
    has_low &= !is_pair || H5Aexists(dataset, "valid_min") > 0;
    has_high &= !is_pair || H5Aexists(dataset, "valid_max") > 0;
    if (write_numbers(dataset, "valid_range", format, limits, is_pair ? 2 : 0, error) < 0 ||
        write_numbers(dataset, "valid_min", format, limits, has_low, error) < 0)
        return -1;
    return write_numbers(dataset, "valid_max", format, limits + 1, has_high, error);
}

static int write_actual_range(const cf_encoding *after, hid_t dataset, error_report *error)
{
    long double limits[2] = {0};
    const element_format *format = encode_range(after, &after->actual, true, limits);
    return write_numbers(dataset, "actual_range", format, limits,
                         isfinite(limits[0]) && isfinite(limits[1]) ? 2 : 0, error);
}

static bool is_same_range(const value_range *a, const value_range *b)
{
    return a->low == b->low && a->high == b->high;
}

int cf_encoding_write(const cf_encoding *before, const cf_encoding *after, hid_t dataset,
                      error_report *error)
{
    if (after->kind != CF_NUMBER)
        return 0;
    bool is_retyped = has_new_format(before, after), is_unpacked = !cf_packs_alike(before, after);
    bool is_refined = before->time.step != after->time.step;
    bool is_recoded = is_retyped || is_unpacked || is_refined;
    if (is_unpacked && (cf_attribute_delete(dataset, "scale_factor", error) < 0 ||
                        cf_attribute_delete(dataset, "add_offset", error) < 0))
        return -1;
    if ((is_retyped && cf_attribute_delete(dataset, "_Unsigned", error) < 0) ||
        (is_refined && after->has_own_units &&
         cf_attribute_write_text(dataset, "units", after->units, error) < 0) ||
        (has_new_masks(before, after) && write_masks(after, dataset, error) < 0))
        return -1;
    if ((is_recoded || !is_same_range(&before->valid, &after->valid)) &&
        write_valid_range(after, dataset, error) < 0)
        return -1;
    return is_recoded || !is_same_range(&before->actual, &after->actual)
               ? write_actual_range(after, dataset, error)
               : 0;
}

bool cf_is_rewritten(const char *name)
{
    static const char *const NAMES[] = {
        "scale_factor",  "add_offset",  "_Unsigned", "units",     "_FillValue",
        "missing_value", "valid_range", "valid_min", "valid_max", "actual_range",
    };
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}
