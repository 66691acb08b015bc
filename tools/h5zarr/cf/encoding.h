/* A variable's encoding: what its type and its CF attributes say that a stored element means.
 *
 * A number is decoded as xarray does it. One that equals a mask is missing. Any other is unpacked,
 * and then, if its units are a time, stands for an instant. */
#ifndef TOOLS_H5ZARR_CF_ENCODING_H
#define TOOLS_H5ZARR_CF_ENCODING_H

#include "cf/attribute.h"
#include "cf/element.h"
#include "cf/time.h"
#include "common/buffer.h"

typedef enum cf_kind {
    CF_OTHER, /* never converted */
    CF_NUMBER,
    CF_TEXT,
} cf_kind;

typedef struct string_format {
    size_t size; /* 0 for a variable length */
    bool is_utf8;
    bool is_utf32; /* in the store, so it holds a quarter as many characters */
    bool is_space_padded;
} string_format;

/* Of decoded values. An open end is infinite. */
typedef struct value_range {
    long double low;
    long double high;
} value_range;

enum {
    CF_MEANING_COUNT = 28
};

/* Owns nothing. */
typedef struct cf_encoding {
    long double masks[CF_MOST_NUMBERS]; /* _FillValue, if it has one, and then missing_value */
    value_range valid;
    value_range actual;
    time_units time;
    element_format number; /* with _Unsigned applied */
    string_format text;
    size_t mask_count;
    double scale;
    double offset;
    size_t float_size;                   /* of the floats that it is decoded in */
    uint64_t meanings[CF_MEANING_COUNT]; /* digests of the attributes that cannot be converted */
    uint64_t bounds;                     /* the digest of its bounds variable's name, or 0 */
    cf_kind kind;
    bool is_boolean;
    bool is_enum;
    bool is_placeholder; /* it only stands for a netCDF dimension */
    bool has_fill;
    bool has_own_units;
    bool has_unpacked_range; /* packed integers, with a valid range of floats */
    bool takes_exact_times;  /* see cf_merge */
    char units[CF_TEXT_SIZE];
    char calendar[32];
} cf_encoding;

/* encoding.c */

/* A bounds variable takes the units and calendar that it lacks from `parent`, which may be NULL. */
MUST_CHECK int cf_encoding_read(hid_t dataset, const cf_encoding *parent, cf_encoding *encoding,
                                error_report *error);
bool cf_is_bounded_by(const cf_encoding *encoding, const char *name);
/* Fails, naming the difference, unless values can be converted from one to the other. The types of
 * enums, and of variables of the kind CF_OTHER, are the caller's to compare. */
MUST_CHECK int cf_check_convertible(const cf_encoding *from, const cf_encoding *to,
                                    error_report *error);

/* recode.c */

/* Why a value cannot be converted. */
typedef enum cf_misfit {
    CF_FITS,
    CF_OUT_OF_RANGE,
    CF_INEXACT,
    CF_MASKED,   /* it would read as missing */
    CF_UNMASKED, /* it is missing, and would not read so */
    CF_INVALID,  /* it would be outside the valid range */
    CF_OTHER_DATE,
    CF_TOO_LONG,
} cf_misfit;

bool cf_is_packed(const cf_encoding *encoding);
bool cf_packs_alike(const cf_encoding *a, const cf_encoding *b);
/* Whether every element, in one type, means the same under both. */
bool cf_needs_no_recoding(const cf_encoding *from, const cf_encoding *to);
/* A time gives its instant, and a duration its nanoseconds. Masks do not apply. */
long double cf_decode(const cf_encoding *encoding, long double stored);
/* The reverse, before rounding. */
long double cf_encode(const cf_encoding *encoding, long double value);
/* NaN for an element that is missing. */
long double cf_number_of(const cf_encoding *encoding, const void *element);
/* Borrows from the element. */
byte_view cf_text_of(const cf_encoding *encoding, const void *element);
size_t cf_element_size(const cf_encoding *encoding);
/* Converts elements, up to the first that does not fit. That is ERROR_CORRUPT, with the reason in
 * `misfit`. Strings of variable length come from malloc, even then. */
MUST_CHECK int cf_recode(const cf_encoding *from, const void *elements, size_t count,
                         const cf_encoding *to, void *results, cf_misfit *misfit,
                         error_report *error);

/* merge.c: choosing the encoding of a join, and giving it to a dataset. */

void cf_widen_ranges(cf_encoding *common, const cf_encoding *other);
/* Also widens the type, and unpacks where the two are packed differently. Times must from then on
 * be exact multiples of a float's precision, since cf_loosen can make them so. */
void cf_merge(cf_encoding *common, const cf_encoding *other);
/* Changes the encoding by one step towards holding such a value. False if there is none. */
bool cf_loosen(cf_encoding *common, cf_misfit misfit);
/* Gives 0 where the type is as before, and otherwise a new ID. */
hid_t cf_new_type(const cf_encoding *before, const cf_encoding *after);
/* Gives a dataset's creation list the fill value, if that has changed. */
MUST_CHECK int cf_set_fill(const cf_encoding *before, const cf_encoding *after, hid_t type,
                           hid_t list, error_report *error);
/* Rewrites the attributes that have changed. The dataset has the new type. */
MUST_CHECK int cf_encoding_write(const cf_encoding *before, const cf_encoding *after, hid_t dataset,
                                 error_report *error);
/* Whether that may rewrite an attribute of this name. */
bool cf_is_rewritten(const char *name);

#endif
