/* The request log: a line for each request, appended to the file that VOL_ZARR_LOG names, or to
 * standard error when it is "1" or "on". Safe from any thread, and from many processes.
 *
 * The log is closed while no store is open. The shutdown adds a line with the process's totals. */
#ifndef STORAGE_KV_LOG_H
#define STORAGE_KV_LOG_H

#include "common/error.h"

/* Looks at the environment, unless that has named a log already. */
MUST_CHECK int log_open(error_report *error);
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* Fails when the log's file has lost a line since the last call. */
MUST_CHECK int log_flush(error_report *error);

#endif
