#include "vol/core/report.h"

#include "common/buffer.h"
#include "storage/kv/resolver/programs.h"
#include "vol/core/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* h5py looks for this spelling to choose among FileNotFoundError and its kin. */
static const char CODE_PREFIX[] = " (errno = ";

static const hid_t *const MINOR_CODES[] = {
    [ERROR_IO] = &H5E_SYSERRSTR_g,         [ERROR_NOT_FOUND] = &H5E_NOTFOUND_g,
    [ERROR_EXISTS] = &H5E_EXISTS_g,        [ERROR_INVALID] = &H5E_BADVALUE_g,
    [ERROR_CORRUPT] = &H5E_CANTDECODE_g,   [ERROR_UNSUPPORTED] = &H5E_UNSUPPORTED_g,
    [ERROR_READ_ONLY] = &H5E_WRITEERROR_g, [ERROR_NO_MEMORY] = &H5E_NOSPACE_g,
};

/* The reverse, so that a report of ours keeps its kind on its way through HDF5. */
static error_kind kind_of(hid_t minor)
{
    for (size_t kind = 0; kind < COUNT_OF(MINOR_CODES); kind++)
        if (*MINOR_CODES[kind] == minor)
            return (error_kind)kind;
    return ERROR_INVALID;
}

/* netCDF turns off the printing of HDF5's stack, and says only "HDF error". It asks before a call
 * that could fail in the normal course, so any failure that reaches it ends the program's call. */
static bool would_go_unseen(void)
{
    H5E_auto2_t printer = NULL;
    unsigned is_new_style = 0;
    if (!programs_called_by_netcdf() || H5Eauto_is_v2(H5E_DEFAULT, &is_new_style) < 0)
        return false;
    return is_new_style && H5Eget_auto2(H5E_DEFAULT, &printer, NULL) >= 0 && !printer;
}

herr_t report_push_at(const error_report *error, hid_t major, const char *file,
                      const char *function, unsigned line)
{
    char code[32] = "";
    if (would_go_unseen())
        host_print("%s", error->message);
    if (error->system_code)
        snprintf(code, sizeof code, "%s%d)", CODE_PREFIX, error->system_code);
    const char *slash = strrchr(file, '/');
    H5Epush2(H5E_DEFAULT, slash ? slash + 1 : file, function, line, H5E_ERR_CLS, major,
             *MINOR_CODES[error->kind], "%s%s", error->message, code);
    return -1;
}

void id_close(hid_t id)
{
    if (id > 0)
        H5Idec_ref(id);
}

void report_close_keeping_errors(hid_t id)
{
    hid_t errors = H5Eget_current_stack();
    H5Idec_ref(id);
    H5Eset_current_stack(errors);
}

static void take_system_code(error_report *error)
{
    char *start = strstr(error->message, CODE_PREFIX), *end;
    if (!start)
        return;
    long code = strtol(start + strlen(CODE_PREFIX), &end, 10);
    if (strcmp(end, ")") != 0)
        return;
    error->system_code = (int)code;
    *start = '\0';
}

static herr_t take_innermost(unsigned depth, const H5E_error2_t *entry, void *context)
{
    if (depth > 0 || !entry->desc)
        return 0;
    error_format(context, kind_of(entry->min_num), "%s", entry->desc);
    take_system_code(context);
    return 0;
}

void report_take(error_report *error, const char *format, ...)
{
    char text[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    error_format(error, ERROR_INVALID, "HDF5 gave no reason");
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, error);
    H5Eclear2(H5E_DEFAULT);
    error_prepend(error, "%s", text);
}
