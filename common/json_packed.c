/* Packed lists. Each record has an even size. That of a list is '[', its count and size, its items,
 * and ']'. Any other is the item's text and a NUL, where a string has only its opening quote. */
#include "common/encoding.h"
#include "common/json_node.h"

#include <string.h>

enum {
    FEWEST_ITEMS = 256,
    END_SIZE = 2,
};

typedef struct list_header {
    uint32_t count;
    uint32_t size;
} list_header;

enum {
    HEADER_SIZE = 2 + sizeof(list_header)
};

/* The first pass has no buffers, and only measures. */
typedef struct packer {
    const uint8_t *at, *end;
    char *text, *records;
    size_t text_size, records_size, items;
    int depth;
} packer;

static size_t even(size_t size)
{
    return size + size % 2;
}

static void take_text(packer *pack, size_t size)
{
    if (pack->text)
        memcpy(pack->text + pack->text_size, pack->at, size);
    pack->text_size += size;
    pack->at += size;
}

static bool take_sign(packer *pack, char sign)
{
    pack->at = skip_space(pack->at, pack->end);
    if (pack->at == pack->end || *pack->at != (uint8_t)sign)
        return false;
    take_text(pack, 1);
    return true;
}

/* Of a string that needs no escape, a number or a word; or 0. */
static size_t scalar_size(byte_view text)
{
    static const char *const words[] = {"true", "false", "null"};
    size_t size = 1;
    if (text.size > 0 && *text.data == '"') {
        while (size < text.size && text.data[size] >= ' ' && !strchr("\"\\", text.data[size]))
            size++;
        bool is_plain = size < text.size && text.data[size] == '"' &&
                        utf8_valid_size((byte_view){text.data, size}) == size;
        return is_plain ? size + 1 : 0;
    }
    size = json_number_size(text);
    for (size_t i = 0; i < COUNT_OF(words) && size == 0; i++)
        if (text.size >= strlen(words[i]) && memcmp(text.data, words[i], strlen(words[i])) == 0)
            size = strlen(words[i]);
    return size;
}

static bool take_scalar(packer *pack)
{
    size_t size = scalar_size((byte_view){pack->at, (size_t)(pack->end - pack->at)});
    if (size == 0)
        return false;
    size_t kept = size - (*pack->at == '"');
    if (pack->records)
        *(char *)mempcpy(pack->records + pack->records_size, pack->at, kept) = '\0';
    pack->records_size += even(kept + 1);
    take_text(pack, size);
    return true;
}

static bool take_item(packer *pack, int depth, int most_depth)
{
    size_t start = pack->records_size;
    list_header header = {0};
    pack->items++;
    if (!take_sign(pack, '['))
        return take_scalar(pack);
    pack->depth = depth > pack->depth ? depth : pack->depth;
    pack->records_size += HEADER_SIZE;
    if (depth > most_depth)
        return false;
    for (; !take_sign(pack, ']'); header.count++)
        if ((header.count > 0 && !take_sign(pack, ',')) || !take_item(pack, depth + 1, most_depth))
            return false;
    header.size = (uint32_t)(pack->records_size + END_SIZE - start);
    if (pack->records) {
        pack->records[start] = '[';
        memcpy(pack->records + start + 2, &header, sizeof header);
        pack->records[pack->records_size] = ']';
    }
    pack->records_size += END_SIZE;
    return true;
}

/* With room for its text and records. */
static json *new_packed(size_t offset, size_t records_size, int depth)
{
    char *text = cJSON_malloc(offset + records_size);
    json *list = text ? json_new_null() : NULL;
    if (!list) {
        cJSON_free(text);
        return NULL;
    }
    *node_of(list) = (cJSON){
        .type = cJSON_Raw, .valuestring = text, .valueint = depth, .valuedouble = (double)offset};
    return list;
}

int packed_parse(byte_view *text, int most_depth, json **list, error_report *error)
{
    packer size = {.at = text->data, .end = text->data + text->size}, pack = size;
    bool packs = take_item(&size, 1, most_depth) && size.items > FEWEST_ITEMS;
    *text = (byte_view){size.at, (size_t)(size.end - size.at)};
    *list = NULL;
    if (!packs)
        return 0;
    size_t offset = even(size.text_size) + 1;
    if (!(*list = new_packed(offset, size.records_size, size.depth)))
        return error_no_memory(error);
    pack.text = node_of(*list)->valuestring;
    pack.records = pack.text + offset;
    take_item(&pack, 1, most_depth);
    pack.text[pack.text_size] = '\0';
    return 0;
}

static const char *record_of(const json *value)
{
    if (is_record(value))
        return (const char *)value;
    return node_of(value)->valuestring + (size_t)node_of(value)->valuedouble;
}

static list_header header_of(const char *record)
{
    list_header header = {0};
    if (*record == '[')
        memcpy(&header, record + 2, sizeof header);
    return header;
}

json_kind packed_kind(const json *value)
{
    switch (*record_of(value)) {
    case '[':
        return JSON_ARRAY;
    case '"':
        return JSON_STRING;
    case 'n':
        return JSON_NULL;
    case 't':
    case 'f':
        return JSON_BOOLEAN;
    default:
        return JSON_NUMBER;
    }
}

size_t packed_count(const json *value)
{
    return header_of(record_of(value)).count;
}

json *packed_first(const json *value)
{
    return packed_count(value) > 0 ? (json *)(record_of(value) + HEADER_SIZE) : NULL;
}

json *packed_next(const json *record)
{
    const char *at = record_of(record);
    at += *at == '[' ? header_of(at).size : even(strlen(at) + 1);
    return *at == ']' ? NULL : (json *)at;
}

static json *copy_record(const json *record)
{
    json_kind kind = packed_kind(record);
    if (kind == JSON_NUMBER)
        return json_new_node(cJSON_Raw, spelling_of(record));
    if (kind == JSON_STRING)
        return json_new_text(spelling_of(record));
    if (kind != JSON_ARRAY)
        return kind == JSON_NULL ? json_new_null() : json_new_boolean(json_is_true(record));
    json *list = json_new_array();
    JSON_EACH (item, record)
        list = json_with_item(list, copy_record(item));
    return list;
}

json *packed_copy(const json *value)
{
    if (is_record(value))
        return copy_record(value);
    const cJSON *node = node_of(value);
    size_t offset = (size_t)node->valuedouble, size = header_of(record_of(value)).size;
    json *copy = new_packed(offset, size, node->valueint);
    if (copy)
        memcpy(node_of(copy)->valuestring, node->valuestring, offset + size);
    return copy;
}
