/* JSON that survives a round trip: numbers keep their spelling, strings may hold NUL, keys keep
 * their case and order, and the locale plays no part. Threads may share a tree while none changes
 * it.
 *
 * Every reader takes NULL as "absent", so look-ups chain. Constructors give NULL when out of
 * memory, and json_set and json_append take that NULL and report it, so building needs one check
 * per member. Look-ups, sets and appends take constant time, however large the container. */
#ifndef COMMON_JSON_H
#define COMMON_JSON_H

#include "common/buffer.h"

#include <stdbool.h>

typedef struct json json;

typedef enum json_kind {
    JSON_ABSENT,
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
    JSON_PRINTED /* see json_new_printed */
} json_kind;

/* Takes bare NaN, Infinity and -Infinity as numbers, and prints them back as they came. Skips a
 * byte order mark. Bytes in a string that are not UTF-8 become the escapes of utf8_escape. */
MUST_CHECK int json_parse(byte_view text, json **value, error_report *error);
/* Refuses more values than that, not counting those in long lists with no object in them. Such a
 * list takes little more memory than its text, and cannot be changed. */
MUST_CHECK int json_parse_within(byte_view text, size_t most_values, json **value,
                                 error_report *error);
/* As json_parse for an object, whose members it leaves unchecked, as printed leaves. */
MUST_CHECK int json_parse_outline(byte_view text, json **object, error_report *error);
/* Steps through the text of an object, which it does not check. Start with a zeroed member. At the
 * end, `rest` starts with the closing brace, unless the text is malformed. */
typedef struct json_member {
    byte_view key; /* with its quotes */
    byte_view value;
} json_member;
bool json_next_member(byte_view *rest, json_member *member);
/* Reports that a document is over MAX_DOCUMENT_SIZE, and gives -1. */
int json_refuse_size(error_report *error);
/* Appends compact text. Refuses what is past the limits of json_parse. */
MUST_CHECK int json_print(const json *value, byte_buffer *text, error_report *error);
/* Exactly what json_print would append, found without allocating. A value can be printed, and
 * parsed again, if this is within MAX_DOCUMENT_SIZE and its depth within MAX_NESTING. */
uint64_t json_printed_size(const json *value);
/* The levels of arrays and objects: 0 for a scalar, and 1 for []. */
int json_depth(const json *value);
void json_free(json *value);
MUST_CHECK json *json_copy(const json *value);
/* Equal as values: the order of keys and the spelling of numbers do not count. */
bool json_equal(const json *a, const json *b);

json_kind json_kind_of(const json *value);
json *json_get(const json *object, const char *key);
size_t json_count(const json *container);
json *json_first(const json *container);
json *json_next(const json *member);
const char *json_key(const json *member);
#define JSON_EACH(member, container)                                                               \
    for (json * (member) = json_first(container); (member); (member) = json_next(member))

/* NULL unless the value is a string with no NUL in it. */
const char *json_text(const json *value);
/* Appends a string's bytes, NULs included. */
MUST_CHECK int json_bytes(const json *string, byte_buffer *bytes, error_report *error);
/* The same for a member's key. */
MUST_CHECK int json_key_bytes(const json *member, byte_buffer *bytes, error_report *error);
bool json_is_text(const json *value, const char *text);
bool json_is_true(const json *value);
/* A number spelt with no fraction or exponent. */
bool json_is_integer(const json *value);
/* Each is false when the value is no number, or an integer type cannot hold it exactly. */
bool json_to_int64(const json *value, int64_t *number);
bool json_to_uint64(const json *value, uint64_t *number);
bool json_to_double(const json *value, double *number);

json *json_new_null(void);
json *json_new_boolean(bool value);
json *json_new_int64(int64_t number);
json *json_new_uint64(uint64_t number);
/* The shortest spelling that reads back, with a fraction or exponent. NaN and the infinities
 * become the strings "NaN", "Infinity" and "-Infinity". */
json *json_new_double(double number);
/* Appends what json_new_double would print as. The caller sets the default float environment. */
MUST_CHECK int json_print_double(double number, byte_buffer *text, error_report *error);
/* These two take UTF-8. */
json *json_new_text(const char *text);
json *json_new_bytes(byte_view bytes);
/* Any bytes, as a string in base64. */
json *json_new_base64(byte_view bytes);
json *json_new_array(void);
json *json_new_object(void);
json *json_new_uint64_array(const uint64_t *numbers, size_t count);
/* A leaf that prints as the array or object does, and takes only the memory of that text. It has no
 * members, and equals only a leaf with the same text. Any other value is copied. */
json *json_new_printed(const json *value);
/* Such a leaf, for text that is taken on trust. */
json *json_new_verbatim(byte_view text);
/* The text of such a leaf. Any other value has none. */
byte_view json_printed_text(const json *leaf);

/* Both own `value` from here on, even when they fail. A replaced key keeps its place. Here and in
 * json_detach, `key` may be the member's own. */
MUST_CHECK int json_set(json *object, const char *key, json *value, error_report *error);
MUST_CHECK int json_append(json *array, json *value, error_report *error);
/* The same, for building: each gives the container back. When memory has run out, here or in making
 * an argument, it frees both and gives NULL, so a series of calls needs one check, at its end. */
MUST_CHECK json *json_with(json *object, const char *key, json *value);
MUST_CHECK json *json_with_item(json *array, json *value);
/* Removes a member, which the caller then owns. NULL when there is none. */
json *json_detach(json *object, const char *key);
/* The same for a list, which must be one that can be changed, as any with an object in it is. */
json *json_detach_item(json *array, json *item);

#endif
