/* Jobs, shared between the pool's workers and the calling thread.
 *
 * A job runs on any thread, and then finishes on the caller's, inside crew_step or crew_reap. So
 * only the calling thread ever changes the cache or an array, and neither needs a lock. */
#ifndef STORAGE_GATHER_CREW_H
#define STORAGE_GATHER_CREW_H

#include <stdbool.h>
#include <stddef.h>

typedef struct crew_job {
    /* Ends by calling crew_done, or by arranging for that. */
    void (*run)(struct crew_job *job);
    void (*finish)(struct crew_job *job);
    size_t bytes; /* how much work it is */
    bool awaited; /* the caller is about to wait for it, and may as well do it */
    struct crew_job *next;
} crew_job;

/* These two are safe from any thread. */
void crew_queue(crew_job *job);
void crew_done(crew_job *job);

/* Finishes a job, or else runs one, or else waits for either. Some job must be in flight. */
void crew_step(void);
/* Finishes the jobs that are done. */
void crew_reap(void);
/* Forgets the jobs of the process that this one was forked from. True once after each fork. */
bool crew_notice_fork(void);
void crew_shutdown(void);

/* Bounds the jobs that one call has in flight, and the memory that they hold. */
typedef struct crew_window {
    size_t jobs;
    size_t bytes;
} crew_window;

bool crew_window_is_full(const crew_window *window);

#endif
