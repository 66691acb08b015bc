#include "storage/kv/log.h"

#include "common/encoding.h"
#include "common/runtime.h"
#include "common/stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_chosen;
static char log_path[PATH_MAX]; /* absolute, or empty for standard error */
static atomic_int log_file = -1;
static atomic_int lost_because; /* an errno code */

static bool is_any_of(const char *value, const char *const *words)
{
    size_t length = strcspn(value, " \t\r\n");
    for (; *words && !value[length + strspn(value + length, " \t\r\n")]; words++)
        if (strlen(*words) == length && ascii_ncasecmp(value, *words, length) == 0)
            return true;
    return false;
}

static int open_path(const char *path, error_report *error)
{
    int file = *path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)
                     : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (file < 0)
        return error_system(error, errno, "cannot open VOL_ZARR_LOG=%s", *path ? path : "stderr");
    /* The program may change its working directory before the log is next opened. */
    if (!is_chosen && *path && (*path == '/' || !realpath(path, log_path)))
        (void)snprintf(log_path, sizeof log_path, "%s", path);
    is_chosen = true;
    log_file = file;
    return 0;
}

static int open_chosen(error_report *error)
{
    /* Whoever types one of these wants no file of that name. */
    static const char *const off[] = {"", "0", "off", "false", "no", NULL};
    static const char *const on[] = {"1", "on", "true", "yes", "stderr", NULL};
    if (is_chosen)
        return log_file < 0 ? open_path(log_path, error) : 0;
    const char *name = getenv("VOL_ZARR_LOG");
    if (!name || is_any_of(name, off))
        return 0;
    return open_path(is_any_of(name, on) ? "" : name, error);
}

int log_open(error_report *error)
{
    pthread_mutex_lock(&lock);
    int status = open_chosen(error);
    pthread_mutex_unlock(&lock);
    return status;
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
    if (dprintf(file, "vol-zarr %d %jd.%03ld %s\n", getpid(), (intmax_t)now.tv_sec,
                now.tv_nsec / 1000000, text) < 0 &&
        *log_path)
        lost_because = errno;
}

int log_flush(error_report *error)
{
    int code = atomic_exchange(&lost_because, 0);
    return code != 0 ? error_system(error, code, "cannot write to VOL_ZARR_LOG=%s", log_path) : 0;
}

static void close_log(void)
{
    int file = atomic_exchange(&log_file, -1);
    if (file >= 0)
        close(file);
}

static void end_log(void)
{
    if (is_chosen && log_open(ERROR_IGNORED) == 0)
        log_line("total requests=%" PRIu64 " retries=%" PRIu64 " bytes_read=%" PRIu64
                 " bytes_written=%" PRIu64 " cache_hits=%" PRIu64 " cache_misses=%" PRIu64,
                 stats_get(STATS_REQUESTS), stats_get(STATS_RETRIES), stats_get(STATS_BYTES_READ),
                 stats_get(STATS_BYTES_WRITTEN), stats_get(STATS_CACHE_HITS),
                 stats_get(STATS_CACHE_MISSES));
    close_log();
    is_chosen = false;
    log_path[0] = '\0';
    lost_because = 0;
}

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock, .idle = close_log, .shutdown = end_log)
