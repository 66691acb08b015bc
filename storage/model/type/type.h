/* HDF5 datatypes as plain C, and the form in which their elements are stored.
 *
 * A type is immutable once sealed, and shared by reference count; anyone may read its fields. Its
 * stored form is packed. A type that holds a variable-length string, a sequence or a reference is
 * "variable": its stored element is a byte string, in the encoding of value.h. */
#ifndef STORAGE_MODEL_TYPE_H
#define STORAGE_MODEL_TYPE_H

#include "storage/zarr/data_type.h"

/* Deeper types would nest the documents that describe them past MAX_NESTING. */
enum {
    MAX_TYPE_DEPTH = 24
};

typedef struct model_type model_type;

/* The classes up to TYPE_FLOAT use the fields `order` and `bits`. */
typedef enum type_class {
    TYPE_INTEGER,
    TYPE_BITFIELD,
    TYPE_TIME,
    TYPE_FLOAT,
    TYPE_COMPLEX, /* HDF5 2's own class, not a compound of two floats */
    TYPE_FIXED_STRING,
    TYPE_STRING, /* of variable length */
    TYPE_OPAQUE,
    TYPE_ENUM,
    TYPE_COMPOUND,
    TYPE_ARRAY,
    TYPE_SEQUENCE,
    TYPE_OBJECT_REFERENCE, /* H5T_STD_REF_OBJ */
    TYPE_REGION_REFERENCE, /* H5T_STD_REF_DSETREG */
    TYPE_REFERENCE,        /* H5T_STD_REF */
} type_class;

static inline bool type_class_is_reference(type_class kind)
{
    return kind >= TYPE_OBJECT_REFERENCE;
}

/* These two enums have HDF5's values. */
typedef enum type_order {
    ENDIAN_LITTLE,
    ENDIAN_BIG,
    ENDIAN_VAX
} type_order;

typedef enum string_padding {
    STRING_NULL_TERMINATED,
    STRING_NULL_PADDED,
    STRING_SPACE_PADDED
} string_padding;

/* Which bits of a number mean what, in HDF5's terms. All but the first four are for floats. */
typedef struct type_bits {
    uint64_t precision;
    uint64_t offset;
    uint64_t low_pad;
    uint64_t high_pad;
    uint64_t sign_at;
    uint64_t exponent_at;
    uint64_t exponent_size;
    uint64_t mantissa_at;
    uint64_t mantissa_size;
    uint64_t exponent_bias;
    uint64_t normalization;
    uint64_t inner_pad;
} type_bits;

typedef struct type_member {
    char *name;
    size_t offset;    /* in a compound, as a program sees it */
    model_type *type; /* in a compound */
    uint8_t *value;   /* in an enum: an element of its base */
} type_member;

struct model_type {
    type_class kind;
    size_t size; /* as a program sees it */
    type_order order;
    bool is_signed;
    type_bits bits;
    string_padding padding;
    bool utf8;
    char *tag;            /* of an opaque type, or NULL */
    type_member *members; /* of a compound or an enum */
    size_t member_count;
    model_type *base; /* of an enum, an array, a sequence or a complex number */
    unsigned rank;
    uint64_t *axes;

    /* Set only in the types of other programs' arrays. */
    bool stored_as_utf32; /* a fixed string, in `order` */
    bool stored_as_is;    /* a compound whose gaps and byte orders are stored too */

    /* Set only in the types of datasets. A reduced integer, stored as one that uses all its bits.
     */
    bool stored_widened;

    /* Set by type_seal. */
    bool variable;
    bool has_references;
    bool is_recoded; /* some part is stored as UTF-32, or widened */
    unsigned depth;
    model_type *packed; /* see type_stored */

    size_t users;
    size_t member_capacity;
};

/* The common types, sealed, for type_release. Each gives NULL with the report filled in. */
MUST_CHECK model_type *type_new_integer(size_t size, bool is_signed, type_order order,
                                        error_report *error);
