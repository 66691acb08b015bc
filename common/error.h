/* Failure reports. The caller owns the buffer, so reporting needs no allocation and no globals.
 *
 * Unless its header says otherwise, a function that takes an error_report returns 0, or -1 with
 * the report filled in, and its caller tests for `< 0`. A function that has something to release
 * does so under one label, `done`. A message says what failed, where and why, in the user's terms.
 * One that is too long loses its middle. A report's own message may be an argument of a new one. */
#ifndef COMMON_ERROR_H
#define COMMON_ERROR_H

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Clients choose their exception by the kind; h5py's KeyError is one. */
typedef enum error_kind {
    ERROR_IO,
    ERROR_NOT_FOUND,
    ERROR_EXISTS,
    ERROR_INVALID, /* the caller's argument or option */
    ERROR_CORRUPT, /* what is stored */
    ERROR_UNSUPPORTED,
    ERROR_READ_ONLY,
    ERROR_NO_MEMORY,
} error_kind;

enum {
    ERROR_MESSAGE_SIZE = 1024
};

typedef struct error_report {
    error_kind kind;
    int system_code; /* errno, or 0 */
    char message[ERROR_MESSAGE_SIZE];
} error_report;

/* The report to pass where a failure does not matter. It clears a kilobyte, so keep it out of tight
 * loops. */
#define ERROR_IGNORED (&(error_report){0})

void error_format(error_report *error, error_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void error_format_system(error_report *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_prepend(error_report *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds what to do about it, in brackets, unless that is NULL. */
void error_advise(error_report *error, const char *advice);

static inline int error_failure(void)
{
    return -1;
}

/* Each gives -1 in a way that static analysis can see, for `return error_set(...)`. */
#define error_set(...) (error_format(__VA_ARGS__), error_failure())
/* Appends ": " and the text of an errno code. */
#define error_system(...) (error_format_system(__VA_ARGS__), error_failure())
/* Puts context and ": " before the message, and keeps the kind. */
#define error_wrap(...) (error_prepend(__VA_ARGS__), error_failure())
#define error_no_memory(error) error_set(error, ERROR_NO_MEMORY, "out of memory")

#endif
