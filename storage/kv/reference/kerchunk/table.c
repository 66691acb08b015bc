#include "storage/kv/reference/kerchunk/table.h"

#include "common/encoding.h"
#include "storage/kv/reference/reference.h"

#include <stdlib.h>

enum {
    RECENT_LOCATIONS = 1 << 16,
    SHOWN_SIZE = 200,
};

static void advance(byte_view *text, size_t size)
{
    *text = (byte_view){text->data + size, text->size - size};
}

static void skip_blanks(byte_view *text)
{
    while (text->size > 0 && *text->data && strchr(" \t\r\n", *text->data))
        advance(text, 1);
}

bool table_skip(byte_view *text, const char *token)
{
    size_t length = strlen(token);
    skip_blanks(text);
    if (text->size < length || memcmp(text->data, token, length) != 0)
        return false;
    advance(text, length);
    return true;
}

static int refuse(const char *why, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "%s", why);
}

/* Most strings have no escape but that of the slash, and need no parser. */
static int append_string(byte_view quoted, byte_buffer *text, error_report *error)
{
    const uint8_t *at = quoted.data + 1, *end = quoted.data + quoted.size - 1;
    if (buffer_reserve(text, text->size + quoted.size, error) < 0)
        return -1;
    uint8_t *to = text->data + text->size;
    while (at < end && *at >= ' ' && (*at != '\\' || *++at == '/'))
        *to++ = *at++;
    if (at == end) {
        *to = '\0';
        text->size = (size_t)(to - text->data);
        return 0;
    }
    json *string = NULL;
    int status = json_parse(quoted, &string, error) < 0 ? -1 : json_bytes(string, text, error);
    json_free(string);
    return status;
}

/* With a NUL after it, and none inside. */
static int append_name(byte_view quoted, byte_buffer *text, error_report *error)
{
    size_t start = text->size;
    if (append_string(quoted, text, error) < 0 || buffer_append(text, "", 1, error) < 0)
        return -1;
    if (strlen((char *)text->data + start) + 1 != text->size - start)
        return refuse("it has a NUL in it", error);
    return 0;
}

static bool take_string(byte_view *text, byte_view *quoted)
{
    if (!table_skip(text, "\""))
        return false;
    size_t size = 0;
    while (size < text->size && text->data[size] != '"')
        size += text->data[size] == '\\' ? 2 : 1;
    if (size >= text->size)
        return false;
    *quoted = (byte_view){text->data - 1, size + 2};
    advance(text, size + 1);
    return true;
}

static bool take_number(byte_view *text, uint64_t *number)
{
    skip_blanks(text);
    const uint8_t *start = text->data;
    for (*number = 0; text->size > 0 && *text->data >= '0' && *text->data <= '9';
         advance(text, 1)) {
        if (*number > INT64_MAX / 10)
            return false;
        *number = *number * 10 + (*text->data - '0');
    }
    return text->data != start;
}

/* Many references name one file, and its name is kept once. */
static int add_location(reference_table *table, byte_view quoted, size_t *target,
                        error_report *error)
{
    size_t start = table->text.size;
    if (!table->recent && !(table->recent = calloc(RECENT_LOCATIONS, sizeof *table->recent)))
        return error_no_memory(error);
    if (append_name(quoted, &table->text, error) < 0)
        return -1;
    const char *text = (char *)table->text.data;
    size_t *recent =
        &table->recent[hash_bytes(text + start, table->text.size - start) % RECENT_LOCATIONS];
    if (*recent && strcmp(text + *recent, text + start) == 0)
        table->text.size = start;
    else
        *recent = start;
    *target = *recent;
    return 0;
}

static int parse_range(reference_table *table, byte_view value, table_entry *entry,
                       error_report *error)
{
    byte_view location;
    entry->offset = 0;
    entry->size = REFERENCE_WHOLE;
    if (!table_skip(&value, "[") || !take_string(&value, &location) ||
        (table_skip(&value, ",") &&
         !(take_number(&value, &entry->offset) && table_skip(&value, ",") &&
           take_number(&value, &entry->size))) ||
        !table_skip(&value, "]"))
        return refuse("it is not text, an object, [url] or [url, offset, length]", error);
    return add_location(table, location, &entry->target, error);
}

static int parse_text(byte_view quoted, byte_buffer *text, error_report *error)
{
    static const char BASE64[] = "base64:";
    size_t start = text->size;
    if (append_string(quoted, text, error) < 0)
        return -1;
    const char *value = (char *)text->data + start;
    if (text->size - start < strlen(BASE64) || strncmp(value, BASE64, strlen(BASE64)) != 0)
        return 0;
    byte_buffer bytes = {0};
    int status = base64_decode(strlen(value) == text->size - start ? value + strlen(BASE64) : NULL,
                               &bytes, error);
    text->size = start;
    if (status == 0)
        status = buffer_append(text, bytes.data, bytes.size, error);
    buffer_free(&bytes);
    return status;
}

static int add_entry(reference_table *table, const json_member *member, error_report *error)
{
    byte_buffer *text = &table->text;
    byte_view value = member->value;
    table_entry entry = {text->size, .offset = TABLE_INLINE};
    if (array_reserve(&table->entries, &table->capacity, table->count + 1, sizeof entry, error) <
            0 ||
        append_name(member->key, text, error) < 0)
        return -1;
    if (!kv_is_key((char *)text->data + entry.key))
        return refuse("no key of a store is spelt so", error);
    entry.target = text->size;
    bool is_text = value.size > 0 && *value.data == '"';
    if (is_text || (value.size > 0 && *value.data == '{')) {
        if ((is_text ? parse_text(value, text, error)
                     : buffer_append(text, value.data, value.size, error)) < 0)
            return -1;
        entry.size = text->size - entry.target;
    } else if (parse_range(table, value, &entry, error) < 0) {
        return -1;
    }
    table->entries[table->count++] = entry;
    return 0;
}

