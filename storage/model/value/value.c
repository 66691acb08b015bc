/* Lists of stored elements, and the parts of variable ones. */
#include "storage/model/value/value.h"

#include "codecs/number.h"
#include "common/encoding.h"

#include <stdlib.h>
#include <string.h>

enum {
    LENGTH_SIZE = 4
};

const void *value_list_elements(const value_list *list)
{
    if (list->views)
        return list->views;
    return list->bytes.data ? (const void *)list->bytes.data : list;
}

int value_append_zeros(byte_buffer *stored, size_t size, error_report *error)
{
    if (size > SIZE_MAX / 2 - stored->size)
        return error_no_memory(error);
    size_t wanted = stored->size + size;
    if (buffer_reserve(stored, wanted, error) < 0)
        return -1;
    memset(stored->data + stored->size, 0, size);
    stored->size = wanted;
    return 0;
}

int value_list_zeros(const model_type *type, size_t count, value_list *list, error_report *error)
{
    size_t size;
    if (type->variable) {
        list->views = calloc(count ? count : 1, sizeof *list->views);
        if (!list->views)
            return error_no_memory(error);
        list->capacity = count;
    } else if (__builtin_mul_overflow(count, type_stored_size(type), &size)) {
        return error_no_memory(error);
    } else if (value_append_zeros(&list->bytes, size, error) < 0) {
        return -1;
    }
    list->count = count;
    return 0;
}

int value_list_copy(const model_type *type, const void *elements, size_t count, value_list *list,
                    error_report *error)
{
    if (!type->variable) {
        list->count = count;
        return buffer_append(&list->bytes, elements, count * type_stored_size(type), error);
    }
    const byte_view *views = elements;
    for (size_t i = 0; i < count; i++)
        if (buffer_append(&list->bytes, views[i].data, views[i].size, error) < 0 ||
            value_list_end_element(list, error) < 0) {
            value_list_free(list);
            return -1;
        }
    value_list_finish(list);
    return 0;
}

/* The bytes may still move, so until the list is finished a view's size is where it ends. */
int value_list_end_element(value_list *list, error_report *error)
{
    if (list->count == list->capacity &&
        array_reserve(&list->views, &list->capacity, list->count + 1, sizeof(byte_view), error) < 0)
        return -1;
    list->views[list->count++] = (byte_view){NULL, list->bytes.size};
    return 0;
}

void value_list_finish(value_list *list)
{
    const uint8_t *bytes = list->bytes.data ? list->bytes.data : (const uint8_t *)"";
    size_t start = 0;
    for (size_t i = 0; list->views && i < list->count; i++) {
        size_t end = list->views[i].size;
        list->views[i] = (byte_view){bytes + start, end - start};
        start = end;
    }
}

void value_list_reset(value_list *list)
{
    list->count = 0;
    list->bytes.size = 0;
}

void value_list_free(value_list *list)
{
    buffer_free(&list->bytes);
    free(list->views);
    *list = (value_list){0};
}

static int cut_short(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "a variable-length element is cut short");
}

int value_take_part(const model_type *type, byte_view *rest, byte_view *part, error_report *error)
{
    size_t start = type->variable ? LENGTH_SIZE : 0, size = type_stored_size(type);
    if (rest->size < start)
        return cut_short(error);
    if (type->variable)
        size = load_le32(rest->data);
    if (size > rest->size - start)
        return cut_short(error);
    *part = (byte_view){rest->data + start, size};
    *rest = (byte_view){part->data + size, rest->size - start - size};
    return 0;
}

int value_count_parts(const model_type *type, byte_view parts, size_t *count, error_report *error)
{
    size_t size = type_stored_size(type);
    if (size > 0) {
        *count = parts.size / size;
        return parts.size % size == 0 ? 0 : cut_short(error);
    }
    byte_view part;
    for (*count = 0; parts.size > 0; ++*count)
        if (value_take_part(type, &parts, &part, error) < 0)
            return -1;
    return 0;
}

int value_begin_part(byte_buffer *stored, size_t *start, error_report *error)
{
    *start = stored->size;
    return value_append_zeros(stored, LENGTH_SIZE, error);
}

int value_end_part(byte_buffer *stored, size_t start, error_report *error)
{
    size_t size = stored->size - start - LENGTH_SIZE;
    if (size > UINT32_MAX)
        return error_set(error, ERROR_UNSUPPORTED, "a variable-length value exceeds 4 GiB");
    store_le32(stored->data + start, (uint32_t)size);
    return 0;
}

int value_append_zero_part(const model_type *type, byte_buffer *stored, error_report *error)
{
    size_t start;
    if (!type->variable)
        return value_append_zeros(stored, type_stored_size(type), error);
    if (value_begin_part(stored, &start, error) < 0 ||
        (type->kind == TYPE_STRING && value_append_string(NULL, stored, error) < 0))
        return -1;
    return value_end_part(stored, start, error);
}

int value_expand(const model_type *type, byte_view *stored, byte_buffer *zeros, error_report *error)
{
    if (stored->size > 0)
        return 0;
    if (zeros->size == 0) {
        size_t count = type->kind == TYPE_ARRAY ? type_array_length(type) : type->member_count;
        for (size_t i = 0; i < count; i++) {
            const model_type *part = type->base ? type->base : type->members[i].type;
            if (value_append_zero_part(part, zeros, error) < 0) {
                buffer_free(zeros);
                return -1;
            }
        }
    }
    *stored = buffer_view(zeros);
    return 0;
}

int value_append_string(const char *text, byte_buffer *stored, error_report *error)
{
    if (!text)
        return value_append_zeros(stored, 1, error);
    return utf8_escape(view_of_text(text), stored, error);
}

bool value_is_null_string(byte_view stored)
{
    return stored.size == 1 && stored.data[0] == 0;
}

json *value_text_to_json(byte_view bytes)
{
    if (utf8_is_plain(bytes))
        return json_new_bytes(bytes);
    byte_buffer text = {0};
    json *string =
        utf8_escape(bytes, &text, ERROR_IGNORED) < 0 ? NULL : json_new_bytes(buffer_view(&text));
    buffer_free(&text);
    return string;
}

json *value_name_to_json(const char *name)
{
    return value_text_to_json(view_of_text(name));
}

char *value_name_from_json(const json *string, error_report *error)
{
    const char *text = json_text(string);
    byte_buffer name = {0};
    if (!text) {
        error_format(error, ERROR_CORRUPT, "a name is not a JSON string");
        return NULL;
    }
    return utf8_unescape(view_of_text(text), &name, error) < 0 ? NULL : (char *)name.data;
}
