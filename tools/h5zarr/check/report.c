#include "check/check.h"
#include "core/progress.h"

#include <stdarg.h>

void check_report(checker *check, finding kind, const char *format, ...)
{
    static const char *const labels[] = {"damaged", "stale", "leftover", "unchecked"};
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    progress_clear();
    printf("%s: ", kind == FINDING_LEFTOVER && check->clean ? "removed" : labels[kind]);
    command_print(stdout, message);
    putchar('\n');
    check->findings[kind]++;
}
