/* Zarr data types of either format version, with the byte order that decoded chunks have. */
#ifndef STORAGE_ZARR_DATA_TYPE_H
#define STORAGE_ZARR_DATA_TYPE_H

#include "codecs/chain.h"

typedef enum zarr_kind {
    ZARR_BOOL,
    ZARR_INT,
    ZARR_UINT,
    ZARR_FLOAT,
    ZARR_COMPLEX,
    ZARR_DATETIME,
    ZARR_TIMEDELTA,
    ZARR_RAW,
    ZARR_FIXED_STRING, /* bytes, padded with NULs */
    ZARR_FIXED_UTF32,
    ZARR_STRUCT,
    ZARR_NARROW, /* a registered number that NumPy lacks, or a complex number of two */
    ZARR_STRING, /* variable size */
    ZARR_BYTES,  /* variable size; a ragged array's has one field, the type of its items */
    ZARR_UNKNOWN,
} zarr_kind;

/* NumPy's letter for each kind up to ZARR_FIXED_UTF32. */
#define ZARR_NUMPY_LETTERS "biufcMmVSU"

/* Takes whole bytes, of which the low `bits` count. A float has IEEE's infinities and NaNs. */
typedef struct zarr_narrow {
    const char *name;
    char kind; /* 'i', 'u' or 'f' */
    uint8_t size, bits, exponent_bits;
} zarr_narrow;

/* Owns its fields, from malloc. */
typedef struct zarr_type {
    zarr_kind kind;
    size_t size; /* 0 when variable */
    bool big_endian;
    char time_unit[8]; /* NumPy's: "ns", "D", "generic" */
    uint64_t time_scale;
    const zarr_narrow *narrow; /* half the size, for a complex number */
    struct zarr_field *fields;
    size_t field_count;
} zarr_type;

typedef struct zarr_field {
    char *name;
    size_t offset; /* v2's padding is a gap, not a field */
    zarr_type type;
    unsigned rank; /* of a v2 sub-array */
    uint64_t *shape;
} zarr_field;

/* Reads a "data_type", whose byte order the codecs give, or a "dtype". Zarr 2's |O is
 * ZARR_UNKNOWN, since a filter decides what it holds. A type that we lack is ERROR_UNSUPPORTED. The
 * caller clears the type, after a failure too. */
MUST_CHECK int zarr_type_parse(const json *spelling, int format, bool big_endian, zarr_type *type,
                               error_report *error);
MUST_CHECK int zarr_type_to_json(const zarr_type *type, int format, json **spelling,
                                 error_report *error);
/* Whether the order of bytes matters to a type other than a struct. */
bool zarr_type_has_order(const zarr_type *type);
/* The type of a number, or of each part of a complex number or character of UTF-32. */
number_type zarr_type_unit(const zarr_type *type);
/* Whether each bool in these elements is 0 or 1. Costs nothing for a type that has none. */
bool zarr_bools_are_valid(const zarr_type *type, byte_view elements);
/* The bytes that a field takes, its sub-array included. */
size_t zarr_field_size(const zarr_field *field);

/* Frees the contents. */
void zarr_type_clear(zarr_type *type);

#endif
