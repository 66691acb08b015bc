/* Bytes: borrowed as a view, or owned in a buffer that grows. */
#ifndef COMMON_BUFFER_H
#define COMMON_BUFFER_H

#include "common/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef struct byte_view {
    const uint8_t *data;
    size_t size;
} byte_view;

/* The bytes of a C string, without its NUL. */
static inline byte_view view_of_text(const char *text)
{
    return (byte_view){(const uint8_t *)text, strlen(text)};
}

static inline bool view_is_zero(byte_view bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i])
            return false;
    return true;
}

static inline bool views_equal(byte_view a, byte_view b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* All zeros is an empty buffer. The data comes from malloc, with a spare byte past the capacity,
 * and an append leaves a NUL after the content, so a buffer can build a C string. */
typedef struct byte_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
} byte_buffer;

/* Makes room for `capacity` bytes in all, and keeps the content. */
MUST_CHECK int buffer_reserve(byte_buffer *buffer, size_t capacity, error_report *error);
MUST_CHECK int buffer_append(byte_buffer *buffer, const void *data, size_t size,
                             error_report *error);
MUST_CHECK int buffer_printf(byte_buffer *buffer, error_report *error, const char *format, ...)
    PRINTF_LIKE(3, 4);
void buffer_free(byte_buffer *buffer);

static inline byte_view buffer_view(const byte_buffer *buffer)
{
    return (byte_view){buffer->data, buffer->size};
}

/* Makes room for `wanted` items in a malloc'd array, doubling it as needed. `items` is the address
 * of the array's pointer. */
MUST_CHECK int array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size,
                             error_report *error);

/* A malloc'd string, or NULL with the report filled in. */
MUST_CHECK char *text_format(error_report *error, const char *format, ...) PRINTF_LIKE(2, 3);
MUST_CHECK char *text_vformat(error_report *error, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);

#endif
