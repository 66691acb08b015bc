#include "storage/zarr/consolidated_form.h"

#include "common/limits.h"

#include <ctype.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOLDER_KEY "\"consolidated_metadata\""
#define V3_START "{\"kind\":\"inline\",\"must_understand\":false,"
#define V2_START "{\"zarr_consolidated_format\":1,"
#define NONCE_KEY "\"nonce\":\""
#define CRC_KEY "\",\"head_crc32\":\""
#define LINES_START "\",\"metadata\":{\n"
#define LINES_END "\n}}"

enum {
    NONCE_SIZE = 16,
    CRC_SIZE = 8,
    OPENING_ROOM = 160,
};

static bool starts_with(byte_view text, const char *start)
{
    return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static bool ends_with(byte_view text, const char *end)
{
    size_t size = strlen(end);
    return text.size >= size && memcmp(text.data + text.size - size, end, size) == 0;
}

static bool mentions(byte_view text, const char *words)
{
    return text.size > 0 && memmem(text.data, text.size, words, strlen(words));
}

static byte_view after(byte_view text, size_t count)
{
    return (byte_view){text.data + count, text.size - count};
}

static const char *start_of(int format)
{
    return format == 3 ? V3_START NONCE_KEY : V2_START NONCE_KEY;
}

/* Of the holder's part of the first line. */
static size_t opening_size(int format)
{
    return strlen(start_of(format)) + NONCE_SIZE + strlen(LINES_START) +
           (format == 3 ? strlen(CRC_KEY) + CRC_SIZE : 0);
}

static bool is_ours(byte_view holder, int format)
{
    return holder.size >= opening_size(format) && starts_with(holder, start_of(format)) &&
           ends_with((byte_view){holder.data, opening_size(format)}, LINES_START);
}

/* An archive's own CRC covers only a whole key, so the head has another. */
static void print_v3_opening(byte_view head, const char *nonce, char text[OPENING_ROOM])
{
    (void)snprintf(text, OPENING_ROOM,
                   "," HOLDER_KEY ":" V3_START NONCE_KEY "%.16s" CRC_KEY "%08x" LINES_START, nonce,
                   crc32_gzip_refl(0, head.data, head.size));
}

size_t holder_head_size(byte_view text)
{
    const uint8_t *newline = text.size ? memchr(text.data, '\n', text.size) : NULL;
    size_t line = newline ? (size_t)(newline + 1 - text.data) : 0;
    size_t rest = strlen("," HOLDER_KEY ":") + opening_size(3);
    char expected[OPENING_ROOM];
    if (line <= rest)
        return 0;
    const uint8_t *nonce = text.data + line - opening_size(3) + strlen(start_of(3));
    print_v3_opening((byte_view){text.data, line - rest}, (const char *)nonce, expected);
    return starts_with(after(text, line - rest), expected) ? line - rest : 0;
}

/* The text of an object's member, by its key in quotes; or none. */
static byte_view find_member(byte_view object, const char *key)
{
    json_member member = {0};
    if (!mentions(object, key))
        return (byte_view){0};
    while (json_next_member(&object, &member))
        if (views_equal(member.key, view_of_text(key)))
            return member.value;
    return (byte_view){0};
}

/* A document with our hints was held in memory by its writer, and must open again. */
static size_t most_values(byte_view text)
{
    bool may_pass = text.size > MAX_FOREIGN_VALUES && !mentions(text, "hdf5\":{") &&
                    !mentions(text, "\"links\":{");
    return may_pass ? MAX_FOREIGN_VALUES : SIZE_MAX;
}

static int parse_object(byte_view text, const char *key, json **document, error_report *error)
{
    if (json_parse_within(text, most_values(text), document, error) < 0)
        return error_wrap(error, "cannot parse %s", key);
    if (json_kind_of(*document) == JSON_OBJECT)
        return 0;
    json_free(*document);
    *document = NULL;
    return error_set(error, ERROR_CORRUPT, "%s is not a JSON object", key);
}

static int replace_part(byte_view text, byte_view part, const char *by, byte_buffer *result,
                        error_report *error)
{
    size_t before = (size_t)(part.data - text.data);
    byte_view tail = after(text, before + part.size);
    if (buffer_append(result, text.data, before, error) < 0 ||
        buffer_append(result, by, strlen(by), error) < 0)
        return -1;
    return buffer_append(result, tail.data, tail.size, error);
}

int holder_empty(byte_view text, byte_buffer *rest, error_report *error)
{
    static const char EMPTY[] = "{\"metadata\":{}}";
    byte_view found = holder_head_size(text) > 0 ? (byte_view){0} : find_member(text, HOLDER_KEY);
    if (found.size < sizeof EMPTY || holder_version(found, 3, NULL).state != CONSOLIDATED_PRESENT ||
        is_ours(found, 3) || !starts_with(found, "{"))
        return 0;
    return replace_part(text, found, EMPTY, rest, error);
}

/* What is left of a text without its holder, which it gives. Nothing, where it has none. */
static int cut_holder(byte_view text, byte_buffer *rest, byte_view *holder, error_report *error)
{
    size_t head = holder_head_size(text);
    if (head > 0) {
        *holder = after(text, head + strlen("," HOLDER_KEY ":"));
        byte_view trimmed = *holder; /* an editor may have ended the last line */
        while (isspace(trimmed.data[trimmed.size - 1]))
            trimmed.size--;
        if (ends_with(trimmed, LINES_END "}"))
            holder->size = trimmed.size - 1;
        return buffer_append(rest, text.data, head, error) < 0 ? -1
                                                               : buffer_append(rest, "}", 1, error);
    }
    byte_view found = find_member(text, HOLDER_KEY);
    if (!starts_with(found, "{"))
        return 0;
    *holder = found;
    return replace_part(text, found, "null", rest, error);
}

/* False for v2's .zattrs, where that name is a user's attribute like any other. */
static bool drop_holder(json *document)
{
    if (!json_get(document, "zarr_format"))
        return false;
    json_free(json_detach(document, "consolidated_metadata"));
    return true;
}

int holder_split(byte_view text, const char *key, json **document, byte_view *holder,
                 error_report *error)
{
    byte_buffer rest = {0};
    size_t end = text.size;
    *document = NULL;
    *holder = (byte_view){0};
    /* A writer in C may store the NUL that ends its string. */
    while (end > 0 && text.data[end - 1] == 0)
        end--;
    text.size = end ? end : text.size;
    if (text.size > 3 && starts_with(text, "\xEF\xBB\xBF"))
        text = after(text, 3);
    int status = cut_holder(text, &rest, holder, error) < 0
                     ? -1
                     : parse_object(rest.size ? buffer_view(&rest) : text, key, document, error);
    buffer_free(&rest);
    if (status < 0 || holder->size == 0 || drop_holder(*document))
        return status;
    json_free(*document);
    *holder = (byte_view){0};
    return parse_object(text, key, document, error);
}

consolidated_version holder_version(byte_view holder, int format, const json *mark)
{
    consolidated_version version = {.state = CONSOLIDATED_ABSENT};
    if (is_ours(holder, format)) {
        version.state = CONSOLIDATED_PRESENT;
        memcpy(version.nonce, holder.data + strlen(start_of(format)), NONCE_SIZE);
    } else if (mentions(holder, "\"metadata\"")) {
        bool is_marked =
            format == 3 ? mark != NULL : mentions(holder, "\"" ZARR_WITHDRAWN_ATTRIBUTE "\"");
        version.state = is_marked ? CONSOLIDATED_WITHDRAWN : CONSOLIDATED_PRESENT;
    } else if (json_text(mark)) {
        version.state = CONSOLIDATED_WITHDRAWN;
        (void)snprintf(version.nonce, sizeof version.nonce, "%s", json_text(mark));
    }
    return version;
}

static int unless_damaged(int status, const error_report *error)
{
    return status < 0 && error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

static int outline_of(byte_view holder, json **members, error_report *error)
{
    if (starts_with(holder, "\xEF\xBB\xBF"))
        holder = after(holder, 3);
    byte_view metadata = find_member(holder, "\"metadata\"");
    *members = NULL;
    return metadata.size > 0 ? json_parse_outline(metadata, members, error)
                             : error_set(error, ERROR_CORRUPT, "it has no \"metadata\"");
}

int holder_parse_entry(const json *entry, json **document, error_report *error)
{
    if (json_kind_of(entry) != JSON_PRINTED) {
        *document = json_copy(entry);
        return *document || !entry ? 0 : error_no_memory(error);
    }
    int status = parse_object(json_printed_text(entry), "an entry", document, error);
    drop_holder(*document);
    json_free(json_detach(json_get(*document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
    return unless_damaged(status, error);
}

/* Parses into the entries the members whose last name is `name`, or with no name all. */
static int take_members(const json *members, const char *name, json *entries, error_report *error)
{
    JSON_EACH (member, members) {
        const char *key = json_key(member), *slash = strrchr(key, '/');
        json *value = NULL;
        if (name && strcmp(slash ? slash + 1 : key, name) != 0)
            continue;
        if (holder_parse_entry(member, &value, error) < 0)
            return -1;
        char *path = name ? strndup(key, slash ? (size_t)(slash - key) : 0) : strdup(key);
        bool is_attributes = name && strcmp(name, ".zattrs") == 0;
        json *parent = is_attributes ? json_get(entries, path) : entries;
        int status = path ? 0 : error_no_memory(error);
        if (path && value && parent)
            status = json_set(parent, is_attributes ? "attributes" : path, value, error);
        else
            json_free(value);
        free(path);
        if (status < 0)
            return -1;
    }
    return 0;
}

int holder_entries(byte_view holder, int format, bool as_text, json **entries, error_report *error)
{
    static const char *const v2_names[] = {".zgroup", ".zarray", ".zattrs"};
    json *members = NULL;
    *entries = NULL;
    if (outline_of(holder, &members, error) < 0)
        return unless_damaged(-1, error);
    if (format == 3 && as_text) {
        *entries = members;
        return 0;
    }
    int status = (*entries = json_new_object()) ? 0 : error_no_memory(error);
    for (size_t i = 0; i < (format == 2 ? COUNT_OF(v2_names) : 1) && status == 0; i++)
        status = take_members(members, format == 2 ? v2_names[i] : NULL, *entries, error);
    json_free(members);
    if (status < 0) {
        json_free(*entries);
        *entries = NULL;
    }
    return status;
}

bool holder_find_lines(byte_view holder, int format, byte_view *lines)
{
    if (!is_ours(holder, format) || !ends_with(after(holder, opening_size(format)), LINES_END))
        return false;
    *lines = after(holder, opening_size(format));
    lines->size -= strlen(LINES_END);
    return true;
}

/* The offset of the first line that does not sort before `start`. With `passes_matches`, lines that
 * begin with `start` count as before it. */
static size_t find_line(byte_view lines, const char *start, bool passes_matches)
{
    size_t low = 0, high = lines.size, length = strlen(start);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const uint8_t *newline = memrchr(lines.data + low, '\n', middle - low);
        size_t at = newline ? (size_t)(newline + 1 - lines.data) : low, left = lines.size - at;
        int order = memcmp(lines.data + at, start, length < left ? length : left);
        if (order > 0 || (order == 0 && !passes_matches)) {
            high = at;
        } else {
            newline = memchr(lines.data + middle, '\n', high - middle);
            low = newline ? (size_t)(newline + 1 - lines.data) : high;
        }
    }
    return low;
}

/* Leaves the last line with a comma and a newline too. */
static int append_lines(byte_view lines, byte_buffer *text, error_report *error)
{
    if (buffer_append(text, lines.data, lines.size, error) < 0)
        return -1;
    return lines.size == 0 || ends_with(lines, "\n") ? 0 : buffer_append(text, ",\n", 2, error);
}

static int apply_edit(const json *edit, byte_view *rest, byte_buffer *text, error_report *error)
{
    const char *start = json_key(edit);
    size_t kept = find_line(*rest, start, false);
    if (append_lines((byte_view){rest->data, kept}, text, error) < 0)
        return -1;
    *rest = after(*rest, kept);
    if (starts_with(*rest, start))
        *rest = after(*rest, find_line(*rest, start, true));
    if (json_kind_of(edit) != JSON_PRINTED)
        return 0;
    if (buffer_append(text, start, strlen(start), error) < 0 ||
        buffer_append(text, ":", 1, error) < 0)
        return -1;
    return append_lines(json_printed_text(edit), text, error);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(json_key(*(const json *const *)a), json_key(*(const json *const *)b));
}

/* In this order siblings lie together at each depth, without which zarr-python 3.0 loses nodes. */
static int merge(byte_view lines, const json *edits, byte_buffer *text, error_report *error)
{
    size_t count = 0, start = text->size, size = start + lines.size + OPENING_ROOM;
    const json **sorted = (const json **)calloc(json_count(edits) + 1, sizeof(json *));
    if (!sorted)
        return error_no_memory(error);
    JSON_EACH (edit, edits) {
        sorted[count++] = edit;
        size += strlen(json_key(edit)) + json_printed_text(edit).size + strlen(":,\n");
    }
    qsort((void *)sorted, count, sizeof(json *), compare_keys);
    lines = lines.size ? lines : view_of_text("");
    int status = buffer_reserve(text, size, error);
    for (size_t i = 0; i < count && status == 0; i++)
        status = apply_edit(sorted[i], &lines, text, error);
    free((void *)sorted);
    if (status < 0 || append_lines(lines, text, error) < 0)
        return -1;
    text->size -= text->size > start ? strlen(",\n") : 0;
    return 0;
}

int holder_print(const json *group, int format, const char *nonce, byte_view lines,
                 const json *edits, byte_buffer *text, error_report *error)
{
    char opening[OPENING_ROOM];
    const char *end = format == 3 ? LINES_END "}" : LINES_END;
    if (format == 3 && json_print(group, text, error) < 0)
        return -1;
    if (format == 3)
        print_v3_opening((byte_view){text->data, --text->size}, nonce, opening);
    else
        (void)snprintf(opening, sizeof opening, V2_START NONCE_KEY "%.16s" LINES_START, nonce);
    if (buffer_append(text, opening, strlen(opening), error) < 0 ||
        merge(lines, edits, text, error) < 0 || buffer_append(text, end, strlen(end), error) < 0)
        return -1;
    return text->size > MAX_DOCUMENT_SIZE ? json_refuse_size(error) : 0;
}

/* The start of the line for `name` under `path`, either of which may be empty. */
static int print_key(const char *path, const char *name, byte_buffer *key, error_report *error)
{
    json *text = json_new_text(path);
    key->size = 0;
    int status = text ? json_print(text, key, error) : error_no_memory(error);
    json_free(text);
    if (status < 0 || !*name)
        return status;
    key->size--;
    return buffer_printf(key, error, "%s%s\"", *path ? "/" : "", name);
}

/* Owns `value`. */
static int put_edit(json *edits, const char *path, const char *name, json *value,
                    error_report *error)
{
    byte_buffer key = {0};
    int status = print_key(path, name, &key, error);
    if (status == 0)
        status = json_set(edits, (const char *)key.data, value, error);
    else
        json_free(value);
    buffer_free(&key);
    return status;
}

int holder_make_lines(byte_view holder, byte_buffer *lines, error_report *error)
{
    json *members = NULL, *edits = json_new_object();
    int status = edits ? outline_of(holder, &members, error) : error_no_memory(error);
    for (const json *member = json_first(members); member && status == 0;
         member = json_next(member)) {
        json *value = NULL;
        status = parse_object(json_printed_text(member), "an entry", &value, error) < 0
                     ? -1
                     : put_edit(edits, json_key(member), "", json_new_printed(value), error);
        json_free(value);
    }
    json_free(members);
    if (status == 0)
        status = merge((byte_view){0}, edits, lines, error);
    json_free(edits);
    return status;
}

/* In v3 an entry is one printed value. In v2 it is an object of them, by last name. */
json *entry_new(const json *document, int format)
{
    if (json_kind_of(document) == JSON_PRINTED)
        return json_copy(document);
    if (format == 3 && zarr_is_array(document))
        return json_new_printed(document);
    json *fields = json_copy(document), *entry = NULL;
    if (format == 3) {
        /* Without a holder of its own, zarr-python would list an empty group in the store. */
        fields = json_with(fields, "consolidated_metadata",
                           json_new_verbatim(view_of_text(V3_START "\"metadata\":{}}")));
        entry = json_new_printed(fields);
    } else if (fields) {
        json *attributes = json_detach(fields, "attributes");
        bool is_array = zarr_is_array(document);
        entry = json_with(json_new_object(), ".zattrs",
                          attributes ? json_new_printed(attributes) : json_new_null());
        entry = json_with(entry, is_array ? ".zarray" : ".zgroup", json_new_printed(fields));
        entry = json_with(entry, is_array ? ".zgroup" : ".zarray", json_new_null());
        json_free(attributes);
    }
    json_free(fields);
    return entry;
}

uint64_t entry_size(const json *entry)
{
    uint64_t size = json_printed_text(entry).size;
    JSON_EACH (part, entry)
        size += json_printed_text(part).size;
    return size;
}

int edits_put(json *edits, const char *path, json *entry, error_report *error)
{
    int status = 0;
    if (json_kind_of(entry) != JSON_OBJECT)
        return put_edit(edits, path, "", entry, error);
    for (const json *part; status == 0 && (part = json_first(entry));)
        status = put_edit(edits, path, json_key(part), json_detach(entry, json_key(part)), error);
    json_free(entry);
    return status;
}

int edits_remove_tree(json *edits, const char *path, error_report *error)
{
    byte_buffer key = {0};
    int status = print_key(path, "", &key, error) < 0
                     ? -1
                     : json_set(edits, (const char *)key.data, json_new_null(), error);
    if (status == 0) {
        key.data[key.size - 1] = '/';
        status = json_set(edits, (const char *)key.data, json_new_null(), error);
    }
    buffer_free(&key);
    return status;
}

/* The value on the line that starts so, or none. */
static byte_view find_value(byte_view lines, const char *start)
{
    byte_view line = lines.size ? after(lines, find_line(lines, start, false)) : lines;
    if (line.size <= strlen(start) || !starts_with(line, start))
        return (byte_view){0};
    line = after(line, strlen(start) + strlen(":"));
    const uint8_t *newline = memchr(line.data, '\n', line.size);
    line.size = newline && newline > line.data ? (size_t)(newline - 1 - line.data) : line.size;
    return line;
}

int lines_have_group(byte_view lines, int format, const char *path, bool *found,
                     error_report *error)
{
    byte_buffer key = {0};
    int status = print_key(path, format == 2 ? ".zgroup" : "", &key, error);
    *found = status == 0 && find_value(lines, (const char *)key.data).size > 0;
    buffer_free(&key);
    return status;
}

/* Another program may spell the same document otherwise, or leave out empty attributes. */
static int values_match(byte_view listed, byte_view own, bool *matches, error_report *error)
{
    json *a = NULL, *b = NULL;
    if ((*matches = views_equal(listed, own)))
        return 0;
    int status = json_parse(listed.size ? listed : view_of_text("{}"), &a, error) < 0
                     ? -1
                     : json_parse(own.size ? own : view_of_text("{}"), &b, error);
    drop_holder(a);
    drop_holder(b);
    *matches = status == 0 && json_equal(a, b);
    json_free(a);
    json_free(b);
    return unless_damaged(status, error);
}

int lines_match(byte_view lines, int format, const char *path, const json *document, bool *matches,
                error_report *error)
{
    json *edits = json_new_object();
    int status = edits_put(edits, path, entry_new(document, format), error);
    *matches = true;
    for (const json *edit = json_first(edits); edit && *matches && status == 0;
         edit = json_next(edit))
        status = values_match(find_value(lines, json_key(edit)), json_printed_text(edit), matches,
                              error);
    json_free(edits);
    return status;
}
