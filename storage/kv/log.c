#include "storage/kv/log.h"

#include "common/stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

static atomic_int log_file = -1;

static bool is_any_of(const char *value, const char *const *words)
{
    size_t length = strcspn(value, " \t\r\n");
    for (; *words && !value[length + strspn(value + length, " \t\r\n")]; words++)
        if (strlen(*words) == length && strncasecmp(value, *words, length) == 0)
            return true;
    return false;
}

int log_configure(error_report *error)
{
    /* Whoever types one of these wants no file of that name. */
    static const char *const off[] = {"", "0", "off", "false", "no", NULL};
    static const char *const on[] = {"1", "on", "true", "yes", "stderr", NULL};
    const char *name = getenv("VOL_ZARR_LOG");
    if (log_file >= 0 || !name || is_any_of(name, off))
        return 0;
    int file = is_any_of(name, on) ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)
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
