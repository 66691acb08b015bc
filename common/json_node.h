/* How a json value is kept in a cJSON node. Private to the json*.c files.
 *
 * A number is cJSON_Raw text. A string keeps NUL as the bytes C0 80, and a lone surrogate as its
 * three-byte form; UTF-8 has neither. A container keeps its count in `valueint`, and a large object
 * a hash_map of its members in `valuestring`, fields that cJSON does not use for them. A printed
 * container is cJSON_Raw too, with its depth in `valueint`, where a number has 0.
 *
 * A node takes some 100 bytes, so a long list with no object in it is "packed". Its one node is a
 * printed container, whose text is followed, at the offset in `valuedouble`, by a record for the
 * list and each item in it. A pointer to a record is a json pointer too, and is told by being odd.
 */
#ifndef COMMON_JSON_NODE_H
#define COMMON_JSON_NODE_H

#include "common/json.h"

#include <cjson/cJSON.h>

static inline bool is_record(const json *value)
{
    return (uintptr_t)value & 1;
}

static inline cJSON *node_of(const json *value)
{
    return (cJSON *)value;
}

/* Without the flags that say which of its strings cJSON must not free. */
static inline int type_of(const json *value)
{
    return node_of(value)->type & 0xFF;
}

static inline bool is_packed(const json *value)
{
    return is_record(value) || (type_of(value) == cJSON_Raw && node_of(value)->valuedouble > 0);
}

/* The text of a number, a string or a printed container. */
static inline const char *spelling_of(const json *value)
{
    const char *record = (const char *)value;
    return is_record(value) ? record + (*record == '"') : node_of(value)->valuestring;
}

static inline const uint8_t *skip_space(const uint8_t *at, const uint8_t *end)
{
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

#define JSON_STORED_NUL "\xC0\x80"

/* One allocation holds the node, its text if it has any, and room for a short key. */
json *json_new_node(int type, const char *text);
/* The same, for a text of `size` bytes with its NUL, which the caller fills in. */
json *json_new_blank(int type, size_t size);
/* Turns a container that cJSON built into ours. Of repeated keys the last wins, as in Python. */
MUST_CHECK int json_adopt_members(json *container, error_report *error);
/* Reports MAX_NESTING, and gives -1. */
int json_refuse_nesting(error_report *error);

/* json_packed.c */

/* Packs the list at the start of `text`, and moves past it. Gives NULL, and moves past all that it
 * has ruled out, if the list is short, deeper than `most_depth`, or anything but plain. */
MUST_CHECK int packed_parse(byte_view *text, int most_depth, json **list, error_report *error);
json_kind packed_kind(const json *value);
size_t packed_count(const json *value);
json *packed_first(const json *value);
json *packed_next(const json *record);
json *packed_copy(const json *value);

/* json_parse.c: the size of the number at the start of the text, or 0. */
size_t json_number_size(byte_view text);

#endif
