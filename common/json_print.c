/* A tree as text. cJSON prints it, and a second pass respells what is not UTF-8. */
#include "common/encoding.h"
#include "common/json_node.h"
#include "common/limits.h"

#include <stdio.h>
#include <string.h>

/* The text that is printed in place of `replaced` bytes. */
typedef struct respelling {
    size_t replaced;
    char text[sizeof "\\u0000"];
} respelling;

/* For bytes of a C string that begin no UTF-8 character. */
static respelling respell(const uint8_t *at)
{
    if (at[0] == 0xC0 && at[1] == 0x80)
        return (respelling){2, "\\u0000"};
    respelling spelt = {.replaced = 1};
    if (at[0] == 0xED && (at[1] & 0xE0) == 0xA0 && (at[2] & 0xC0) == 0x80) {
        spelt.replaced = 3; /* a lone surrogate */
        (void)snprintf(spelt.text, sizeof spelt.text, "\\ud%03x",
                       (at[1] & 0x3F) << 6 | (at[2] & 0x3F));
    } else {
        utf8_escape_byte(at[0], (uint8_t *)spelt.text);
    }
    return spelt;
}

static int append_respelt(byte_view rest, byte_buffer *text, error_report *error)
{
    for (;;) {
        size_t valid = utf8_valid_size(rest);
        if (buffer_append(text, rest.data, valid, error) < 0)
            return -1;
        if (valid == rest.size)
            return 0;
        respelling spelt = respell(rest.data + valid);
        if (buffer_append(text, spelt.text, strlen(spelt.text), error) < 0)
            return -1;
        rest = (byte_view){rest.data + valid + spelt.replaced, rest.size - valid - spelt.replaced};
    }
}

static uint64_t respelt_size(byte_view bytes)
{
    uint64_t size = bytes.size;
    for (size_t at = 0;
         (at += utf8_valid_size((byte_view){bytes.data + at, bytes.size - at})) < bytes.size;) {
        respelling spelt = respell(bytes.data + at);
        size += strlen(spelt.text) - spelt.replaced;
        at += spelt.replaced;
    }
    return size;
}

static uint64_t string_size(const char *string)
{
    byte_view bytes = view_of_text(string);
    uint64_t size = respelt_size(bytes) + strlen("\"\"");
    for (size_t at = 0; at < bytes.size; at++) {
        uint8_t byte = bytes.data[at];
        if (byte < ' ' || byte == '"' || byte == '\\')
            size += strchr("\"\\\b\f\n\r\t", byte) ? strlen("\\n") - 1 : strlen("\\u0001") - 1;
    }
    return size;
}

static uint64_t container_size(const json *container)
{
    bool is_object = json_kind_of(container) == JSON_OBJECT;
    uint64_t size = 0;
    JSON_EACH (member, container) {
        size += json_printed_size(member) + strlen(",");
        if (is_object)
            size += string_size(json_key(member)) + strlen(":");
    }
    /* The closing bracket takes the place of the last comma. */
    return size ? size + 1 : strlen("[]");
}

uint64_t json_printed_size(const json *value)
{
    if (value && is_packed(value) && !is_record(value))
        return strlen(spelling_of(value));
    switch (json_kind_of(value)) {
    case JSON_ABSENT:
        return 0;
    case JSON_NULL:
        return strlen("null");
    case JSON_BOOLEAN:
        return strlen(json_is_true(value) ? "true" : "false");
    case JSON_NUMBER:
        return strlen(spelling_of(value));
    case JSON_STRING:
        return string_size(spelling_of(value));
    case JSON_PRINTED:
        return respelt_size(view_of_text(spelling_of(value)));
    default:
        return container_size(value);
    }
}

int json_depth(const json *value)
{
    if (!value)
        return 0;
    if (is_record(value)) {
        int deepest = 0;
        JSON_EACH (item, value) {
            int depth = json_depth(item);
            deepest = depth > deepest ? depth : deepest;
        }
        return deepest + (json_kind_of(value) == JSON_ARRAY);
    }
    if (!(type_of(value) & (cJSON_Array | cJSON_Object)))
        return type_of(value) == cJSON_Raw ? node_of(value)->valueint : 0;
    int deepest = 0;
    for (const cJSON *member = node_of(value)->child; member; member = member->next) {
        int depth = json_depth((const json *)member);
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest + 1;
}

/* From cJSON's allocator. */
static char *print(const json *value)
{
    json *copy = is_record(value) ? json_copy(value) : NULL;
    char *text = cJSON_PrintBuffered(node_of(is_record(value) ? copy : value), 1024, false);
    json_free(copy);
    return text;
}

json *json_new_printed(const json *value)
{
    if (json_kind_of(value) != JSON_ARRAY && json_kind_of(value) != JSON_OBJECT)
        return json_copy(value);
    char *text = print(value);
    byte_buffer respelt = {0};
    json *printed = text && append_respelt(view_of_text(text), &respelt, ERROR_IGNORED) == 0
                        ? json_new_node(cJSON_Raw, (char *)respelt.data)
                        : NULL;
    buffer_free(&respelt);
    cJSON_free(text);
    if (printed)
        node_of(printed)->valueint = json_depth(value);
    return printed;
}

int json_print(const json *value, byte_buffer *text, error_report *error)
{
    /* Nothing is written that could not be read back. */
    if (json_depth(value) > MAX_NESTING)
        return json_refuse_nesting(error);
    char *printed = value ? print(value) : NULL;
    /* cJSON also fails at 2 GiB. */
    if (!printed)
        return json_printed_size(value) > MAX_DOCUMENT_SIZE ? json_refuse_size(error)
                                                            : error_no_memory(error);
    size_t start = text->size;
    int status = append_respelt(view_of_text(printed), text, error);
    cJSON_free(printed);
    return text->size - start > MAX_DOCUMENT_SIZE ? json_refuse_size(error) : status;
}
