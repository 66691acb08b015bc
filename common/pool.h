/* The process's worker threads. Safe from any thread.
 *
 * Workers start on first need, block every signal, and never call HDF5 or MPI. A forked child
 * starts its own, and inherits none of the parent's jobs. Where no thread can be started, the work
 * runs on the caller's. */
#ifndef COMMON_POOL_H
#define COMMON_POOL_H

#include "common/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* How many threads work at once, the caller's included. 0 is the default: the usable cores, at
 * most 16. */
void pool_set_threads(unsigned threads);
unsigned pool_threads(void);
unsigned pool_usable_cores(void);

/* Runs task(context, i) for each i below count, on the caller's thread and the workers. After a
 * failure no further task starts, and the first failure is returned. A task may call it too. */
typedef int (*pool_task)(void *context, size_t index, error_report *error);
MUST_CHECK int pool_for_each(size_t count, pool_task task, void *context, error_report *error);

/* Runs a job in the background. Its owner keeps it alive until `run` is called. */
typedef struct pool_job {
    void (*run)(struct pool_job *job);
    struct pool_job *next;
} pool_job;
void pool_submit(pool_job *job);
/* Runs one waiting job on the caller's thread. False when there was none. */
bool pool_help(void);

/* Finishes the jobs and joins the workers, so that the library can be unloaded. */
void pool_shutdown(void);

/* Starts a thread outside the pool that blocks every signal. Gives 0 or an errno code. */
MUST_CHECK int pool_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
