/* How a json value is kept in a cJSON node. Private to the json*.c files.
 *
 * A number is cJSON_Raw text. A string keeps NUL as the bytes C0 80, and a lone surrogate as its
 * three-byte form; UTF-8 has neither. A container keeps its count in `valueint`, and a large object
 * a hash_map of its members in `valuestring`, fields that cJSON does not use for them. A printed
 * container is cJSON_Raw too, with its depth in `valueint`, where a number has 0. */
#ifndef COMMON_JSON_NODE_H
#define COMMON_JSON_NODE_H

#include "common/json.h"

#include <cjson/cJSON.h>

struct json {
    cJSON node;
};

#define JSON_STORED_NUL "\xC0\x80"

/* Turns a container that cJSON built into ours. Of repeated keys the last wins, as in Python. */
MUST_CHECK int json_adopt_members(json *container, error_report *error);
/* Reports MAX_NESTING, and gives -1. */
int json_refuse_nesting(error_report *error);

#endif
