#include "storage/model/format/hints.h"

#include "common/encoding.h"
#include "storage/zarr/node.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool uses_field(const json *document)
{
    return json_is_text(json_get(document, "node_type"), "array");
}

static json *any_hints(const json *document, uint64_t *version)
{
    json *hints = uses_field(document)
                      ? json_get(json_get(document, HINTS_FIELD), "configuration")
                      : json_get(json_get(document, "attributes"), HINTS_ATTRIBUTE);
    if (!json_to_uint64(json_get(hints, "version"), version))
        *version = 0;
    return hints;
}

json *hints_of(const json *document)
{
    uint64_t version = 0;
    json *hints = any_hints(document, &version);
    return version == HINTS_VERSION ? hints : NULL;
}

bool hints_are_newer(const json *document)
{
    uint64_t version = 0;
    any_hints(document, &version);
    return version > HINTS_VERSION;
}

json *hints_member(json *object, const char *key, error_report *error)
{
    if (json_kind_of(json_get(object, key)) != JSON_OBJECT &&
        json_set(object, key, json_new_object(), error) < 0)
        return NULL;
    return json_get(object, key);
}

void hints_remove(json *object, const char *key)
{
    json_free(json_detach(object, key));
}

json *hints_begin(json *document, error_report *error)
{
    json *holder = hints_member(document, "attributes", error);
    json *hints = hints_of(document);
    if (!holder || hints)
        return holder ? hints : NULL;
    if (hints_are_newer(document)) {
        error_format(error, ERROR_READ_ONLY, "a later version of vol-zarr has written to it");
        return NULL;
    }

    const char *key = HINTS_ATTRIBUTE;
    if (uses_field(document)) {
        key = "configuration";
        holder = hints_member(document, HINTS_FIELD, error);
        if (!holder || json_set(holder, "name", json_new_text(HINTS_FIELD), error) < 0 ||
            json_set(holder, "must_understand", json_new_boolean(false), error) < 0)
            return NULL;
    }
    if (json_set(holder, key, json_new_object(), error) < 0)
        return NULL;
    hints = json_get(holder, key);
    return json_set(hints, "version", json_new_int64(HINTS_VERSION), error) < 0 ? NULL : hints;
}

void hints_end(json *document)
{
    if (json_count(hints_of(document)) != 1)
        return;
    if (uses_field(document))
        hints_remove(document, HINTS_FIELD);
    else
        hints_remove(json_get(document, "attributes"), HINTS_ATTRIBUTE);
}

int hints_merge(json *object, const char *key, const json *changes, error_report *error)
{
    if (json_count(changes) == 0)
        return 0;
    json *merged = hints_member(object, key, error);
    if (!merged)
        return -1;
    JSON_EACH (change, changes) {
        if (json_kind_of(change) == JSON_NULL)
            hints_remove(merged, json_key(change));
        else if (json_set(merged, json_key(change), json_copy(change), error) < 0)
            return -1;
    }
    if (json_count(merged) == 0)
        hints_remove(object, key);
    return 0;
}

int hints_read_text(const char *escaped, char **text, error_report *error)
{
    byte_buffer bytes = {0};
    *text = NULL;
    if (escaped && (utf8_unescape(view_of_text(escaped), &bytes, error) < 0 ||
                    buffer_append(&bytes, "", 1, error) < 0)) {
        buffer_free(&bytes);
        return -1;
    }
    *text = (char *)bytes.data;
    return 0;
}

json *hints_new_token(uint64_t token)
{
    char text[17] = {0};
    for (int at = 15; at >= 0; at--, token >>= 4)
        text[at] = "0123456789abcdef"[token & 15];
    return json_new_text(text);
}

uint64_t hints_parse_token(byte_view digits)
{
    char text[17] = {0};
    if (digits.size != 16 || strspn(memcpy(text, digits.data, 16), "0123456789abcdef") != 16)
        return 0;
    uint64_t token = strtoull(text, NULL, 16);
    return token <= INT64_MAX ? token : 0;
}

uint64_t hints_read_token(const json *value)
{
    return json_text(value) ? hints_parse_token(view_of_text(json_text(value))) : 0;
}

uint64_t hints_token_of(const json *document, const char *key)
{
    return hints_read_token(json_get(hints_of(document), key));
}

json *hints_new_target(const model_target *target)
{
    json *value = json_new_object();
    if (!value || json_set(value, "id", hints_new_token(target->token), ERROR_IGNORED) < 0 ||
        (target->path &&
         json_set(value, "path", value_name_to_json(target->path), ERROR_IGNORED) < 0)) {
        json_free(value);
        return NULL;
    }
    return value;
}

int hints_read_target(const json *value, model_target *target, error_report *error)
{
    target->token = hints_read_token(json_get(value, "id"));
    return hints_read_text(json_text(json_get(value, "path")), &target->path, error);
}

json *hints_new_lengths(const uint64_t *lengths, unsigned rank)
{
    json *list = json_new_array();
    for (unsigned axis = 0; list && axis < rank; axis++) {
        json *length =
            lengths[axis] == MODEL_UNLIMITED ? json_new_null() : json_new_uint64(lengths[axis]);
        if (json_append(list, length, ERROR_IGNORED) < 0) {
            json_free(list);
            return NULL;
        }
    }
    return list;
}

bool hints_read_lengths(const json *value, unsigned rank, uint64_t *lengths)
{
    if (json_kind_of(value) != JSON_ARRAY || json_count(value) != rank)
        return false;
    JSON_EACH (length, value) {
        if (json_kind_of(length) == JSON_NULL)
            *lengths = MODEL_UNLIMITED;
        else if (!json_to_uint64(length, lengths))
            return false;
        lengths++;
    }
    return true;
}
