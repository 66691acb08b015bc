/* Text to a tree. cJSON parses, but it would round numbers and cut strings at a NUL, so a first
 * pass checks the tokens and rewrites those two into the forms that json_node.h describes. */
#include "common/encoding.h"
#include "common/json_node.h"
#include "common/limits.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A number reaches cJSON as a string that starts with this byte, which UTF-8 never has. A
 * packed list is this byte alone. */
#define NUMBER_MARK "\xFF"

typedef struct scanner {
    const uint8_t *start, *at, *end;
    const uint8_t *copied; /* the input before this is in `output` */
    byte_buffer output;
    const uint8_t *unpacked; /* no list that starts before this is packed */
    json *packed;            /* those that are, in order */
    size_t values;           /* at most, outside those */
} scanner;

static int syntax_error(const uint8_t *start, const uint8_t *at, const char *cause,
                        error_report *error)
{
    size_t line = 1;
    for (; start < at; start++)
        line += *start == '\n';
    return error_set(error, ERROR_CORRUPT, "invalid JSON on line %zu%s", line, cause);
}

static int refuse_token(const scanner *scan, error_report *error)
{
    const char *cause = ": it is cut short, or a bracket or quote is not closed";
    if (scan->at < scan->end)
        cause = *scan->at == 0 || *scan->at >= 0xFE ? ": it is not UTF-8 text" : "";
    return syntax_error(scan->start, scan->at, cause, error);
}

/* Puts `text` in the place of the next `skipped` bytes of input. */
static int replace(scanner *scan, size_t skipped, const void *text, size_t size,
                   error_report *error)
{
    size_t pending = (size_t)(scan->at - scan->copied);
    byte_buffer *output = &scan->output;
    if (buffer_reserve(output, output->size + pending + size, error) < 0)
        return -1;
    memcpy(mempcpy(output->data + output->size, scan->copied, pending), text, size);
    output->size += pending + size;
    scan->copied = scan->at += skipped;
    return 0;
}

/* The value of the \uXXXX at `at`, or -1. */
static long code_unit(const uint8_t *at, const uint8_t *end)
{
    char digits[5] = {0};
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static int scan_escape(scanner *scan, error_report *error)
{
    if (scan->end - scan->at < 2)
        return refuse_token(scan, error);
    if (scan->at[1] != 'u') {
        scan->at += 2;
        return scan->at[-1] < ' ' || scan->at[-1] >= 0x80 ? refuse_token(scan, error) : 0;
    }
    long unit = code_unit(scan->at, scan->end);
    if (unit < 0)
        return refuse_token(scan, error);
    if (unit == 0)
        return replace(scan, 6, JSON_STORED_NUL, 2, error);
    bool is_pair =
        (unit & 0xFC00) == 0xD800 && (code_unit(scan->at + 6, scan->end) & 0xFC00) == 0xDC00;
    if ((unit & 0xF800) == 0xD800 && !is_pair) {
        uint8_t lone[] = {0xED, 0x80 | ((unit >> 6) & 0x3F), 0x80 | (unit & 0x3F)};
        return replace(scan, 6, lone, sizeof lone, error);
    }
    scan->at += is_pair ? 12 : 6;
    return 0;
}

/* NCZarr writes attribute text as the program gave it, UTF-8 or not. */
static int scan_character(scanner *scan, error_report *error)
{
    size_t length =
        utf8_decode((byte_view){scan->at, (size_t)(scan->end - scan->at)}, &(uint32_t){0});
    scan->at += length;
    if (length > 0)
        return 0;
    uint8_t escape[UTF8_ESCAPE_SIZE];
    utf8_escape_byte(*scan->at, escape);
    return replace(scan, 1, escape, sizeof escape, error);
}

static int scan_string(scanner *scan, error_report *error)
{
    for (scan->at++;;) {
        const uint8_t *at = scan->at;
        while (at < scan->end && *at != '"' && *at != '\\' && (int8_t)*at > 0)
            at++;
        scan->at = at;
        if (at == scan->end || *at == 0)
            return refuse_token(scan, error);
        if (*at == '"') {
            scan->at++;
            return 0;
        }
        if ((*at == '\\' ? scan_escape(scan, error) : scan_character(scan, error)) < 0)
            return -1;
    }
}

static bool skip_word(scanner *scan, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(scan->end - scan->at) < size || memcmp(scan->at, word, size) != 0)
        return false;
    scan->at += size;
    return true;
}

static bool skip_digits(scanner *scan)
{
    const uint8_t *start = scan->at;
    while (scan->at < scan->end && isdigit(*scan->at))
        scan->at++;
    return scan->at > start;
}

static bool skip_number(scanner *scan)
{
    if (scan->at < scan->end && !isdigit(*scan->at)) {
        if (skip_word(scan, "NaN"))
            return true;
        skip_word(scan, "-");
        if (skip_word(scan, "Infinity"))
            return true;
    }
    if (!skip_word(scan, "0") && !skip_digits(scan))
        return false;
    if (skip_word(scan, ".") && !skip_digits(scan))
        return false;
    if (!skip_word(scan, "e") && !skip_word(scan, "E"))
        return true;
    if (!skip_word(scan, "+"))
        skip_word(scan, "-");
    return skip_digits(scan);
}

