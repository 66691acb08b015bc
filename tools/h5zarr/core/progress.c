#include "core/progress.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 20
};

static const double seconds_between_draws = 0.1, seconds_before_estimate = 3;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct bar {
    const char *label;
    uint64_t total, done;
    double started, drawn;
    bool is_wanted, is_showing;
} bar;

const char *size_text(double bytes, char text[SIZE_TEXT_SIZE])
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1024;
    snprintf(text, SIZE_TEXT_SIZE, "%.*f %s", unit > 0, bytes, units[unit]);
    return text;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

void progress_start(const char *label, uint64_t total)
{
    pthread_mutex_lock(&lock);
    bar = (struct bar){label, total, .started = now(), .is_wanted = isatty(STDERR_FILENO)};
    pthread_mutex_unlock(&lock);
}

static void draw(void)
{
    double fraction = bar.done < bar.total ? (double)bar.done / (double)bar.total : 1;
    double elapsed = bar.drawn - bar.started + 1e-6;
    int filled = (int)(fraction * BAR_WIDTH);
    char rate[SIZE_TEXT_SIZE], left[48] = "-:--";
    /* At first most of the time is start-up, so an estimate would be far too long. */
    if (fraction >= 0.01 || elapsed >= seconds_before_estimate) {
        long seconds = (long)fmin(elapsed * (1 - fraction) / fraction, INT32_MAX);
        snprintf(left, sizeof left, "%ld:%02ld", seconds / 60, seconds % 60);
    }
    fflush(stdout);
    fprintf(stderr, "\r%.20s [%-*.*s] %3d%%  %s/s  %s left\033[K", bar.label, BAR_WIDTH, filled,
            "####################", (int)(fraction * 100),
            size_text((double)bar.done / elapsed, rate), left);
    bar.is_showing = true;
}

void progress_add(uint64_t amount)
{
    pthread_mutex_lock(&lock);
    bar.done += amount;
    if (bar.is_wanted && bar.done > 0 && now() - bar.drawn >= seconds_between_draws) {
        bar.drawn = now();
        draw();
    }
    pthread_mutex_unlock(&lock);
}

void progress_clear(void)
{
    pthread_mutex_lock(&lock);
    if (bar.is_showing)
        fputs("\r\033[K", stderr);
    bar.is_showing = false;
    pthread_mutex_unlock(&lock);
}