static bool is_named(const json_member *member, const char *quoted)
{
    return views_equal(member->key, view_of_text(quoted));
}

static int take_member(reference_table *table, const json_member *member, error_report *error)
{
    byte_view value = member->value;
    uint64_t version;
    if (table->is_in_refs)
        return add_entry(table, member, error);
    if (is_named(member, "\"version\"")) {
        table->has_version = take_number(&value, &version) && version == 1;
        skip_blanks(&value);
        return table->has_version && value.size == 0
                   ? 0
                   : error_set(error, ERROR_UNSUPPORTED, "only versions 0 and 1 are supported");
    }
    if (is_named(member, "\"templates\"")) {
        json_free(table->templates);
        table->templates = NULL;
        return json_parse(value, &table->templates, error);
    }
    if (is_named(member, "\"gen\""))
        return table_skip(&value, "[") && table_skip(&value, "]")
                   ? 0
                   : error_set(
                         error, ERROR_UNSUPPORTED,
                         "generated references are not supported; write them out in \"refs\"");
    if (is_named(member, "\"refs\""))
        return refuse("it is not an object", error);
    return table->has_version ? 0 : add_entry(table, member, error);
}

/* Steps into "refs", or out of an object. */
static bool take_bracket(reference_table *table, byte_view *text)
{
    byte_view rest = *text;
    if ((table->has_begun || table_skip(&rest, "{")) && table_skip(&rest, "}")) {
        table->is_complete = !table->is_in_refs;
        table->is_in_refs = false;
        table->has_begun = true;
        *text = rest;
        return true;
    }
    rest = *text;
    if (table->is_in_refs || !table_skip(&rest, table->has_begun ? "," : "{") ||
        !table_skip(&rest, "\"refs\"") || !table_skip(&rest, ":"))
        return false;
    byte_view inside = rest;
    if (!table_skip(&inside, "{"))
        return false;
    table->is_in_refs = true;
    table->has_begun = false;
    *text = rest;
    return true;
}

static int compare_entries(const void *left, const void *right, void *text)
{
    const table_entry *a = left, *b = right;
    int order = strcmp((char *)text + a->key, (char *)text + b->key);
    return order != 0 ? order : (a->key > b->key) - (a->key < b->key);
}

/* Of a repeated key the last counts, as in Python. */
static void sort_entries(reference_table *table)
{
    size_t kept = 0;
    if (table->count > 1)
        qsort_r(table->entries, table->count, sizeof *table->entries, compare_entries,
                table->text.data);
    for (size_t i = 0; i < table->count; i++)
        if (i + 1 == table->count || strcmp(table_key(table, i), table_key(table, i + 1)) != 0)
            table->entries[kept++] = table->entries[i];
    table->count = kept;
    free(table->recent);
    table->recent = NULL;
}

static int shown_size(byte_view text)
{
    return text.size < SHOWN_SIZE ? (int)text.size : SHOWN_SIZE;
}

int table_parse(reference_table *table, byte_view *text, bool is_last, error_report *error)
{
    while (!table->is_complete) {
        if (take_bracket(table, text))
            continue;
        byte_view rest = *text;
        json_member member = {.key.data = table->has_begun ? rest.data : NULL};
        /* A number at the very end may go on in the next piece. */
        if (!json_next_member(&rest, &member) || rest.size == 0)
            return is_last ? refuse("its JSON is malformed or cut short", error) : 0;
        if (take_member(table, &member, error) < 0)
            return error_wrap(error, "%.*s", shown_size(member.key), member.key.data);
        table->has_begun = true;
        *text = rest;
    }
    skip_blanks(text);
    if (text->size > 0)
        return refuse("text follows the end of its JSON", error);
    if (is_last)
        sort_entries(table);
    return 0;
}

const char *table_key(const reference_table *table, size_t index)
{
    return (char *)table->text.data + table->entries[index].key;
}

size_t table_search(const reference_table *table, const char *key)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(table_key(table, middle), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int append_template(const reference_table *table, const char *start, const char *end,
                           byte_buffer *expanded, error_report *error)
{
    start += strspn(start, " ");
    while (end > start && end[-1] == ' ')
        end--;
    char *name = text_format(error, "%.*s", (int)(end - start), start);
    if (!name)
        return -1;
    const char *value = json_text(json_get(table->templates, name));
    int status = value && !strstr(value, "{{")
                     ? buffer_append(expanded, value, strlen(value), error)
                     : error_set(error, ERROR_UNSUPPORTED,
                                 "its reference has {{%s}}, which is not the name of a template of "
                                 "plain text",
                                 name);
    free(name);
    return status;
}

/* It stops past the limit, which the location then fails. */
int table_expand(const reference_table *table, const char *location, byte_buffer *expanded,
                 error_report *error)
{
    for (const char *start, *end; expanded->size <= MAX_LOCATION_SIZE &&
                                  (start = strstr(location, "{{")) && (end = strstr(start, "}}"));
         location = end + 2)
        if (buffer_append(expanded, location, (size_t)(start - location), error) < 0 ||
            append_template(table, start + 2, end, expanded, error) < 0)
            return -1;
    return buffer_append(expanded, location, strlen(location), error);
}

void table_free(reference_table *table)
{
    buffer_free(&table->text);
    json_free(table->templates);
    free(table->entries);
    free(table->recent);
    *table = (reference_table){0};
}