size_t json_number_size(byte_view text)
{
    scanner scan = {.at = text.data, .end = text.data + text.size};
    return skip_number(&scan) ? (size_t)(scan.at - text.data) : 0;
}

static int scan_number(scanner *scan, error_report *error)
{
    if (replace(scan, 0, "\"" NUMBER_MARK, 2, error) < 0)
        return -1;
    return skip_number(scan) ? replace(scan, 0, "\"", 1, error) : refuse_token(scan, error);
}

/* Gives 1 if it has packed the list that starts here. */
static int scan_list(scanner *scan, int depth, error_report *error)
{
    enum {
        SHORTEST = 512
    };
    byte_view rest = {scan->at, (size_t)(scan->end - scan->at)};
    json *list = NULL;
    if (scan->at < scan->unpacked || rest.size < SHORTEST)
        return 0;
    if (packed_parse(&rest, MAX_NESTING - depth, &list, error) < 0)
        return -1;
    scan->unpacked = rest.data;
    if (!list)
        return 0;
    if (!(scan->packed = json_with_item(scan->packed ? scan->packed : json_new_array(), list)))
        return error_no_memory(error);
    size_t size = (size_t)(rest.data - scan->at);
    return replace(scan, size, "\"" NUMBER_MARK "\"", 3, error) < 0 ? -1 : 1;
}

static int scan_text(scanner *scan, error_report *error)
{
    int depth = 0, has_packed = 0;
    while (scan->at < scan->end) {
        uint8_t next = *scan->at;
        if (next == ' ' || next == '\n' || next == '\r' || next == '\t') {
            scan->at++;
        } else if (next == '"') {
            if (scan_string(scan, error) < 0)
                return -1;
        } else if ((next >= '0' && next <= '9') || next == '-' || next == 'N' || next == 'I') {
            if (scan_number(scan, error) < 0)
                return -1;
        } else if (next == '[' && (has_packed = scan_list(scan, depth, error)) != 0) {
            if (has_packed < 0)
                return -1;
        } else {
            scan->values += next == ',' || next == '[' || next == '{';
            depth += (next == '[' || next == '{') - (next == ']' || next == '}');
            if (depth > MAX_NESTING)
                return json_refuse_nesting(error);
            if (next < ' ' || next >= 0x80 || depth < 0)
                return refuse_token(scan, error);
            scan->at++;
        }
    }
    return depth > 0 ? refuse_token(scan, error) : replace(scan, 0, "", 1, error);
}

static int adopt(json *value, json *packed, error_report *error)
{
    cJSON *node = node_of(value);
    node->valueint = 0;
    if (node->string && node->string[0] == NUMBER_MARK[0])
        return error_set(error, ERROR_CORRUPT, "invalid JSON: a key has no quotes");
    if (node->type == cJSON_String && strcmp(node->valuestring, NUMBER_MARK) == 0) {
        cJSON *list = cJSON_DetachItemFromArray(node_of(packed), 0);
        char *mark = node->valuestring;
        *node =
            (cJSON){node->next,     node->prev,        NULL,        cJSON_Raw, list->valuestring,
                    list->valueint, list->valuedouble, node->string};
        list->valuestring = mark;
        cJSON_Delete(list);
        return 0;
    }
    if (node->type == cJSON_String && node->valuestring[0] == NUMBER_MARK[0]) {
        memmove(node->valuestring, node->valuestring + 1, strlen(node->valuestring));
        node->type = cJSON_Raw;
    }
    JSON_EACH (member, value)
        if (adopt(member, packed, error) < 0)
            return -1;
    return node->child ? json_adopt_members(value, error) : 0;
}

/* cJSON is safe on any thread for callers that take the error's position from `end`. */
static int parse_scanned(byte_view text, json *packed, json **value, error_report *error)
{
    const char *end = NULL;
    errno = 0;
    json *tree = (json *)cJSON_ParseWithLengthOpts((const char *)text.data, text.size, &end, true);
    if (!tree)
        return errno == ENOMEM ? error_no_memory(error)
                               : syntax_error(text.data, (const uint8_t *)end, "", error);
    if (adopt(tree, packed, error) < 0) {
        json_free(tree);
        return -1;
    }
    *value = tree;
    return 0;
}

int json_parse(byte_view text, json **value, error_report *error)
{
    return json_parse_within(text, SIZE_MAX, value, error);
}

int json_parse_within(byte_view text, size_t most_values, json **value, error_report *error)
{
    *value = NULL;
    if (text.size > MAX_DOCUMENT_SIZE)
        return json_refuse_size(error);
    if (text.size == 0)
        return error_set(error, ERROR_CORRUPT, "invalid JSON: the document is empty");

    scanner scan = {.start = text.data, .at = text.data, .end = text.data + text.size};
    skip_word(&scan, "\xEF\xBB\xBF");
    scan.copied = scan.unpacked = scan.at;
    if (buffer_reserve(&scan.output, text.size + text.size / 4, error) < 0)
        return -1;
    int status = scan_text(&scan, error);
    if (status == 0 && scan.values > most_values)
        status = error_set(error, ERROR_UNSUPPORTED,
                           "a metadata document is past the limit of %zu values outside long lists",
                           most_values);
    if (status == 0)
        status = parse_scanned(buffer_view(&scan.output), scan.packed, value, error);
    buffer_free(&scan.output);
    json_free(scan.packed);
    return status;
}
