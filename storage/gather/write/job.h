/* One job of a write: it stores one object, by a put when it has every byte, and otherwise by an
 * atomic update of what is there. */
#ifndef STORAGE_GATHER_WRITE_JOB_H
#define STORAGE_GATHER_WRITE_JOB_H

#include "storage/gather/cache/cache.h"
#include "storage/gather/memory/workspace.h"
#include "storage/gather/plan/plan.h"

#include <stdatomic.h>

/* Jobs that the calling thread waits for. */
typedef struct write_group {
    job_window window;
    size_t failures;
    bool should_stop;    /* set by any failure but a damaged object, which spares the others */
    error_report *error; /* optional; takes the first failure */
} write_group;

/* What a job does about values in the array's growth. See guard/guard.h. */
typedef enum growth_stage {
    STAGE_PLAIN,   /* it stores none there, or only over its own */
    STAGE_HOPEFUL, /* it expects none, and stops if it finds any */
    STAGE_STOPPED,
    STAGE_CAREFUL, /* those that it finds are another writer's, and must stay */
} growth_stage;

/* A task's elements come from its cached chunk, or else from the plan's buffer. */
typedef struct write_job {
    executor_job base;
    cached_object *object;
    const transfer_plan *plan;
    const uint64_t *shape; /* or there are no tasks, and all outside this shape is cleared */
    write_group *group;    /* NULL in the background */
    growth_stage stage;
    uint64_t *saved; /* the document's shape, unless the stage is STAGE_PLAIN */
    bool *found;     /* with `shape`: nothing is cleared, and this is set if something is to be */
    atomic_bool has_cleared; /* some value outside `shape` */
    kv_request request;
    uint64_t bytes_read; /* these two are for the profile */
    uint64_t bytes_written;
    byte_view body;
    byte_buffer built;
    _Atomic(error_report *) damage; /* from malloc: why a shard was stored without some tasks */
    size_t count;
    chunk_task tasks[]; /* by ascending slot */
} write_job;

/* For an object with no job in flight. The job holds the object, and must be started. */
write_job *write_job_new(write_group *group, cached_object *object, size_t task_count,
                         error_report *error);
/* Waits until the group's window has room for another. */
void write_job_start(write_job *job);

/* Waits for every job. Gives -1 after any failure. */
MUST_CHECK int write_group_wait(write_group *group);
/* The group may be NULL. */
void write_group_fail(write_group *group, const error_report *error);

#endif
