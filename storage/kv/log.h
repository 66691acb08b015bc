/* The request log: a line for each request, appended to the file that VOL_ZARR_LOG names, or to
 * standard error when it is "1" or "on". Safe from any thread, and from many processes. */
#ifndef STORAGE_KV_LOG_H
#define STORAGE_KV_LOG_H

#include "common/error.h"

/* Looks at the environment again. Fails when the log's file cannot be opened. */
MUST_CHECK int log_configure(error_report *error);
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* Writes the process's counters, and closes the log. */
void log_shutdown(void);

#endif
