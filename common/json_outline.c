/* The members of an object, found by their quotes and brackets alone. */
#include "common/json_node.h"

#include <string.h>

/* These two give what follows, or NULL if the text ends first. */
static const uint8_t *skip_string(const uint8_t *at, const uint8_t *end)
{
    while ((at = memchr(at + 1, '"', (size_t)(end - at - 1)))) {
        const uint8_t *escapes = at;
        while (escapes[-1] == '\\')
            escapes--;
        if ((at - escapes) % 2 == 0)
            return at + 1;
    }
    return NULL;
}

static const uint8_t *skip_value(const uint8_t *at, const uint8_t *end)
{
    static const bool is_structure[256] = {
        ['"'] = true, ['['] = true, [']'] = true, ['{'] = true, ['}'] = true};
    if (at < end && !is_structure[*at]) {
        while (at < end && *at != ',' && *at != '}')
            at++;
        return at;
    }
    ptrdiff_t depth = 0;
    do {
        while (at < end && !is_structure[*at])
            at++;
        if (at == end)
            return NULL;
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at = *at == '"' ? skip_string(at, end) : at + 1;
    } while (at && depth > 0);
    return at;
}

bool json_next_member(byte_view *rest, json_member *member)
{
    const uint8_t *end = rest->data + rest->size, *at = skip_space(rest->data, end);
    *rest = (byte_view){at, (size_t)(end - at)};
    if (at == end || *at != (member->key.data ? ',' : '{'))
        return false;
    const uint8_t *key = skip_space(at + 1, end);
    if (key < end && *key == '}' && !member->key.data)
        *rest = (byte_view){key, (size_t)(end - key)};
    if (key == end || *key != '"' || !(at = skip_string(key, end)))
        return false;
    member->key = (byte_view){key, (size_t)(at - key)};
    if ((at = skip_space(at, end)) == end || *at != ':')
        return false;
    const uint8_t *value = skip_space(at + 1, end);
    if (!(at = skip_value(value, end)))
        return false;
    member->value = (byte_view){value, (size_t)(at - value)};
    *rest = (byte_view){at, (size_t)(end - at)};
    return true;
}

json *json_new_verbatim(byte_view text)
{
    json *leaf = json_new_blank(cJSON_Raw, text.size + 1);
    if (!leaf)
        return NULL;
    *(char *)mempcpy(node_of(leaf)->valuestring, text.data, text.size) = '\0';
    node_of(leaf)->valueint = 1;
    return leaf;
}

byte_view json_printed_text(const json *leaf)
{
    return json_kind_of(leaf) == JSON_PRINTED ? view_of_text(node_of(leaf)->valuestring)
                                              : (byte_view){0};
}

static int add_member(json *object, const json_member *member, error_report *error)
{
    json *key = NULL;
    if (json_parse(member->key, &key, error) < 0)
        return -1;
    int status =
        json_set(object, node_of(key)->valuestring, json_new_verbatim(member->value), error);
    json_free(key);
    return status;
}

int json_parse_outline(byte_view text, json **object, error_report *error)
{
    json_member member = {0};
    int status = (*object = json_new_object()) ? 0 : error_no_memory(error);
    while (status == 0 && json_next_member(&text, &member))
        status = add_member(*object, &member, error);
    if (status == 0 && (text.size == 0 || *text.data != '}'))
        status = error_set(error, ERROR_CORRUPT, "invalid JSON: an object is not closed");
    if (status < 0) {
        json_free(*object);
        *object = NULL;
    }
    return status;
}
