#include "common/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t grown(size_t capacity, size_t wanted)
{
    return capacity < SIZE_MAX / 4 && capacity * 2 > wanted ? capacity * 2 : wanted;
}

int buffer_reserve(byte_buffer *buffer, size_t capacity, error_report *error)
{
    if (buffer->data && capacity <= buffer->capacity)
        return 0;
    capacity = grown(buffer->capacity, capacity);
    uint8_t *data = capacity < SIZE_MAX / 2 ? realloc(buffer->data, capacity + 1) : NULL;
    if (!data)
        return error_no_memory(error);
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

int buffer_append(byte_buffer *buffer, const void *data, size_t size, error_report *error)
{
    size_t total;
    if (__builtin_add_overflow(buffer->size, size, &total))
        return error_no_memory(error);
    if (buffer_reserve(buffer, total, error) < 0)
        return -1;
    if (size > 0)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size = total;
    buffer->data[total] = '\0';
    return 0;
}

int buffer_printf(byte_buffer *buffer, error_report *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(error, format, arguments);
    va_end(arguments);
    int status = text ? buffer_append(buffer, text, strlen(text), error) : -1;
    free(text);
    return status;
}

void buffer_free(byte_buffer *buffer)
{
    free(buffer->data);
    *buffer = (byte_buffer){0};
}

int array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size,
                  error_report *error)
{
    if (wanted <= *capacity)
        return 0;
    void *array;
    memcpy(&array, items, sizeof array);
    size_t count = grown(*capacity, wanted);
    array = reallocarray(array, count, item_size);
    if (!array)
        return error_no_memory(error);
    memcpy(items, &array, sizeof array);
    *capacity = count;
    return 0;
}

/* Formats what has only "%s" in it, or with no `text` measures that. Gives SIZE_MAX for the rest.
 * Keys are made so, and vasprintf takes ten times as long. */
static size_t join(char *text, const char *format, va_list arguments)
{
    size_t size = 0;
    for (; *format; format++) {
        const char *part = format;
        bool is_literal = *format != '%';
        if (!is_literal && (*++format != 's' || !(part = va_arg(arguments, const char *))))
            return SIZE_MAX;
        size_t length = is_literal ? 1 : strlen(part);
        if (text)
            (void)mempcpy(text + size, part, length);
        size += length;
    }
    return size;
}

char *text_vformat(error_report *error, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    size_t size = join(NULL, format, measured);
    va_end(measured);
    char *text = size < SIZE_MAX ? malloc(size + 1) : NULL;
    if (text) {
        text[join(text, format, arguments)] = '\0';
        return text;
    }
    if (vasprintf(&text, format, arguments) >= 0)
        return text;
    error_no_memory(error);
    return NULL;
}

char *text_format(error_report *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(error, format, arguments);
    va_end(arguments);
    return text;
}
