/* Elements in their stored form, and as the JSON of attributes.
 *
 * An element of a variable type is a byte string:
 *   string      its text, escaped by utf8_escape; a lone NUL stands for a NULL pointer
 *   reference   the JSON text of its target
 *   sequence, array, compound   its parts in order: one of fixed size as its stored bytes, and a
 *               variable one as a little-endian uint32 length, then its own byte string
 * The empty byte string is always valid: "", a null reference, no parts, or all parts zero. */
#ifndef STORAGE_MODEL_VALUE_H
#define STORAGE_MODEL_VALUE_H

#include "storage/model/type/type.h"
#include "storage/model/value/space.h"

/* Stored elements that own their bytes. All zeros is an empty list. */
typedef struct value_list {
    byte_buffer bytes;
    byte_view *views; /* of a variable type */
    size_t count;
    size_t capacity;
} value_list;

/* Packed bytes or, for a variable type, an array of byte_view. Never NULL. */
const void *value_list_elements(const value_list *list);
/* Each fills an empty list. */
MUST_CHECK int value_list_copy(const model_type *type, const void *elements, size_t count,
                               value_list *list, error_report *error);
MUST_CHECK int value_list_zeros(const model_type *type, size_t count, value_list *list,
                                error_report *error);
/* To build variable elements: append one to `bytes`, end it, and finish the list after the last. */
MUST_CHECK int value_list_end_element(value_list *list, error_report *error);
void value_list_finish(value_list *list);
/* Empties the list and keeps its memory. */
void value_list_reset(value_list *list);
void value_list_free(value_list *list);

/* Takes the next part off the front of `rest`. It fails when `rest` is too short, so expand a
 * compound or an array first. */
MUST_CHECK int value_take_part(const model_type *type, byte_view *rest, byte_view *part,
                               error_report *error);
MUST_CHECK int value_count_parts(const model_type *type, byte_view parts, size_t *count,
                                 error_report *error);
/* Where `stored` is an empty compound or array, points it at the zero parts that this stands for.
 * They are built in `zeros`, unless an earlier call for the same type has done so. */
MUST_CHECK int value_expand(const model_type *type, byte_view *stored, byte_buffer *zeros,
                            error_report *error);
MUST_CHECK int value_append_zeros(byte_buffer *stored, size_t size, error_report *error);
/* A variable part is whatever is appended between these two. */
MUST_CHECK int value_begin_part(byte_buffer *stored, size_t *start, error_report *error);
MUST_CHECK int value_end_part(byte_buffer *stored, size_t start, error_report *error);
MUST_CHECK int value_append_zero_part(const model_type *type, byte_buffer *stored,
                                      error_report *error);

/* Appends a variable-length string, which may be NULL. */
MUST_CHECK int value_append_string(const char *text, byte_buffer *stored, error_report *error);
bool value_is_null_string(byte_view stored);
/* Any bytes as an escaped JSON string, or NULL when out of memory. */
json *value_text_to_json(byte_view bytes);
json *value_name_to_json(const char *name);
/* From malloc, or NULL with the report filled in. */
MUST_CHECK char *value_name_from_json(const json *string, error_report *error);

/* A type's fields are what its compounds and arrays hold in the end, in the order of the members.
 * The elements of an array share theirs, and a sequence is one. */
size_t value_field_count(const model_type *type);
/* Appends a variable element that has the `fields` of `from`, a bit for each, and the others of
 * `into`. `type` is a model_type. Safe from any thread. */
MUST_CHECK int value_merge_fields(const void *type, const uint8_t *fields, byte_view from,
                                  byte_view into, byte_buffer *merged, error_report *error);

/* Between a fixed-size type's stored elements and the layout of type_stored, in place. They differ
 * only where the type is recoded. Text with too many characters is refused. */
MUST_CHECK int value_decode(const model_type *type, void *elements, size_t count,
                            error_report *error);
MUST_CHECK int value_encode(const model_type *type, void *elements, size_t count,
                            error_report *error);

/* What a stored reference says of its object: which one it is, and where it was. */
typedef struct model_target {
    uint64_t token;
    char *path; /* from malloc; NULL for an object that had none */
} model_target;

typedef enum region_form {
    REGION_ABSENT,
    REGION_ALL,
    REGION_NONE,
    REGION_POINTS,  /* `rank` numbers for each point */
    REGION_BLOCKS,  /* for each block, its first corner and its last */
    REGION_REGULAR, /* start, stride, count and block */
} region_form;

/* Owns what it points to, from malloc. All zeros is a null reference. */
typedef struct value_reference {
    model_target target;
    char *file; /* when the target is in another file */
    char *attribute;
    region_form region;
    unsigned rank;
    uint64_t *numbers;
    size_t number_count;
} value_reference;

MUST_CHECK int value_append_reference(const value_reference *reference, byte_buffer *stored,
                                      error_report *error);
/* A reference to a whole object, as a part of a variable element. */
MUST_CHECK int value_append_target(const model_target *target, byte_buffer *stored,
                                   error_report *error);
/* Leaves nothing to clear after a failure. */
MUST_CHECK int value_read_reference(byte_view stored, value_reference *reference,
                                    error_report *error);
void value_reference_clear(value_reference *reference);

/* The number of elements in a space, or SIZE_MAX when that overflows. */
size_t value_count(const model_space *space);

/* An attribute's JSON: one element is a scalar whatever the rank, more are nested lists, none is
 * [], and a null space is null. `exact` says whether value_from_json gives the same bytes back. It
 * does not for a NaN's payload, or for bytes after the end of a fixed string. It may be NULL. */
MUST_CHECK int value_to_json(const model_type *type, const model_space *space, const void *elements,
                             json **value, bool *exact, error_report *error);
/* Adds to `size` that of a printed list of one or more plain numbers, without making it. */
MUST_CHECK int value_measure_numbers(const model_type *type, const void *elements, size_t count,
                                     uint64_t *size, bool *exact, error_report *error);
/* Fills an empty list. ERROR_CORRUPT says that the value does not fit the type and space exactly,
 * as after another tool's edit: drop the hint and infer. */
MUST_CHECK int value_from_json(const model_type *type, const model_space *space, const json *value,
                               value_list *list, error_report *error);
/* For JSON with no hint: int64 (uint64 where only that holds it), float64, boolean, a UTF-8 string
 * of variable length, or a rectangular array of one of these. Anything else is a scalar string that
 * holds the JSON text, and `verbatim` is then true. */
MUST_CHECK int value_infer(const json *value, model_type **type, model_space *space,
                           value_list *list, bool *verbatim, error_report *error);

/* The exact description of a type, for hints. An ordinary type's is a short string, such as "<f8".
 * docs/format-types.md has the grammar. */
MUST_CHECK int type_to_json(const model_type *type, json **description, error_report *error);
MUST_CHECK int type_from_json(const json *description, model_type **type, error_report *error);
/* Replaces the type of a new dataset with one whose reduced integers are stored widened. */
MUST_CHECK int type_widen(model_type **type, error_report *error);

/* One stored element of a plain number or an enum. The second is false when the type cannot hold
 * the number: floats round, and integers must be exact. */
double value_to_double(const model_type *type, const void *element);
bool value_from_double(const model_type *type, double number, void *element);
/* The same element's bits, with the sign of an integer extended. */
uint64_t value_load_bits(const model_type *type, const void *element);
void value_store_bits(const model_type *type, uint64_t bits, void *element);
/* The same for an integer that may leave bits unused. Storing sets those to the type's padding. */
uint64_t value_load_reduced(const model_type *type, const void *element);
void value_store_reduced(const model_type *type, uint64_t bits, void *element);

#endif
