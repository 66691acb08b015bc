/* Old names, until their callers use common/executor.h and common/runtime.h. */
#ifndef COMMON_POOL_H
#define COMMON_POOL_H

#include "common/executor.h"
#include "common/runtime.h"

#include <sched.h>

#define pool_threads runtime_threads
#define pool_for_each executor_for_each
#define pool_shutdown runtime_shutdown
#define pool_start_thread runtime_start_thread
#define pool_submit(job) (runtime_threads() > 1 ? executor_detach(job) : (job)->run(job))
#define pool_help() false
typedef executor_job pool_job;

static inline void pool_set_threads(unsigned threads)
{
    runtime_configure(&(runtime_settings){.threads = threads, .cache_size = runtime_cache_size()});
}

static inline unsigned pool_usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) < 0 ? 16 : (unsigned)CPU_COUNT(&cores);
}

#endif