/* IEEE, of 2, 4 or 8 bytes. */
MUST_CHECK model_type *type_new_float(size_t size, type_order order, error_report *error);
/* h5py's enum of FALSE and TRUE. */
MUST_CHECK model_type *type_new_boolean(error_report *error);
/* Of variable length when the size is 0. */
MUST_CHECK model_type *type_new_string(size_t size, string_padding padding, bool utf8,
                                       error_report *error);
MUST_CHECK model_type *type_new_reference(type_class kind, error_report *error);
/* These own `base` even when they fail, and take NULL as a failure already reported. */
MUST_CHECK model_type *type_new_sequence(model_type *base, error_report *error);
MUST_CHECK model_type *type_new_array(model_type *base, unsigned rank, const uint64_t *axes,
                                      error_report *error);

/* For any other type, call this, set the fields, and call type_seal. A number starts with all its
 * bits in use, and a float of an IEEE size as IEEE. */
MUST_CHECK model_type *type_new(type_class kind, size_t size, error_report *error);
/* The same, owning `base` as type_new_array does. */
MUST_CHECK model_type *type_new_over(type_class kind, size_t size, model_type *base,
                                     error_report *error);
type_bits type_usual_bits(type_class kind, size_t size);
/* Owns `member` even when it fails, and takes NULL as a failure already reported. */
MUST_CHECK int type_add_member(model_type *compound, const char *name, size_t offset,
                               model_type *member, error_report *error);
/* Adds a member to an enum, whose base must be set. */
MUST_CHECK int type_add_name(model_type *enumeration, const char *name, const void *value,
                             error_report *error);
/* Checks the type, and gives it back. On failure it releases the type and gives NULL. */
MUST_CHECK model_type *type_seal(model_type *type, error_report *error);

model_type *type_retain(model_type *type);
/* Takes NULL. */
void type_release(model_type *type);
/* Equal types have the same stored form. */
bool type_equal(const model_type *a, const model_type *b);
bool type_is_variable(const model_type *type);
bool type_has_references(const model_type *type);
/* As a program holds one. */
size_t type_reference_size(type_class kind);
/* The bytes of one stored element; 0 when variable. */
size_t type_stored_size(const model_type *type);
/* The type whose layout is the stored form of a type that is not variable: often the same one. */
const model_type *type_stored(const model_type *type);
/* An integer or bitfield of 1, 2, 4 or 8 bytes that uses all its bits, or an IEEE float. */
bool type_is_plain_number(const model_type *type);
/* An integer or bitfield of those sizes that leaves some bits unused. */
bool type_is_reduced_integer(const model_type *type);
bool type_is_boolean(const model_type *type);
/* The float32 or float64 of a complex number, be it HDF5's class or h5py's compound; else NULL. */
const model_type *type_complex_part(const model_type *type);
/* The elements of an array type. */
size_t type_array_length(const model_type *type);
const type_member *type_find_member(const model_type *type, const char *name);

/* The Zarr type whose elements are the stored form. An array type gives its base, and the axes that
 * follow the dataset's own, where no more than `spare_axes` are needed. Without `has_bool`,
 * an enum of FALSE and TRUE is an integer too. */
typedef struct type_in_zarr {
    zarr_type type;
    unsigned axis_count;
    uint64_t axes[MAX_RANK];
} type_in_zarr;

MUST_CHECK int type_to_zarr(const model_type *type, unsigned spare_axes, bool has_bool,
                            type_in_zarr *mapped, error_report *error);
/* The HDF5 type of an array with no hint. Its stored form is the array's element. ZARR_UNKNOWN
 * gives an opaque type. A dataset whose type equals this one needs no hint for it. */
MUST_CHECK int type_from_zarr(const zarr_type *stored, model_type **type, error_report *error);
/* Whether a hinted type still describes the array; if so, how many trailing axes are its own. */
MUST_CHECK int type_match_zarr(const model_type *type, const zarr_type *stored, unsigned rank,
                               const uint64_t *shape, bool *fits, unsigned *axis_count,
                               error_report *error);

#endif
