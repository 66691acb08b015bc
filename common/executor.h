/* The process's worker threads, and groups of jobs for them. Safe from any thread.
 *
 * Workers start on first need, block every signal, and never call HDF5 or MPI. They end when the
 * last store closes. A thread that waits for a group runs that group's jobs, so all work gets done
 * with no worker at all, and a job may wait for a group of its own.
 *
 * In a forked child every group is empty. The parent's jobs neither run nor finish there, and what
 * one of them was changing may be half changed. The child starts workers of its own. */
#ifndef COMMON_EXECUTOR_H
#define COMMON_EXECUTOR_H

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Runs task(context, i) for each i below count, on the caller's thread and the workers. After a
 * failure no further task starts, and the first failure is returned. A task may call it too. */
typedef int (*executor_task)(void *context, size_t index, error_report *error);
MUST_CHECK int executor_for_each(size_t count, executor_task task, void *context,
                                 error_report *error);

/* A job lies inside its owner's structure, and must last until it has ended and finished. */
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

typedef struct executor_job {
    /* Runs on any thread. It calls executor_end last, or leaves that to another thread. */
    void (*run)(struct executor_job *job);
    /* Optional. Runs after the end, on the thread that waits for the group. It may free the job. */
    void (*finish)(struct executor_job *job);
    /* Its cost: the bytes that memcpy would move in the time that it takes, or 0 if unknown. No
     * worker is woken for a cheap job, which may then stay queued until its group is waited for. */
    size_t bytes;
    bool is_copy; /* so `bytes` is all of its cost, where for a codec it is only the least */
    bool awaited; /* its owner is about to wait for it, so it goes before the group's others */

    /* The executor's own. */
    unsigned repeats;
    struct executor_group *group;
    struct executor_job *next;
} executor_job;

typedef struct executor_queue {
    executor_job *first;
    executor_job *last;
} executor_queue;

/* All zeros is an empty group, and an empty one needs no clean-up. One thread at a time waits for a
 * group. The fields are the executor's own. */
typedef struct executor_group {
    executor_queue awaited;
    executor_queue background;
    executor_queue ended;
    size_t unfinished;
    size_t awaited_bytes;
    unsigned small_jobs;
    unsigned generation;
    bool has_sleeper;
    size_t wake_at; /* the sleeper waits for so few unfinished jobs */
    struct executor_group *next;
} executor_group;

/* Adds a job to a group and queues it. */
void executor_submit(executor_group *group, executor_job *job);
/* Adds a job that begins elsewhere, such as a request on the network. Whoever has it then calls
 * executor_end, or executor_resume to queue its `run`. */
void executor_add(executor_group *group, executor_job *job);
void executor_resume(executor_job *job);
void executor_end(executor_job *job);

/* Queues a job of no group, to take work off a thread that must stay responsive. A worker runs it,
 * or any thread that waits for a group or polls one. So it may not wait for a request or another
 * group's job. It has only a `run`, which does not call executor_end and may free the job. */
void executor_detach(executor_job *job);
/* The same, but it runs only when a thread that waits or polls has nothing else to do. By then that
 * thread has started all the requests that it can, so the job may merge them. */
void executor_defer(executor_job *job);
/* As executor_detach, for a job that mostly sleeps in a system call. It gets a worker beyond the
 * limit, which ends with it. The last close does not wait for that, but runtime_shutdown does, and
 * so does the next such call. False, with the job not run, when it can have no worker. */
MUST_CHECK bool executor_detach_blocking(executor_job *job);

/* Runs and finishes the group's jobs until at most `unfinished` are left. */
void executor_wait(executor_group *group, size_t unfinished);
/* Finishes a job, or else runs one, or else sleeps until it can or one has ended. */
void executor_step(executor_group *group);
/* Finishes the jobs that have ended, and waits for none. */
void executor_poll(executor_group *group);

#endif
