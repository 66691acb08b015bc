/* Between error reports and HDF5's error stack. */
#ifndef VOL_CORE_REPORT_H
#define VOL_CORE_REPORT_H

#include "common/error.h"

#include <hdf5.h>

/* Pushes the report under a major code such as H5E_DATASET, and gives -1. Any HDF5 call clears
 * the stack, so a callback does this last. It also prints the report where netCDF would hide it. */
#define report_push(error, major) report_push_at(error, major, __FILE__, __func__, __LINE__)
herr_t report_push_at(const error_report *error, hid_t major, const char *file,
                      const char *function, unsigned line);

/* The same, for a message that is a string literal. */
#define report_refuse(major, cause, text)                                                          \
    report_push((&(error_report){.kind = (cause), .message = {text}}), major)

/* Closes an ID of any kind. One that is not positive is left alone. */
void id_close(hid_t id);
/* Closes an ID of any kind, and leaves HDF5's error stack as it was. */
void report_close_keeping_errors(hid_t id);

/* For an HDF5 call that has just failed: the report is the text, then the innermost cause on
 * HDF5's stack, which is cleared. Gives -1. */
#define error_from_hdf5(...) (report_take(__VA_ARGS__), error_failure())
void report_take(error_report *error, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
