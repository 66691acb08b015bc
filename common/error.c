#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_CONTEXT = 9 << 10, /* two paths of PATH_MAX, and some words */
    KEPT_START = ERROR_MESSAGE_SIZE * 3 / 8,
    KEPT_END = ERROR_MESSAGE_SIZE - KEPT_START - sizeof "..."
};

static bool is_inside_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/* A message begins with what failed and ends with why, so one that is too long loses its middle.
 * `cause` may be NULL, or the report's own message. */
static void set_message(error_report *error, const char *format, va_list arguments,
                        const char *cause)
{
    char text[LONGEST_CONTEXT + sizeof ": " + ERROR_MESSAGE_SIZE];
    (void)vsnprintf(text, LONGEST_CONTEXT, format, arguments);
    char *end = text + strlen(text);
    if (cause)
        end = stpcpy(stpcpy(end, ": "), cause);
    if (end - text < ERROR_MESSAGE_SIZE) {
        memcpy(error->message, text, (size_t)(end - text) + 1);
        return;
    }
    size_t start_size = KEPT_START;
    const char *rest = end - KEPT_END;
    for (int i = 0; i < 3; i++) {
        start_size -= is_inside_character(text[start_size]);
        rest += is_inside_character(*rest);
    }
    stpcpy(stpcpy(mempcpy(error->message, text, start_size), "..."), rest);
}

static error_kind kind_of_code(int code)
{
    switch (code) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case EEXIST:
        return ERROR_EXISTS;
    case ENOMEM:
        return ERROR_NO_MEMORY;
    default:
        return ERROR_IO;
    }
}

void error_format(error_report *error, error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(error, format, arguments, NULL);
    va_end(arguments);
    error->kind = kind;
    error->system_code = 0;
}

void error_format_system(error_report *error, int code, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    set_message(error, format, arguments, strerror_r(code, text, sizeof text));
    va_end(arguments);
    error->kind = kind_of_code(code);
    error->system_code = code;
}

void error_prepend(error_report *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(error, format, arguments, error->message);
    va_end(arguments);
}

void error_advise(error_report *error, const char *advice)
{
    int system_code = error->system_code;
    if (advice)
        error_format(error, error->kind, "%s (%s)", error->message, advice);
    error->system_code = system_code;
}
