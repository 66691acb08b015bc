#include "storage/gather/cache/jobs.h"

#include "common/runtime.h"

enum {
    WINDOW_JOBS = 512,
    WINDOW_BYTES = 48 << 20,
    WINDOW_LIMIT = 1 << 30,
};

executor_group gather_jobs;

bool job_window_is_full(const job_window *window)
{
    if (window->bytes < WINDOW_BYTES)
        return window->jobs >= WINDOW_JOBS;
    /* Large chunks must still keep every thread busy. */
    return window->bytes >= WINDOW_LIMIT || window->jobs >= 2 * runtime_threads();
}

void job_window_drain(const job_window *window)
{
    while (window->jobs > 0)
        executor_step(&gather_jobs);
}
