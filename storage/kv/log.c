#include "storage/kv/log.h"

#include "common/stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static atomic_int log_file = -1;

int log_configure(error_report *error)
{
    const char *name = getenv("VOL_ZARR_LOG");
    if (log_file >= 0 || !name || !*name || strcmp(name, "0") == 0)
        return 0;
    int file = strcmp(name, "1") == 0 || strcmp(name, "stderr") == 0
                   ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)
                   : open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return error_system(error, errno, "cannot open VOL_ZARR_LOG=%s", name);
    int none = -1;
    if (!atomic_compare_exchange_strong(&log_file, &none, file))
        close(file);
    return 0;
}

void log_line(const char *format, ...)
{
    int file = log_file;
    if (file < 0)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';

    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(file, "vol-zarr %d %jd.%03ld %s\n", getpid(), (intmax_t)now.tv_sec,
            now.tv_nsec / 1000000, text);
}

void log_shutdown(void)
{
    log_line("total requests=%" PRIu64 " retries=%" PRIu64 " bytes_read=%" PRIu64
             " bytes_written=%" PRIu64 " cache_hits=%" PRIu64 " cache_misses=%" PRIu64,
             stats_get(STATS_REQUESTS), stats_get(STATS_RETRIES), stats_get(STATS_BYTES_READ),
             stats_get(STATS_BYTES_WRITTEN), stats_get(STATS_CACHE_HITS),
             stats_get(STATS_CACHE_MISSES));
    int file = atomic_exchange(&log_file, -1);
    if (file >= 0)
        close(file);
}
