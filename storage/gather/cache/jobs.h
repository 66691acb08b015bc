/* The gather core's jobs, which all belong to one group of the executor.
 *
 * A job runs on any thread, and then finishes on the caller's, when that steps or polls the group.
 * So only the calling thread ever changes the cache or an array, and neither needs a lock. */
#ifndef STORAGE_GATHER_CACHE_JOBS_H
#define STORAGE_GATHER_CACHE_JOBS_H

#include "common/executor.h"

extern executor_group gather_jobs;

/* Bounds the jobs that one call has in flight, and the memory that they hold. */
typedef struct job_window {
    size_t jobs;
    size_t bytes;
} job_window;

bool job_window_is_full(const job_window *window);
/* Waits until the window is empty. */
void job_window_drain(const job_window *window);

#endif
