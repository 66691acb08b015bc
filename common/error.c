#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(error_report *error, const char *cause)
{
    /* The cause matters most, so a long path gives way to it. */
    size_t length = strnlen(cause, ERROR_MESSAGE_SIZE * 3 / 4);
    size_t used = strnlen(error->message, ERROR_MESSAGE_SIZE - length - sizeof ": ");
    (void)snprintf(error->message + used, ERROR_MESSAGE_SIZE - used, ": %.*s", (int)length, cause);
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
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->kind = kind;
    error->system_code = 0;
}

void error_format_system(error_report *error, int code, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, strerror_r(code, text, sizeof text));
    error->kind = kind_of_code(code);
    error->system_code = code;
}

void error_prepend(error_report *error, const char *format, ...)
{
    error_report inner = *error;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, inner.message);
}
