#include "storage/gather/cache/jobs.h"

#include "common/runtime.h"
#include "storage/gather/cache/cache.h"

enum {
    WINDOW_JOBS = 512,
    WINDOW_BYTES = 48 << 20,
};

executor_group gather_jobs;

bool job_window_is_full(const job_window *window)
{
    if (window->bytes < WINDOW_BYTES)
        return window->jobs >= WINDOW_JOBS;
    /* Large chunks must still keep every thread busy, as far as the cache can lend them room for
     * their stored bytes and their decoded ones. */
    return window->jobs >= 2 * runtime_threads() ||
           (window->jobs > 1 && !cache_make_room(2 * (window->bytes - WINDOW_BYTES)));
}

void job_window_drain(const job_window *window)
{
    while (window->jobs > 0)
        executor_step(&gather_jobs);
}
